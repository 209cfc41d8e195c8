// What many channels of a selective scan share is prepared once, as quads of floats: B and C, and each head's
// steps and decays. Kernels then need no conversion, stride or bound to read them.
#pragma once

#include <cstdint>

#include "algorithms/selective/selective_math.hpp"
#include "algorithms/selective/selective_plan.hpp"

namespace upsweep::detail {

/// A *row* has a quad for each state. After each eight there is a gap, which spreads them over the banks of a
/// GPU's shared memory.
UPSWEEP_HOST_DEVICE constexpr int place_in_row(int state) { return state + state / 8; }
UPSWEEP_HOST_DEVICE constexpr int padded_states(int states) { return (states + 7) / 8 * 8; }
UPSWEEP_HOST_DEVICE constexpr int row_size(int states) { return place_in_row(padded_states(states)); }

/// A row's quads hold their steps crossed, as 1, 0, 3, 2. A GPU loads a quad into four registers in a row,
/// and is slower to multiply two that are both even or both odd.
UPSWEEP_HOST_DEVICE constexpr int crossed(int step) { return step ^ 1; }
UPSWEEP_HOST_DEVICE inline quad crossed(const quad& steps) {
  return {{steps[1], steps[0], steps[3], steps[2]}};
}

/// The backward pass for heads keeps the dot product of B and C in B's first gap.
inline constexpr int place_of_dot = 8;

struct head_quad {
  quad steps;
  quad decays;
  quad slopes;  // of the softplus
};

/// For each row of the batch, each group of channels and each quad of time, the row of B and then that of C.
/// A constant one is left as zeros. Steps past a sequence's end are zeros too, and change nothing.
class selective_rows {
 public:
  static std::int64_t size_for(const selective_plan& job) {
    const selective_rows rows(job, nullptr);
    return rows.first_head_ +
           job.batch * rows.heads_ * rows.quads_ * std::int64_t{sizeof(head_quad) / sizeof(quad)};
  }

  selective_rows(const selective_plan& job, quad* memory)
      : memory_(memory),
        quads_(job.parts(quad::steps)),
        row_(row_size(job.states)),
        group_channels_(std::gcd(job.in.b.unit_channels, job.in.c.unit_channels)),
        groups_(job.channels / group_channels_),
        head_channels_(job.in.x.unit_channels),
        heads_(job.is_per_head ? job.channels / head_channels_ : 0),
        first_head_(job.batch * groups_ * quads_ * 2 * row_) {}

  [[nodiscard]] UPSWEEP_HOST_DEVICE std::int64_t quads() const { return quads_; }

  /// A channel's row of B for a quad of time. That of C follows it, and then those of the next quad.
  [[nodiscard]] UPSWEEP_HOST_DEVICE quad* row(std::int64_t batch_row, int channel, std::int64_t time) const {
    return memory_ + ((batch_row * groups_ + channel / group_channels_) * quads_ + time) * 2 * row_;
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE head_quad* head(std::int64_t batch_row, int channel,
                                                    std::int64_t time) const {
    if (heads_ == 0) return nullptr;
    return reinterpret_cast<head_quad*>(memory_ + first_head_) +
           (batch_row * heads_ + channel / head_channels_) * quads_ + time;
  }

  /// Fills in one quad of time, of all the batch's. `lanes` threads may share that.
  UPSWEEP_STEP UPSWEEP_INLINE void prepare(const selective_plan& job, std::int64_t place, int lane,
                                           int lanes) const {
    const std::int64_t batch_row = place / quads_;
    const std::int64_t time = place % quads_;
    const selective_sequence owner = job.owner(batch_row, time, quad::steps);
    const std::int64_t first = (time - job.first_part(owner, quad::steps)) * quad::steps;
    const auto read = [&](const float_array& array, std::int64_t offset, bool exists) {
      quad found{};
      const auto count =
          static_cast<int>(exists && first >= 0 && first < owner.length
                               ? (owner.length - first < quad::steps ? owner.length - first : quad::steps)
                               : 0);
      with_typed<float, float16, bfloat16>({.data = array.data, .type = array.type}, [&](const auto* items) {
        for (int j = 0; j < quad::steps; ++j) {
          if (j < count) found[j] = items[offset + (owner.begin + first + j) * array.step];
        }
      });
      return found;
    };
    for (int channel = 0; channel < job.channels; channel += group_channels_) {
      quad* const to = row(batch_row, channel, time);
      const std::int64_t origins[] = {job.in.b.place(batch_row, channel), job.in.c.place(batch_row, channel)};
      for (int n = lane; n < padded_states(job.states); n += lanes) {
        const quad b = read(job.in.b, origins[0] + n * job.in.b.state, n < job.states && job.in.b.has_steps);
        const quad c = read(job.in.c, origins[1] + n * job.in.c.state, n < job.states && job.in.c.has_steps);
        to[place_in_row(n)] = crossed(b), to[row_ + place_in_row(n)] = crossed(c);
        if (n % 8 == 7) to[place_in_row(n) + 1] = to[row_ + place_in_row(n) + 1] = {};
      }
    }
    for (int unit = lane; unit < heads_; unit += lanes) {
      const int channel = unit * head_channels_;
      const quad given = read(job.in.dt, job.in.dt.place(batch_row, channel), true);
      const float bias = job.in.bias.of_channel(channel);
      const float rate = rate_of(job.in.a.of_channel(channel));
      head_quad found{};
      for (int j = 0; j < quad::steps; ++j) {
        const float raw = given[j] + bias;
        if (first + j < owner.length) found.steps[j] = job.has_softplus ? softplus(raw) : raw;
        found.decays[j] = first + j < owner.length ? decay_of(found.steps[j], rate) : 1;
        found.slopes[j] = job.has_softplus ? sigmoid(raw) : 1;
      }
      *head(batch_row, channel, time) = found;
    }
  }

 private:
  quad* memory_;
  std::int64_t quads_;
  int row_;
  int group_channels_;
  int groups_;
  int head_channels_;
  int heads_;
  std::int64_t first_head_;
};

}  // namespace upsweep::detail

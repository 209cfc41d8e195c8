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

/// The backward pass for heads keeps the dot product of B and C in B's first gap.
inline constexpr int place_of_dot = 8;

struct head_quad {
  quad steps;
  quad decays;
  quad slopes;  // of the softplus
};

/// Each array is (batch, units, quads of time, ...). Steps past a sequence's end are zeros, and change
/// nothing.
class selective_rows {
 public:
  static std::int64_t size_for(const selective_plan& job) { return selective_rows(job, nullptr).size_; }

  selective_rows(const selective_plan& job, quad* memory)
      : memory_(memory), quads_(job.parts(quad::steps)), row_(row_size(job.states)) {
    const auto take = [&](const float_array& array, bool is_needed, int each) {
      const section found{size_, is_needed ? job.channels / array.unit_channels : 0, array.unit_channels};
      size_ += job.batch * found.units * quads_ * each;
      return found;
    };
    sections_[0] = take(job.in.b, job.in.b.has_steps, row_);
    sections_[1] = take(job.in.c, job.in.c.has_steps, row_);
    sections_[2] = take(job.in.x, job.is_per_head, sizeof(head_quad) / sizeof(quad));
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE std::int64_t quads() const { return quads_; }

  /// A channel's row of B (0) or C (1) for a quad of time. Those of the next quads follow it.
  [[nodiscard]] UPSWEEP_HOST_DEVICE quad* row(int which, std::int64_t batch_row, int channel,
                                              std::int64_t time) const {
    const section& own = sections_[which];
    return memory_ + own.first + (own.units != 0 ? index(own, batch_row, channel, time) * row_ : 0);
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE head_quad* head(std::int64_t batch_row, int channel,
                                                    std::int64_t time) const {
    const section& own = sections_[2];
    return reinterpret_cast<head_quad*>(memory_ + own.first) +
           (own.units != 0 ? index(own, batch_row, channel, time) : 0);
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
      for (int j = 0; j < quad::steps; ++j) {
        if (exists && first >= 0 && first + j < owner.length)
          found[j] = array.get(offset + (owner.begin + first + j) * array.step);
      }
      return found;
    };
    for (int which = 0; which < 2; ++which) {
      const float_array& array = which == 0 ? job.in.b : job.in.c;
      for (int unit = 0; unit < sections_[which].units; ++unit) {
        quad* const to = row(which, batch_row, unit * array.unit_channels, time);
        for (int n = lane; n < padded_states(job.states); n += lanes) {
          to[place_in_row(n)] =
              read(array, batch_row * array.batch + unit * array.unit + n * array.state, n < job.states);
          if (n % 8 == 7) to[place_in_row(n) + 1] = {};
        }
      }
    }
    for (int unit = lane; unit < sections_[2].units; unit += lanes) {
      const int channel = unit * sections_[2].unit_channels;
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
  struct section {
    std::int64_t first;
    int units;
    int unit_channels;
  };

  [[nodiscard]] UPSWEEP_HOST_DEVICE std::int64_t index(const section& of, std::int64_t batch_row, int channel,
                                                       std::int64_t time) const {
    return (batch_row * of.units + channel / of.unit_channels) * quads_ + time;
  }

  quad* memory_;
  std::int64_t quads_;
  std::int64_t size_ = 0;
  int row_;
  section sections_[3]{};
};

}  // namespace upsweep::detail

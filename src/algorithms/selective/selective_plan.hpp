// A selective scan whose arguments have been checked, in one form for both models.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "recipes/sequences.hpp"

namespace upsweep::detail {

/// Four steps in a row of one channel or one state. Kernels move and compute nothing smaller.
struct alignas(16) quad {
  static constexpr int steps = 4;

  UPSWEEP_HOST_DEVICE float& operator[](int step) { return values[step]; }
  UPSWEEP_HOST_DEVICE float operator[](int step) const { return values[step]; }

  UPSWEEP_HOST_DEVICE quad& operator+=(const quad& other) {
    for (int i = 0; i < steps; ++i) values[i] += other[i];
    return *this;
  }

  float values[steps];
};

/// An array of floats or halves, with a stride for each index that it may have. Its channels come in *units*:
/// the heads, or the groups that share B or C. Mamba-1 has one head.
struct float_array {
  UPSWEEP_HOST_DEVICE explicit operator bool() const { return data != nullptr; }

  /// The offset of a channel, counted through all heads, in a row of the batch.
  [[nodiscard]] UPSWEEP_HOST_DEVICE std::int64_t place(std::int64_t row, int index) const {
    return row * batch + index / unit_channels * unit + index % unit_channels * channel;
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float get(std::int64_t offset) const {
    if (type == dtype_of<float>) return static_cast<const float*>(data)[offset];
    if (type == dtype_of<bfloat16>) return static_cast<const bfloat16*>(data)[offset];
    return static_cast<const float16*>(data)[offset];
  }

  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE void put(std::int64_t offset, float value) const {
    if (type == dtype_of<float>) static_cast<float*>(data)[offset] = value;
    if (type == dtype_of<bfloat16>) static_cast<bfloat16*>(data)[offset] = bfloat16(value);
    if (type == dtype_of<float16>) static_cast<float16*>(data)[offset] = float16(value);
  }

  /// A channel's parameter, or 0 if there is no array.
  [[nodiscard]] UPSWEEP_HOST_DEVICE float of_channel(int index) const {
    return *this ? get(place(0, index)) : 0;
  }

  void* data = nullptr;
  dtype type{};
  bool has_steps = false;     // which a constant B or C has not
  bool has_channels = false;  // within a unit
  int unit_channels = 1;
  std::int64_t batch = 0;
  std::int64_t step = 0;
  std::int64_t unit = 0;
  std::int64_t channel = 0;
  std::int64_t state = 0;
};

struct selective_operands {
  float_array x;
  float_array dt;
  float_array a;
  float_array b;
  float_array c;
  float_array d;
  float_array z;
  float_array bias;
  float_array initial;
};

struct selective_sequence {
  std::int64_t index;  // among all the batch's, and so of its states
  std::int64_t row;    // of the batch
  std::int64_t begin;
  std::int64_t length;
};

/// Cuts the channels into *slices*, each of which has one head and one B and C.
struct slicing {
  slicing() = default;
  slicing(int all, int span_channels, int most)
      : channels(most), span(span_channels), per_span((span - 1) / most + 1), count(all / span * per_span) {}

  [[nodiscard]] UPSWEEP_HOST_DEVICE int first(int slice) const {
    return slice / per_span * span + slice % per_span * channels;
  }
  [[nodiscard]] UPSWEEP_HOST_DEVICE int size(int slice) const {
    const int left = span - slice % per_span * channels;
    return left < channels ? left : channels;
  }

  int channels = 1;  // at most
  int span = 1;
  int per_span = 1;
  int count = 0;
};

struct selective_plan {
  [[nodiscard]] std::int64_t sequence_count() const { return batch * cuts.count(); }

  /// B (0) or C (1).
  [[nodiscard]] UPSWEEP_HOST_DEVICE const float_array& shared(int which) const {
    return which == 0 ? in.b : in.c;
  }

  /// The longest runs of channels that a slice may take.
  [[nodiscard]] int span() const {
    return std::gcd(in.x.unit_channels, std::gcd(in.b.unit_channels, in.c.unit_channels));
  }

  [[nodiscard]] UPSWEEP_STEP selective_sequence sequence(std::int64_t row, std::int64_t within) const {
    const auto [begin, end] = cuts[within];
    return {row * cuts.count() + within, row, begin, end - begin};
  }

  /// Scratch memory has a place for each *part* of so many steps, counted from the start of each sequence.
  /// The host cannot know the offsets, so it allows each sequence one part more. Returns the places of a row.
  [[nodiscard]] UPSWEEP_HOST_DEVICE std::int64_t parts(int steps) const {
    return cuts.offset_count() != 0 ? length / steps + cuts.count() : (length - 1) / steps + 1;
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE std::int64_t first_part(const selective_sequence& of, int steps) const {
    return of.begin / steps + of.index - of.row * cuts.count();
  }

  /// The sequence that has a row's part, unless it ends before it.
  [[nodiscard]] UPSWEEP_STEP selective_sequence owner(std::int64_t row, std::int64_t part, int steps) const {
    const auto is_past = [&](std::int64_t i) { return cuts.offset(i) / steps + i > part; };
    return sequence(row, first_past(1, cuts.count(), is_past) - 1);
  }

  /// Of a row's states in the cache, for a decoding step.
  [[nodiscard]] UPSWEEP_STEP std::int64_t slot(std::int64_t index) const {
    return slots.size != 0 ? static_cast<std::int64_t>(index_at(slots, index)) : index;
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE bool is_in_cache(std::int64_t index) const {
    return slots.size == 0 || (index >= 0 && index < cache_size);
  }

  selective_operands in;
  float_array y;
  float_array last;
  std::int64_t batch = 0;
  std::int64_t length = 0;
  int channels = 0;
  int states = 0;
  bool has_softplus = false;
  bool is_per_head = false;  // all channels and states of a head have one step and one decay
  sequences cuts;
  any_array slots;
  std::int64_t cache_size = 0;
};

/// Its y and last hold their gradients.
struct selective_adjoint_plan : selective_plan {
  selective_operands of;
};

void perform(const cpu_call& call, const selective_plan& job);
void perform(const gpu_call& call, const selective_plan& job);
void perform(const cpu_call& call, const selective_adjoint_plan& job);
void perform(const gpu_call& call, const selective_adjoint_plan& job);

}  // namespace upsweep::detail

// A linear recurrence whose arguments have been checked, and its operator.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <type_traits>

#include "upsweep/detail/abi/job.hpp"
#include "upsweep/detail/abi/line_job.hpp"
#include "upsweep/detail/abi/shards.hpp"

namespace upsweep::detail {

/// The layout's inputs are a and b. Its outputs are h, and the place of each line's state in `states`.
struct recurrence_plan {
  line_job lines;
  dtype accumulator;
  any_input a;
  any_input b;
  any_output h;
  const void* initial;  // one accumulator on the host for all lines, or null
  any_input states;     // or else one for each line, or null
  bool is_reversed;
};

/// The map from h to a * h + b.
template <class T>
struct affine {
  T a;
  T b;
};

struct compose {
  template <class T>
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE affine<T> operator()(const affine<T>& earlier,
                                                          const affine<T>& later) const {
    if constexpr (arithmetic<T>) {
      return {multiplies{}(later.a, earlier.a), plus{}(multiplies{}(later.a, earlier.b), later.b)};
    } else {
      constexpr complex_product times;
      return {times(later.a, earlier.a),
              pairwise<plus, decltype(T::first)>{}(times(later.a, earlier.b), later.b)};
    }
  }
};

/// The init that stands for an initial state.
template <class T>
UPSWEEP_HOST_DEVICE affine<T> starting_from(T state) {
  return {convert<T>(1), state};
}

/// That of a job with one state for all its lines.
template <class T>
std::optional<affine<T>> init_of(const recurrence_plan& job) {
  if (job.initial == nullptr) return std::nullopt;
  return starting_from(*static_cast<const T*>(job.initial));
}

/// Calls f(std::type_identity<T>{}) with the accumulator.
template <class F>
void visit_recurrence(const recurrence_plan& job, F f) {
  element_types::visit(job.accumulator, [&]<class T>(std::type_identity<T> type) {
    if constexpr (std::is_floating_point_v<T> || complex_number<T>) f(type);
  });
}

/// For a shard, which is one contiguous line: writes the affine map of each block to `totals`, on the host.
void sum_up(const cpu_call& call, const recurrence_plan& job, std::span<const item_run> blocks,
            std::byte* totals);
void sum_up(const gpu_call& call, const recurrence_plan& job, std::span<const item_run> blocks,
            std::byte* totals);

/// Scans a shard on from the frontier that the lower ranks have left.
void resume(const cpu_call& call, const recurrence_plan& job, const packed_frontier& before);
void resume(const gpu_call& call, const recurrence_plan& job, const packed_frontier& before);

void perform(const cpu_call& call, const recurrence_plan& job);
void perform(const gpu_call& call, const recurrence_plan& job);

}  // namespace upsweep::detail

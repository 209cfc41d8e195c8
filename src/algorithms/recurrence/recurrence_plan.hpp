// A linear recurrence whose arguments have been checked, and its operator.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <type_traits>

#include "algorithms/pointwise/formulas.hpp"
#include "arrays/item_bounds.hpp"
#include "recipes/sequences.hpp"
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

  // For the recurrence of an adjoint_job, which takes each coefficient from the step before.
  bool is_adjoint = false;
  item_bounds bounds_of_a{};
  any_input factors{};  // the forward pass's h, at the offsets of this one's; null if no products are wanted
  any_output products{};

  // If not null, it receives the state after each sequence. Any `states` are then this same array.
  any_output last{};
  std::int64_t last_stride = 0;  // between sequences
};

/// An adjoint as a plain recurrence, for the general engines. A line's first coefficient is not used, and may
/// lie outside its array. The last product of each sequence is left to `finish_products`.
inline recurrence_plan shifted(recurrence_plan job) {
  job.lines.layout.origin.in.first -= job.lines.layout.steps.stride.in.first;
  job.initial = nullptr;
  job.states = {};
  return job;
}

/// Of one of all the layout's lines.
template <class Index>
UPSWEEP_HOST_DEVICE places line_origin(const line_layout& layout, Index index) {
  const auto columns = static_cast<Index>(layout.columns.extent);
  const auto lines = static_cast<Index>(layout.lines.extent);
  return layout.outer_origin(index / columns / lines) +
         layout.lines.stride * static_cast<std::int64_t>(index / columns % lines) +
         layout.columns.stride * static_cast<std::int64_t>(index % columns);
}

/// One sequence of a line, in the scan's direction.
struct sequence_walk {
  places origin;
  std::int64_t steps;
};

UPSWEEP_STEP inline sequence_walk walk_of(const recurrence_plan& job, const sequences& cuts, places line,
                                          std::int64_t sequence) {
  const dimension& steps = job.lines.layout.steps;
  const auto [begin, end] = cuts[sequence];
  line.out.second += sequence * job.last_stride;
  return {line + steps.stride * (job.is_reversed ? steps.extent - end : begin), end - begin};
}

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
    return {product_of(later.a, earlier.a), sum_of(product_of(later.a, earlier.b), later.b)};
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

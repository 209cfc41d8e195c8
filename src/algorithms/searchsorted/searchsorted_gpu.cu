// Binary searches on the GPU. All take the same steps, so a warp never diverges.

#include <cstdint>
#include <type_traits>

#include "algorithms/searchsorted/searchsorted_plan.hpp"
#include "upsweep/detail/core/layout.hpp"
#include "upsweep/detail/cuda/launch.cuh"

namespace upsweep::detail {
namespace {

/// A place lies from `start` to `span` items on, and a step halves the span.
template <bool IsRight, class T, class Index>
UPSWEEP_DEVICE Index search_table(const T* table, Index span, half_as_float_t<T> value) {
  Index start = 0;
  for (; span > 1; span -= span / 2) {
    if (lies_beyond<IsRight, half_as_float_t<T>>(value, table[start + span / 2 - 1])) start += span / 2;
  }
  return start + (span != 0 && lies_beyond<IsRight, half_as_float_t<T>>(value, table[start]) ? 1 : 0);
}

template <class T, bool IsRight>
__global__ void __launch_bounds__(gpu_tuning::block_threads)
    searchsorted_kernel(const searchsorted_plan plan) {
  const std::int64_t i = std::int64_t{blockIdx.x} * gpu_tuning::block_threads + threadIdx.x;
  if (i >= plan.tables * plan.row_values) return;
  const T value = static_cast<const T*>(plan.values)[i];
  const T* const table =
      static_cast<const T*>(plan.table.data) + (plan.tables == 1 ? 0 : i / plan.row_values * plan.length);
  plan.places.store(i, plan.length <= INT32_MAX
                           ? search_table<IsRight>(table, static_cast<unsigned>(plan.length), value)
                           : search_table<IsRight>(table, plan.length, value));
}

}  // namespace

void perform(const gpu_call& call, const searchsorted_plan& plan) {
  const auto tiles =
      static_cast<std::uint64_t>(divide_up(plan.tables * plan.row_values, gpu_tuning::block_threads));
  visit_search(plan, [&]<class T>(std::type_identity<T>, auto is_right) {
    launch(call.function, call.policy, searchsorted_kernel<T, decltype(is_right)::value>,
           blocks_for(call.function, tiles, 1), 0, false, plan);
  });
}

}  // namespace upsweep::detail

// Scans columns when there are enough of them to fill the GPU. A block takes 32 from end to end, so it needs
// no look-back, and keeps its items in registers.
//
// In each round a thread takes a few consecutive steps of one column, and the block's warps take consecutive
// runs of steps. The loads of the next round are in flight meanwhile.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/line_job.hpp"
#include "upsweep/detail/cuda/launch.cuh"
#include "upsweep/detail/cuda/store.cuh"

namespace upsweep::detail {

/// A column's frontier in units of rounds, as a stack. Every thread of the column keeps a copy. The
/// collectives' tile_frontier would hold the init and the prefix in local memory too, which costs 7%.
template <class T>
class round_frontier {
 public:
  /// Returns the prefix after the round.
  template <class Op>
  UPSWEEP_DEVICE T push(std::uint64_t round, T total, const maybe<T>& init, Op& op) {
    for (; (round & 1U) != 0; round /= 2) total = op(totals_[--depth_], total);
    totals_[depth_] = total;
    if (depth_ != 0) {
      total = op(prefixes_[depth_ - 1], total);
    } else if (init.present) {
      total = op(init.value, total);
    }
    return prefixes_[depth_++] = total;
  }

 private:
  items<T, 32> totals_;
  items<T, 32> prefixes_;
  unsigned depth_ = 0;
};

template <class T>
inline constexpr unsigned column_steps = gpu_tuning::column_run_bytes / sizeof(T);

/// The operator must be one of ours: past the end of a column it meets the last item again.
template <class T, class Load, class Op, class Store>
__global__ void __launch_bounds__(gpu_tuning::column_warps* warp_size, 2)
    columns_kernel(const __grid_constant__ line_layout layout, unsigned groups, maybe<T> init,
                   const Load load, Op op, const Store store) {
  constexpr unsigned warps = gpu_tuning::column_warps;
  constexpr unsigned steps = column_steps<T>;
  __shared__ items<T, 2 * warps * warp_size> run_totals;  // of two rounds, which saves a barrier
  const unsigned warp = threadIdx.x / warp_size;
  const unsigned line = blockIdx.x / groups;
  const std::int64_t column = std::int64_t{blockIdx.x % groups} * warp_size + lane_index();
  const places origin = layout.outer_origin(line / layout.lines.extent) +
                        layout.lines.stride * (line % layout.lines.extent) +
                        layout.columns.stride * min(column, layout.columns.extent - 1);
  const std::int64_t length = layout.steps.extent;
  init = start_of(store, origin.out, init);

  const auto fetch = [&](std::int64_t first) {
    items<offset_pair, steps> offsets;
    offsets[0] = origin.in + layout.steps.stride.in * min(first, length - 1);
#pragma unroll
    for (unsigned k = 1; k < steps; ++k)
      offsets[k] = first + k < length ? offsets[k - 1] + layout.steps.stride.in : offsets[k - 1];
    return load.gather(offsets);
  };

  round_frontier<T> frontier;
  T before = init.value;
  items<T, steps> next = fetch(warp * steps);
#pragma unroll 1
  for (std::int64_t round = 0; round * (warps * steps) < length; ++round) {
    const std::int64_t first = (round * warps + warp) * steps;
    thread_tree<T, steps> run{next, warp * steps};
    T* const totals = &run_totals[round % 2 * warps * warp_size + lane_index()];
    totals[warp * warp_size] = run.up_sweep(op, whole{});
    if ((round + 1) * (warps * steps) < length) next = fetch(first + warps * steps);
    __syncthreads();

    thread_tree<T, warps> runs{{}, 0};
#pragma unroll
    for (unsigned other = 0; other < warps; ++other) runs.node[other] = totals[other * warp_size];
    const T after = frontier.push(static_cast<std::uint64_t>(round), runs.up_sweep(op, whole{}), init, op);
    const auto sweep_down = [&](const auto& extent) {
      const items<T, warps + 1> between = runs.down_sweep({before, after}, op, extent);
      edges<T> own{between[0], between[1]};
#pragma unroll
      for (unsigned other = 1; other < warps; ++other)
        own = select(other == warp, {between[other], between[other + 1]}, own);
      return run.down_sweep(own, op, extent);
    };
    const items<T, steps + 1> prefixes =
        round != 0 || init.present ? sweep_down(whole{}) : sweep_down(window{0, warps * steps, false});
    before = after;
    if (column < layout.columns.extent) {
      store.put_run(origin.out + layout.steps.stride.out * first, layout.steps.stride.out, prefixes,
                    length - first);
    }
  }
}

/// Queues an inclusive scan and returns true, if the job has enough columns and steps.
template <class T, class Load, class Op, class Store>
bool try_wide_columns(const line_job& job, const gpu& policy, const maybe<T>& init, Load load, Op op,
                      Store store) {
  const line_layout& layout = job.layout;
  const std::int64_t groups = (layout.columns.extent + warp_size - 1) / warp_size;
  const std::int64_t blocks = groups * layout.lines.extent * layout.outer_count;
  constexpr std::int64_t round = gpu_tuning::column_warps * column_steps<T>;
  const bool fills_blocks = layout.columns.extent >= warp_size * 3 / 4 && layout.steps.extent >= round;
  const bool fits = blocks >> 31 == 0 && layout.steps.extent >> 31 == 0;
  if (job.is_segmented() || !fills_blocks || !fits ||
      blocks < current_gpu(job.function).multiprocessors * 3 / 4)
    return false;
  launch(job.function, policy, columns_kernel<T, Load, Op, Store>,
         {static_cast<unsigned>(blocks), gpu_tuning::column_warps * warp_size}, 0, false, layout,
         static_cast<unsigned>(groups), init, load, op, store);
  return true;
}

}  // namespace upsweep::detail

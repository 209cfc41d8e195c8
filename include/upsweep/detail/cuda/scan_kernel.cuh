// The single-pass kernel behind every scan and reduction: load, up-sweep, look back, down-sweep, store.
#pragma once

#include "upsweep/detail/cuda/divisor.hpp"
#include "upsweep/detail/cuda/load.cuh"
#include "upsweep/detail/cuda/store.cuh"
#include "upsweep/detail/cuda/tile.cuh"
#include "upsweep/detail/cuda/tile_states.cuh"

namespace upsweep::detail {

/// One launch: the part of a longer scan that ends at index `end`, or several whole scans of that length.
template <class T>
struct scan_plan {
  std::uint64_t end;
  const T* earlier;  // the frontier where it starts
  T* later;          // receives the frontier at `end`, unless null
  maybe<T> init;
  gpu_tile_states<T> tile_states;  // of the first row
  unsigned* tickets;               // null, as are the tile states, if a row is one tile
  gpu_rows rows;
  divisor row_tiles;
  unsigned tile_bits;
  unsigned first_begin;     // where the items begin in the first tile
  unsigned last_end;        // where they end in the last
  unsigned staged_bytes;    // of dynamic shared memory; the frontier's totals follow them
  unsigned prefetch_tiles;  // how far ahead
  bool hopper;
  bool needs_end_frontier;  // then the last tile is the one that holds position `end`, even if empty

  /// The items of a tile, as positions in it.
  [[nodiscard]] UPSWEEP_DEVICE window real_items(unsigned tile) const {
    return {.begin = tile == 0 ? first_begin : 0,
            .end = tile + 1 == tile_states.tiles ? last_end : 1U << tile_bits,
            .has_prefix = init.present || tile_states.first_tile + tile != 0};
  }

  /// The item at a tile's position 0, counted from its row's first.
  [[nodiscard]] UPSWEEP_DEVICE std::int64_t origin(unsigned tile) const {
    return (std::int64_t{tile} << tile_bits) - first_begin;
  }

  template <class Load>
  UPSWEEP_DEVICE void prefetch(const Load& load, unsigned ticket) const {
    if (ticket >= gridDim.x) return;
    const window real = real_items(ticket % row_tiles);
    const std::int64_t first =
        ticket / row_tiles * rows.input_stride + origin(ticket % row_tiles) + real.begin;
    load.prefetch(static_cast<std::size_t>(first), real.end - real.begin);
  }
};

/// By one thread. Takes a ticket, and starts to fetch a tile that a later block will want.
template <class T, class Load>
UPSWEEP_DEVICE unsigned claim_tile(const scan_plan<T>& plan, const Load& load) {
  if (plan.hopper) {
    // The first blocks start before the earlier kernels have ended, and warm L2 meanwhile. All other
    // accesses to global memory come after the barrier that follows this function.
    if (blockIdx.x < plan.prefetch_tiles) plan.prefetch(load, blockIdx.x);
    ptx::wait_for_previous_kernel();
  }
  // Tickets, unlike block indices, are handed out in the order in which blocks start.
  return plan.tickets != nullptr ? atomicAdd(plan.tickets, 1U) : blockIdx.x;
}

template <unsigned N, class T, class Load, class Op, class Store>
__global__ void __launch_bounds__(gpu_tuning::block_threads, sizeof(T) <= 16 ? gpu_tuning::resident_tiles : 1)
    scan_kernel(const __grid_constant__ scan_plan<T> plan, const Load load, Op op, Store store) {
  __shared__ ptx::arrival arrival;
  __shared__ unsigned drawn;
  T* const warp_totals = reinterpret_cast<T*>(ptx::dynamic_shared + plan.staged_bytes);
  T* const totals = warp_totals + gpu_tuning::block_warps;  // a frontier, by level

  if (threadIdx.x == 0) {
    if (plan.hopper) arrival.init();
    drawn = claim_tile(plan, load);
  }
  __syncthreads();
  const unsigned ticket = uniform(drawn);
  const unsigned row = ticket / plan.row_tiles;
  const unsigned place = ticket % plan.row_tiles;
  const window real = plan.real_items(place);

  stager staging(ptx::dynamic_shared, plan.hopper ? &arrival : nullptr,
                 row * plan.rows.input_stride + plan.origin(place), 1U << plan.tile_bits, real);
  auto tile = load.stage(staging);
  if (plan.hopper && threadIdx.x == 0) plan.prefetch(load, ticket + plan.prefetch_tiles);
  staging.finish();

  tile_sweeps<T, N> sweeps(plan.tile_bits, real, plan.earlier);
  const T total = sweeps.up_sweep(tile, op, warp_totals);

  const std::uint64_t index = plan.tile_states.first_tile + place;
  const bool holds_end = plan.needs_end_frontier && place + 1 == plan.tile_states.tiles;
  const bool needs_frontier = store.wants_prefixes() || holds_end;
  if (holds_end) sweeps.record(tile, op, totals);
  plan.tile_states.of_row(row).look_back(index, total, totals + plan.tile_bits, needs_frontier, op);
  if (!needs_frontier) return;
  __syncthreads();
  // The stores below hide the start of the next call. After a small launch, though, its blocks would crowd
  // onto the few multiprocessors that have room.
  if (plan.hopper && gridDim.x > gpu_tuning::small_launch_tiles) ptx::launch_dependents();

  if (holds_end && plan.later != nullptr && threadIdx.x < 64 && (plan.end >> threadIdx.x & 1U) != 0) {
    plan.later[threadIdx.x] = totals[threadIdx.x];
  }
  if (store.wants_prefixes()) {
    const edges<T> outer = fold_frontier(start_of(store, {0, row * plan.rows.init_stride}, plan.init),
                                         totals + plan.tile_bits, warp_bits * plan.tile_states.tiers, index,
                                         {total, real.end == 1U << plan.tile_bits}, op);
    sweeps.down_sweep(tile, outer, op, store, row * plan.rows.output_stride + plan.origin(place));
  } else if (threadIdx.x == 0) {
    store.finish(row * plan.rows.output_stride,
                 fold_frontier(plan.init, totals, plan.tile_bits + warp_bits * plan.tile_states.tiers,
                               plan.end, {}, op)
                     .before);
  }
}

}  // namespace upsweep::detail

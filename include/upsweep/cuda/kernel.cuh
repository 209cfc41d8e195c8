// The single-pass kernel behind every scan and reduction: load, up-sweep, look back, down-sweep, store.
#pragma once

#include <cstddef>
#include <cstdint>

#include "upsweep/cuda/board.cuh"
#include "upsweep/cuda/load.cuh"
#include "upsweep/cuda/tile.cuh"

namespace upsweep::detail {

/// One launch: the part of a longer scan that ends at index `end`.
template <class T>
struct scan_plan {
  std::uint64_t end;
  const T* earlier;  // the frontier where it starts
  T* later;          // receives the frontier at `end`, unless null
  maybe<T> init;
  gpu_board<T> board;  // has no scratch if there is one tile
  unsigned tile_bits;
  unsigned first_begin;     // where the items begin in the first tile
  unsigned last_end;        // where they end in the last
  unsigned staged_bytes;    // of dynamic shared memory; the frontier's totals follow them
  unsigned prefetch_tiles;  // how far ahead
  bool hopper;
  bool needs_end_frontier;  // then the last tile is the one that holds position `end`, even if empty

  /// The items of a tile, as positions in it.
  [[nodiscard]] UPSWEEP_DEVICE window real_items(unsigned ticket) const {
    return {.begin = ticket == 0 ? first_begin : 0,
            .end = ticket + 1 == board.tiles ? last_end : 1U << tile_bits,
            .has_prefix = init.present || board.first_tile + ticket != 0};
  }

  /// The item at a tile's position 0, counted from this launch's first.
  [[nodiscard]] UPSWEEP_DEVICE std::int64_t origin(unsigned ticket) const {
    return (std::int64_t{ticket} << tile_bits) - first_begin;
  }

  template <class Load>
  UPSWEEP_DEVICE void prefetch(const Load& load, unsigned ticket) const {
    if (ticket >= board.tiles) return;
    const window real = real_items(ticket);
    load.prefetch(static_cast<std::size_t>(origin(ticket) + real.begin), real.end - real.begin);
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
  return plan.board.tiles == 1 ? 0 : plan.board.take_ticket();
}

template <unsigned N, class T, class Load, class Op, class Store>
__global__ void __launch_bounds__(gpu_tuning::block_threads, sizeof(T) <= 16 ? gpu_tuning::resident_tiles : 1)
    scan_kernel(const __grid_constant__ scan_plan<T> plan, const Load load, Op op, Store store) {
  extern __shared__ __align__(128) std::byte upsweep_shared[];
  __shared__ ptx::arrival arrival;
  __shared__ unsigned drawn;
  T* const warp_totals = reinterpret_cast<T*>(upsweep_shared + plan.staged_bytes);
  T* const totals = warp_totals + gpu_tuning::block_warps;  // a frontier, by level

  if (threadIdx.x == 0) {
    if (plan.hopper) arrival.init();
    drawn = claim_tile(plan, load);
  }
  __syncthreads();
  const unsigned ticket = uniform(drawn);
  const window real = plan.real_items(ticket);

  stager staging(upsweep_shared, plan.hopper ? &arrival : nullptr, plan.origin(ticket), 1U << plan.tile_bits,
                 real);
  auto tile = load.stage(staging);
  if (plan.hopper && threadIdx.x == 0) plan.prefetch(load, ticket + plan.prefetch_tiles);
  staging.finish();

  tile_sweeps<T, N> sweeps(plan.tile_bits, real, plan.earlier);
  const T total = sweeps.up_sweep(tile, op, warp_totals);

  const std::uint64_t index = plan.board.first_tile + ticket;
  const bool holds_end = plan.needs_end_frontier && ticket + 1 == plan.board.tiles;
  const bool needs_frontier = store.wants_prefixes() || holds_end;
  if (holds_end) sweeps.record(tile, op, totals);
  plan.board.look_back(index, total, totals + plan.tile_bits, needs_frontier, op);
  if (!needs_frontier) return;
  __syncthreads();

  if (holds_end && plan.later != nullptr && threadIdx.x < 64 && (plan.end >> threadIdx.x & 1U) != 0) {
    plan.later[threadIdx.x] = totals[threadIdx.x];
  }
  if (store.wants_prefixes()) {
    const edges<T> outer = fold_frontier(plan.init, totals + plan.tile_bits, warp_bits * plan.board.tiers,
                                         index, {total, real.end == 1U << plan.tile_bits}, op);
    sweeps.down_sweep(tile, outer, op, store, plan.origin(ticket));
  } else if (threadIdx.x == 0) {
    store.finish(
        fold_frontier(plan.init, totals, plan.tile_bits + warp_bits * plan.board.tiers, plan.end, {}, op)
            .before);
  }
}

/// A template only so that it may stand in a header.
template <class Word>
__global__ void clear_kernel(Word* words, std::size_t count) {
  ptx::launch_dependents();
  ptx::wait_for_previous_kernel();
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) words[i] = 0;
}

}  // namespace upsweep::detail

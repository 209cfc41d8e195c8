// What the radix selects of top-k and of sampling share, for blocks of any number of warps.
#pragma once

#include <cstdint>

#include "algorithms/topk/candidates.hpp"
#include "upsweep/detail/collective/scopes.cuh"

namespace upsweep::detail {

UPSWEEP_DEVICE unsigned warps_in_block() { return blockDim.x / warp_size; }

UPSWEEP_DEVICE unsigned first_lane_of(unsigned lanes) {
  return static_cast<unsigned>(__ffs(static_cast<int>(lanes)) - 1);
}

/// Runs a step in the first warp only, which leaves the other issue slots to other blocks. All threads get
/// what its first lane returns. A barrier must lie between two runs of one step.
template <class Step>
UPSWEEP_DEVICE auto by_first_warp(Step step) {
  __shared__ decltype(step()) result;
  if (warp_index() == 0) {
    const auto found = step();
    if (threadIdx.x == 0) result = found;
  }
  __syncthreads();
  return result;
}

/// The values from `low` to `high`.
template <class T>
struct closed_range {
  T low;
  T high;
};

/// The least range that holds two others.
struct enclose {
  template <class T>
  UPSWEEP_DEVICE closed_range<T> operator()(const closed_range<T>& a, const closed_range<T>& b) const {
    return {b.low < a.low ? b.low : a.low, b.high > a.high ? b.high : a.high};
  }
};

template <class T, class Op>
UPSWEEP_DEVICE T warp_total(const T& own, Op op) {
  return warp<>{}.reduce(own, op);
}

/// Built-in operators may have an instruction.
template <std::unsigned_integral Word>
UPSWEEP_DEVICE closed_range<Word> warp_total(const closed_range<Word>& own, enclose /*op*/) {
  return {warp<>{}.reduce(own.low, minimum{}), warp<>{}.reduce(own.high, maximum{})};
}

/// A barrier, after which lane w of every warp has the total of warp w. The lanes beyond have `nothing`.
template <class T, class Op>
UPSWEEP_DEVICE T totals_of_warps(const T& own, Op op, const T& nothing) {
  __shared__ T totals[warp_size];
  const T total = warp_total(own, op);
  if (lane_index() == 0) totals[threadIdx.x / warp_size] = total;
  __syncthreads();
  return lane_index() < warps_in_block() ? totals[lane_index()] : nothing;
}

template <class Mass>
struct found_bin {
  unsigned index;
  Mass mass;
  Mass needed;  // of its own mass, at least 1
};

/// By a whole warp: the first of select_bins at which their running sum reaches needed_of(their total).
template <class Mass, class Needed>
UPSWEEP_DEVICE found_bin<Mass> find_bin(const Mass* bins, Needed needed_of) {
  constexpr unsigned each = select_bins / warp_size;
  Mass own[each];
  Mass sum = 0;
#pragma unroll
  for (unsigned i = 0; i < each; ++i) sum += own[i] = bins[lane_index() * each + i];
  Mass through = 0;
  const Mass needed = needed_of(warp<>{}.inclusive_scan(sum, through));

  found_bin<Mass> found{lane_index() * each, own[0], needed - (through - sum)};
#pragma unroll
  for (unsigned i = 1; i < each; ++i) {
    if (found.needed > found.mass) found = {found.index + 1, own[i], found.needed - found.mass};
  }
  return shuffle(found, first_lane_of(lanes_where(through >= needed)));
}

}  // namespace upsweep::detail

// A stable counting sort of one tile by one digit.
//
// Warp w has the items from w * 32 * Items on, one to a lane in each of its warp tiles. Each warp counts its
// digits, a scan turns the counts into the first place of each warp's items of each digit, and the warps then
// hand out those places warp tile by warp tile.
#pragma once

#include <cstdint>

#include "upsweep/detail/collective/tree.cuh"
#include "upsweep/detail/core/operator_traits.hpp"
#include "upsweep/detail/cuda/ptx.cuh"

namespace upsweep::detail {

inline constexpr unsigned digit_bits = 8;
inline constexpr unsigned radix = 1U << digit_bits;

struct digit_place {
  template <class Word>
  [[nodiscard]] UPSWEEP_HOST_DEVICE unsigned of(Word rank) const {
    return static_cast<unsigned>(rank >> shift) & mask;
  }

  unsigned shift;
  unsigned mask;
};

/// The digit of a pass over the bits [begin_bit, end_bit).
UPSWEEP_HOST_DEVICE inline digit_place digit_of_pass(unsigned pass, int begin_bit, int end_bit) {
  const int shift = begin_bit + static_cast<int>(pass * digit_bits);
  const int rest = end_bit - shift;
  return {rest > 0 ? static_cast<unsigned>(shift) : 0, rest >= int{digit_bits} ? radix - 1
                                                       : rest > 0              ? (1U << rest) - 1
                                                                               : 0};
}

/// The lanes whose digit is this lane's. The hardware's match instruction takes a step for each distinct
/// value, and is several times slower than a vote on each bit.
UPSWEEP_DEVICE unsigned lanes_with(unsigned digit) {
  unsigned peers = all_lanes;
#pragma unroll
  for (unsigned bit = 1; bit < radix; bit *= 4)
    peers = ptx::and_of(peers, ptx::lanes_that_agree(digit, bit), ptx::lanes_that_agree(digit, 2 * bit));
  return peers;
}

/// By the whole block, with a barrier inside. The sum of the values of the earlier ones among the first
/// `radix` threads.
template <class T>
UPSWEEP_DEVICE T sum_of_lower_digits(T value, T* warp_totals) {
  plus op;
  warp_tree<T> tree(lane_index(), 0);
  const unsigned warp = warp_index();
  if (warp < radix / warp_size) warp_totals[warp] = tree.up_sweep(value, op, whole{});
  __syncthreads();
  if (warp >= radix / warp_size) return 0;
  T before = 0;
#pragma unroll
  for (unsigned other = 0; other + 1 < radix / warp_size; ++other)
    before += other < warp ? warp_totals[other] : 0;
  return tree.down_sweep(before, op, whole{});
}

/// Lives in shared memory. Thread d also looks after digit d.
template <unsigned Threads>
class digit_counters {
  static constexpr unsigned warps = Threads / warp_size;
  static_assert(Threads >= radix);

 public:
  /// A warp clears only what it counts in, so no block barrier need follow.
  UPSWEEP_DEVICE void clear() {
    auto* const vectors = reinterpret_cast<uint4*>(own());
    vectors[lane_index()] = vectors[lane_index() + warp_size] = {};
    __syncwarp();
  }

  UPSWEEP_DEVICE void count(unsigned digit) { atomicAdd(own() + digit, 1U); }

  /// By the whole block. Calls counted(count) as early as it can, and returns the first place of this
  /// thread's digit.
  template <class Counted>
  UPSWEEP_DEVICE unsigned arrange(Counted counted) {
    __syncthreads();
    unsigned total = 0;
    if (threadIdx.x < radix) {
#pragma unroll
      for (unsigned warp = 0; warp < warps; ++warp) total += counts_[warp][threadIdx.x];
      counted(total);
    }
    const unsigned first = sum_of_lower_digits(total, warp_totals_);
    if (threadIdx.x < radix) {
      unsigned place = first;
#pragma unroll
      for (unsigned warp = 0; warp < warps; ++warp) {
        const unsigned count = counts_[warp][threadIdx.x];
        counts_[warp][threadIdx.x] = place;
        place += count;
      }
    }
    __syncthreads();
    return first;
  }

  /// By a whole warp, for each of its warp tiles in turn.
  UPSWEEP_DEVICE unsigned place(unsigned digit) {
    const unsigned peers = lanes_with(digit);
    const unsigned earlier = __popc(peers & lanes_before());
    unsigned& next = ptx::shared_pointer<unsigned>(ptx::opaque(ptx::shared_address(own())))[digit];
    const unsigned found = next + earlier;
    __syncwarp();
    if (peers >> lane_index() == 1) next = found + 1;
    __syncwarp();
    return found;
  }

 private:
  UPSWEEP_DEVICE unsigned* own() { return counts_[threadIdx.x / warp_size]; }

  alignas(16) unsigned counts_[warps][radix];
  unsigned warp_totals_[radix / warp_size];
};

/// The position in its tile of this lane's item in a warp tile.
template <unsigned Items>
UPSWEEP_DEVICE unsigned position_in_tile(unsigned warp_tile) {
  return (threadIdx.x / warp_size * Items + warp_tile) * warp_size + lane_index();
}

}  // namespace upsweep::detail

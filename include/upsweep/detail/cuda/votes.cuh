// Which items of a tile a compaction keeps, as the votes of its warps.
#pragma once

#include "upsweep/detail/collective/scopes.cuh"
#include "upsweep/detail/cuda/gpu_tuning.cuh"

namespace upsweep::detail {

/// A warp's part of a tile, in warp tiles of one item to a lane. Each lane keeps the votes of up to two warp
/// tiles.
class warp_votes {
 public:
  static constexpr unsigned least_bits = warp_bits;
  static constexpr unsigned most_bits = 1 + 2 * warp_bits + gpu_tuning::block_warp_bits;

  UPSWEEP_DEVICE warp_votes(unsigned tile_bits, unsigned end) : end_(end) {
    const unsigned share = max((1U << tile_bits) / gpu_tuning::block_warps, warp_size);
    first_ = warp_index() * share;
    warp_tiles_ = (min(max(end, first_) - first_, share) + warp_size - 1) / warp_size;
  }

  /// Returns the warp's count, and 1 + the position of the last item that it keeps.
  template <class Keeps>
  UPSWEEP_DEVICE twin<unsigned> take(Keeps keeps) {
    twin<unsigned> found{};
#pragma unroll
    for (unsigned half = 0; half < 2; ++half) {
      for_each_warp_tile(half, [&](unsigned k, unsigned position) {
        const unsigned votes = lanes_where(position < end_ && keeps(position));
        if (lane_index() == k) votes_[half] = votes;
      });
      found.first += __popc(votes_[half]);
      if (votes_[half] != 0)
        found.second = first_ + (half * warp_size + lane_index() + 1) * warp_size -
                       __clz(static_cast<int>(votes_[half]));
    }
    warp<>{}.reduce_each(operand{found.first, plus{}}, operand{found.second, maximum{}});
    return found;
  }

  /// Calls visit(position, votes of its warp tile, rank among those that the warp keeps), in all lanes.
  template <class Visit>
  UPSWEEP_DEVICE void replay(Visit visit) const {
    unsigned before = 0;
#pragma unroll
    for (unsigned half = 0; half < 2; ++half) {
      for_each_warp_tile(half, [&](unsigned k, unsigned position) {
        const unsigned votes = shuffle(votes_[half], k);
        visit(position, votes, before + __popc(votes & lanes_before()));
        before += __popc(votes);
      });
    }
  }

 private:
  template <class Visit>
  UPSWEEP_DEVICE void for_each_warp_tile(unsigned half, Visit visit) const {
    const unsigned count = min(warp_tiles_ - min(warp_tiles_, half * warp_size), warp_size);
#pragma unroll 8
    for (unsigned k = 0; k < count; ++k) visit(k, first_ + (half * warp_size + k) * warp_size + lane_index());
  }

  unsigned end_;
  unsigned first_;
  unsigned warp_tiles_;
  unsigned votes_[2]{};
};

}  // namespace upsweep::detail

// Which items of a tile a compaction keeps, as the votes of its warps.
#pragma once

#include "upsweep/cuda/tuning.cuh"
#include "upsweep/device/scopes.cuh"

namespace upsweep::detail {

/// A warp's part of a tile, in strips of one item to a lane. Each lane keeps the votes of up to two strips.
class strip_votes {
 public:
  static constexpr unsigned least_bits = warp_bits;
  static constexpr unsigned most_bits = 1 + 2 * warp_bits + gpu_tuning::block_warp_bits;

  UPSWEEP_DEVICE strip_votes(unsigned tile_bits, unsigned end) : end_(end) {
    const unsigned share = max((1U << tile_bits) / gpu_tuning::block_warps, warp_size);
    first_ = warp_index() * share;
    strips_ = (min(max(end, first_) - first_, share) + warp_size - 1) / warp_size;
  }

  /// Returns the warp's count, and 1 + the position of the last item that it keeps.
  template <class Keeps>
  UPSWEEP_DEVICE twin<unsigned> take(Keeps keeps) {
    twin<unsigned> found{};
#pragma unroll
    for (unsigned half = 0; half < 2; ++half) {
      for_each_strip(half, [&](unsigned k, unsigned position) {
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

  /// Calls visit(position, votes of its strip, rank among those that the warp keeps), in all lanes.
  template <class Visit>
  UPSWEEP_DEVICE void replay(Visit visit) const {
    unsigned before = 0;
#pragma unroll
    for (unsigned half = 0; half < 2; ++half) {
      for_each_strip(half, [&](unsigned k, unsigned position) {
        const unsigned votes = shuffle(votes_[half], k);
        visit(position, votes, before + __popc(votes & lanes_before()));
        before += __popc(votes);
      });
    }
  }

 private:
  template <class Visit>
  UPSWEEP_DEVICE void for_each_strip(unsigned half, Visit visit) const {
    const unsigned count = min(strips_ - min(strips_, half * warp_size), warp_size);
#pragma unroll 8
    for (unsigned k = 0; k < count; ++k) visit(k, first_ + (half * warp_size + k) * warp_size + lane_index());
  }

  unsigned end_;
  unsigned first_;
  unsigned strips_;
  unsigned votes_[2]{};
};

}  // namespace upsweep::detail

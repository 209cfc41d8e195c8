// The canonical tree over a warp's *warp tiles*. In a warp tile each lane has N consecutive items, so that
// the warp loads and stores it with one coalesced instruction.
#pragma once

#include "upsweep/detail/collective/tree.cuh"

namespace upsweep::detail {

/// Where one lane's items lie in `WarpTiles` consecutive warp tiles.
template <unsigned N, unsigned WarpTiles>
struct lane_share {
  static constexpr unsigned size = N * WarpTiles;
  static constexpr unsigned stride = N * warp_size;

  [[nodiscard]] UPSWEEP_DEVICE unsigned operator[](unsigned i) const {
    return position + i / N * stride + i % N;
  }

  unsigned position;
};

/// The lane levels, from `Bit` up, of the trees of `Count` warp tiles at once. A plain butterfly would
/// compute each node in both of its children's lanes. Here the two lanes take one warp tile each, so
/// every level halves the values that a lane holds, and the shuffles with them.
template <class T, unsigned N, unsigned Count, unsigned Bit = 0>
class lane_levels {
 public:
  /// `position` is that of the lane's first item in the first warp tile.
  UPSWEEP_DEVICE explicit lane_levels(unsigned position) : position_(position), above_(position) {}

  /// Returns the total of warp tile number lane % (Count << Bit).
  template <class Op, class Extent>
  UPSWEEP_DEVICE T up_sweep(const items<T, Count>& totals, Op& op, const Extent& extent) {
    items<T, Count / 2> joined;
#pragma unroll
    for (unsigned i = 0; i < Count / 2; ++i) {
      const T other = shuffle_xor(select(on_right(), totals[2 * i], totals[2 * i + 1]), 1U << Bit);
      left_[i] = select(on_right(), other, totals[2 * i]);
      joined[i] = extent.join(op, left_[i], select(on_right(), totals[2 * i + 1], other), level, node(i));
    }
    return above_.up_sweep(joined, op, extent);
  }

  /// From the prefix before that warp tile, gives this lane's prefix in each.
  template <class Op, class Extent>
  UPSWEEP_DEVICE items<T, Count> down_sweep(const T& before, Op& op, const Extent& extent) const {
    const items<T, Count / 2> outer = above_.down_sweep(before, op, extent);
    items<T, Count> prefixes;
#pragma unroll
    for (unsigned i = 0; i < Count / 2; ++i) {
      const T middle = extent.advance(op, outer[i], left_[i], level, node(i));
      const T other = shuffle_xor(select(on_right(), outer[i], middle), 1U << Bit);
      prefixes[2 * i] = select(on_right(), other, outer[i]);
      prefixes[2 * i + 1] = select(on_right(), middle, other);
    }
    return prefixes;
  }

 private:
  static constexpr unsigned level = thread_tree<T, N>::levels + Bit;

  UPSWEEP_DEVICE static bool on_right() { return (lane_index() >> Bit & 1U) != 0; }

  [[nodiscard]] UPSWEEP_DEVICE unsigned node(unsigned i) const {
    return position_ + (i * (2U << Bit) + lane_index() % (2U << Bit)) * N * warp_size;
  }

  unsigned position_;
  items<T, Count / 2> left_;
  lane_levels<T, N, Count / 2, Bit + 1> above_;
};

/// With one value left, the rest is a butterfly.
template <class T, unsigned N, unsigned Bit>
class lane_levels<T, N, 1, Bit> {
 public:
  UPSWEEP_DEVICE explicit lane_levels(unsigned position)
      : tree_(position + lane_index() % (1U << Bit) * N * warp_size, thread_tree<T, N>::levels) {}

  template <class Op, class Extent>
  UPSWEEP_DEVICE T up_sweep(const items<T, 1>& totals, Op& op, const Extent& extent) {
    return tree_.up_sweep(totals[0], op, extent);
  }

  template <class Op, class Extent>
  UPSWEEP_DEVICE items<T, 1> down_sweep(const T& before, Op& op, const Extent& extent) const {
    items<T, 1> prefix;
    prefix[0] = tree_.down_sweep(before, op, extent);
    return prefix;
  }

  UPSWEEP_DEVICE void record(unsigned end, T* totals) const { tree_.record(end, totals); }

 private:
  warp_tree<T, Bit> tree_;
};

/// The prefixes before and after each of a lane's items.
template <class T, unsigned Size>
using lane_prefixes = edges<items<T, Size>>;

/// The trees of `WarpTiles` consecutive warp tiles, a power of two of them.
template <class T, unsigned N, unsigned WarpTiles>
class warp_tile_trees {
 public:
  using share = lane_share<N, WarpTiles>;

  UPSWEEP_DEVICE warp_tile_trees(share own, const items<T, share::size>& leaves) : lanes_(own.position) {
#pragma unroll
    for (unsigned i = 0; i < share::size; ++i) threads_[i / N].node[i % N] = leaves[i];
#pragma unroll
    for (unsigned k = 0; k < WarpTiles; ++k) threads_[k].position = own[k * N];
  }

  /// Returns the total of warp tile number lane % WarpTiles.
  template <class Op, class Extent>
  UPSWEEP_DEVICE T up_sweep(Op& op, const Extent& extent) {
    items<T, WarpTiles> totals;
#pragma unroll
    for (unsigned k = 0; k < WarpTiles; ++k) totals[k] = threads_[k].up_sweep(op, extent);
    return lanes_.up_sweep(totals, op, extent);
  }

  /// `outer` has the prefix before warp tile number lane % WarpTiles, and the one after the last warp tile.
  template <class Op, class Extent>
  UPSWEEP_DEVICE lane_prefixes<T, share::size> down_sweep(const edges<T>& outer, Op& op,
                                                          const Extent& extent) const {
    const items<T, WarpTiles> before = lanes_.down_sweep(outer.before, op, extent);
    lane_prefixes<T, share::size> prefixes;
#pragma unroll
    for (unsigned k = 0; k < WarpTiles; ++k) {
      // Each lane ends where the next begins, and the last where lane 0 begins the next warp tile.
      const T wrapped = k + 1 < WarpTiles ? before[k + 1] : outer.after;
      const T after = shuffle(select(lane_index() == 0, wrapped, before[k]), lane_index() + 1);
      const items<T, N + 1> prefix = threads_[k].down_sweep({before[k], after}, op, extent);
#pragma unroll
      for (unsigned i = 0; i < N; ++i) {
        prefixes.before[k * N + i] = prefix[i];
        prefixes.after[k * N + i] = prefix[i + 1];
      }
    }
    return prefixes;
  }

  UPSWEEP_DEVICE void seed(unsigned begin, const T* totals) {
#pragma unroll
    for (auto& thread : threads_) thread.seed(begin, totals);
  }

  UPSWEEP_DEVICE void record(unsigned end, T* totals) const
    requires(WarpTiles == 1)
  {
    threads_[0].record(end, totals);
    lanes_.record(end, totals);
  }

 private:
  thread_tree<T, N> threads_[WarpTiles];
  lane_levels<T, N, WarpTiles> lanes_;
};

}  // namespace upsweep::detail

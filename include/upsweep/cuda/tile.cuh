// The sweeps of one tile by one block.
//
// A warp takes up to 32 consecutive strips, a batch at a time, and the tile is the block's warps.
// The number of strips sets the tile's size at run time, so one kernel serves every size of input.
#pragma once

#include <bit>
#include <cstdint>

#include "upsweep/cuda/tuning.cuh"
#include "upsweep/device/strips.cuh"

namespace upsweep::detail {

template <class T, unsigned N>
class tile_sweeps {
  static constexpr unsigned batch_strips = gpu_tuning::batch_strips(N, sizeof(T));
  static constexpr unsigned strip_bits = std::countr_zero(N) + warp_bits;
  static constexpr unsigned one_strip_bits = strip_bits + gpu_tuning::block_warp_bits;
  static constexpr unsigned batch_size = batch_strips << strip_bits;

 public:
  static constexpr unsigned least_bits = one_strip_bits + std::countr_zero(batch_strips);
  static constexpr unsigned most_bits = one_strip_bits + warp_bits;

  /// The tile has 2^tile_bits positions. `earlier` is the frontier at the window's begin.
  UPSWEEP_DEVICE tile_sweeps(unsigned tile_bits, const window& real, const T* earlier)
      : real_(real),
        earlier_(earlier),
        size_(1U << tile_bits),
        strips_(size_ >> one_strip_bits),
        warp_(warp_index()),
        first_((warp_ * strips_) << strip_bits),
        strip_tree_(first_ + (own_strip() << strip_bits), strip_bits, tile_bits - one_strip_bits),
        warp_tree_((lane_index() % gpu_tuning::block_warps * strips_) << strip_bits,
                   tile_bits - gpu_tuning::block_warp_bits, gpu_tuning::block_warp_bits) {}

  /// Returns the tile's total in every thread. `warp_totals` is shared memory, one T per warp.
  template <class Tile, class Op>
  UPSWEEP_DEVICE T up_sweep(Tile& tile, Op& op, T* warp_totals) {
    T total = padding<T>(op);  // of this lane's strip, then of the warp, then of the tile
    strip_tree_.seed(total, real_.begin, earlier_);
    for_each_batch([&](unsigned strip, unsigned first) {
      auto strips = read<batch_strips>(tile, first, op);
      with_extent<Op, T>(real_.covers(first, batch_size), real_, [&](const auto& extent) {
        total = select(own_strip() - strip < batch_strips, strips.up_sweep(op, extent), total);
      });
    });
    with_extent<Op, T>(real_.covers(0, size_), real_, [&](const auto& extent) {
      total = strip_tree_.up_sweep(total, op, extent);
      if (lane_index() == 0) warp_totals[warp_] = total;
      __syncthreads();
      // Every warp sweeps the top of the tree for itself, which saves two barriers.
      total = warp_tree_.up_sweep(warp_totals[lane_index() % gpu_tuning::block_warps], op, extent);
    });
    return total;
  }

  /// Strips are swept up again: that is cheaper than the registers to keep their trees.
  template <class Tile, class Op, class Store>
  UPSWEEP_DEVICE void down_sweep(Tile& tile, const edges<T>& outer, Op& op, Store& store,
                                 std::int64_t origin) const {
    edges<T> own = outer;  // before this lane's strip, and after the warp
    with_extent<Op, T>(real_.covers(0, size_) && real_.has_prefix, real_, [&](const auto& extent) {
      const T before_warp = warp_tree_.down_sweep(outer.before, op, extent);
      own.before = strip_tree_.down_sweep(shuffle(before_warp, warp_), op, extent);
      if (warp_ + 1 != gpu_tuning::block_warps) own.after = shuffle(before_warp, warp_ + 1);
    });
    for_each_batch([&](unsigned strip, unsigned first) {
      const unsigned next = strip + batch_strips;
      const edges<T> of_batch{shuffle(own.before, strip + lane_index() % batch_strips),
                              select(next == strips_, own.after, shuffle(own.before, next))};
      const bool full = real_.covers(first, batch_size);
      auto strips = read<batch_strips>(tile, first, op);
      lane_prefixes<T, N * batch_strips> prefixes;
      with_extent<Op, T>(full && (real_.has_prefix || first != 0), real_, [&](const auto& extent) {
        strips.up_sweep(op, extent);
        prefixes = strips.down_sweep(of_batch, op, extent);
      });
      const lane_share<N, batch_strips> share{first + lane_index() * N};
      full ? store.write(origin, share, prefixes, whole{}) : store.write(origin, share, prefixes, real_);
    });
  }

  /// After the up-sweep: writes the levels of the frontier at the window's end that lie inside the tile.
  template <class Tile, class Op>
  UPSWEEP_DEVICE void record(Tile& tile, Op& op, T* totals) const {
    if (real_.end - first_ >= strips_ << strip_bits) return;
    warp_tree_.record(real_.end, totals);
    strip_tree_.record(real_.end, totals);
    auto strip = read<1>(tile, real_.end >> strip_bits << strip_bits, op);
    with_extent<Op, T>(false, real_, [&](const auto& extent) { strip.up_sweep(op, extent); });
    strip.record(real_.end, totals);
  }

 private:
  [[nodiscard]] UPSWEEP_DEVICE unsigned own_strip() const { return lane_index() & (strips_ - 1); }

  /// The strips from position `first` on, with padding and seeds where the window has no item.
  template <unsigned Strips, class Op, class Tile>
  UPSWEEP_DEVICE strip_trees<T, N, Strips> read(Tile& tile, unsigned first, const Op& op) const {
    const lane_share<N, Strips> share{first + lane_index() * N};
    if (real_.covers(first, Strips << strip_bits)) return {share, tile.read(share, whole{})};
    items<T, N * Strips> leaves = tile.read(share, real_);
#pragma unroll
    for (unsigned i = 0; i < share.size; ++i)
      leaves[i] = select(real_.contains(share[i]), leaves[i], padding<T>(op));
    strip_trees<T, N, Strips> strips(share, leaves);
    if (first < real_.begin) strips.seed(real_.begin, earlier_);
    return strips;
  }

  /// Calls visit(strip, first position) for each of the warp's batches that holds an item.
  template <class F>
  UPSWEEP_DEVICE void for_each_batch(F visit) const {
#pragma unroll 1
    for (unsigned strip = 0; strip < strips_; strip += batch_strips) {
      const unsigned first = first_ + (strip << strip_bits);
      if (first < real_.end && first + batch_size > real_.begin) visit(strip, first);
    }
  }

  window real_;
  const T* earlier_;
  unsigned size_;
  unsigned strips_;  // per warp
  unsigned warp_;
  unsigned first_;  // the position of this warp's first item
  warp_tree<T> strip_tree_;
  warp_tree<T> warp_tree_;
};

}  // namespace upsweep::detail

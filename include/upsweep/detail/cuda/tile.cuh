// The sweeps of one tile by one block.
//
// A warp takes up to 32 consecutive warp tiles, a batch at a time, and the tile is the block's warps.
// The number of warp tiles sets the tile's size at run time, so one kernel serves every size of input.
#pragma once

#include "upsweep/detail/collective/warp_tiles.cuh"
#include "upsweep/detail/cuda/gpu_tuning.cuh"

namespace upsweep::detail {

template <class T, unsigned N>
class tile_sweeps {
  static constexpr unsigned batch_warp_tiles = gpu_tuning::batch_warp_tiles(N, sizeof(T));
  static constexpr unsigned warp_tile_bits = std::countr_zero(N) + warp_bits;
  static constexpr unsigned one_each_bits = warp_tile_bits + gpu_tuning::block_warp_bits;
  static constexpr unsigned batch_size = batch_warp_tiles << warp_tile_bits;

 public:
  static constexpr unsigned least_bits = one_each_bits + std::countr_zero(batch_warp_tiles);
  static constexpr unsigned most_bits = one_each_bits + warp_bits;

  /// The tile has 2^tile_bits positions. `earlier` is the frontier at the window's begin.
  UPSWEEP_DEVICE tile_sweeps(unsigned tile_bits, const window& real, const T* earlier)
      : real_(real),
        earlier_(earlier),
        size_(1U << tile_bits),
        warp_tiles_(size_ >> one_each_bits),
        warp_(warp_index()),
        first_((warp_ * warp_tiles_) << warp_tile_bits),
        warp_tile_tree_(first_ + (own_warp_tile() << warp_tile_bits), warp_tile_bits,
                        tile_bits - one_each_bits),
        warp_tree_((lane_index() % gpu_tuning::block_warps * warp_tiles_) << warp_tile_bits,
                   tile_bits - gpu_tuning::block_warp_bits, gpu_tuning::block_warp_bits) {}

  /// Returns the tile's total in every thread. `warp_totals` is shared memory, one T per warp.
  template <class Tile, class Op>
  UPSWEEP_DEVICE T up_sweep(Tile& tile, Op& op, T* warp_totals) {
    T total = padding<T>(op);  // of this lane's warp tile, then of the warp, then of the tile
    warp_tile_tree_.seed(total, real_.begin, earlier_);
    for_each_batch([&](unsigned warp_tile, unsigned first) {
      auto warp_tiles = read<batch_warp_tiles>(tile, first, op);
      with_extent<Op, T>(real_.covers(first, batch_size), real_, [&](const auto& extent) {
        total =
            select(own_warp_tile() - warp_tile < batch_warp_tiles, warp_tiles.up_sweep(op, extent), total);
      });
    });
    with_extent<Op, T>(real_.covers(0, size_), real_, [&](const auto& extent) {
      total = warp_tile_tree_.up_sweep(total, op, extent);
      if (lane_index() == 0) warp_totals[warp_] = total;
      __syncthreads();
      // Every warp sweeps the top of the tree for itself, which saves two barriers.
      total = warp_tree_.up_sweep(warp_totals[lane_index() % gpu_tuning::block_warps], op, extent);
    });
    return total;
  }

  /// WarpTiles are swept up again: that is cheaper than the registers to keep their trees.
  template <class Tile, class Op, class Store>
  UPSWEEP_DEVICE void down_sweep(Tile& tile, const edges<T>& outer, Op& op, Store& store,
                                 std::int64_t origin) const {
    edges<T> own = outer;  // before this lane's warp tile, and after the warp
    with_extent<Op, T>(real_.covers(0, size_) && real_.has_prefix, real_, [&](const auto& extent) {
      const T before_warp = warp_tree_.down_sweep(outer.before, op, extent);
      own.before = warp_tile_tree_.down_sweep(shuffle(before_warp, warp_), op, extent);
      if (warp_ + 1 != gpu_tuning::block_warps) own.after = shuffle(before_warp, warp_ + 1);
    });
    for_each_batch([&](unsigned warp_tile, unsigned first) {
      const unsigned next = warp_tile + batch_warp_tiles;
      const edges<T> of_batch{shuffle(own.before, warp_tile + lane_index() % batch_warp_tiles),
                              select(next == warp_tiles_, own.after, shuffle(own.before, next))};
      const bool full = real_.covers(first, batch_size);
      auto warp_tiles = read<batch_warp_tiles>(tile, first, op);
      lane_prefixes<T, N * batch_warp_tiles> prefixes;
      with_extent<Op, T>(full && (real_.has_prefix || first != 0), real_, [&](const auto& extent) {
        warp_tiles.up_sweep(op, extent);
        prefixes = warp_tiles.down_sweep(of_batch, op, extent);
      });
      const lane_share<N, batch_warp_tiles> share{first + lane_index() * N};
      full ? store.write(origin, share, prefixes, whole{}) : store.write(origin, share, prefixes, real_);
    });
  }

  /// After the up-sweep: writes the levels of the frontier at the window's end that lie inside the tile.
  template <class Tile, class Op>
  UPSWEEP_DEVICE void record(Tile& tile, Op& op, T* totals) const {
    if (real_.end - first_ >= warp_tiles_ << warp_tile_bits) return;
    warp_tree_.record(real_.end, totals);
    warp_tile_tree_.record(real_.end, totals);
    auto warp_tile = read<1>(tile, real_.end >> warp_tile_bits << warp_tile_bits, op);
    with_extent<Op, T>(false, real_, [&](const auto& extent) { warp_tile.up_sweep(op, extent); });
    warp_tile.record(real_.end, totals);
  }

 private:
  [[nodiscard]] UPSWEEP_DEVICE unsigned own_warp_tile() const { return lane_index() & (warp_tiles_ - 1); }

  /// The warp tiles from position `first` on, with padding and seeds where the window has no item.
  template <unsigned WarpTiles, class Op, class Tile>
  UPSWEEP_DEVICE warp_tile_trees<T, N, WarpTiles> read(Tile& tile, unsigned first, const Op& op) const {
    const lane_share<N, WarpTiles> share{first + lane_index() * N};
    if (real_.covers(first, WarpTiles << warp_tile_bits)) return {share, tile.read(share, whole{})};
    items<T, N * WarpTiles> leaves = tile.read(share, real_);
#pragma unroll
    for (unsigned i = 0; i < share.size; ++i)
      leaves[i] = select(real_.contains(share[i]), leaves[i], padding<T>(op));
    warp_tile_trees<T, N, WarpTiles> warp_tiles(share, leaves);
    if (first < real_.begin) warp_tiles.seed(real_.begin, earlier_);
    return warp_tiles;
  }

  /// Calls visit(warp tile, first position) for each of the warp's batches that holds an item.
  template <class F>
  UPSWEEP_DEVICE void for_each_batch(F visit) const {
#pragma unroll 1
    for (unsigned warp_tile = 0; warp_tile < warp_tiles_; warp_tile += batch_warp_tiles) {
      const unsigned first = first_ + (warp_tile << warp_tile_bits);
      if (first < real_.end && first + batch_size > real_.begin) visit(warp_tile, first);
    }
  }

  window real_;
  const T* earlier_;
  unsigned size_;
  unsigned warp_tiles_;  // per warp
  unsigned warp_;
  unsigned first_;  // the position of this warp's first item
  warp_tree<T> warp_tile_tree_;
  warp_tree<T> warp_tree_;
};

}  // namespace upsweep::detail

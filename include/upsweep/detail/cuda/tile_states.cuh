// Decoupled look-back in the canonical order.
//
// Tiles publish totals and never prefixes, in a tree of radix 32: tier 0 has a slot per tile, and the
// last tile of each group of 32 nodes publishes the group's total one tier up. A tile reads at most 31
// slots per tier. A slot depends only on the loads of the tiles under it, which hold earlier tickets
// and so are running. There is no chain of prefixes to wait for, and no deadlock.
#pragma once

#include "upsweep/detail/collective/tree.cuh"
#include "upsweep/detail/cuda/gpu_tuning.cuh"
#include "upsweep/detail/cuda/ptx.cuh"

namespace upsweep::detail {

/// A value that one thread posts and others wait for. Each 32 bits travel in one atomic word with
/// their own ready flag, so a type of any size needs neither a fence nor a second round trip.
template <class T>
class mailbox {
 public:
  /// By a whole warp, so that the words leave together.
  UPSWEEP_DEVICE void post(const T& value) {
    const words<T> split(value);
    if constexpr (fits_registers<T>) {
      unsigned own = split.word[0];
#pragma unroll
      for (unsigned i = 1; i < count; ++i) own = select(lane_index() == i, split.word[i], own);
      if (lane_index() < count) ptx::or_relaxed(&flagged_[lane_index()], ready | own);
    } else {
      for (unsigned i = lane_index(); i < count; i += warp_size)
        ptx::or_relaxed(&flagged_[i], ready | split.word[i]);
    }
  }

  UPSWEEP_DEVICE void post_alone(const T& value) {
    const words<T> split(value);
#pragma unroll unrolled < T>
    for (unsigned i = 0; i < count; ++i) ptx::or_relaxed(&flagged_[i], ready | split.word[i]);
  }

  [[nodiscard]] UPSWEEP_DEVICE T wait() const {
    while (true) {
      words<T> split;
      std::uint64_t all = ready;
#pragma unroll unrolled < T>
      for (unsigned i = 0; i < count; i += together) {
        const items<std::uint64_t, together> seen = ptx::load_relaxed<together>(&flagged_[i]);
#pragma unroll
        for (unsigned k = 0; k < together; ++k) {
          split.word[i + k] = static_cast<unsigned>(seen[k]);
          all &= seen[k];
        }
      }
      if (all != 0) return split.value();
      __nanosleep(gpu_tuning::poll_nanoseconds);
    }
  }

 private:
  static constexpr unsigned count = words<T>::count;
  static constexpr unsigned together = count % 2 == 0 ? 2 : 1;
  static constexpr std::uint64_t ready = std::uint64_t{1} << 32;

  items<std::uint64_t, count> flagged_;
};

/// The tile states of one row, over zeroed scratch memory. Tiles are numbered from the start of the
/// whole scan; those before `first_tile` are known only through the frontier that it resumes from.
template <class T>
struct gpu_tile_states {
  UPSWEEP_HOST_DEVICE static std::size_t size(unsigned tiles, unsigned tiers) {
    return tier_offset(tiles, tiers);
  }

  /// That of another row. Theirs lie end to end.
  [[nodiscard]] UPSWEEP_DEVICE gpu_tile_states of_row(unsigned row) const {
    gpu_tile_states other = *this;
    other.slots += row * size(tiles, tiers);
    return other;
  }

  /// By the whole block. Publishes `total`, unless the tile is the last. On request, also fills `totals`
  /// with the frontier at the tile's start, in units of tiles. A block barrier must follow.
  template <class Op>
  UPSWEEP_DEVICE void look_back(std::uint64_t tile, T total, T* totals, bool needs_frontier, Op& op) const {
    // A tile that closes a group needs each tier to publish the next, so its first warp climbs them in
    // turn. In a small launch the others give each tier to a warp, so that the round trips overlap.
    const unsigned warp = warp_index();
    const bool climbs = gridDim.x > gpu_tuning::small_launch_tiles || tile % warp_size == warp_size - 1;
    if (climbs && warp != 0) return;
    bool publishes = warp == 0 && tile - first_tile + 1 != tiles;
#pragma unroll 1
    for (unsigned tier = warp; tier < tiers; tier += climbs ? 1 : gpu_tuning::block_warps) {
      // A node is posted before its siblings are awaited, or the groups would form a chain.
      const std::uint64_t node = tile >> (warp_bits * tier);
      if (publishes) slot(tier, node).post(total);
      publishes = publishes && node % warp_size == warp_size - 1;
      if (!publishes && !needs_frontier) return;
      gather(tier, tile, totals, op);
      if (publishes) {
        __syncwarp();
#pragma unroll unrolled < T>
        for (unsigned k = 0; k < warp_bits; ++k)
          total = static_cast<T>(op(totals[warp_bits * tier + k], total));
      }
    }
  }

  mailbox<T>* slots;
  std::uint64_t first_tile;
  unsigned tiles;
  unsigned tiers;    // base-32 digits in the number of the last tile
  const T* earlier;  // the frontier at first_tile, in units of tiles

 private:
  UPSWEEP_HOST_DEVICE static std::size_t tier_offset(unsigned tiles, unsigned tier) {
    return tier == 0 ? 0 : std::size_t{tiles} + (tier - 1) * (tiles / warp_size + 2);
  }

  [[nodiscard]] UPSWEEP_DEVICE mailbox<T>& slot(unsigned tier, std::uint64_t node) const {
    return slots[tier_offset(tiles, tier) + (node - (first_tile >> (warp_bits * tier)))];
  }

  /// By one warp. Turns the earlier siblings of the tile's node in one tier into five levels of frontier.
  template <class Op>
  UPSWEEP_DEVICE void gather(unsigned tier, std::uint64_t tile, T* totals, Op& op) const {
    const unsigned base = warp_bits * tier;
    const std::uint64_t group = tile >> base & ~std::uint64_t{warp_size - 1};
    const std::uint64_t first = first_tile >> base;
    const window siblings{.begin = first > group ? static_cast<unsigned>(first - group) : 0,
                          .end = static_cast<unsigned>((tile >> base) - group),
                          .has_prefix = true};
    const unsigned lane = lane_index();
    warp_tree<T> tree(lane, 0);
    T value = padding<T>(op);
    if (siblings.contains(lane)) value = slot(tier, group + lane).wait();
    tree.seed(value, siblings.begin, earlier + base);
    __syncwarp();
    with_extent<Op, T>(false, siblings, [&](const auto& extent) { tree.up_sweep(value, op, extent); });
    tree.record(siblings.end, totals + base);
  }
};

}  // namespace upsweep::detail

// The scan of a team's tile, in which each thread has N consecutive items.
//
// A team of several warps *rakes*: its threads leave their totals in shared memory, and its first warp scans
// those, a run to each lane. The other warps then spend a handful of instructions, and no shuffle.
#pragma once

#include "upsweep/detail/collective/starts.cuh"
#include "upsweep/detail/collective/teams.cuh"

namespace upsweep::detail {

/// A thread's share of a tile. Unless `IsCounted`, all the tile's items are real.
template <class T, unsigned N, bool IsCounted>
struct tile_share {
  static_assert(std::has_single_bit(N),
                "upsweep: the canonical order needs a power of two of items a thread");

  items<T, N> leaves;
  unsigned count;  // of the whole tile
};

template <class T, unsigned N>
struct tile_prefixes {
  items<T, N + 1> own;  // before each of the thread's items, and after the last
  T total;
};

/// Whether the tile, when full, is one node of the tree.
template <class Team>
inline constexpr bool is_subtree = Team::has_whole_lanes && std::has_single_bit(Team::most_threads);

template <class Team, class T, unsigned N, bool IsCounted, class Start, class Op>
UPSWEEP_DEVICE tile_prefixes<T, N> scan_tile(Team& team, const tile_share<T, N, IsCounted>& share,
                                             Start& start, Op& op);

/// Past these, a rake would take too much shared memory or too many registers. Each warp then scans its own
/// values first, and has one slot.
inline constexpr unsigned largest_raked_value = 8;
inline constexpr unsigned most_raked_bytes = 4096;

template <class Team, class T>
class rake {
  static constexpr bool is_small = std::has_single_bit(sizeof(T)) && sizeof(T) <= largest_raked_value &&
                                   warp_size * sizeof(T) <= Team::warp_bytes &&
                                   Team::most_threads * sizeof(T) <= most_raked_bytes;

 public:
  static constexpr unsigned slot_threads = is_small ? 1 : warp_size;
  static constexpr unsigned slots = Team::most_threads / slot_threads;

  /// Permutes the vectors within each run, so that neither the threads nor the lanes meet in a bank.
  UPSWEEP_DEVICE static unsigned place(unsigned slot) {
    return run == each ? slot : slot ^ (slot / (8 * each) % (run / each) * each);
  }

  /// By the first warp: the prefix after each of `count` slots. With `WantsTree`, a full tile's last slot
  /// gets its bare total instead.
  template <bool IsCounted, bool WantsTree, class Op>
  UPSWEEP_DEVICE static void scan(const T* totals, T* prefixes, unsigned lane, unsigned count,
                                  const maybe<T>& init, Op& op) {
    const bool has_run = slots == lanes * run || lane * run < slots;
    tile_share<T, run, IsCounted || slots != lanes * run> share{{}, count};
#pragma unroll
    for (unsigned i = 0; i < run; i += each) {
      const vector held = *reinterpret_cast<const vector*>(totals + place(has_run ? lane * run + i : 0));
#pragma unroll
      for (unsigned k = 0; k < each; ++k) share.leaves[i + k] = held.values[k];
    }
    lane_team<lanes> team;
    noting_start start{{init}, init.value};
    auto found = detail::scan_tile(team, share, start, op);
    if (WantsTree && lane == lanes - 1) found.own[run] = start.tree;
#pragma unroll
    for (unsigned i = 0; i < run; i += each) {
      vector held;
#pragma unroll
      for (unsigned k = 0; k < each; ++k) held.values[k] = found.own[i + k + 1];
      if (has_run) *reinterpret_cast<vector*>(prefixes + place(lane * run + i)) = held;
    }
  }

  static constexpr unsigned lanes = least_of(warp_size, std::bit_ceil(slots));

 private:
  static constexpr unsigned run = std::bit_ceil(slots) / lanes;
  static constexpr unsigned each = is_small ? least_of(run, unsigned{16 / sizeof(T)}) : 1;

  struct alignas(is_small ? each * sizeof(T) : alignof(T)) vector {
    items<T, each> values;
  };

  struct noting_start : plain_start<T> {
    template <class Op>
    UPSWEEP_DEVICE T advance(const T& total,
                             Op& op) {  // NOLINT(bugprone-derived-method-shadowing-base-method)
      tree = total;
      return extend(op, this->init, total);
    }

    T tree;
  };
};

/// The prefixes around each thread's leaf, of which `count` are real. If those are all, it also sets `total`.
template <bool IsCounted, class Team, class T, class Start, class Op>
UPSWEEP_DEVICE edges<T> scan_threads(Team& team, const T& leaf, unsigned count, T& total, Start& start,
                                     Op& op) {
  const unsigned rank = team.rank();
  const bool is_real = !IsCounted || rank < count;
  const bool is_full = Team::has_whole_lanes && count == team.size();
  const maybe<T> init = start.before();
  edges<T> own{init.value, init.value};
  if constexpr (!Team::spans_warps) {
    const lane_scan<T, Op, decltype(team.lanes)> lanes(team.lanes, leaf, is_real, op);
    own.after = lanes.after(init, op);
    own.before = select(rank == 0, init.value, team.lanes.from_previous(own.after));
    if (is_full) total = start.advance(team.broadcast(lanes.block(), team.size() - 1), op);
  } else {
    using raking = rake<Team, T>;
    constexpr unsigned size = raking::slot_threads;
    const unsigned slot = rank / size;
    const bool ends_slot = rank % size == size - 1;
    const lane_scan<T, Op, lane_group<size>> lanes({}, leaf, is_real, op);
    const T* const totals = team.template exchange<T>([&](T* to) {
      if (ends_slot) to[raking::place(slot)] = lanes.block();
    });
    const T* const prefixes = team.template exchange<T>([&](T* to) {
      if (team.warp() == 0 && (raking::lanes == warp_size || rank < raking::lanes))
        raking::template scan<IsCounted, Start::needs_tree>(totals, to, rank, count / size, init, op);
    });
    own.before = select(slot == 0, init.value, prefixes[raking::place(max(slot, 1U) - 1)]);
    if (ends_slot) own.after = prefixes[raking::place(slot)];
    if constexpr (size != 1) {
      if (!ends_slot) own.after = lanes.after({own.before, slot != 0 || init.present}, op);
      own.before = select(rank % size == 0, own.before, team.lanes.from_previous(own.after));
    }
    if (is_full) total = prefixes[raking::place(raking::slots - 1)];
    if (is_full && Start::needs_tree) total = start.advance(total, op);
  }
  // The prefix after a tile is not `before op total`: the total first merges with the blocks that it
  // completes.
  if (Start::needs_tree && is_full && rank == team.size() - 1) own.after = total;
  return own;
}

template <class Team, class T, unsigned N, bool IsCounted, class Start, class Op>
UPSWEEP_DEVICE tile_prefixes<T, N> scan_tile(Team& team, const tile_share<T, N, IsCounted>& share,
                                             Start& start, Op& op) {
  const unsigned rank = team.rank();
  const unsigned count = IsCounted ? share.count : team.size() * N;
  const maybe<T> init = start.before();
  const window real{0, IsCounted ? count : ~0U, init.present};

  thread_tree<T, N> tree{share.leaves, rank * N};
  const T leaf = transparent<Op, T> || !IsCounted ? tree.up_sweep(op, whole{}) : tree.up_sweep(op, real);
  tile_prefixes<T, N> prefixes{{}, init.value};
  edges<T> own = detail::scan_threads<IsCounted>(team, leaf, count / N, prefixes.total, start, op);
  if constexpr (transparent<Op, T>) {
    if (rank == 0 && !init.present) own.before = identity<T>(op);
    if constexpr (exact<Op, T> && N > 1) own.after = static_cast<T>(op(own.before, leaf));  // saves a load
    prefixes.own = tree.down_sweep(own, op, whole{});
  } else {
    prefixes.own = tree.down_sweep(own, op, real);
  }

  // Groups that share a barrier must all come to it, whatever their counts.
  if (!Team::has_whole_lanes || count != team.size() * N || (IsCounted && Team::shares_barrier)) {
    const unsigned last = (max(count, 1U) - 1) / N;
    if (count % N != 0 && rank == last)
      own.after = tree.prefix_at(count % N, {own.before, rank != 0 || init.present}, op);
    prefixes.total = select(count != 0, team.broadcast(own.after, last), init.value);
    start.finish({prefixes.total, count != 0 || init.present});
  }
  return prefixes;
}

}  // namespace upsweep::detail

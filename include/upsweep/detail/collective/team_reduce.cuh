// The reduction of a team's tile: a butterfly in each warp, and then the warps' totals from shared memory.
#pragma once

#include "upsweep/detail/collective/team_scan.cuh"

namespace upsweep::detail {

/// T(0, Count) of an array in shared memory.
template <unsigned Count, class T, class Op>
UPSWEEP_DEVICE T total_of(const T* nodes, Op& op) {
  thread_tree<T, Count> tree{};
#pragma unroll
  for (unsigned i = 0; i < Count; ++i) tree.node[i] = nodes[i];
  return tree.up_sweep(op, whole{});
}

/// P(count) of such an array, where count is below 2 * Largest.
template <unsigned Largest, class T, class Op>
UPSWEEP_DEVICE maybe<T> prefix_of(const T* nodes, unsigned count, maybe<T> prefix, Op& op) {
  if constexpr (Largest == 0) {
    return prefix;
  } else {
    if ((count & Largest) != 0)
      prefix = {extend(op, prefix, detail::total_of<Largest>(nodes + (count & ~(2 * Largest - 1)), op)),
                true};
    return detail::prefix_of<Largest / 2>(nodes, count, prefix, op);
  }
}

template <class Team>
inline constexpr unsigned warps_of = Team::most_threads / warp_size;

template <class Team>
inline constexpr unsigned largest_block = std::bit_floor(warps_of<Team>);

/// From the totals of all the warps, the prefix after the tile.
template <class Team, class T, class Start, class Op>
UPSWEEP_DEVICE T after_warps(const T* totals, Start& start, Op& op) {
  if constexpr (is_subtree<Team>) {
    return start.advance(detail::total_of<warps_of<Team>>(totals, op), op);
  } else {
    return detail::prefix_of<largest_block<Team>>(totals, warps_of<Team>, start.before(), op).value;
  }
}

/// Past this many warps, one thread adds up their totals. A second barrier costs less than each doing so.
inline constexpr unsigned most_warps_summed_by_all = 4;

/// Then that thread is done sooner than a butterfly would be.
template <class Op, class T>
inline constexpr bool has_cheap_steps = exact<Op, T> || (arithmetic<T> && operator_that<Op, effect::grows>);

template <class FirstOp, class RestOp, class First, class Rest>
inline constexpr bool has_cheap_steps<bundle_operator<FirstOp, RestOp>, bundle<First, Rest>> =
    has_cheap_steps<FirstOp, First> && has_cheap_steps<RestOp, Rest>;

template <class Team, class T, unsigned N, class Start, class Op>
UPSWEEP_DEVICE T reduce_full_tile(Team& team, const items<T, N>& leaves, Start& start, Op& op) {
  thread_tree<T, N> tree{leaves, 0};
  const T of_lanes = detail::reduce_lanes(team.lanes, tree.up_sweep(op, whole{}), op);
  if constexpr (!Team::spans_warps) {
    return start.advance(of_lanes, op);
  } else {
    const T* totals = team.template exchange<T>([&](T* slots) {
      if (team.rank() % warp_size == 0) slots[team.warp()] = of_lanes;
    });
    if constexpr (warps_of<Team> <= most_warps_summed_by_all) {
      return detail::after_warps<Team>(totals, start, op);
    } else if constexpr (!is_subtree<Team>) {
      return team.broadcast(team.rank() == 0 ? detail::after_warps<Team>(totals, start, op) : of_lanes, 0);
    } else {
      T total = of_lanes;
      if constexpr (has_cheap_steps<Op, T>) {
        if (team.rank() == 0) total = detail::total_of<warps_of<Team>>(totals, op);
      } else if (team.warp() == 0) {
        total = detail::reduce_lanes(lane_group<warps_of<Team>>{}, totals[team.rank() % warps_of<Team>], op);
      }
      return start.advance(team.broadcast(total, 0), op);
    }
  }
}

/// The total of a ragged tile is no node of the tree, but its scan's last value. An exact operator does not
/// care, and its tile has been padded.
template <class Team, class T, unsigned N, bool IsCounted, class Start, class Op>
UPSWEEP_DEVICE T reduce_tile(Team& team, const tile_share<T, N, IsCounted>& share, Start& start, Op& op) {
  if constexpr (Team::has_whole_lanes) {
    if (!IsCounted || exact<Op, T> || (!Team::shares_barrier && share.count == team.size() * N))
      return detail::reduce_full_tile(team, share.leaves, start, op);
  }
  return detail::scan_tile(team, share, start, op).total;
}

}  // namespace upsweep::detail

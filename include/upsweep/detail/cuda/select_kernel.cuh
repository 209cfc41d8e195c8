// Single-pass stream compaction: the scan kernel's tiles and tile states, with votes in place of its tree.
#pragma once

#include "upsweep/detail/core/heads.hpp"
#include "upsweep/detail/core/select_counts.hpp"
#include "upsweep/detail/cuda/scan_kernel.cuh"
#include "upsweep/detail/cuda/segment_marks.cuh"
#include "upsweep/detail/cuda/votes.cuh"

namespace upsweep::detail {

template <class Iterator>
UPSWEEP_DEVICE auto* stage_items(stager& to, const Iterator& first) {
  using item = std::iter_value_t<Iterator>;
  if constexpr (std::is_pointer_v<Iterator>) {
    return to.copy<item>(first);
  } else {
    return to.generate(to.reserve<item>(), [&](std::int64_t index) { return first[index]; });
  }
}

/// The items, and a rule of core/heads.hpp. Unless `IsMasked`, the rule reads those same items.
template <class I, class Rule, bool IsMasked>
struct selector {
  using item = std::iter_value_t<I>;
  using mark = std::iter_value_t<decltype(Rule::items)>;
  static constexpr unsigned staged_bytes = sizeof(item) + (IsMasked ? sizeof(mark) : 0);

  UPSWEEP_DEVICE void prefetch(std::size_t index, unsigned count) const {
    iterator_load<I>{first}.prefetch(index, count);
    if constexpr (IsMasked) iterator_load<decltype(Rule::items)>{rule.items}.prefetch(index, count);
  }

  /// In place, the item before a tile is overwritten by now only with itself.
  UPSWEEP_DEVICE bool keeps(const mark* marks, std::int64_t origin, unsigned position) const {
    if constexpr (!Rule::is_by_keys) {
      return static_cast<bool>(rule.test(marks[position]));
    } else if (position != 0) {
      return !are_equal(marks[position - 1], marks[position]);
    } else {
      return origin == 0 || !are_equal(rule.items[origin - 1], marks[0]);
    }
  }

  I first;
  Rule rule;

 private:
  /// From here, an == that is for the host alone is an error.
  UPSWEEP_DEVICE bool are_equal(const mark& a, const mark& b) const {
    if constexpr (std::same_as<decltype(rule.test), same_key>) {
      return a == b;
    } else {
      return rule.test(a, b);
    }
  }
};

/// What a tile state holds: a count, and for runs also the last head.
template <bool IsRuns>
struct select_notes : transparent_operator {
  using note = std::conditional_t<IsRuns, tile_note, std::int64_t>;

  UPSWEEP_HOST_DEVICE static note identity() { return {}; }
  UPSWEEP_DEVICE note operator()(const note& a, const note& b) const {
    if constexpr (IsRuns) {
      return add_notes{}(a, b);
    } else {
      return a + b;
    }
  }

  UPSWEEP_DEVICE static note make(std::int64_t count, [[maybe_unused]] std::int64_t last_head) {
    if constexpr (IsRuns) {
      return {last_head, count};
    } else {
      return count;
    }
  }

  UPSWEEP_DEVICE static tile_note open(const note& held) {
    if constexpr (IsRuns) {
      return held;
    } else {
      return {0, held};
    }
  }
};

template <class O>
struct select_store {
  O out;
  select_counts plan;
  const std::uint64_t* boundary;  // of a partition: the others go from there on
  gpu_status* status;
};

/// Writes a warp's items. `before` is the note of all that precede them.
template <selection What, class Item, class O>
UPSWEEP_DEVICE void write_selected(const warp_votes& warp_tiles, const Item* items, std::int64_t origin,
                                   unsigned end, tile_note before, const select_store<O>& store) {
  const auto room = static_cast<unsigned>(
      min(max(store.plan.room - before.segments, std::int64_t{-1}), std::int64_t{1} << 30) + 1);
  const auto put = [&](const O& to, std::int64_t place, unsigned position) {
    if constexpr (What == selection::indices) {
      to[place] = origin + position;
    } else {
      iterator_output<O, Item>{to}.put(place, items[position]);
    }
  };
  const O kept = store.out + before.segments;
  if (What == selection::partition && store.boundary != nullptr) {
    const std::int64_t others = static_cast<std::int64_t>(*store.boundary) + origin - before.segments;
    warp_tiles.replay([&](unsigned position, unsigned votes, unsigned rank) {
      const std::int64_t place =
          (votes >> lane_index() & 1U) != 0 ? before.segments + rank : others + (position - rank);
      if (position < end && place < store.plan.room) put(store.out, place, position);
    });
    return;
  }
  warp_tiles.replay([&](unsigned position, unsigned votes, unsigned rank) {
    const bool is_kept = (votes >> lane_index() & 1U) != 0;
    if (is_kept && rank + 1 < room) put(kept, rank, position);
    if constexpr (What == selection::runs) {
      if (store.plan.lengths == nullptr) return;
      // Each head ends the run before it.
      const auto last_of = [&](unsigned heads) {
        return heads != 0 ? origin + (position | 31U) - __clz(static_cast<int>(heads)) : before.last_head;
      };
      if (is_kept && rank < room && before.segments + rank != 0)
        store.plan.lengths[before.segments + rank - 1] = origin + position - last_of(votes & lanes_before());
      before.last_head = last_of(votes);
    }
  });
}

template <selection What, class Selector, class O, class Notes = select_notes<What == selection::runs>,
          class Note = typename Notes::note>
__global__ void __launch_bounds__(gpu_tuning::block_threads, gpu_tuning::resident_tiles)
    select_kernel(const __grid_constant__ scan_plan<Note> plan, const Selector from,
                  const select_store<O> store) {
  __shared__ ptx::arrival arrival;
  __shared__ unsigned drawn;
  __shared__ Note warp_notes[gpu_tuning::block_warps];
  __shared__ Note frontier[warp_bits * 7];

  if (threadIdx.x == 0) {
    if (plan.hopper) arrival.init();
    drawn = claim_tile(plan, from);
  }
  __syncthreads();
  const unsigned tile = uniform(drawn);
  const window real = plan.real_items(tile);
  const std::int64_t origin = plan.origin(tile);

  stager staging(ptx::dynamic_shared, plan.hopper ? &arrival : nullptr, origin, 1U << plan.tile_bits, real);
  const auto* const items = stage_items(staging, from.first);
  const typename Selector::mark* marks = nullptr;
  if constexpr (Selector::staged_bytes != sizeof(*items)) {
    marks = stage_items(staging, from.rule.items);
  } else {
    marks = items;
  }
  if (plan.hopper && threadIdx.x == 0) plan.prefetch(from, tile + plan.prefetch_tiles);
  staging.finish();

  warp_votes warp_tiles(plan.tile_bits, real.end);
  const auto [count, last] =
      warp_tiles.take([&](unsigned position) { return from.keeps(marks, origin, position); });
  const unsigned warp = warp_index();
  if (lane_index() == 0) warp_notes[warp] = Notes::make(count, count != 0 ? origin + last - 1 : 0);
  __syncthreads();
  Notes add;
  Note before{};
  Note total{};
#pragma unroll
  for (unsigned other = 0; other < gpu_tuning::block_warps; ++other) {
    if (other == warp) before = total;
    total = add(total, warp_notes[other]);
  }

  const bool is_last = tile + 1 == plan.tile_states.tiles;
  const bool needs_frontier = is_last || store.plan.room != 0;
  plan.tile_states.look_back(tile, total, frontier, needs_frontier, add);
  if (!needs_frontier) return;
  __syncthreads();
  const Note earlier =
      fold_frontier<Note>({Note{}, true}, frontier, warp_bits * plan.tile_states.tiers, tile, {}, add).before;
  write_selected<What>(warp_tiles, items, origin, real.end, Notes::open(add(earlier, before)), store);

  if (!is_last || threadIdx.x != 0) return;
  const tile_note all = Notes::open(add(earlier, total));
  *store.plan.found = static_cast<std::uint64_t>(all.segments);
  if (all.segments > store.plan.room) {
    record_fault(store.status, fault::short_output, all.segments);
  } else if (store.plan.lengths != nullptr && all.segments != 0) {
    store.plan.lengths[all.segments - 1] = store.plan.count - all.last_head;
  }
}

}  // namespace upsweep::detail

// How threads share one pass over memory.
//
// They claim tiles by ticket, publish each tile's total, and bring a private frontier up to the
// tile's start from the totals of the others. As on the GPU, the last tile of a group also publishes
// the group's total, so catching up costs O(log tiles) however many threads there are. No thread
// waits between taking a ticket and posting its tile, and a group waits only for its own members, so
// any number of threads may be descheduled without deadlock.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/core/frontier.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {

/// The whole tiles of a run of items, and the ragged ends around them.
struct tiling {
  /// `start` is the run's index in the whole scan.
  tiling(std::uint64_t start, std::size_t count, int tile_bits)
      : bits(tile_bits),
        head(std::min<std::size_t>(count, -start % (std::uint64_t{1} << bits))),
        tiles((count - head) >> bits) {}

  [[nodiscard]] std::size_t size() const { return std::size_t{1} << bits; }
  [[nodiscard]] std::size_t first_of(std::size_t tile) const { return head + (tile << bits); }

  /// The items between two tiles of one thread, if the threads take turns.
  [[nodiscard]] std::size_t taken_by_others(int threads) const {
    return static_cast<std::size_t>(threads - 1) << bits;
  }

  /// The threads worth waking, under a policy's limit.
  [[nodiscard]] int threads(int limit, std::size_t tiles_per_thread) const {
    const std::size_t busy = tiles / tiles_per_thread;
    if (limit == 1 || busy < 2) return 1;
    return static_cast<int>(std::min(busy, static_cast<std::size_t>(usable_threads(limit))));
  }

  int bits;
  std::size_t head;  // items before the first whole tile
  std::size_t tiles;
};

/// Scratch memory, asked for before anything is written.
template <class T>
std::vector<T> allocate_scratch(const char* function, std::size_t count) {
  try {
    return std::vector<T>(count);
  } catch (const std::bad_alloc&) {
    fail<out_of_memory>(function, "no memory for %zu bytes of scratch", count * sizeof(T));
  }
}

/// The totals that tiles and groups of 16 have published.
template <class T, class Op>
class cpu_tile_states {
 public:
  struct abandoned {};

  /// `start` is the index in the whole scan of the run that `layout` describes.
  cpu_tile_states(const char* function, std::uint64_t start, const tiling& layout, Op& op)
      : first_tile_((start + layout.head) >> layout.bits), tile_bits_(layout.bits), op_(op) {
    for (std::size_t tier = 0; tier < tiers; ++tier)
      offsets_[tier + 1] = offsets_[tier] + (layout.tiles >> (radix_bits * tier)) + 1;
    slots_ = allocate_scratch<slot>(function, offsets_.back());
  }

  /// The next tile, which may be past the last.
  std::size_t claim() { return ticket_.fetch_add(1, std::memory_order_relaxed); }

  /// Makes the threads that wait for a tile throw `abandoned`.
  void abandon() { failed_.store(true, std::memory_order_relaxed); }

  UPSWEEP_NOINLINE void publish(std::size_t tile, T total) {
    std::uint64_t node = first_tile_ + tile;
    for (std::size_t tier = 0;; ++tier, node /= radix) {
      slot& own = at(tier, node);
      own.total.emplace(std::move(total));
      own.ready.store(true, std::memory_order_release);

      const std::uint64_t eldest = node - node % radix;
      if (node - eldest != radix - 1 || eldest << (radix_bits * tier) < first_tile_) return;
      total = subtree(tier, eldest, radix);
    }
  }

  /// Advances a frontier to the start of a tile.
  UPSWEEP_NOINLINE void catch_up(frontier<T>& state, std::size_t tile) {
    const std::uint64_t goal = first_tile_ + tile;
    for (std::uint64_t seen = 0; (seen = state.count() >> tile_bits_) < goal;) {
      const auto tier = static_cast<std::size_t>(block_level(seen, goal - seen)) / radix_bits;
      const auto level = static_cast<int>(tier * radix_bits);
      state.push(wait(tier, seen >> level), tile_bits_ + level, op_);
    }
  }

 private:
  static constexpr std::size_t radix_bits = 4;
  static constexpr std::size_t radix = 1 << radix_bits;
  static constexpr std::size_t tiers = 64 / radix_bits;

  struct slot {
    std::optional<T> total;
    std::atomic<bool> ready;
  };

  slot& at(std::size_t tier, std::uint64_t node) {
    return slots_[offsets_[tier] + (node - (first_tile_ >> (radix_bits * tier)))];
  }

  UPSWEEP_NOINLINE T wait(std::size_t tier, std::uint64_t node) {
    const slot& awaited = at(tier, node);
    for (unsigned attempts = 0; !awaited.ready.load(std::memory_order_acquire); ++attempts) {
      if (failed_.load(std::memory_order_relaxed)) throw abandoned{};
      back_off(attempts);
    }
    return *awaited.total;
  }

  UPSWEEP_NOINLINE T subtree(std::size_t tier, std::uint64_t first, std::size_t count) {
    if (count == 1) return wait(tier, first);
    return detail::combine<T>(op_, subtree(tier, first, count / 2),
                              subtree(tier, first + count / 2, count / 2));
  }

  std::uint64_t first_tile_;
  int tile_bits_;
  Op& op_;
  std::array<std::size_t, tiers + 1> offsets_{};
  std::vector<slot> slots_;
  std::atomic<bool> failed_ = false;
  alignas(64) std::atomic<std::size_t> ticket_ = 0;
};

/// One thread's turn at the tiles of a run.
template <class T, class Op>
struct tile_taker {
  /// Until no tile is left: claims one, publishes total_of(its first item), and calls finish(frontier at its
  /// start).
  template <class TotalOf, class Finish>
  void take_all(TotalOf total_of, Finish finish) {
    for (std::size_t tile = states.claim(); tile < layout.tiles; tile = states.claim()) {
      states.publish(tile, total_of(layout.first_of(tile)));
      if constexpr (!std::is_null_pointer_v<Finish>) {  // a reduction needs no frontier, and so never waits
                                                        // for one
        states.catch_up(own, tile);
        finish(own);
      }
    }
  }

  cpu_tile_states<T, Op>& states;
  const tiling& layout;
  frontier<T> own;
};

/// Every threaded scan goes through here. It advances `state` past the last whole tile of a run: sweep_head()
/// takes it over the items before the first, and then each thread calls work(tile_taker). If one throws, the
/// others stop.
template <class T, class Op, class SweepHead, class Work>
void share_tiles(const char* function, int threads, const tiling& layout, frontier<T>& state, Op& op,
                 SweepHead sweep_head, Work work) {
  cpu_tile_states<T, Op> states(function, state.count(), layout, op);  // first, since it may throw
  sweep_head();
  run_workers(threads, [&] {
    try {
      tile_taker<T, Op> tiles{states, layout, state};
      work(tiles);
    } catch (const typename cpu_tile_states<T, Op>::abandoned&) {
      return;  // the thread at fault reports it
    } catch (...) {
      states.abandon();
      throw;
    }
  });
  states.catch_up(state, layout.tiles);
}

/// Reduces the whole tiles of a run into `state`, given total_of(first item) for one tile. Nobody
/// waits for anybody, and T need only move.
template <class T, class Op, class TotalOf>
void reduce_tiles(const char* function, int threads, const tiling& layout, frontier<T>& state, Op& op,
                  TotalOf total_of) {
  auto totals = allocate_scratch<std::optional<T>>(function, layout.tiles);
  // Long stretches suit the hardware's prefetcher, and several per thread even out their speeds.
  const std::size_t stretch =
      std::clamp<std::size_t>(layout.tiles / (8 * static_cast<std::size_t>(threads)), 1, 16);
  std::atomic<std::size_t> ticket = 0;
  run_workers(threads, [&] {
    for (std::size_t tile = 0;
         (tile = ticket.fetch_add(stretch, std::memory_order_relaxed)) < layout.tiles;) {
      for (const std::size_t end = std::min(tile + stretch, layout.tiles); tile < end; ++tile) {
        totals[tile].emplace(total_of(layout.first_of(tile)));
      }
    }
  });
  for (std::optional<T>& total : totals) state.push(std::move(*total), layout.bits, op);
}

}  // namespace upsweep::detail

// The threaded scan and reduce for any type and operator. Built-ins have a SIMD engine of the same
// shape in the library.
//
// A load gives a reader for any run of items, read(first, count), and a store a writer, write(first).
#pragma once

#include <cstddef>
#include <utility>

#include "upsweep/detail/core/frontier.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"
#include "upsweep/detail/cpu/shared_tiles.hpp"
#include "upsweep/detail/cpu/sweep.hpp"
#include "upsweep/detail/cpu/transposed_tile.hpp"

namespace upsweep::detail {

/// Takes `state` over a run of items: by sweep(first, count), or where that pays, by take(tile, first).
template <class T, class Load, class Op, class Sweep, class Take>
void sweep_run(frontier<T>& state, const Load& load, Op& op, std::size_t first, std::size_t count,
               Sweep sweep, [[maybe_unused]] Take take) {
  if constexpr (transposable<T, decltype(load.read(0, 0))>) {
    using tile_type = transposed_tile<T, Op>;
    if (const tiling layout(state.count(), count, tile_type::bits); layout.tiles != 0) {
      sweep(first, layout.head);
      tile_type tile(op, load.input->size());
      for (std::size_t i = 0; i < layout.tiles; ++i) take(tile, first + layout.first_of(i));
      first += layout.first_of(layout.tiles);
      count -= layout.first_of(layout.tiles);
    }
  }
  sweep(first, count);
}

template <class T, class Load, class Op>
void reduce_run(frontier<T>& state, const Load& load, Op& op, std::size_t first, std::size_t count) {
  sweep_run(
      state, load, op, first, count,
      [&](std::size_t from, std::size_t size) { sweeper(state, op).reduce(load.read(from, size)); },
      [&](auto& tile, std::size_t from) {
        tile.read(load, from);
        state.push(tile.total(), tile.bits, op);
      });
}

template <bool Exclusive, class T, class Load, class Store, class Op>
void scan_run(frontier<T>& state, const Load& load, const Store& store, Op& op, std::size_t first,
              std::size_t count) {
  const auto sweep = [&](std::size_t from, std::size_t size) {
    sweeper(state, op).template scan<Exclusive>(load.read(from, size), store.write(from));
  };
  sweep_run(state, load, op, first, count, sweep, [&](auto& tile, std::size_t from) {
    if (state.prefix(op) == nullptr) return sweep(from, tile.size);
    tile.read(load, from);
    tile.template scan<Exclusive>(state, store.write(from).out);
  });
}

template <class T, class Load, class Op>
T run_total(const Load& load, Op& op, std::size_t first, std::size_t count) {
  frontier<T> run;
  reduce_run(run, load, op, first, count);
  return *std::move(run).fold(op);
}

/// Advances `state` over `count` items.
template <class T, class Load, class Op>
void threaded_reduce(const char* function, int limit, std::size_t count, const Load& load, Op& op,
                     frontier<T>& state) {
  const tiling layout(state.count(), count, cpu_tuning::tile_bits<T>());
  std::size_t done = 0;
  if (const int threads = layout.threads(limit, cpu_tuning::scalar_tiles_per_thread); threads > 1) {
    reduce_run(state, load, op, 0, layout.head);
    reduce_tiles(function, threads, layout, state, op,
                 [&](std::size_t first) { return run_total<T>(load, op, first, layout.size()); });
    done = layout.first_of(layout.tiles);
  }
  reduce_run(state, load, op, done, count - done);
}

/// Scans `count` items on from `state`. A tile is read twice, the second time from the cache.
template <bool Exclusive, class T, class Load, class Store, class Op>
void threaded_scan(const char* function, int limit, std::size_t count, const Load& load, const Store& store,
                   Op& op, frontier<T>& state) {
  const tiling layout(state.count(), count, cpu_tuning::tile_bits<T>());
  std::size_t done = 0;
  if (const int threads = layout.threads(limit, cpu_tuning::scalar_tiles_per_thread); threads > 1) {
    share_tiles(
        function, threads, layout, state, op,
        [&] { scan_run<Exclusive>(state, load, store, op, 0, layout.head); },
        [&](tile_taker<T, Op>& tiles) {
          std::size_t at = 0;
          tiles.take_all(
              [&](std::size_t first) { return run_total<T>(load, op, at = first, layout.size()); },
              [&](frontier<T>& own) { scan_run<Exclusive>(own, load, store, op, at, layout.size()); });
        });
    done = layout.first_of(layout.tiles);
  }
  scan_run<Exclusive>(state, load, store, op, done, count - done);
}

}  // namespace upsweep::detail

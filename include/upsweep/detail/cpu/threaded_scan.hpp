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

namespace upsweep::detail {

template <class T, class Reader, class Op>
T run_total(Reader in, Op& op) {
  frontier<T> run;
  sweeper(run, op).reduce(std::move(in));
  return *std::move(run).fold(op);
}

/// Advances `state` over `count` items.
template <class T, class Load, class Op>
void threaded_reduce(const char* function, int limit, std::size_t count, const Load& load, Op& op,
                     frontier<T>& state) {
  const tiling layout(state.count(), count, cpu_tuning::tile_bits<T>());
  std::size_t done = 0;
  if (const int threads = layout.threads(limit, cpu_tuning::scalar_tiles_per_thread); threads > 1) {
    sweeper(state, op).reduce(load.read(0, layout.head));
    reduce_tiles(function, threads, layout, state, op,
                 [&](std::size_t first) { return run_total<T>(load.read(first, layout.size()), op); });
    done = layout.first_of(layout.tiles);
  }
  sweeper(state, op).reduce(load.read(done, count - done));
}

/// Scans `count` items on from `state`. A tile is read twice, the second time from the cache.
template <bool Exclusive, class T, class Load, class Store, class Op>
void threaded_scan(const char* function, int limit, std::size_t count, const Load& load, const Store& store,
                   Op& op, frontier<T>& state) {
  const auto scan_run = [&](frontier<T>& from, std::size_t first, std::size_t size) {
    sweeper(from, op).template scan<Exclusive>(load.read(first, size), store.write(first));
  };
  const tiling layout(state.count(), count, cpu_tuning::tile_bits<T>());
  std::size_t done = 0;
  if (const int threads = layout.threads(limit, cpu_tuning::scalar_tiles_per_thread); threads > 1) {
    share_tiles(
        function, threads, layout, state, op, [&] { scan_run(state, 0, layout.head); },
        [&](tile_taker<T, Op>& tiles) {
          std::size_t at = 0;
          tiles.take_all(
              [&](std::size_t first) { return run_total<T>(load.read(at = first, layout.size()), op); },
              [&](frontier<T>& own) { scan_run(own, at, layout.size()); });
        });
    done = layout.first_of(layout.tiles);
  }
  scan_run(state, done, count - done);
}

}  // namespace upsweep::detail

// Differences of neighbours, in place or not.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <optional>
#include <utility>

#include "upsweep/detail/cpu/builtin_scanner.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"
#include "upsweep/detail/cpu/shared_tiles.hpp"

namespace upsweep::detail {

/// Writes op(item, previous item). With no `previous`, the first item is written as it is.
template <class T, class Reader, class Writer, class Op>
Writer differences(std::optional<T> previous, Reader in, Writer out, Op& op) {
  if (!previous && in.ahead() != 0) out.put(previous.emplace(in.next()));
  if constexpr (arithmetic<T>) {
    // A copy of the items cannot alias the output, so these loops vectorise.
    constexpr std::size_t batch = 64;
    std::array<T, batch + 1> held;
    while (in.ahead() >= batch) {
      held[0] = *previous;
      for (std::size_t i = 1; i <= batch; ++i) held[i] = in.next();
      for (std::size_t i = 1; i <= batch; ++i) out.put(op(held[i], held[i - 1]));
      previous = held[batch];
    }
  }
  while (in.ahead() != 0) {
    T item = in.next();
    if constexpr (std::is_invocable_v<Op&, T&, T>) {
      out.put(op(item, std::move(*previous)));
    } else {
      out.put(op(item, *previous));
    }
    previous.emplace(std::move(item));
  }
  return out;
}

template <class T, class Load, class Store, class Op>
void threaded_differences(const char* function, int limit, std::size_t count, const Load& load,
                          const Store& store, Op& op) {
  const tiling layout(0, count, cpu_tuning::tile_bits<T>());
  const int threads = layout.threads(limit, cpu_tuning::simd_tiles_per_thread);
  if (threads == 1) {
    differences<T>(std::nullopt, load.read(0, count), store.write(0), op);
    return;
  }
  // In place, the item before a tile may be gone by the time that the tile starts.
  auto previous = allocate_scratch<std::optional<T>>(function, layout.tiles + 1);
  for (std::size_t tile = 1; tile <= layout.tiles; ++tile)
    previous[tile].emplace(load.read(layout.first_of(tile) - 1, 1).next());

  std::atomic<std::size_t> ticket = 0;
  run_workers(threads, [&] {
    for (std::size_t tile = 0; (tile = ticket.fetch_add(1, std::memory_order_relaxed)) <= layout.tiles;) {
      const std::size_t first = layout.first_of(tile);
      differences(previous[tile], load.read(first, std::min(layout.size(), count - first)),
                  store.write(first), op);
    }
  });
}

}  // namespace upsweep::detail

// Compiles the kernels of each map-reduce for each instruction set.

#include "algorithms/map_reduce/node_kernels.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "simd/targets.hpp"  // before any of Highway's headers
#include "upsweep/detail/abi/callback_job.hpp"
#include "upsweep/detail/core/frontier.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "algorithms/map_reduce/node_kernels.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

// A block is read in slices, each of which prefetches a later one.
constexpr std::size_t slice = 256;

template <class Item, class Visit>
HWY_INLINE void for_each_slice(const Item* items, std::size_t count, Visit visit) {
  for (std::size_t first = 0; first < count; first += slice) {
    prefetch_ahead(items + first, slice * sizeof(Item));
    visit(first, std::min(first + slice, count));
  }
}

/// Only the best slice is searched for the index.
template <class T>
auto total_of(const indexed_extremum<T>& map_reduce, const T* items, std::int64_t index, std::size_t count) {
  typename ranking<T>::key best = 0;
  std::size_t place = 0;
  for_each_slice(items, count, [&](std::size_t first, std::size_t last) HWY_ATTR {
    decltype(best) rank = 0;
    for (std::size_t i = first; i < last; ++i) rank = std::max(rank, map_reduce.order.rank(items[i]));
    if (rank > best) best = rank, place = first;
  });
  while (map_reduce.order.rank(items[place]) != best) ++place;
  return map_reduce.lift(items[place], index + static_cast<std::int64_t>(place));
}

template <class T>
auto total_of(const range_nodes<T>& map_reduce, const T* items, std::int64_t /*index*/, std::size_t count) {
  typename range_nodes<T>::node best{};
  for_each_slice(items, count, [&](std::size_t first, std::size_t last) HWY_ATTR {
    auto [least, greatest] = best;
    for (std::size_t i = first; i < last; ++i) {
      least = std::max(least, map_reduce.least.rank(items[i]));
      greatest = std::max(greatest, map_reduce.greatest.rank(items[i]));
    }
    best = {least, greatest};
  });
  return best;
}

/// The flat engine sums the block twice, from the cache.
template <class T>
twin<T> total_of(const moments_nodes<T>& /*map_reduce*/, const T* items, std::int64_t /*index*/,
                 std::size_t count) {
  std::array<T, cpu_tuning::panel_block_bytes / sizeof(twin<T>)> squares;
  for_each_slice(items, count, [&](std::size_t first, std::size_t last) HWY_ATTR {
    for (std::size_t i = first; i < last; ++i) squares[i] = multiplies{}(items[i], items[i]);
  });
  const auto sum = [&](const T* terms) {
    frontier<T> state;
    execute(
        cpu_call{"", 1},
        frontier_job{
            opcode_of<plus>, emit::total, dtype_of<T>, count, {.array = {terms, dtype_of<T>}}, {}, &state});
    return *state.known_prefix();
  };
  return {sum(items), sum(squares.data())};
}

template <class MapReduce, class Item = typename MapReduce::item, class Node = typename MapReduce::node>
struct over_runs {
  HWY_FLATTEN static void lift(MapReduce map_reduce, const Item* HWY_RESTRICT items, std::int64_t index,
                               std::int64_t step, std::size_t count, Node* HWY_RESTRICT to) {
    for (std::size_t i = 0; i < count; ++i, index += step) to[i] = map_reduce.lift(items[i], index);
  }

  HWY_FLATTEN static void split(MapReduce map_reduce, const Node* HWY_RESTRICT from, std::size_t count,
                                Item* HWY_RESTRICT firsts,
                                typename node_kernels<MapReduce>::other* HWY_RESTRICT seconds) {
    for (std::size_t i = 0; i < count; ++i) {
      firsts[i] = map_reduce.first(from[i]);
      seconds[i] = map_reduce.second(from[i]);
    }
  }

  HWY_FLATTEN static Node total(MapReduce map_reduce, const Item* items, std::int64_t index,
                                std::size_t count) {
    return total_of(map_reduce, items, index, count);
  }

  static constexpr node_kernels<MapReduce> kernels{lift, split, total};
};

const void* find(map_reduce kind, dtype accumulator) {
  const void* found = nullptr;
  visit_map_reduce(kind, accumulator, true, [&]<class MapReduce>(const MapReduce& /*map_reduce*/) {
    found = &over_runs<MapReduce>::kernels;
  });
  return found;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(find);

const void* find_node_kernels(map_reduce kind, dtype accumulator) {
  return HWY_DYNAMIC_DISPATCH(find)(kind, accumulator);
}

}  // namespace upsweep::detail
#endif

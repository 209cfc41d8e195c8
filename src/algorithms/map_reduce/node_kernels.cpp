// Compiles the kernels of each map-reduce for each instruction set.

#include "algorithms/map_reduce/node_kernels.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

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

/// The flat engine sums the block twice, from the cache.
template <class T>
HWY_FLATTEN twin<T> moments_of(const T* items, std::size_t count) {
  constexpr std::size_t slice = 256;  // each prefetches a later one
  std::array<T, cpu_tuning::panel_block_bytes / sizeof(twin<T>)> squares;
  for (std::size_t first = 0; first < count; first += slice) {
    prefetch_ahead(items + first, slice * sizeof(T));
    for (std::size_t i = first; i < std::min(first + slice, count); ++i)
      squares[i] = multiplies{}(items[i], items[i]);
  }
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

  static constexpr node_kernels<MapReduce> kernels = [] {
    node_kernels<MapReduce> found{lift, split, nullptr};
    if constexpr (std::is_same_v<MapReduce, moments_nodes<Item>>) found.total = moments_of<Item>;
    return found;
  }();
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

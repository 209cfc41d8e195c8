// The load and the store of a map-reduce on the CPU.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "algorithms/map_reduce/nodes.hpp"
#include "simd/convert.hpp"
#include "upsweep/detail/cpu/boxes.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"
#include "upsweep/detail/cpu/prefetch.hpp"

namespace upsweep::detail {

/// A map-reduce's members over dense runs.
template <class MapReduce>
struct node_kernels {
  using item = typename MapReduce::item;
  using node = typename MapReduce::node;
  using other = decltype(std::declval<MapReduce>().second({}));

  void (*lift)(MapReduce map_reduce, const item* items, std::int64_t index, std::int64_t step,
               std::size_t count, node* to);
  void (*split)(MapReduce map_reduce, const node* from, std::size_t count, item* firsts, other* seconds);
  node (*total)(const item* items, std::size_t count);  // of an aligned block; only moments have it
};

/// Returns the node_kernels for the best instruction set.
const void* find_node_kernels(map_reduce kind, dtype accumulator);

template <class MapReduce, class Node = typename MapReduce::node>
class map_reduce_io final : public line_io<Node> {
  using item = typename MapReduce::item;
  static constexpr std::size_t batch = 256;

 public:
  map_reduce_io(const builtin_operands& operands, const MapReduce& chosen, map_reduce kind)
      : in_(operands.input, operands.accumulator),
        first_(operands.output, operands.accumulator),
        second_(operands.second_output,
                MapReduce::is_indexed ? dtype_of<std::int64_t> : operands.accumulator),
        map_reduce_(chosen),
        kernels_(*static_cast<const node_kernels<MapReduce>*>(find_node_kernels(kind, operands.accumulator))),
        items_(holds<item>(operands.input.type) ? static_cast<const item*>(operands.input.data) : nullptr) {}

  void read(const strided_run& run, Node* to) const override {
    std::array<item, batch> items;
    std::array<Node, batch> nodes;
    const bool is_direct = items_ != nullptr && run.stride.first == 1;
    for_each_batch(run, batch, [&](offset_pair at, std::int64_t done, std::size_t count) {
      if (!is_direct) in_.read(at.first, run.stride.first, count, items.data());
      if (is_direct) prefetch_ahead(items_ + at.first, count * sizeof(item));
      kernels_.lift(map_reduce_, is_direct ? items_ + at.first : items.data(), at.second, run.stride.second,
                    count, run.spacing == 1 ? to + done : nodes.data());
      for (std::int64_t i = 0; run.spacing != 1 && std::cmp_less(i, count); ++i)
        to[(done + i) * run.spacing] = nodes.data()[i];
    });
  }

  void write(const strided_run& run, const Node* from) const override {
    std::array<Node, batch> nodes;
    std::array<item, batch> firsts;
    std::array<typename node_kernels<MapReduce>::other, batch> seconds;
    for_each_batch(run, batch, [&](offset_pair at, std::int64_t done, std::size_t count) {
      for (std::int64_t i = 0; run.spacing != 1 && std::cmp_less(i, count); ++i)
        nodes.data()[i] = from[(done + i) * run.spacing];
      kernels_.split(map_reduce_, run.spacing == 1 ? from + done : nodes.data(), count, firsts.data(),
                     seconds.data());
      first_.write(at.first, run.stride.first, count, firsts.data());
      second_.write(at.second, run.stride.second, count, seconds.data());
    });
  }

  [[nodiscard]] std::optional<Node> total(const strided_run& block) const override {
    if (kernels_.total == nullptr) return std::nullopt;
    if (items_ != nullptr && block.stride.first == 1)
      return kernels_.total(items_ + block.origin.first, block.count);
    std::array<item, cpu_tuning::panel_block_bytes / sizeof(Node)> items;
    in_.read(block.origin.first, block.stride.first, block.count, items.data());
    return kernels_.total(items.data(), block.count);
  }

 private:
  converting_array in_;
  converting_array first_;
  converting_array second_;
  MapReduce map_reduce_;
  const node_kernels<MapReduce>& kernels_;
  const item* items_;  // the input, if it needs no conversion
};

}  // namespace upsweep::detail

// The load and the store of a measure on the CPU.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "cpu/convert.hpp"
#include "upsweep/compiled/measures.hpp"
#include "upsweep/cpu/boxes.hpp"
#include "upsweep/cpu/prefetch.hpp"
#include "upsweep/cpu/tuning.hpp"

namespace upsweep::detail {

/// A measure's members over dense runs.
template <class Measure>
struct measure_kernels {
  using item = typename Measure::item;
  using node = typename Measure::node;
  using other = decltype(std::declval<Measure>().second({}));

  void (*lift)(Measure measure, const item* items, std::int64_t index, std::int64_t step, std::size_t count,
               node* to);
  void (*split)(Measure measure, const node* from, std::size_t count, item* firsts, other* seconds);
  node (*total)(Measure measure, const item* items, std::int64_t index,
                std::size_t count);  // of an aligned block
};

/// Returns the measure_kernels for the best instruction set.
const void* find_measure_kernels(measure kind, dtype accumulator);

template <class Measure, class Node = typename Measure::node>
class measure_io final : public line_io<Node> {
  using item = typename Measure::item;
  static constexpr std::size_t batch = 256;

 public:
  measure_io(const builtin_operands& operands, const Measure& chosen, measure kind)
      : in_(operands.input, operands.accumulator),
        first_(operands.output, operands.accumulator),
        second_(operands.second_output, Measure::is_indexed ? dtype_of<std::int64_t> : operands.accumulator),
        measure_(chosen),
        kernels_(
            *static_cast<const measure_kernels<Measure>*>(find_measure_kernels(kind, operands.accumulator))),
        items_(holds<item>(operands.input.type) ? static_cast<const item*>(operands.input.data) : nullptr) {}

  void read(const strided_run& run, Node* to) const override {
    std::array<item, batch> items;
    std::array<Node, batch> nodes;
    const bool is_direct = items_ != nullptr && run.stride.first == 1;
    for_each_batch(run, batch, [&](offset_pair at, std::int64_t done, std::size_t count) {
      if (!is_direct) in_.read(at.first, run.stride.first, count, items.data());
      if (is_direct) prefetch_ahead(items_ + at.first, count * sizeof(item));
      kernels_.lift(measure_, is_direct ? items_ + at.first : items.data(), at.second, run.stride.second,
                    count, run.spacing == 1 ? to + done : nodes.data());
      for (std::int64_t i = 0; run.spacing != 1 && std::cmp_less(i, count); ++i)
        to[(done + i) * run.spacing] = nodes.data()[i];
    });
  }

  void write(const strided_run& run, const Node* from) const override {
    std::array<Node, batch> nodes;
    std::array<item, batch> firsts;
    std::array<typename measure_kernels<Measure>::other, batch> seconds;
    for_each_batch(run, batch, [&](offset_pair at, std::int64_t done, std::size_t count) {
      for (std::int64_t i = 0; run.spacing != 1 && std::cmp_less(i, count); ++i)
        nodes.data()[i] = from[(done + i) * run.spacing];
      kernels_.split(measure_, run.spacing == 1 ? from + done : nodes.data(), count, firsts.data(),
                     seconds.data());
      first_.write(at.first, run.stride.first, count, firsts.data());
      second_.write(at.second, run.stride.second, count, seconds.data());
    });
  }

  [[nodiscard]] std::optional<Node> total(const strided_run& block) const override {
    if (items_ != nullptr && block.stride.first == 1)
      return kernels_.total(measure_, items_ + block.origin.first, block.origin.second, block.count);
    std::array<item, cpu_tuning::panel_block_bytes / sizeof(Node)> items;
    in_.read(block.origin.first, block.stride.first, block.count, items.data());
    return kernels_.total(measure_, items.data(), block.origin.second, block.count);
  }

 private:
  converting_array in_;
  converting_array first_;
  converting_array second_;
  Measure measure_;
  const measure_kernels<Measure>& kernels_;
  const item* items_;  // the input, if it needs no conversion
};

}  // namespace upsweep::detail

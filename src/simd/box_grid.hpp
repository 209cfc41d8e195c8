// Cuts the lines of a layout into boxes of about one size.
#pragma once

#include <algorithm>
#include <cstdint>

#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/core/layout.hpp"

namespace upsweep::detail {

/// The size of the fewest parts of `whole` with about `most` each, as a multiple of `grain`.
inline std::int64_t even_part(std::int64_t whole, std::int64_t most, std::int64_t grain = 1) {
  if (most >= whole) return whole;  // spares a small job some divisions
  return std::min(
      whole, divide_up(divide_up(whole, divide_up(whole, std::max<std::int64_t>(most, 1))), grain) * grain);
}

class box_grid {
 public:
  /// The first box has so many lines and columns, and no other has more.
  box_grid(const line_layout& layout, std::int64_t lines, std::int64_t columns)
      : layout_(layout),
        lines_(lines),
        columns_(columns),
        line_boxes_(divide_up(layout.lines.extent, lines)),
        column_boxes_(divide_up(layout.columns.extent, columns)) {}

  [[nodiscard]] std::int64_t size() const { return column_boxes_ * line_boxes_ * layout_.outer_count; }
  [[nodiscard]] std::int64_t items_each() const {
    return lines_ * columns_ * std::max<std::int64_t>(layout_.steps.extent, 1);
  }

  line_box operator[](std::int64_t index) const {
    if (index == 0) return {layout_.origin, layout_.steps.extent, lines_, columns_};
    const std::int64_t column = index % column_boxes_ * columns_;
    const std::int64_t line = index / column_boxes_ % line_boxes_ * lines_;
    return {layout_.outer_origin(index / column_boxes_ / line_boxes_) + layout_.lines.stride * line +
                layout_.columns.stride * column,
            layout_.steps.extent, std::min(lines_, layout_.lines.extent - line),
            std::min(columns_, layout_.columns.extent - column)};
  }

  /// Calls visit(worker, box) for the first `count` boxes, with a worker from make() on each thread. A task's
  /// first items have not been prefetched, so tasks are long while there are enough of them.
  template <class Plan, class Make, class Visit>
  void share(const Plan& plan, std::int64_t count, Make make, Visit visit) const {
    if (count == 0) return;
    const std::int64_t each = plan.threads == 1
                                  ? count
                                  : std::clamp<std::int64_t>(count / (8 * plan.threads), 1,
                                                             divide_up(8 * plan.task_items, items_each()));
    plan.share(divide_up(count, each), [&](const auto& next) {
      auto worker = make();
      for (std::int64_t task = next(); task >= 0; task = next()) {
        for (std::int64_t i = task * each; i < std::min((task + 1) * each, count); ++i)
          visit(worker, (*this)[i]);
      }
    });
  }

 private:
  const line_layout& layout_;
  std::int64_t lines_;
  std::int64_t columns_;
  std::int64_t line_boxes_;
  std::int64_t column_boxes_;
};

}  // namespace upsweep::detail

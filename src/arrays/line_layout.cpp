// Shapes and strides: their checks, and the arrangement of a batch of lines.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <span>

#include "upsweep/detail/abi/line_job.hpp"
#include "upsweep/error.hpp"
#include "upsweep/view.hpp"

namespace upsweep::detail {

void per_dimension::append(std::int64_t value) {
  if (size_ == values_.size()) fail("view", "there are more than %d dimensions", max_rank);
  values_[size_++] = value;
}

strided_shape::strided_shape(const per_dimension& shape) : strided_shape(shape, shape, false) {
  std::int64_t stride = 1;
  for (std::size_t i = this->shape().size(); i-- != 0; stride *= std::max<std::int64_t>(this->shape()[i], 1))
    strides_.values()[i] = stride;
}

strided_shape::strided_shape(const per_dimension& shape, const per_dimension& strides)
    : strided_shape(shape, strides, true) {}

strided_shape::strided_shape(const per_dimension& shape, const per_dimension& strides, bool checks_reach)
    : shape_(shape), strides_(strides) {
  if (strides.values().size() != shape.values().size())
    fail("view", "there are %zu strides for %d dimensions", strides.values().size(), rank());
  std::int64_t most_items = 1;
  std::int64_t reach = 0;
  for (std::size_t i = 0; i < shape.values().size(); ++i) {
    const std::int64_t extent = shape.values()[i];
    const std::int64_t stride = strides.values()[i];
    if (extent < 0) fail("view", "shape[%zu] is %lld", i, static_cast<long long>(extent));
    if (__builtin_mul_overflow(most_items, std::max<std::int64_t>(extent, 1), &most_items))
      fail("view", "with shape[%zu] = %lld, there are 2^63 items or more", i, static_cast<long long>(extent));
    size_ *= extent;
    std::int64_t span = 0;
    if (checks_reach && (__builtin_mul_overflow(stride, stride < 0 ? -extent : extent, &span) ||
                         __builtin_add_overflow(reach, span, &reach)))
      fail("view", "with strides[%zu] = %lld, offsets pass 2^63", i, static_cast<long long>(stride));
  }
}

namespace {

/// A few dimensions, none of extent 1.
class dimension_list {
 public:
  void add(const dimension& one) {
    if (one.extent != 1) items_[size_++] = one;
  }

  [[nodiscard]] std::span<dimension> all() { return {items_.data(), size_}; }

  dimension take(std::span<dimension>::iterator which) {
    const dimension taken = *which;
    std::shift_left(which, all().end(), 1);
    --size_;
    return taken;
  }

  /// Wherever one dimension goes on from the end of another in every array.
  void merge() {
    for (std::size_t inner = 0; inner < size_;) {
      const places next = items_[inner].stride * items_[inner].extent;
      const auto outer = std::ranges::find_if(all(), [&](const dimension& other) {
        return &other != &items_[inner] && other.stride.in == next.in && other.stride.out == next.out;
      });
      if (outer == all().end()) {
        ++inner;
      } else {
        items_[inner].extent *= outer->extent;
        take(outer);
        inner = 0;
      }
    }
  }

 private:
  std::array<dimension, max_rank + 1> items_{};
  std::size_t size_ = 0;
};

/// A stride of zero is no sign of what lies side by side.
std::int64_t distance(std::int64_t stride) {
  return stride == 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(stride);
}

std::int64_t nearness(const dimension& one) {
  return std::min(distance(one.stride.in.first), distance(one.stride.out.first));
}

/// Takes the dimension that is nearest in memory for the lines, or the longest if that one cannot fill a
/// tile.
void place_lines(line_layout& layout, dimension_list& rest) {
  constexpr std::int64_t enough_items = 4096;
  if (!rest.all().empty()) {
    const auto nearest = std::ranges::min_element(rest.all(), {}, nearness);
    const bool fills = nearest->extent * layout.columns.extent * layout.steps.extent >= enough_items;
    layout.lines = rest.take(fills ? nearest : std::ranges::max_element(rest.all(), {}, &dimension::extent));
  }
  std::ranges::sort(rest.all(), {}, nearness);
  for (const dimension& outer : rest.all()) {
    layout.outer[layout.outer_rank++] = outer;
    layout.outer_count *= outer.extent;
  }
}

}  // namespace

line_layout arrange(const places& origin, const dimension& steps, std::span<const dimension> others) {
  line_layout layout{.origin = origin, .steps = steps, .columns = {}, .lines = {}};
  dimension_list rest;
  for (const dimension& other : others) rest.add(other);
  rest.merge();

  // The columns are nearer than the steps in the input, or failing that, in the output.
  for (const auto side : {&places::in, &places::out}) {
    const auto gap = [&](const dimension& one) { return distance((one.stride.*side).first); };
    const auto nearest = std::ranges::min_element(rest.all(), {}, gap);
    const bool has_steps = side == &places::in || steps.stride.out.first != 0;
    if (nearest != rest.all().end() && has_steps && (steps.extent <= 1 || gap(*nearest) < gap(steps))) {
      layout.columns = rest.take(nearest);
      break;
    }
  }
  place_lines(layout, rest);

  // Reversed rows are one run of memory if they are taken from the last.
  if (layout.columns.extent == 1 && steps.stride.in.first < 0 && layout.lines.stride.in.first > 0) {
    layout.origin = layout.origin + layout.lines.stride * (layout.lines.extent - 1);
    layout.lines.stride = layout.lines.stride * -1;
  }
  return layout;
}

line_layout without_columns(const line_layout& layout) {
  line_layout flat{.origin = layout.origin, .steps = layout.steps, .columns = {}, .lines = {}};
  dimension_list rest;
  rest.add(layout.columns);
  rest.add(layout.lines);
  for (const dimension& outer : std::span(layout.outer, static_cast<std::size_t>(layout.outer_rank)))
    rest.add(outer);
  place_lines(flat, rest);
  return flat;
}

}  // namespace upsweep::detail

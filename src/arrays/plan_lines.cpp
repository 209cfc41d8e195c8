#include "upsweep/detail/abi/scan_job.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <utility>

#include "arrays/array_checks.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {
namespace {

/// The bytes [first, first + size) of a view, or of its dimensions whose stride is no multiple of `period`.
struct footprint {
  explicit footprint(const view_argument& array, std::int64_t period = 0)
      : first(reinterpret_cast<std::intptr_t>(array.data)), size(array.item_bytes) {
    for (std::size_t i = 0; i < array.shape.shape().size(); ++i) {
      if (array.shape.shape()[i] == 1) continue;
      const std::int64_t stride = array.shape.strides()[i] * array.item_bytes;
      if (period != 0 && stride % period == 0) continue;
      const std::int64_t reach = stride * (array.shape.shape()[i] - 1);
      first += std::min<std::int64_t>(reach, 0);
      size += std::abs(reach);
    }
  }

  std::int64_t first;
  std::int64_t size;
};

/// Views that interleave, as two columns of one matrix do, are apart modulo one of their strides.
bool are_apart(const view_argument& a, const view_argument& b) {
  if (a.shape.size() == 0 || b.shape.size() == 0) return true;
  const footprint all_a(a);
  const footprint all_b(b);
  if (all_a.first + all_a.size <= all_b.first || all_b.first + all_b.size <= all_a.first) return true;
  const auto interleave_at = [&](const view_argument& one) {
    return std::ranges::any_of(one.shape.strides(), [&](std::int64_t stride) {
      const std::int64_t period = std::abs(stride * one.item_bytes);
      if (period == 0) return false;
      const footprint of_a(a, period);
      const footprint of_b(b, period);
      const std::int64_t lead = ((of_b.first - of_a.first) % period + period) % period;
      return of_a.size <= lead && lead + of_b.size <= period;
    });
  };
  return interleave_at(a) || interleave_at(b);
}

bool are_same(const view_argument& a, const view_argument& b) {
  if (a.data != b.data || a.item_bytes != b.item_bytes ||
      !std::ranges::equal(a.shape.shape(), b.shape.shape()))
    return false;
  for (std::size_t i = 0; i < a.shape.shape().size(); ++i) {
    if (a.shape.shape()[i] != 1 && a.shape.strides()[i] != b.shape.strides()[i]) return false;
  }
  return true;
}

/// Each stride must step past all that the smaller ones reach.
bool has_distinct_items(const strided_shape& array) {
  std::array<std::pair<std::int64_t, std::int64_t>, max_rank> sides{};
  const std::span used(sides.data(), array.shape().size());
  for (std::size_t i = 0; i < used.size(); ++i) used[i] = {std::abs(array.strides()[i]), array.shape()[i]};
  std::ranges::sort(used);
  std::int64_t reach = 0;
  for (const auto& [stride, extent] : used) {
    if (extent > 1 && stride <= reach) return false;
    reach += stride * (extent - 1);
  }
  return true;
}

void check_not_null(const char* function, const view_argument& array) {
  if (array.data == nullptr && array.shape.size() != 0)
    fail(function, "%s is a null pointer, for shape %s", array.name, text(array.shape.shape()).c_str());
}

/// Checks the shape of an array that has the input's, but for `extent` along the axis. Where that is one
/// value for each line, the axis may be left out. Returns its stride for each dimension of the input.
per_dimension strides_beside(const axis_call& call, std::size_t along, const view_argument& input,
                             const view_argument& other, bool is_one_per_line) {
  const bool drops_axis = is_one_per_line && other.shape.rank() != input.shape.rank();
  std::array<std::int64_t, max_rank> needed{};
  std::size_t rank = 0;
  for (std::size_t i = 0; i < input.shape.shape().size(); ++i) {
    const std::int64_t extent = input.shape.shape()[i];
    if (i != along || !drops_axis)
      needed[rank++] = i != along ? extent : is_one_per_line ? 1 : extent + (call.leads_with_init ? 1 : 0);
  }
  if (!std::ranges::equal(other.shape.shape(), extents(needed.data(), rank))) {
    fail(call.function, "%s has shape %s, but an input of shape %s along axis %d needs %s", other.name,
         text(other.shape.shape()).c_str(), text(input.shape.shape()).c_str(), call.along.index(),
         text({needed.data(), rank}).c_str());
  }
  check_not_null(call.function, other);
  per_dimension strides = input.shape.strides();
  for (std::size_t i = 0; i < strides.values().size(); ++i)
    strides.values()[i] =
        is_one_per_line && i == along ? 0 : other.shape.strides()[drops_axis && i > along ? i - 1 : i];
  return strides;
}

void check_same_or_apart(const char* function, const view_argument& output, const view_argument& input) {
  if (!are_same(input, output) && !are_apart(input, output)) {
    fail(function, "%s (at %p) partly overlaps %s (at %p), or may; they must be the same or apart",
         output.name, output.data, input.name, input.data);
  }
}

void check_apart(const char* function, const view_argument& output, const view_argument& other) {
  if (!are_apart(output, other))
    fail(function, "%s (at %p) overlaps %s (at %p)", output.name, output.data, other.name, other.data);
}

/// Returns the output's stride for each dimension of the input.
per_dimension check_output(const axis_call& call, std::size_t along, const view_argument& input,
                           const view_argument& output) {
  const per_dimension strides = strides_beside(call, along, input, output, call.what == emit::total);
  if (output.shape.size() != 0 && !has_distinct_items(output.shape)) {
    fail(call.function, "%s has strides %s for shape %s, so its items may share memory", output.name,
         text(output.shape.strides()).c_str(), text(output.shape.shape()).c_str());
  }
  check_same_or_apart(call.function, output, input);
  return strides;
}

/// strides_of(i) gives those of dimension i.
template <class StridesOf>
line_job plan_lines(const axis_call& call, std::size_t along, extents shape, StridesOf strides_of) {
  std::array<dimension, max_rank> dimensions;
  const std::span all(dimensions.data(), shape.size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = {shape[i], strides_of(i)};
  dimension steps = std::exchange(all[along], {});

  places origin;
  if (call.along.is_reversed()) {
    origin = steps.stride * (steps.extent - 1);
    steps.stride = steps.stride * -1;
  } else if (call.leads_with_init) {
    origin.out = steps.stride.out;
  }
  return {call.function, arrange(origin, steps, all), call.what, call.leads_with_init};
}

}  // namespace

line_job plan_along(const axis_call& call, const view_argument& input, const view_argument& output,
                    const view_argument* second_output) {
  const std::size_t along = axis_index(call.function, input.shape, call.along.index());
  check_not_null(call.function, input);
  const per_dimension first = check_output(call, along, input, output);
  const per_dimension second =
      second_output != nullptr ? check_output(call, along, input, *second_output) : first;
  if (second_output != nullptr) check_apart(call.function, *second_output, output);
  return plan_lines(call, along, input.shape.shape(), [&](std::size_t i) {
    // Only a map-reduce reads the index of an item, and only its jobs have a second output.
    const std::int64_t counts_steps = second_output != nullptr && i == along ? 1 : 0;
    return places{{input.shape.strides()[i], counts_steps}, {first.values()[i], second.values()[i]}};
  });
}

line_job plan_recurrence(const axis_call& call, const view_argument& a, const view_argument& b,
                         const view_argument& h, const view_argument* states, const segmentation& segments) {
  const std::size_t along = axis_index(call.function, a.shape, call.along.index());
  check_not_null(call.function, a);
  strides_beside(call, along, a, b, false);
  check_output(call, along, a, h);
  check_same_or_apart(call.function, h, b);
  per_dimension state_strides;
  if (states != nullptr) {
    state_strides = strides_beside(call, along, a, *states, true);
    check_apart(call.function, h, *states);
  }
  if (segments.by != segmentation::kind::none) {
    const auto bytes = static_cast<std::int64_t>(size_of(segments.marks.type));
    const view offsets(static_cast<const std::byte*>(segments.marks.data), {(segments.count + 1) * bytes});
    check_apart(call.function, h, {"the offsets", offsets});
  }
  line_job job = plan_lines(call, along, a.shape.shape(), [&](std::size_t i) {
    return places{{a.shape.strides()[i], b.shape.strides()[i]},
                  {h.shape.strides()[i], states != nullptr ? state_strides.values()[i] : 0}};
  });
  job.segments = segments;
  return job;
}

}  // namespace upsweep::detail

#include "arrays/plan_lines.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "arrays/array_checks.hpp"
#include "arrays/overlap.hpp"
#include "upsweep/detail/abi/gpu_runtime.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {
namespace {

struct axis_call {
  const call_site& where;
  axis along;
  emit what;
  bool leads_with_init = false;
  const char* function = where.function;
};

/// Checks the shape of an array that has the input's, but for `extent` along the axis. Where that is one
/// value for each line, the axis may be left out. Returns its stride for each dimension of the input.
per_dimension strides_beside(const axis_call& call, std::size_t along, const any_array& input,
                             const any_array& other, bool is_one_per_line) {
  const bool drops_axis = is_one_per_line && other.rank != input.rank;
  std::array<std::int64_t, max_rank> needed{};
  std::size_t rank = 0;
  for (std::size_t i = 0; i < input.shape().size(); ++i) {
    const std::int64_t extent = input.shape()[i];
    if (i != along || !drops_axis)
      needed[rank++] = i != along ? extent : is_one_per_line ? 1 : extent + (call.leads_with_init ? 1 : 0);
  }
  if (!std::ranges::equal(other.shape(), extents(needed.data(), rank))) {
    fail(call.function, "%s has shape %s, but an input of shape %s along axis %d needs %s", other.name,
         text(other.shape()).c_str(), text(input.shape()).c_str(), call.along.index(),
         text({needed.data(), rank}).c_str());
  }
  require_reachable(call.where, other);
  per_dimension strides = input.strides();
  for (std::size_t i = 0; i < strides.values().size(); ++i)
    strides.values()[i] =
        is_one_per_line && i == along ? 0 : other.strides()[drops_axis && i > along ? i - 1 : i];
  return strides;
}

/// Returns the output's stride for each dimension of the input.
per_dimension check_output(const axis_call& call, std::size_t along, const any_array& input,
                           const any_array& output) {
  const per_dimension strides = strides_beside(call, along, input, output, call.what == emit::total);
  check_distinct_items(call.function, output);
  check_same_or_apart(call.function, output, input);
  return strides;
}

/// strides_of(i) gives those of dimension i.
template <class StridesOf>
line_job arrange_lines(const axis_call& call, std::size_t along, extents shape, StridesOf strides_of) {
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

/// One contiguous line. A reduction by segments has the stride of its output in `lines`.
line_layout segmented_line(std::int64_t items, emit what) {
  line_layout layout;
  layout.steps = {items, {.in = {1}, .out = {what == emit::total ? 0 : 1}}};
  layout.lines.stride.out = {what == emit::total ? 1 : 0};
  return layout;
}

/// Fills in the marks of `segments`, and their count: that of the offsets, or else `room`.
segmentation check_marks(const call_site& where, segmentation segments, const any_array& marks,
                         std::int64_t items, std::int64_t room) {
  const bool by_offsets = segments.by == segmentation::kind::offsets;
  if (by_offsets ? marks.size == 0 : marks.size != items) {
    fail(where.function, "%s have %lld items, but must have %s", marks.name,
         static_cast<long long>(marks.size),
         by_offsets ? "one more than there are segments" : "one for each of the input's");
  }
  require_dense(where, {marks});
  if (segments.found != nullptr) require_reachable(where, "the count", segments.found);
  if (where.is_gpu && where.policy.status() != nullptr)
    require_reachable(where, "the status word", where.policy.status());
  segments.marks = marks.input();
  segments.count = by_offsets ? marks.size - 1 : room;
  return segments;
}

line_job plan_segments(const call_site& where, const line_request& request) {
  const any_array& in = request.in;
  const segmentation segments =
      check_marks(where, request.segments, request.marks, in.size, request.out.size);
  const bool reduces = request.what == emit::total;
  any_array out = request.out;
  const std::int64_t written = reduces ? segments.count : in.size;
  if (out.size < written) {
    fail(where.function, "%s has %lld items, but there are %lld %s", out.name,
         static_cast<long long>(out.size), static_cast<long long>(written),
         reduces ? "segments" : "in the input");
  }
  out.size = written;
  require_dense(where, {in, out});
  (reduces ? require_apart : require_same_or_apart)(where.function, out, in);
  // Flags and keys are read before anything is written, but offsets are not.
  if (segments.by == segmentation::kind::offsets) require_apart(where.function, out, request.marks);
  return {where.function, segmented_line(in.size, request.what), request.what, false, segments};
}

}  // namespace

void require_tree_order(const char* function, axis along, const char* when) {
  if (along.is_sequential())
    fail(function, "axis %d is sequential, but %s there is only the tree order", along.index(), when);
}

line_job plan_along(const call_site& where, const line_request& request, const any_array& second_output) {
  const axis_call call{where, request.along, request.what, request.leads_with_init};
  const any_array& input = request.in;
  const bool has_second = second_output.name != nullptr;
  const std::size_t along = require_axis(call.function, input, call.along.index());
  if (has_second) require_tree_order(call.function, call.along, "for two results");
  require_reachable(where, input);
  const per_dimension first = check_output(call, along, input, request.out);
  const per_dimension second = has_second ? check_output(call, along, input, second_output) : first;
  check_apart(call.function, second_output, request.out);
  return arrange_lines(call, along, input.shape(), [&](std::size_t i) {
    // Only a map-reduce reads the index of an item, and only its jobs have a second output.
    const std::int64_t counts_steps = has_second && i == along ? 1 : 0;
    return places{{input.strides()[i], counts_steps}, {first.values()[i], second.values()[i]}};
  });
}

void require_shape_along(const char* function, const line_request& request) {
  strides_beside({{function}, request.along, request.what},
                 require_axis(function, request.in, request.along.index()), request.in, request.out,
                 request.what == emit::total);
}

line_job plan_along(const call_site& where, const recurrence_job& job) {
  const axis_call call{where, job.along, emit::inclusive};
  const any_array& a = job.a;
  const std::size_t along = require_axis(call.function, a, call.along.index());
  require_reachable(where, a);
  strides_beside(call, along, a, job.b, false);
  check_output(call, along, a, job.h);
  check_same_or_apart(call.function, job.h, job.b);
  const bool has_states = job.states.name != nullptr;
  const per_dimension states =
      has_states ? strides_beside(call, along, a, job.states, true) : per_dimension{};
  check_apart(call.function, job.h, job.states);
  check_apart(call.function, job.h, job.offsets);
  line_job lines = arrange_lines(call, along, a.shape(), [&](std::size_t i) {
    return places{{a.strides()[i], job.b.strides()[i]},
                  {job.h.strides()[i], has_states ? states.values()[i] : 0}};
  });
  if (job.offsets.name != nullptr)
    lines.segments = check_marks(where, {.by = segmentation::kind::offsets, .marks = {}}, job.offsets, 0, 0);
  return lines;
}

line_job plan_lines(const call_site& where, const line_request& request, bool has_total_of_nothing) {
  if (where.is_gpu) current_gpu(where.function);
  require_tree_order(where.function, request.along, "with an operator or a type that is not built in");
  if (request.segments.by != segmentation::kind::none) return plan_segments(where, request);
  const line_job lines = plan_along(where, request);
  if (request.what == emit::total && request.in.size == 0 && request.out.size != 0 && !has_total_of_nothing) {
    fail(where.function,
         "axis %d has no items, and this operator has no value for that; give an initial value",
         request.along.index());
  }
  return lines;
}

}  // namespace upsweep::detail

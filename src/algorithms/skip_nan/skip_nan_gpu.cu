// The axis kernel and the fold kernel skip NaNs themselves, and the flat kernel has a load and an operator
// that do. Rare operators, types and layouts are mapped into scratch memory, for a plain job.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "algorithms/skip_nan/nan_maps.hpp"
#include "gpu/converting_io.cuh"
#include "gpu/gpu_executor.cuh"

namespace upsweep::detail {
namespace {

template <class T>
struct zero_for_nan {
  template <class Element>
  UPSWEEP_DEVICE T operator()(Element item) const {
    return nan_replacer<T>{}.map(convert<T>(item));
  }
};

/// As any_extremum, but a NaN loses. fmax orders the zeros as we do.
template <class T>
struct extremum_of_numbers : transparent_operator {
  UPSWEEP_HOST_DEVICE static T identity() { return float_format<T>::nan; }
  UPSWEEP_DEVICE T operator()(T a, T b) const { return is_greatest ? ::fmax(a, b) : ::fmin(a, b); }

  bool is_greatest;
};

template <class Element, class T = half_as_float_t<Element>>
bool try_flat_skipping(const gpu_call& call, const nan_plan& job) {
  const builtin_operands& arrays = job.operands;
  const line_layout& layout = job.lines.layout;
  if (arrays.input.type != dtype_of<Element> || arrays.output.type != dtype_of<Element> ||
      arrays.accumulator != dtype_of<T>)
    return false;
  const gpu_job rows{
      .function = call.function,
      .policy = call.policy,
      .accumulator = arrays.accumulator,
      .count = static_cast<std::size_t>(layout.steps.extent),
      .input = arrays.input,
      .output = arrays.output,
      .init = arrays.start.init,
      .rows = {layout.lines.extent, layout.lines.stride.in.first, layout.lines.stride.out.first}};
  const iterator_load<const Element*> items{static_cast<const Element*>(arrays.input.data)};
  const scan_store<iterator_output<Element*, T>> store{
      {static_cast<Element*>(arrays.output.data) + layout.origin.out.first}, job.lines.what};
  if (job.op == opcode_of<plus>) {
    launch_job<T>(rows, transform_load<T, zero_for_nan<T>, decltype(items)>{items, {}}, plus{}, store);
    return true;
  }
  if constexpr (std::is_same_v<Element, float>) {
    if (job.picks())
      launch_job<T>(rows, items, extremum_of_numbers<T>{{}, job.op == opcode_of<maximum>}, store);
    return job.picks();
  }
  return false;
}

/// The places of the items of some lines, or of their totals, by their index in a dense copy.
struct dense_copy {
  explicit dense_copy(const line_layout& given) : layout(given) {}

  [[nodiscard]] UPSWEEP_DEVICE places operator[](std::int64_t index) const {
    places found;
    const dimension* const sides[] = {&layout.columns, &layout.steps, &layout.lines};
    for (const dimension* side : sides) {
      found = found + side->stride * (index % side->extent);
      index /= side->extent;
    }
    return found + layout.outer_origin(index);
  }

  line_layout layout;
};

template <class Map, class T = typename Map::value, class Mapped = typename Map::mapped>
void scan_mapped_copy(const gpu_call& call, const nan_plan& job, const Map& map,
                      const line_start<void>& start) {
  gpu_executor on(call);
  const line_layout& layout = job.lines.layout;
  const bool reduces = job.lines.what == emit::total;
  const dense_axis shape{layout.lines.extent * layout.outer_count, layout.steps.extent,
                         layout.columns.extent};
  const std::int64_t count = layout.line_count() * shape.length;
  const auto memory = on.allocate<Mapped>(count + (reduces ? layout.line_count() : 0));
  Mapped* const items = memory.data();
  Mapped* const results = reduces ? items + count : items;

  const any_load<T> in(job.operands.input);
  on.for_each(count, [=, place = dense_copy(layout)] UPSWEEP_STEP(const lane_run& run) {
    for_each_in(run, [&](std::int64_t i) {
      detail::items<offset_pair, 1> offset;
      offset[0] = place[i].in;
      items[i] = map.map(in.gather(offset)[0]);
    });
  });

  const std::int64_t kept = reduces ? 1 : shape.length;
  const dimension others[] = {dimension{shape.outer, {{shape.length * shape.inner}, {kept * shape.inner}}},
                              dimension{shape.inner, {{1}, {1}}}};
  on.scan({call.function, arrange({}, {shape.length, {{shape.inner}, {reduces ? 0 : shape.inner}}}, others),
           job.lines.what},
          {.accumulator = dtype_of<Mapped>,
           .input = {items, dtype_of<Mapped>},
           .output = {results, dtype_of<Mapped>},
           .start = start},
          map.op);

  dense_copy of_results(layout);
  of_results.layout.steps.extent = kept;
  const converting_output<T> out(job.operands.output, job.operands.accumulator);
  on.for_each(layout.line_count() * kept, [=] UPSWEEP_STEP(const lane_run& run) {
    for_each_in(run, [&](std::int64_t i) { out.put(of_results[i].out, map.unmap(results[i])); });
  });
}

}  // namespace

void perform(const gpu_call& call, const nan_plan& job) {
  line_job plain = job.lines;
  plain.layout.steps.extent = 0;
  if (job.lines.leads_with_init || job.lines.layout.steps.extent == 0)
    gpu_scan_lines(plain, call.policy, job.operands, job.op);  // which reads no item
  if (job.lines.layout.steps.extent == 0) return;

  plain = job.lines;
  plain.leads_with_init = false;
  const nan_plan rest{plain, job.operands, job.op};
  const auto try_flat = [&] {
    return is_long_rows(plain) &&
           (try_flat_skipping<float>(call, rest) || try_flat_skipping<double>(call, rest) ||
            try_flat_skipping<float16>(call, rest) || try_flat_skipping<bfloat16>(call, rest));
  };
  if ((plain.layout.line_count() == 1 && try_flat()) || try_fold(rest, call.policy) || try_flat() ||
      try_axis_scan(rest, call.policy))
    return;
  visit_nan_map(rest, [&](const auto& map, const line_start<void>& start) {
    scan_mapped_copy(call, rest, map, start);
  });
}

}  // namespace upsweep::detail

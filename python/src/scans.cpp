// Scans and reductions: along an axis, of segments, in chunks, with two results, and the recurrence.

#include <array>
#include <span>
#include <string>
#include <vector>

#include "fold.hpp"
#include "upsweep/detail/abi/recurrence_job.hpp"
#include "upsweep/map_reduce.hpp"

namespace upsweep::detail::python {
namespace {

void scan_lines(const auto& where, const line_job& job, const fold& how, const operand& in,
                const operand& out) {
  const builtin_operands operands{
      .accumulator = how.accumulator, .input = in.input(), .output = out.output(), .start = how.start()};
  if constexpr (on_gpu<decltype(where)>) {
    gpu_scan_lines(job, where.policy, operands, how.op);
  } else {
    cpu_scan_lines(job, where.threads, operands, how.op);
  }
}

bool is_one_contiguous_line(const line_job& job) {
  const line_layout& layout = job.layout;
  return layout.line_count() == 1 && layout.steps.stride.in.first == 1 && layout.origin.in.first == 0 &&
         !job.leads_with_init && (job.what == emit::total || layout.steps.stride.out.first == 1);
}

void along(const call& on, const axis_call& request, const fold& how, const operand& in, const operand& out) {
  const line_job job = plan_along(request, in.view(), out.view());
  if (out.shape.size() == 0) return;
  if (in.shape.size() == 0 && how.start().of_empty == nullptr) refuse_no_items(on.function);
  on.run([&](const auto& where) {
    if (!is_one_contiguous_line(job)) return scan_lines(where, job, how, in, out);
    how.advance(where, job.what, in.input(), static_cast<std::size_t>(in.shape.size()), out.output(), {});
  });
}

/// Items [first, first + count) of each line.
operand steps_of(operand array, int index, std::int64_t first, std::int64_t count) {
  const auto dimension = static_cast<std::size_t>(index);
  std::vector extents(array.shape.shape().begin(), array.shape.shape().end());
  extents.at(dimension) = count;
  array.data = static_cast<std::byte*>(array.data) +
               first * array.shape.strides()[dimension] * static_cast<std::int64_t>(size_of(array.type));
  array.shape = {std::span<const std::int64_t>(extents), array.shape.strides()};
  return array;
}

/// `form` may also be "complete", for the identity and then the inclusive scan.
void lines(call& on, const input_array& x, const output_array& result, std::string_view op,
           std::string_view form, int index, bool reverse, const nb::bytes& initial) {
  const operand in = on.take("x", x);
  const operand out = on.take("out", result);
  const bool is_complete = form == "complete";
  const emit what = is_complete ? emit::inclusive : emit_named(form);
  const fold how(on.function, op, in, out.type, initial, is_complete || what == emit::exclusive);
  const axis_call request{on.function, reverse ? axis(index).reversed() : index, what, false};
  if (!is_complete) return along(on, request, how, in, out);

  // As in NumPy, the identity is not an init, which would turn a leading -0 into +0.
  along(on, request, how.without_init(), in, steps_of(out, index, 1, x.shape_ptr()[index]));
  along(on, {on.function, index, what, true}, how, steps_of(in, index, 0, 0), steps_of(out, index, 0, 1));
}

/// `earlier` is the frontier after `start` items, and `later` receives the next.
void chunk(call& on, const input_array& x, const output_array& result, std::string_view op,
           std::string_view form, const nb::bytes& initial, std::uint64_t start, const input_array& earlier,
           const output_array& later) {
  const operand in = on.take("the chunk", x);
  const flat_job job = plan_flat(on, in, on.take("out", result), op, form, initial);
  const gpu_resume frontiers{start, on.take("the state", earlier).data, on.take("the state", later).data};
  on.run([&](const auto& where) {
    if constexpr (on_gpu<decltype(where)>)
      require_no_capture(on.function, where.policy, "the count of items is kept on the host");
    job.how.advance(where, job.what, in.input(), static_cast<std::size_t>(job.items.size), job.out,
                    frontiers);
  });
}

/// In C++, items outside all segments are left alone. Here they would be an output that nobody has written.
void require_cover(const auto& where, const segmentation& segments, std::int64_t items) {
  if (segments.by != segmentation::kind::offsets) return;
  if constexpr (on_gpu<decltype(where)>) {
    if (where.policy.status() == nullptr) return;  // a graph is recording
  }
  element_types::visit(segments.marks.type, [&]<class T>(std::type_identity<T>) {
    if constexpr (offset_type<T>) {
      const auto offset = [&](std::int64_t i) {
        const T* const place = static_cast<const T*>(segments.marks.data) + i;
        T value{};
        if constexpr (on_gpu<decltype(where)>) {
          copy_and_wait(where.function, where.policy, &value, place, sizeof(T));
        } else {
          value = *place;
        }
        return value;
      };
      const T first = offset(0);
      const T last = offset(segments.count);
      if (first != 0 || std::cmp_not_equal(last, items)) {
        fail(where.function, "offsets go from %s to %s, but must go from 0 to the %lld items",
             std::to_string(first).c_str(), std::to_string(last).c_str(), static_cast<long long>(items));
      }
    }
  });
}

void segments(call& on, const input_array& x, const output_array& result, std::string_view op,
              std::string_view form, const nb::bytes& initial, const char* by, const input_array& marking) {
  const operand in = on.take("x", x);
  const operand out = on.take("out", result);
  const dense_array marks = on.dense(by, marking);
  const emit what = emit_named(form);
  const fold how(on.function, op, in, out.type, initial, what == emit::exclusive);
  segmentation cut{named<segmentation::kind>(by, {"", "offsets", "flags", "keys"}),
                   {marks.data, marks.type},
                   on.dense(out).size};
  const bool is_by_offsets = cut.by == segmentation::kind::offsets;
  if (is_by_offsets) cut.count = marks.size - 1;
  if (!is_by_offsets) require_size(on.function, marks, in.shape.size());
  const line_job job{on.function, segmented_line(on.dense(in).size, what), what, false, cut};
  on.run(
      [&](const auto& where) {
        require_cover(where, cut, in.shape.size());
        scan_lines(where, job, how, in, out);
      },
      is_by_offsets ? data_errors::thrown : data_errors::impossible);
}

void two_results(call& on, const input_array& x, const output_array& firsts, const output_array& seconds,
                 std::string_view name, std::string_view form, int index) {
  const operand in = on.take("x", x);
  const operand first = on.take("the first result", firsts);
  const operand second = on.take("the second result", seconds);
  const auto kind = named<map_reduce>(name, {"min", "max", "range", "moments"});
  const view_argument second_output = second.view();
  const line_job job =
      plan_along({on.function, index, emit_named(form)}, in.view(), first.view(), &second_output);
  if (first.shape.size() == 0) return;
  if (kind != map_reduce::moments && in.shape.size() == 0)
    fail(on.function, "x has no items, so there is no least or greatest");
  builtin_operands operands{
      .accumulator = {}, .input = in.input(), .output = first.output(), .second_output = second.output()};
  element_types::visit(in.type, [&]<class Item>(std::type_identity<Item>) {
    if constexpr (real_number<Item>)
      operands.accumulator = map_reduce_accumulator<Item>(kind, first.type, job);
  });
  on.run([&](const auto& where) {
    if constexpr (on_gpu<decltype(where)>) {
      gpu_map_reduce(job, where.policy, operands, kind);
    } else {
      cpu_map_reduce(job, where.threads, operands, kind);
    }
  });
}

void recurrence(call& on, const input_array& coefficients, const input_array& terms,
                const output_array& result, int index, bool reverse, const nb::bytes& initial,
                const std::optional<input_array>& initial_states, const std::optional<input_array>& offsets) {
  const operand a = on.take("a", coefficients);
  const operand b = on.take("b", terms);
  const operand h = on.take("h", result);
  const std::optional<operand> states =
      initial_states ? std::optional(on.take("initial", *initial_states)) : std::nullopt;
  const std::optional<view_argument> viewed = states ? std::optional(states->view()) : std::nullopt;
  segmentation cut;
  if (const dense_array marks = on.dense("offsets", offsets); offsets)
    cut = {segmentation::kind::offsets, {marks.data, marks.type}, marks.size - 1};

  alignas(16) std::array<std::byte, 16> state{};
  std::memcpy(state.data(), initial.data(), std::min(initial.size(), state.size()));
  const recurrence_job job{
      .lines = plan_recurrence({on.function, reverse ? axis(index).reversed() : index, emit::inclusive},
                               a.view(), b.view(), h.view(), address_of(viewed), cut),
      .accumulator = accumulator_for(h.type),
      .a = a.input(),
      .b = b.input(),
      .h = h.output(),
      .initial = initial.size() != 0 ? state.data() : nullptr,
      .states = states ? states->input() : any_input{},
      .is_reversed = reverse};
  for (const operand& input : {a, b, states.value_or(a)})
    require_readable(on.function, input, job.accumulator);
  on.run(
      [&](const auto& where) {
        require_cover(where, cut, job.lines.layout.steps.extent);
        execute(where, job);
      },
      offsets ? data_errors::thrown : data_errors::impossible);
}

}  // namespace

void define_scans(nb::module_& module) {
  define(module, "lines", lines);
  define(module, "chunk", chunk);
  define(module, "segments", segments);
  define(module, "two_results", two_results);
  define(module, "recurrence", recurrence);
}

}  // namespace upsweep::detail::python

// Scans and reductions: along an axis, of segments, in chunks, with two results, and the recurrence.

#include <array>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "scan_arguments.hpp"
#include "upsweep/detail/abi/adjoint_job.hpp"
#include "upsweep/detail/abi/data_check.hpp"

namespace upsweep::detail::python {
namespace {

/// Items [first, first + count) of each line of an array.
class steps_of {
 public:
  steps_of(const any_array& whole, int index, std::int64_t first, std::int64_t count)
      : extents_(whole.shape().begin(), whole.shape().end()), part_(whole) {
    const auto dimension = static_cast<std::size_t>(index);
    extents_.at(dimension) = count;
    part_.data = whole.as<std::byte>() +
                 first * whole.strides()[dimension] * static_cast<std::int64_t>(whole.item_bytes);
    part_.size = std::reduce(extents_.begin(), extents_.end(), std::int64_t{1}, std::multiplies{});
    part_.extents = extents_.data();
  }

  [[nodiscard]] const any_array& array() const { return part_; }

 private:
  std::vector<std::int64_t> extents_;
  any_array part_;
};

/// `form` may also be "complete", for the identity and then the inclusive scan.
void lines(call& on, const input_tensor& x, const output_tensor& result, int index, std::string_view op,
           std::string_view form, bool reverse, bool sequential, raw_bytes initial,
           const optional_input& late, bool skips_nan) {
  const bool is_complete = form == "complete";
  scan_job job = scan_of(on, x, result, op, is_complete ? "inclusive" : form, initial);
  const late_initial start(on, late, job.fold);
  job.lines.along = direction(index, reverse, sequential);
  job.fold.skips_nan = skips_nan;
  is_complete ? run_complete(on, job) : on.run(job);
}

/// `earlier` is the frontier after `start` items, and `later` receives the next.
void chunk(call& on, const input_tensor& x, const output_tensor& result, std::string_view op,
           std::string_view form, raw_bytes initial, std::uint64_t start, const input_tensor& earlier,
           const output_tensor& later) {
  scan_job job = scan_of(on, x, result, op, form, initial);
  job.resume = {start, on.take("the state", earlier).data, on.take("the state", later).data};
  on.with_site([&](const call_site& where) {
    if (where.is_gpu) require_no_capture(on.function, where.policy, "the count of items is kept on the host");
    execute(where, job);
  });
}

/// In C++, items outside all segments are left alone. Here they would be an output that nobody has written.
void require_cover(const call_site& where, const any_array& offsets, std::int64_t items) {
  if (offsets.size == 0 || where.only_checks || (where.is_gpu && where.policy.status() == nullptr))
    return;  // a graph is recording
  element_types::visit(offsets.type, [&]<class T>(std::type_identity<T>) {
    if constexpr (offset_type<T>) {
      const auto offset = [&](std::int64_t i) {
        const T* const place = offsets.as<const T>() + i * offsets.strides().front();
        if (!where.is_gpu) return *place;
        T value{};
        copy_and_wait(where.function, data_check::wait(where.policy), &value, place, sizeof(T));
        return value;
      };
      const T first = offset(0);
      const T last = offset(offsets.size - 1);
      if (first != 0 || std::cmp_not_equal(last, items)) {
        fail(where.function, "offsets go from %s to %s, but must go from 0 to the %lld items",
             std::to_string(first).c_str(), std::to_string(last).c_str(), static_cast<long long>(items));
      }
    }
  });
}

void segments(call& on, const input_tensor& x, const output_tensor& result, std::string_view op,
              std::string_view form, raw_bytes initial, const char* by, const input_tensor& marks,
              const optional_input& late) {
  scan_job job = scan_of(on, x, result, op, form, initial);
  const late_initial start(on, late, job.fold);
  job.lines.segments.by = named<segmentation::kind>(by, {"", "offsets", "flags", "keys"});
  job.lines.marks = on.take(by, marks);
  run_segments(on, job);
}

void two_results(call& on, const input_tensor& x, const output_tensor& first, const output_tensor& second,
                 std::string_view name, std::string_view form, int index) {
  on.run(map_reduce_job{on.take("x", x), on.take("the first result", first),
                        on.take("the second result", second), map_reduce_named(name), emit_named(form), index,
                        needs_first(name)});
}

/// The inputs have the rank of `h`, and are broadcast. The last two are for an adjoint_job.
void recurrence(call& on, const input_tensor& a, const input_tensor& b, const output_tensor& h, int index,
                bool reverse, bool sequential, raw_bytes initial, const optional_input& states,
                const optional_input& offsets, const optional_output& last, bool is_adjoint,
                const optional_input& factors, const optional_output& products) {
  const any_array out = on.take("h", h);
  std::vector<std::int64_t> lines(out.shape().begin(), out.shape().end());
  lines.at(static_cast<std::size_t>(index)) = 1;
  const broadcast_view coefficients(on.take("a", a), out.shape());
  const broadcast_view terms(on.take("b", b), out.shape());
  const broadcast_view starts(on.take("initial", states), lines);
  const dtype accumulator = half_as_float(out.type);
  const recurrence_job job{coefficients.array(),
                           terms.array(),
                           out,
                           direction(index, reverse, sequential),
                           accumulator,
                           init_in(initial, accumulator),
                           starts.array(),
                           on.take("offsets", offsets),
                           on.take("the last state", last)};
  if (!is_adjoint) return run_recurrence(on, job);
  // The forward pass has checked the offsets, so this one need not wait for that.
  on.run(adjoint_job{job, on.take("h", factors), on.take("the gradient of a", products)});
}

}  // namespace

void run_complete(const call& on, const scan_job& job) {
  // As in NumPy, the identity is not an init, which would turn a leading -0 into +0.
  const int index = job.lines.along.index();
  const any_array in = job.lines.in;
  const any_array out = job.lines.out;
  const steps_of totals(out, index, 1, in.shape()[static_cast<std::size_t>(index)]);
  const steps_of no_items(in, index, 0, 0);
  const steps_of identities(out, index, 0, 1);
  on.run(scan_job{{in, totals.array(), emit::inclusive, index}, job.fold});
  on.run(scan_job{{no_items.array(), identities.array(), emit::inclusive, index, true}, job.fold});
}

void run_by_offsets(const call& on, const std::function<void(const call_site&)>& work,
                    const any_array& offsets, std::int64_t items) {
  on.with_site(
      [&](const call_site& where) {
        if (!where.is_gpu) require_cover(where, offsets, items);
        work(where);
        if (where.is_gpu)
          require_cover(where, offsets, items);  // beside the kernels, rather than before them
      },
      data_errors::thrown);
}

void run_segments(const call& on, const scan_job& job) {
  if (job.lines.segments.by != segmentation::kind::offsets) return on.run(job);
  run_by_offsets(
      on, [&](const call_site& where) { execute(where, job); }, job.lines.marks, job.lines.in.size);
}

void run_recurrence(const call& on, const recurrence_job& job) {
  if (job.offsets.name == nullptr) return on.run(job);
  run_by_offsets(
      on, [&](const call_site& where) { execute(where, job); }, job.offsets,
      job.h.shape()[static_cast<std::size_t>(job.along.index())]);
}

void define_scans(nb::module_& module) {
  nb::dict operators;
  for (const operator_facts& row : all_operators)
    operators[row.name] = nb::make_tuple(row.kinds, row.what == effect::grows, row.what == effect::picks);
  module.attr("operators") = operators;
  define_kernel(module, "lines", lines);
  define(module, "chunk", chunk);
  define_kernel(module, "segments", segments);
  define_kernel(module, "two_results", two_results);
  define_kernel(module, "recurrence", recurrence);
}

}  // namespace upsweep::detail::python

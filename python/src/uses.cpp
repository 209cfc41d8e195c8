// What is built on scans. The package has chosen each output's shape and type, and the library checks them.

#include <limits>

#include "call.hpp"
#include "upsweep/detail/abi/histogram_job.hpp"
#include "upsweep/detail/abi/select_job.hpp"
#include "upsweep/detail/abi/softmax_job.hpp"
#include "upsweep/detail/abi/sort_job.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail::python {
namespace {

using optional_input = std::optional<input_array>;
using optional_output = std::optional<output_array>;

void run_job(const call& on, const auto& job, data_errors errors = data_errors::thrown) {
  on.run([&](const auto& where) { execute(where, job); }, errors);
}

/// Returns the number selected. With no output, it only counts.
std::uint64_t compact(call& on, std::string_view name, const input_array& x, const input_array& marking,
                      const optional_output& result, const optional_output& run_lengths) {
  const auto what = named<selection>(name, {"kept", "partition", "indices", "runs"});
  const dense_array items = on.dense("x", x);
  const dense_array marks = on.dense("mask", marking);
  const dense_array out = on.dense("out", result);
  require_size(on.function, marks, items.size);
  std::uint64_t found = 0;
  select_job job{{what, items.size, out.size, &found, on.dense("counts", run_lengths).as<std::int64_t>()},
                 {what == selection::runs ? segmentation::kind::keys : segmentation::kind::flags,
                  {marks.data, marks.type}},
                 items,
                 out.data};
  on.run([&](const auto& where) {
    if constexpr (on_gpu<decltype(where)>) {
      require_no_capture(on.function, where.policy, "the size of the result cannot return to the host");
      const gpu_scratch count(on.function, where.policy, sizeof(found));
      job.plan.found = static_cast<std::uint64_t*>(count.data());
      execute(where, job);
      count.read(&found);
    } else {
      execute(where, job);
    }
  });
  return found;
}

void sort_rows(call& on, const input_array& x, const optional_output& sorted_keys,
               const optional_input& values, const optional_output& sorted_values, bool descending) {
  const operand keys = on.take("x", x);
  run_job(on,
          sort_job{require_axis(on.function, keys.shape, -1).length, descending, 0,
                   static_cast<int>(8 * size_of(keys.type)), on.dense(keys), on.dense("out", sorted_keys),
                   on.dense("values", values), on.dense("out", sorted_values)},
          data_errors::impossible);
}

void count_in_bins(call& on, const input_array& x, const output_array& counts, const optional_input& edges,
                   double low, double high) {
  run_job(on,
          histogram_job{on.dense("x", x), on.dense("counts", counts), {on.dense("bins", edges), low, high}},
          data_errors::impossible);  // the package has checked the edges
}

void count_each(call& on, const input_array& x, const output_array& counts) {
  run_job(on, bincount_job{on.dense("x", x), on.dense("counts", counts)});
}

void quantiles(call& on, const input_array& counts, const input_array& edges, const input_array& q,
               const output_array& out) {
  run_job(
      on,
      quantiles_job{
          on.dense("counts", counts), {on.dense("edges", edges)}, on.dense("q", q), on.dense("out", out)});
}

void equalize_levels(call& on, const input_array& image, const output_array& out) {
  run_job(on, equalize_job{on.dense("image", image), on.dense("out", out)}, data_errors::impossible);
}

void distribution(call& on, const input_array& x, const output_array& out, int index, bool normalize) {
  const operand weights = on.take("weights", x);
  run_job(on, cdf_job{on.dense(weights), on.dense("out", out),
                      require_axis(on.function, weights.shape, index), normalize});
}

void offsets_of(call& on, const input_array& sizes, const output_array& offsets) {
  run_job(on, offsets_job{on.dense("sizes", sizes), on.dense("offsets", offsets)});
}

void pack_pieces(call& on, const input_array& x, const input_array& starts, const input_array& sizes,
                 const output_array& out, const output_array& offsets) {
  run_job(on, pack_job{on.dense("x", x),
                       on.dense("starts", starts),
                       {on.dense("sizes", sizes), on.dense("offsets", offsets)},
                       on.dense("out", out)});
}

void csr(call& on, const input_array& rows, const input_array& columns, const input_array& values,
         const output_array& indptr, const output_array& indices, const output_array& data) {
  run_job(on, csr_job{on.dense("rows", rows), on.dense("cols", columns), on.dense("values", values),
                      std::numeric_limits<std::int64_t>::max(), on.dense("indptr", indptr),
                      on.dense("indices", indices), on.dense("data", data)});
}

void exponentials(call& on, const input_array& x, const output_array& out, int index, std::string_view form) {
  const operand in = on.take("x", x);
  run_job(on,
          softmax_job{on.dense(in), on.dense("out", out), require_axis(on.function, in.shape, index),
                      named<softmax_form>(form, {"softmax", "log_softmax", "logsumexp"})},
          data_errors::impossible);
}

/// Whichever way it goes, the arrays that it writes are the package's own.
void quantization(call& on, const input_array& x, const input_array& q, const input_array& scale,
                  const optional_input& zero_points, int bits, std::int64_t group_size, bool is_inverse) {
  const operand values = on.take("x", x);
  const operand codes = on.take("q", q);
  const operand scales = on.take("scale", scale);
  const code_layout layout =
      plan_codes(on.function, bits, group_size, values.shape, codes.shape, scales.shape);
  if (zero_points)
    require_shape(on.function, "zero_point", on.take("zero_point", *zero_points).shape, scales.shape);
  run_job(on,
          quantize_job{on.dense(values), on.dense(codes), on.dense(scales),
                       on.dense("zero_point", zero_points), layout, is_inverse},
          is_inverse ? data_errors::impossible : data_errors::thrown);
}

}  // namespace

void define_uses(nb::module_& module) {
  define(module, "select", compact);
  define(module, "sort", sort_rows);
  define(module, "histogram", count_in_bins);
  define(module, "bincount", count_each);
  define(module, "quantiles", quantiles);
  define(module, "equalize", equalize_levels);
  define(module, "cdf", distribution);
  define(module, "offsets", offsets_of);
  define(module, "pack", pack_pieces);
  define(module, "csr", csr);
  define(module, "softmax", exponentials);
  define(module, "quantize", quantization);
}

}  // namespace upsweep::detail::python

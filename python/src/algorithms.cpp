// What is built on scans. The package has chosen each output's shape and type, and the library checks them.

#include <limits>

#include "define.hpp"
#include "scan_arguments.hpp"
#include "upsweep/detail/abi/cdf_job.hpp"
#include "upsweep/detail/abi/histogram_job.hpp"
#include "upsweep/detail/abi/pointwise_job.hpp"
#include "upsweep/detail/abi/quantize_job.hpp"
#include "upsweep/detail/abi/select_job.hpp"
#include "upsweep/detail/abi/softmax_job.hpp"
#include "upsweep/detail/abi/sort_job.hpp"
#include "upsweep/detail/abi/sparse_job.hpp"

namespace upsweep::detail::python {
namespace {

/// Returns the number selected. With no output, it only counts.
std::uint64_t compact(call& on, std::string_view name, const input_tensor& x, const optional_input& mask,
                      const optional_output& out, const optional_output& run_lengths) {
  std::uint64_t found = 0;
  select_job job{named<selection>(name, {"kept", "partition", "indices", "runs"}),
                 on.take("x", x),
                 on.take("mask", mask),
                 on.take("out", out),
                 on.take("counts", run_lengths),
                 &found};
  on.with_site([&](const call_site& where) {
    if (!where.is_gpu) return execute(where, job);
    require_no_capture(on.function, where.policy, "the size of the result cannot return to the host");
    const gpu_scratch count(on.function, where.policy, sizeof(found));
    job.found = static_cast<std::uint64_t*>(count.data());
    execute(where, job);
    count.read(&found);
  });
  return found;
}

void sort_rows(call& on, const input_tensor& x, const optional_output& sorted_keys,
               const optional_input& values, const optional_output& sorted_values, bool descending) {
  on.run(sort_job{on.take("x", x), on.take("out", sorted_keys), on.take("values", values),
                  on.take("out", sorted_values), descending, 0, x.dtype.bits});
}

/// The package has checked the edges.
void count_in_bins(call& on, const input_tensor& x, const output_tensor& counts, const optional_input& edges,
                   double low, double high) {
  on.run(histogram_job{on.take("x", x), on.take("counts", counts), {on.take("bins", edges), low, high}});
}

void count_each(call& on, const input_tensor& x, const output_tensor& counts) {
  on.run(bincount_job{on.take("x", x), on.take("counts", counts)}, data_errors::thrown);
}

void quantiles(call& on, const input_tensor& counts, const input_tensor& edges, const input_tensor& q,
               const output_tensor& out) {
  on.run(
      quantiles_job{
          on.take("counts", counts), {on.take("edges", edges)}, on.take("q", q), on.take("out", out)},
      data_errors::thrown);
}

void equalize_levels(call& on, const input_tensor& image, const output_tensor& out) {
  on.run(equalize_job{on.take("image", image), on.take("out", out)});
}

void distribution(call& on, const input_tensor& x, const output_tensor& out, int index, bool normalize) {
  on.run(cdf_job{on.take("weights", x), on.take("out", out), index, normalize}, data_errors::thrown);
}

void offsets_of(call& on, const input_tensor& sizes, const output_tensor& offsets) {
  on.run(offsets_job{on.take("sizes", sizes), on.take("offsets", offsets)}, data_errors::thrown);
}

void pack_pieces(call& on, const input_tensor& x, const input_tensor& starts, const input_tensor& sizes,
                 const output_tensor& out, const output_tensor& offsets) {
  on.run(pack_job{on.take("x", x),
                  on.take("starts", starts),
                  {on.take("sizes", sizes), on.take("offsets", offsets)},
                  on.take("out", out)},
         data_errors::thrown);
}

void csr(call& on, const input_tensor& rows, const input_tensor& columns, const input_tensor& values,
         const output_tensor& indptr, const output_tensor& indices, const output_tensor& data) {
  on.run(csr_job{on.take("rows", rows), on.take("cols", columns), on.take("values", values),
                 std::numeric_limits<std::int64_t>::max(), on.take("indptr", indptr),
                 on.take("indices", indices), on.take("data", data)},
         data_errors::thrown);
}

void exponentials(call& on, const input_tensor& x, const output_tensor& out, int index,
                  std::string_view form) {
  on.run(softmax_job{on.take("x", x), on.take("out", out), index,
                     named<softmax_form>(form, {"softmax", "log_softmax", "logsumexp"})});
}

void pointwise(call& on, std::string_view name, const input_tensor& x, const input_tensor& y,
               const optional_input& z, const output_tensor& result) {
  const any_array out = on.take("out", result);
  const broadcast_view first(on.take("x", x), out.shape());
  const broadcast_view second(on.take("y", y), out.shape());
  const broadcast_view third(on.take("z", z), out.shape());
  on.run(pointwise_job{formula_named(name), {first.array(), second.array(), third.array()}, out});
}

/// Whichever way it goes, the arrays that it writes are the package's own.
void quantization(call& on, const input_tensor& x, const input_tensor& q, const input_tensor& scale,
                  const optional_input& zero_points, int bits, std::int64_t group_size, bool is_inverse) {
  on.run(quantize_job{on.take("x", x), on.take("q", q), on.take("scale", scale),
                      on.take("zero_point", zero_points), bits, group_size, is_inverse},
         is_inverse ? data_errors::impossible : data_errors::thrown);
}

}  // namespace

void define_algorithms(nb::module_& module) {
  define(module, "select", compact);
  define_kernel(module, "sort", sort_rows);
  define_kernel(module, "histogram", count_in_bins);
  define(module, "bincount", count_each);
  define_kernel(module, "quantiles", quantiles);
  define_kernel(module, "equalize", equalize_levels);
  define_kernel(module, "cdf", distribution);
  define_kernel(module, "offsets", offsets_of);
  define(module, "pack", pack_pieces);
  define_kernel(module, "csr", csr);
  define_kernel(module, "softmax", exponentials);
  define_kernel(module, "pointwise", pointwise);
  define_kernel(module, "quantize", quantization);
}

}  // namespace upsweep::detail::python

// What is built on scans. The package has chosen each output's shape and type, and the library checks them.

#include <limits>

#include "call.hpp"
#include "upsweep/detail/abi/cdf_job.hpp"
#include "upsweep/detail/abi/histogram_job.hpp"
#include "upsweep/detail/abi/quantize_job.hpp"
#include "upsweep/detail/abi/select_job.hpp"
#include "upsweep/detail/abi/softmax_job.hpp"
#include "upsweep/detail/abi/sort_job.hpp"
#include "upsweep/detail/abi/sparse_job.hpp"

namespace upsweep::detail::python {
namespace {

/// Returns the number selected. With no output, it only counts.
std::uint64_t compact(call& on, std::string_view name, const input_array& x, const optional_input& mask,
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

void sort_rows(call& on, const input_array& x, const optional_output& sorted_keys,
               const optional_input& values, const optional_output& sorted_values, bool descending) {
  on.run(sort_job{on.take("x", x), on.take("out", sorted_keys), on.take("values", values),
                  on.take("out", sorted_values), descending, 0, static_cast<int>(8 * x.itemsize())});
}

/// The package has checked the edges.
void count_in_bins(call& on, const input_array& x, const output_array& counts, const optional_input& edges,
                   double low, double high) {
  on.run(histogram_job{on.take("x", x), on.take("counts", counts), {on.take("bins", edges), low, high}});
}

void count_each(call& on, const input_array& x, const output_array& counts) {
  on.run(bincount_job{on.take("x", x), on.take("counts", counts)}, data_errors::thrown);
}

void quantiles(call& on, const input_array& counts, const input_array& edges, const input_array& q,
               const output_array& out) {
  on.run(
      quantiles_job{
          on.take("counts", counts), {on.take("edges", edges)}, on.take("q", q), on.take("out", out)},
      data_errors::thrown);
}

void equalize_levels(call& on, const input_array& image, const output_array& out) {
  on.run(equalize_job{on.take("image", image), on.take("out", out)});
}

void distribution(call& on, const input_array& x, const output_array& out, int index, bool normalize) {
  on.run(cdf_job{on.take("weights", x), on.take("out", out), index, normalize}, data_errors::thrown);
}

void offsets_of(call& on, const input_array& sizes, const output_array& offsets) {
  on.run(offsets_job{on.take("sizes", sizes), on.take("offsets", offsets)}, data_errors::thrown);
}

void pack_pieces(call& on, const input_array& x, const input_array& starts, const input_array& sizes,
                 const output_array& out, const output_array& offsets) {
  on.run(pack_job{on.take("x", x),
                  on.take("starts", starts),
                  {on.take("sizes", sizes), on.take("offsets", offsets)},
                  on.take("out", out)},
         data_errors::thrown);
}

void csr(call& on, const input_array& rows, const input_array& columns, const input_array& values,
         const output_array& indptr, const output_array& indices, const output_array& data) {
  on.run(csr_job{on.take("rows", rows), on.take("cols", columns), on.take("values", values),
                 std::numeric_limits<std::int64_t>::max(), on.take("indptr", indptr),
                 on.take("indices", indices), on.take("data", data)},
         data_errors::thrown);
}

void exponentials(call& on, const input_array& x, const output_array& out, std::optional<int> along,
                  std::string_view form) {
  any_array in = on.take("x", x);
  const int index = flatten_unless(along, in);
  on.run(softmax_job{in, on.take("out", out), index,
                     named<softmax_form>(form, {"softmax", "log_softmax", "logsumexp"})});
}

/// Whichever way it goes, the arrays that it writes are the package's own.
void quantization(call& on, const input_array& x, const input_array& q, const input_array& scale,
                  const optional_input& zero_points, int bits, std::int64_t group_size, bool is_inverse) {
  on.run(quantize_job{on.take("x", x), on.take("q", q), on.take("scale", scale),
                      on.take("zero_point", zero_points), bits, group_size, is_inverse},
         is_inverse ? data_errors::impossible : data_errors::thrown);
}

}  // namespace

void define_algorithms(nb::module_& module) {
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

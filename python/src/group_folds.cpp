// Groups of rows, segments along any axis, and what turns offsets and bins into labels.

#include <cstddef>
#include <cstdint>

#include "scan_arguments.hpp"
#include "upsweep/detail/abi/data_check.hpp"
#include "upsweep/detail/abi/group_job.hpp"
#include "upsweep/detail/abi/histogram_job.hpp"
#include "upsweep/detail/abi/segmented_softmax_job.hpp"
#include "upsweep/detail/abi/sparse_job.hpp"

namespace upsweep::detail::python {
namespace {

void run_covering(const call& on, const auto& job, const any_array& offsets, std::int64_t items) {
  run_by_offsets(on, [&](const call_site& where) { execute(where, job); }, offsets, items);
}

/// A GPU's status word has only the place of a bad label, so this fetches its value too.
void run_by_labels(const call& on, const auto& job, const any_array& labels, std::int64_t size) {
  on.with_site(
      [&](const call_site& where) {
        execute(where, job);
        if (!where.is_gpu || where.policy.status() == nullptr) return;
        const gpu beside = data_check::wait(where.policy);
        std::uint64_t word = 0;
        copy_and_wait(on.function, beside, &word, where.policy.status(), sizeof(word));
        const auto place = static_cast<std::int64_t>(~word >> 8);
        if (word != fault_word(fault::label_outside, place)) return;
        std::uint64_t label = 0;
        copy_and_wait(on.function, beside, &label,
                      labels.as<std::byte>() + static_cast<std::size_t>(place) * labels.item_bytes,
                      labels.item_bytes);
        report_label(on.function, place, labels.type, &label, size);
      },
      data_errors::thrown);
}

/// It has labels, or offsets, or labels with their order and offsets from `sort_labels`.
void fold_groups(call& on, const input_tensor& x, const output_tensor& result, int index, std::string_view op,
                 std::string_view form, bool reverse, raw_bytes initial, const optional_input& late,
                 const optional_input& labels, std::int64_t size, const optional_input& order,
                 const optional_input& offsets) {
  scan_job scan = scan_of(on, x, result, op, form, initial);
  const late_initial start(on, late, scan.fold);
  const grouping groups{on.take("labels", labels), size,
                        on.take("labels", order),  on.take("offsets", offsets),
                        order.has_value(),         true};
  const group_job job{scan.lines.in, scan.lines.out, scan.lines.what, direction(index, reverse),
                      groups,        scan.fold};
  if (!offsets) return run_by_labels(on, job, groups.labels, size);
  if (!order) return run_covering(on, job, groups.offsets, x.shape[index]);
  const bool allows_empty =
      job.what != emit::total || job.fold.init != nullptr ||
      all_operators.at(static_cast<std::size_t>(job.fold.op)).of_nothing != constant::none;
  on.run(job, allows_empty ? data_errors::impossible : data_errors::thrown);
}

void sort_by_label(call& on, const input_tensor& labels, const output_tensor& order,
                   const output_tensor& offsets) {
  const sort_labels_job job{on.take("labels", labels), on.take("order", order), on.take("offsets", offsets)};
  run_by_labels(on, job, job.labels, job.offsets.size - 1);
}

void softmax_of_segments(call& on, const input_tensor& x, const output_tensor& out,
                         const input_tensor& offsets, int index) {
  const segmented_softmax_job job{on.take("x", x), on.take("out", out), on.take("offsets", offsets), index};
  run_covering(on, job, job.offsets, x.shape[index]);
}

void expand_offsets(call& on, const optional_input& values, const input_tensor& offsets,
                    const output_tensor& out, bool checks) {
  const expand_job job{on.take("values", values), on.take("offsets", offsets), on.take("out", out)};
  checks ? run_covering(on, job, job.offsets, job.out.size) : on.run(job);
}

/// The package has checked the edges.
void label_by_bin(call& on, const input_tensor& x, const output_tensor& labels, const input_tensor& edges,
                  double low, double high) {
  const any_array bins = on.take("bins", edges);
  on.run(bin_labels_job{on.take("x", x), on.take("labels", labels), {bins, low, high}, bins.size - 1});
}

}  // namespace

void define_groups(nb::module_& module) {
  define_kernel(module, "groups", fold_groups);
  define_kernel(module, "sort_labels", sort_by_label);
  define_kernel(module, "segmented_softmax", softmax_of_segments);
  define_kernel(module, "expand", expand_offsets);
  define_kernel(module, "bin_labels", label_by_bin);
}

}  // namespace upsweep::detail::python

// Checks the jobs on groups.

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "algorithms/groups/group_plan.hpp"
#include "algorithms/histogram/histogram_plan.hpp"
#include "algorithms/scan/kernel_fold.hpp"
#include "algorithms/sparse/sparse_plan.hpp"
#include "arrays/plan_lines.hpp"
#include "runtime/dispatch.hpp"
#include "upsweep/detail/core/packed_frontier.hpp"

namespace upsweep::detail {
namespace {

void require_one_for_each_row(const char* function, const any_array& marks, const group_job& job,
                              std::int64_t rows) {
  if (marks.name == nullptr || marks.size == rows) return;
  fail(function, "%s has %lld items, but %s has %lld along axis %d", marks.name,
       static_cast<long long>(marks.size), job.in.name, static_cast<long long>(rows), job.along.index());
}

std::int64_t count_groups(const char* function, const grouping& groups) {
  if (groups.offsets.name != nullptr) return require_segments(function, groups.offsets);
  if (groups.size < 0)
    fail(function, "size is %lld, but cannot be negative", static_cast<long long>(groups.size));
  require_bins(function, groups.size, "groups");
  return groups.size;
}

}  // namespace

void report_label(const char* function, std::int64_t place, dtype type, const void* label,
                  std::int64_t size) {
  std::string value;
  element_types::visit(type, [&]<class T>(std::type_identity<T>) {
    if constexpr (offset_type<T>) value = std::to_string(unpack<T>(static_cast<const std::byte*>(label)));
  });
  if (value.starts_with('-'))
    fail(function, "labels[%lld] is %s, but cannot be negative", static_cast<long long>(place),
         value.c_str());
  fail(function, "labels[%lld] is %s, but must be below the %lld groups", static_cast<long long>(place),
       value.c_str(), static_cast<long long>(size));
}

void execute(const call_site& where, const group_job& job) {
  const char* const function = where.function;
  const bool reduces = job.what == emit::total;
  require_tree_order(function, job.along, "for groups");
  require_readable(function, job.in, job.fold.accumulator);
  const kernel_fold fold(function, job.fold, job.what == emit::exclusive);
  const dense_axis shape = require_dense_axis(function, job.in, job.along.index());
  grouping groups = job.groups;
  groups.size = count_groups(function, groups);
  require_one_for_each_row(function, groups.labels, job, shape.length);
  require_one_for_each_row(function, groups.order, job, shape.length);

  std::vector needed(job.in.shape().begin(), job.in.shape().end());
  if (reduces) needed[require_axis(function, job.in, job.along.index())] = groups.size;
  require_shape(function, job.out, needed);
  require_dense(where, {job.in, job.out, groups.labels, groups.order, groups.offsets});
  (reduces ? require_apart : require_same_or_apart)(function, job.out, job.in);
  require_all_apart(function, {job.out}, {groups.labels, groups.order, groups.offsets});
  dispatch(where, group_plan{job.in, job.out, shape, job.what, job.along.is_reversed(), groups, groups.size,
                             fold.op, fold.accumulator, fold.start()});
}

void execute(const call_site& where, const sort_labels_job& job) {
  const char* const function = where.function;
  require_bins(function, require_segments(function, job.offsets), "groups");
  require_size(function, job.order, job.labels.size);
  require_dense(where, {job.labels, job.order, job.offsets});
  require_all_apart(function, {job.order, job.offsets}, {job.labels});
  for (const any_array& indices : {job.order, job.offsets}) {
    if (static_cast<std::uint64_t>(job.labels.size) > greatest_offset(indices))
      fail(function, "there are %lld labels, too many for %s of 32 bits",
           static_cast<long long>(job.labels.size), indices.name);
  }
  dispatch(where, label_sort_plan{job.labels, {}, job.order, job.offsets});
}

}  // namespace upsweep::detail

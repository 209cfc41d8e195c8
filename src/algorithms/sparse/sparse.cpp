// Checks the jobs on offsets.

#include "algorithms/histogram/histogram_plan.hpp"
#include "algorithms/sparse/sparse_plan.hpp"
#include "runtime/dispatch.hpp"

namespace upsweep::detail {

namespace {

void check(const call_site& where, const offsets_job& job) {
  require_size(where.function, job.offsets, job.sizes.size + 1);
  require_dense(where, {job.sizes, job.offsets});
  require_apart(where.function, job.offsets, job.sizes);
}

}  // namespace

std::int64_t require_segments(const char* function, const any_array& offsets) {
  if (offsets.size == 0)
    fail(function, "%s is empty, but has one item more than there are segments", offsets.name);
  return offsets.size - 1;
}

void execute(const call_site& where, const offsets_job& job) {
  check(where, job);
  dispatch(where, job);
}

void execute(const call_site& where, const pack_job& job) {
  require_size(where.function, job.starts, job.places.sizes.size);
  check(where, job.places);
  require_dense(where, {job.items, job.starts, job.out});
  require_all_apart(where.function, {job.out, job.places.offsets}, {job.items, job.starts, job.places.sizes});
  dispatch(where, job);
}

void execute(const call_site& where, const expand_job& job) {
  const std::int64_t segments =
      job.lengths.name != nullptr ? job.lengths.size : require_segments(where.function, job.offsets);
  require_size(where.function, job.values, segments);
  require_dense(where, {job.values, job.offsets, job.lengths, job.out});
  require_all_apart(where.function, {job.out}, {job.values, job.offsets, job.lengths});
  if (job.values.name == nullptr && static_cast<std::uint64_t>(segments) > greatest_offset(job.out))
    fail(where.function, "there are %lld segments, too many for labels of 32 bits",
         static_cast<long long>(segments));
  dispatch(where, job);
}

void execute(const call_site& where, const csr_job& job) {
  const std::int64_t entries = job.rows.size;
  const std::int64_t rows = job.indptr.size - 1;
  for (const any_array& each : {job.columns, job.values, job.indices, job.data})
    require_size(where.function, each, entries);
  require_dense(where, {job.rows, job.columns, job.values, job.indptr, job.indices, job.data});
  require_all_apart(where.function, {job.indptr, job.indices, job.data}, {job.rows, job.columns, job.values});
  if (rows < 0) fail(where.function, "indptr is empty, but must have one item more than there are rows");
  require_bins(where.function, rows, "rows");
  if (job.column_count < 0)
    fail(where.function, "column_count is %lld", static_cast<long long>(job.column_count));
  if (static_cast<std::uint64_t>(entries) > greatest_offset(job.indptr))
    fail(where.function, "there are %lld entries, too many for an indptr of 32 bits",
         static_cast<long long>(entries));
  dispatch(where, job);
}

}  // namespace upsweep::detail

// Checks a stream compaction.

#include "algorithms/select/select_plan.hpp"
#include "runtime/dispatch.hpp"

namespace upsweep::detail {

select_counts plan_selection(const call_site& where, const select_job& job) {
  const char* const function = where.function;
  require_reachable(where, "the count", job.found);
  const auto refuse_size = [&](const any_array& array) {
    fail(function, "%s has %lld items, but the input has %lld", array.name,
         static_cast<long long>(array.size), static_cast<long long>(job.items.size));
  };
  if (job.what == selection::partition && job.out.size < job.items.size) refuse_size(job.out);
  if (job.mask.name != nullptr && job.mask.size != job.items.size) refuse_size(job.mask);
  require_dense(where, {job.items, job.mask, job.out, job.lengths});
  const bool works_in_place = job.what == selection::kept || job.what == selection::runs;
  (works_in_place ? require_same_or_apart : require_apart)(function, job.out, job.items);
  require_apart(function, job.lengths, job.items);
  require_all_apart(function, {job.out}, {job.lengths, job.mask});
  return {job.what, job.items.size, job.room(), job.found, job.lengths.as<std::int64_t>()};
}

void execute(const call_site& where, const select_job& job) {
  const select_callbacks& calls = job.callbacks;
  const segmentation marks{
      .by = job.what == selection::runs ? segmentation::kind::keys : segmentation::kind::flags,
      .marks = (job.mask.name != nullptr ? job.mask : job.items).input(),
      .mark = calls.mark,
      .context = calls.rule};
  dispatch(where,
           select_plan{plan_selection(where, job), marks, calls.copy == nullptr ? job.items : any_array{},
                       job.out.data, calls.copy, calls.context});
}

}  // namespace upsweep::detail

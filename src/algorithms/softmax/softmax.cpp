// Checks a softmax.

#include "algorithms/softmax/softmax_plan.hpp"
#include "arrays/plan_lines.hpp"
#include "runtime/dispatch.hpp"

namespace upsweep::detail {

void execute(const call_site& where, const softmax_job& job) {
  const bool reduces = job.form == softmax_form::log_sum;
  require_dense(where, {job.in, job.out});
  require_shape_along(where.function, {job.in, job.out, reduces ? emit::total : emit::inclusive, job.along});
  (reduces ? require_apart : require_same_or_apart)(where.function, job.out, job.in);
  dispatch(where,
           softmax_plan{job.in, job.out, require_dense_axis(where.function, job.in, job.along), job.form},
           job.out.size != 0);
}

}  // namespace upsweep::detail

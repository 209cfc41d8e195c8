// Checks a softmax of segments.

#include "algorithms/segmented_softmax/segmented_softmax_plan.hpp"
#include "algorithms/sparse/sparse_plan.hpp"
#include "runtime/dispatch.hpp"

namespace upsweep::detail {

void execute(const call_site& where, const segmented_softmax_job& job) {
  const dense_axis shape = require_dense_axis(where.function, job.in, job.along);
  require_segments(where.function, job.offsets);
  require_shape(where.function, job.out, job.in.shape());
  require_dense(where, {job.in, job.out, job.offsets});
  require_same_or_apart(where.function, job.out, job.in);
  require_apart(where.function, job.out, job.offsets);
  dispatch(where, segmented_softmax_plan{job, shape});
}

}  // namespace upsweep::detail

// Checks a cdf.

#include "algorithms/cdf/cdf_plan.hpp"
#include "runtime/dispatch.hpp"

namespace upsweep::detail {

void execute(const call_site& where, const cdf_job& job) {
  require_shape(where.function, job.out, job.weights.shape());
  require_dense(where, {job.weights, job.out});
  require_same_or_apart(where.function, job.out, job.weights);
  dispatch(where, cdf_plan{job, require_dense_axis(where.function, job.weights, job.along)},
           job.out.size != 0);
}

}  // namespace upsweep::detail

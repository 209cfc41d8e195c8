// A cdf whose arguments have been checked. It has an output to write.
#pragma once

#include "arrays/array_checks.hpp"
#include "upsweep/detail/abi/cdf_job.hpp"

namespace upsweep::detail {

struct cdf_plan : cdf_job {
  dense_axis shape;
};

void perform(const cpu_call& call, const cdf_plan& job);
void perform(const gpu_call& call, const cdf_plan& job);

}  // namespace upsweep::detail

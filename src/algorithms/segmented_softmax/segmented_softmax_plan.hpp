// A softmax of segments whose arguments have been checked.
#pragma once

#include "arrays/array_checks.hpp"
#include "upsweep/detail/abi/segmented_softmax_job.hpp"

namespace upsweep::detail {

struct segmented_softmax_plan : segmented_softmax_job {
  dense_axis shape;
};

void perform(const cpu_call& call, const segmented_softmax_plan& job);
void perform(const gpu_call& call, const segmented_softmax_plan& job);

}  // namespace upsweep::detail

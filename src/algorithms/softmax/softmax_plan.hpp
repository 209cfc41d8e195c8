// A softmax whose arguments have been checked. It has an output to write.
#pragma once

#include "arrays/array_checks.hpp"
#include "upsweep/detail/abi/softmax_job.hpp"

namespace upsweep::detail {

struct softmax_plan {
  any_array in;
  any_array out;
  dense_axis shape;
  softmax_form form;
};

void perform(const cpu_call& call, const softmax_plan& job);
void perform(const gpu_call& call, const softmax_plan& job);

}  // namespace upsweep::detail

// A stream compaction whose arguments have been checked.
#pragma once

#include "upsweep/detail/abi/line_job.hpp"
#include "upsweep/detail/abi/select_job.hpp"

namespace upsweep::detail {

struct select_plan {
  select_counts plan;
  segmentation marks;  // the flags, or for runs the keys
  any_array items;     // absent if they go through `copy`
  void* out;
  decltype(select_callbacks::copy) copy;
  const void* context;
};

void perform(const cpu_call& call, const select_plan& job);
void perform(const gpu_call& call, const select_plan& job);

}  // namespace upsweep::detail

// The softmax of each segment along an axis of an array in C order.
#pragma once

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

struct segmented_softmax_job {
  any_array in;
  any_array out;
  any_array offsets;
  int along;
};

UPSWEEP_API void execute(const call_site& where, const segmented_softmax_job& job);

}  // namespace upsweep::detail

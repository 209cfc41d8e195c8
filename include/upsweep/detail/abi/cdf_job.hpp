// The cumulative distribution of weights, along an axis of arrays in C order.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

struct cdf_job {
  any_array weights;
  any_array out;
  int along;
  bool normalizes;
};

UPSWEEP_API void execute(const call_site& where, const cdf_job& job);

}  // namespace upsweep::detail

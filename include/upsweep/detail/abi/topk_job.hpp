// The first k items of the stable sort of each line, along an axis of arrays in C order.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

struct topk_job {
  any_array items;
  any_array values;
  any_array indices;
  std::int64_t k;
  int along;
  bool largest;
};

UPSWEEP_API void execute(const call_site& where, const topk_job& job);

}  // namespace upsweep::detail

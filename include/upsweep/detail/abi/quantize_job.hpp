// Quantisation of the rows of an array in C order, and its inverse.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

struct quantize_job {
  any_array values;
  any_array codes;
  any_array scales;
  any_array zero_points;  // absent if the codes are symmetric
  int bits;
  std::int64_t group_size;  // 0 for whole rows
  bool is_inverse;
};

UPSWEEP_API void execute(const call_site& where, const quantize_job& job);

}  // namespace upsweep::detail

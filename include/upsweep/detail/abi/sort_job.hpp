// The stable sort of each row of an array in C order.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

struct sort_job {
  any_array keys;
  any_array sorted_keys;    // absent for an argsort
  any_array values;         // absent for an argsort, whose values are the indices within a row
  any_array sorted_values;  // absent for keys alone
  bool descending;
  int begin_bit;
  int end_bit;
};

UPSWEEP_API void execute(const call_site& where, const sort_job& job);

}  // namespace upsweep::detail

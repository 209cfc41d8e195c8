// The places of values in sorted tables. All arrays are in C order.
#pragma once

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

struct searchsorted_job {
  any_array table;  // a vector, or a row for each row of the values
  any_array values;
  any_array places;
  bool is_right;  // a value goes after its equals
};

UPSWEEP_API void execute(const call_site& where, const searchsorted_job& job);

}  // namespace upsweep::detail

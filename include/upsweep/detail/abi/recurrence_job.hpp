// The linear recurrence.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"
#include "upsweep/view.hpp"

namespace upsweep::detail {

/// a, b and h have one shape. h may be a or b.
struct recurrence_job {
  any_array a;
  any_array b;
  any_array h;
  axis along;
  dtype accumulator;
  const void* initial = nullptr;  // one accumulator on the host for all lines, or null
  any_array states{};             // or else one for each line
  any_array offsets{};            // that cut the axis into sequences
  any_array last{};               // receives each sequence's last state, as an accumulator
};

UPSWEEP_API void execute(const call_site& where, const recurrence_job& job);

/// For one rank's shard of one line.
class collective_call;
UPSWEEP_API void execute(const call_site& where, const recurrence_job& job, collective_call& ranks);

}  // namespace upsweep::detail

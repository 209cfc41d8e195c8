// A scan or a real recurrence whose vectors run across its lines.
#pragma once

#include <cstdint>

#include "arrays/item_bounds.hpp"
#include "simd/columns/column_kernels.hpp"
#include "upsweep/detail/abi/line_job.hpp"

namespace upsweep::detail {

/// Is told of each run of an output, by the thread that has just written it.
class run_follower {
 public:
  virtual void follow(std::int64_t origin, std::int64_t stride, std::int64_t count) const = 0;
  virtual ~run_follower() = default;
};

struct column_job {
  const line_job& lines;
  column_kernel kernel;
  dtype accumulator;
  any_input first;
  any_input second;  // a recurrence has one
  any_output out;
  const void* initial;  // one state for all lines, or null
  any_input states{};   // or else one for each line, at the layout's second output
  item_bounds bounds_of_first{};
  const run_follower* follower = nullptr;
  const void* nan_stand_in = nullptr;  // see column_pass
};

/// Does the job unless it has no kernel, or has segments or long rows. Says whether it did.
bool try_scan_columns(const column_job& job, int threads);

}  // namespace upsweep::detail

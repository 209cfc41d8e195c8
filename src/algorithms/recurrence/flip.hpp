// A reverse scan of segments is a forward one, over offsets that count from the other end.
#pragma once

#include <cstdint>

#include "recipes/sequences.hpp"
#include "upsweep/detail/abi/line_job.hpp"

namespace upsweep::detail {

/// Checks the offsets here, while their indices are still the caller's. `flipped` has room for them.
template <class Executor>
line_job flip_offsets(Executor& on, line_job job, std::uint64_t* flipped) {
  const sequences cuts(job);
  const std::int64_t items = job.layout.steps.extent;
  on.for_each(cuts.offset_count(), [=] UPSWEEP_STEP(const typename Executor::run& run) {
    for_each_in(run, [&](std::int64_t i) {
      cuts.check(i, run);
      flipped[cuts.count() - i] = static_cast<std::uint64_t>(items - cuts.offset(i));
    });
  });
  job.segments.marks = {flipped, dtype_of<std::int64_t>};
  return job;
}

}  // namespace upsweep::detail

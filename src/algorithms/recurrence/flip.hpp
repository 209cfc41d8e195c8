// A reverse scan of segments is a forward one, over offsets that count from the other end.
#pragma once

#include <cstdint>

#include "recipes/steps.hpp"
#include "upsweep/detail/abi/line_job.hpp"

namespace upsweep::detail {

/// Checks the offsets here, while their indices are still the caller's. `flipped` has room for them.
template <class Executor>
line_job flip_offsets(Executor& on, line_job job, std::uint64_t* flipped) {
  const std::int64_t count = job.segments.count;
  const auto items = static_cast<std::uint64_t>(job.layout.steps.extent);
  const any_input& marks = job.segments.marks;
  const any_array offsets{"the offsets", const_cast<void*>(marks.data), count + 1, size_of(marks.type),
                          marks.type};
  on.for_each(count + 1, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    for_each_in(run, [&](std::int64_t i) {
      const std::uint64_t offset = index_at(offsets, i);
      if (offset > items) run.fail(fault::offset_outside, i);
      if (i != 0 && offset < index_at(offsets, i - 1)) run.fail(fault::offset_decreases, i);
      flipped[count - i] = items - offset;
    });
  });
  job.segments.marks = {flipped, dtype_of<std::int64_t>};
  return job;
}

}  // namespace upsweep::detail

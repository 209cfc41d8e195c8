// Stream compaction, as both back ends take it.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"
#include "upsweep/detail/abi/line_job.hpp"

namespace upsweep::detail {

enum class selection : std::uint8_t {
  kept,       // the items whose mark is set
  partition,  // those, and then the others
  indices,    // the index of each item whose mark is set
  runs,       // the first of each run of equal items, and the run's length if that is asked for
};

struct select_plan {
  selection what;
  std::int64_t count;
  std::int64_t room;                // in the outputs; what does not fit is counted, but not written
  std::uint64_t* found;             // receives the number selected, in the back end's memory
  std::int64_t* lengths = nullptr;  // of runs
};

/// `marks` has the flags, or for runs the keys. It is never by offsets.
struct select_job {
  select_plan plan;
  segmentation marks;
  dense_array items;
  void* out;

  /// On the CPU, in place of `items` and `out`: copies the items whose bits are set to the output from
  /// `place` on.
  void (*copy)(const void* context, std::int64_t first, const std::uint64_t* words, std::int64_t count,
               std::int64_t place) = nullptr;
  const void* context = nullptr;
};

/// The caller tells from the count that the output was too short.
UPSWEEP_API void execute(const cpu_call& call, const select_job& job);

/// Takes items of 1, 2, 4, 8 or 16 bytes, with marks of one byte or the items themselves.
UPSWEEP_API void execute(const gpu_call& call, const select_job& job);

}  // namespace upsweep::detail

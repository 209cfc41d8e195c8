// Stream compaction, of contiguous arrays.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"
#include "upsweep/detail/core/select_counts.hpp"

namespace upsweep::detail {

/// What the CPU calls for a predicate, or for items, that only the user's code can read.
struct select_callbacks {
  void (*mark)(const void* rule, const void* marking) = nullptr;  // as that of a segmentation
  const void* rule = nullptr;

  /// Copies the items whose bits are set to the output, from `place` on.
  void (*copy)(const void* context, std::int64_t first, const std::uint64_t* words, std::int64_t count,
               std::int64_t place) = nullptr;
  const void* context = nullptr;
};

/// The GPU takes items of 1, 2, 4, 8 or 16 bytes, and a mask of bytes.
struct select_job {
  /// The results that the outputs have room for.
  [[nodiscard]] std::int64_t room() const {
    return lengths.name != nullptr && lengths.size < out.size ? lengths.size : out.size;
  }

  selection what;
  any_array items;
  any_array mask;        // absent if the items themselves are tested
  any_array out;         // what does not fit is counted, but not written
  any_array lengths;     // of runs; it may be absent
  std::uint64_t* found;  // receives the number selected, in the back end's memory
  select_callbacks callbacks{};
};

/// Checks a job, for the library or for a kernel that is compiled with the user's predicate.
UPSWEEP_API select_counts plan_selection(const call_site& where, const select_job& job);

UPSWEEP_API void execute(const call_site& where, const select_job& job);

}  // namespace upsweep::detail

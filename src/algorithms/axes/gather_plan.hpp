// A copy of a strided array into contiguous memory.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"
#include "upsweep/detail/core/layout.hpp"

namespace upsweep::detail {

/// Everything is counted in words, and the innermost dimension comes first.
struct gather_plan {
  /// Outside those so far.
  void append(std::int64_t extent, std::int64_t stride) {
    if (extent == 1) return;
    size *= extent;
    if (rank != 0 && stride == strides[rank - 1] * extents[rank - 1]) {
      extents[rank - 1] *= extent;
    } else {
      extents[rank] = extent;
      strides[rank++] = stride;
    }
  }

  template <class Index>
  [[nodiscard]] UPSWEEP_HOST_DEVICE std::int64_t source_of(Index index) const {
    std::int64_t offset = 0;
    for (int d = 0; d < rank; index /= static_cast<Index>(extents[d++]))
      offset += static_cast<std::int64_t>(index % static_cast<Index>(extents[d])) * strides[d];
    return offset;
  }

  const void* from;
  void* to;
  unsigned word_bytes;
  std::int64_t size = 1;
  int rank = 0;
  std::int64_t extents[most_dimensions + 1]{};
  std::int64_t strides[most_dimensions + 1]{};
};

void perform(const cpu_call& call, const gather_plan& plan);
void perform(const gpu_call& call, const gather_plan& plan);

}  // namespace upsweep::detail

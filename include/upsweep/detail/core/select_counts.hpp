// What the kernels of a stream compaction write.
#pragma once

#include "upsweep/detail/core/standard.hpp"

namespace upsweep::detail {

enum class selection : std::uint8_t {
  kept,       // the items whose mark is set
  partition,  // those, and then the others
  indices,    // the index of each item whose mark is set
  runs,       // the first of each run of equal items, and the run's length if that is asked for
};

struct select_counts {
  selection what;
  std::int64_t count;
  std::int64_t room;                // in the outputs; what does not fit is counted, but not written
  std::uint64_t* found;             // receives the number selected, in the back end's memory
  std::int64_t* lengths = nullptr;  // of runs
};

}  // namespace upsweep::detail

// Turns a reduction over several axes into one along a single axis.
#pragma once

#include <cstdint>
#include <span>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

/// `reduce` gets arrays of the input's rank. In its input the last of the axes has the items of all, and
/// the others have extent 1. That input may be a copy, which lasts until the work that it queues is done.
struct axes_job {
  any_array in;
  any_array out;
  std::span<const std::int64_t> axes;
  void (*reduce)(void* context, const any_array& in, const any_array& out, int axis);
  void* context;
};

UPSWEEP_API void execute(const call_site& where, const axes_job& job);

}  // namespace upsweep::detail

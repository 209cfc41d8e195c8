// Scans and reductions: along an axis, of segments, and of one contiguous run of items.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"
#include "upsweep/detail/abi/line_job.hpp"
#include "upsweep/view.hpp"

namespace upsweep::detail {

/// Which lines of which arrays. A scan's output has the input's shape, and may be the input. A reduction's
/// lacks the axis, or has it with extent 1.
struct line_request {
  any_array in;
  any_array out;
  emit what;
  axis along = 0;
  bool leads_with_init = false;  // the output is one longer along the axis, and starts with the init

  /// If it has a `by`, both arrays are vectors, and the output may be longer than it need be. The library
  /// fills in its marks and its count.
  segmentation segments{};
  any_array marks{};
};

/// Checks a request, for the library or for an engine that is compiled with the user's operator. A line with
/// no items can be reduced only if the operator `has_total_of_nothing`.
UPSWEEP_API line_job plan_lines(const call_site& where, const line_request& request,
                                bool has_total_of_nothing);

/// Where a scan goes on from, and where it leaves its state. Both arrays are in the back end's memory, and
/// have a frontier's totals in the kernel's type, one for each level. They must not be the same array.
struct resume_point {
  std::uint64_t start = 0;
  const void* earlier = nullptr;  // the frontier after `start` items
  void* later = nullptr;          // if not null, receives the frontier after the last item
};

/// A built-in operator, with what it computes in and starts from.
struct builtin_fold {
  opcode op;
  dtype accumulator;
  const void* init = nullptr;  // an accumulator on the host; a scan that needs one and has none takes the
                               // total of no items
  bool skips_nan = false;
};

struct scan_job {
  line_request lines;
  builtin_fold fold;
  resume_point resume{};  // only for one contiguous line
};

/// The same for the pointers of an iterator form, which the header has checked as it does any iterator.
struct flat_job {
  std::size_t count;
  any_input in;
  any_output out;
  emit what;
  builtin_fold fold;
  resume_point resume{};
};

/// The sum of in[i] * factors[i], on the GPU. The CPU's engine takes the products as it does any transform.
struct dot_product_job {
  flat_job sum;
  any_input factors;
};

/// in[i] - in[i - 1], on the GPU. The CPU's is a plain loop in the headers.
struct difference_job {
  flat_job items;
};

UPSWEEP_API void execute(const call_site& where, const scan_job& job);
UPSWEEP_API void execute(const call_site& where, const flat_job& job);
UPSWEEP_API void execute(const gpu_call& call, const dot_product_job& job);
UPSWEEP_API void execute(const gpu_call& call, const difference_job& job);

/// For one rank's shard of one contiguous line.
class collective_call;
UPSWEEP_API void execute(const call_site& where, const scan_job& job, collective_call& ranks);

}  // namespace upsweep::detail

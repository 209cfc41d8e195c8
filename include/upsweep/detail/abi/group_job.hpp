// Scans and reductions of groups of rows. A *row* is all the items at one index along an axis. The arrays are
// in C order.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"
#include "upsweep/detail/abi/scan_job.hpp"

namespace upsweep::detail {

/// Which rows belong together. It has labels, or offsets, or offsets into a list of rows, or all three.
struct grouping {
  any_array labels{};
  std::int64_t size = 0;  // the labels are below it
  any_array order{};
  any_array offsets{};
  bool is_checked = false;  // the order and the offsets are known to come from a sort_labels_job
  bool covers = false;      // the caller refuses offsets that leave out a row
};

/// A scan's output has the input's shape, and may be the input. A reduction's has a row for each group.
struct group_job {
  any_array in;
  any_array out;
  emit what;
  axis along;
  grouping groups;
  builtin_fold fold;
};

/// The stable argsort of labels, and where each label's run starts in it.
struct sort_labels_job {
  any_array labels;
  any_array order;
  any_array offsets;
};

/// Throws std::invalid_argument with the place and the value of a label that names no group. `label` is on
/// the host.
[[noreturn]] UPSWEEP_API void report_label(const char* function, std::int64_t place, dtype type,
                                           const void* label, std::int64_t size);

UPSWEEP_API void execute(const call_site& where, const group_job& job);
UPSWEEP_API void execute(const call_site& where, const sort_labels_job& job);

}  // namespace upsweep::detail

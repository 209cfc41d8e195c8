// Checks the strided arrays of a call along an axis, and arranges their lines.
#pragma once

#include "upsweep/detail/abi/recurrence_job.hpp"
#include "upsweep/detail/abi/scan_job.hpp"

namespace upsweep::detail {

/// Throws std::invalid_argument for an axis out of range, an output of the wrong shape, memory that the back
/// end cannot reach, and for items of the outputs that share memory with each other or, unless in place, with
/// the input. It takes no notice of segments.
line_job plan_along(const call_site& where, const line_request& request, const any_array& second_output = {});

/// `when` completes "... but <when> there is only the tree order".
void require_tree_order(const char* function, axis along, const char* when);

/// Checks only the axis and the output's shape.
void require_shape_along(const char* function, const line_request& request);

/// As the first, for a recurrence.
line_job plan_along(const call_site& where, const recurrence_job& job);

}  // namespace upsweep::detail

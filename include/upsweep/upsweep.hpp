// Scans and reductions at the speed of a memory copy, with the same bits everywhere.
#pragma once

// IWYU pragma: begin_exports
#include "upsweep/adjacent_difference.hpp"
#include "upsweep/along.hpp"
#include "upsweep/compact.hpp"
#include "upsweep/error.hpp"
#include "upsweep/groups.hpp"
#include "upsweep/half.hpp"
#include "upsweep/histogram.hpp"
#include "upsweep/in_order.hpp"
#include "upsweep/map_reduce.hpp"
#include "upsweep/operators.hpp"
#include "upsweep/policy.hpp"
#include "upsweep/quantize.hpp"
#include "upsweep/recurrence.hpp"
#include "upsweep/reduce.hpp"
#include "upsweep/scan.hpp"
#include "upsweep/segmented.hpp"
#include "upsweep/selective_scan.hpp"
#include "upsweep/softmax.hpp"
#include "upsweep/sort.hpp"
#include "upsweep/sparse.hpp"
#include "upsweep/status.hpp"
#include "upsweep/stream.hpp"
#include "upsweep/view.hpp"
// IWYU pragma: end_exports

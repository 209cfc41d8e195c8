// Scans and reductions at the speed of a memory copy, with the same bits everywhere.
#pragma once

// IWYU pragma: begin_exports
#include "upsweep/algorithm/adjacent_difference.hpp"
#include "upsweep/algorithm/along.hpp"
#include "upsweep/algorithm/compact.hpp"
#include "upsweep/algorithm/histogram.hpp"
#include "upsweep/algorithm/in_order.hpp"
#include "upsweep/algorithm/measures.hpp"
#include "upsweep/algorithm/quantize.hpp"
#include "upsweep/algorithm/recurrence.hpp"
#include "upsweep/algorithm/reduce.hpp"
#include "upsweep/algorithm/scan.hpp"
#include "upsweep/algorithm/segmented.hpp"
#include "upsweep/algorithm/softmax.hpp"
#include "upsweep/algorithm/sort.hpp"
#include "upsweep/algorithm/sparse.hpp"
#include "upsweep/algorithm/stream.hpp"
#include "upsweep/core/error.hpp"
#include "upsweep/core/half.hpp"
#include "upsweep/core/operators.hpp"
#include "upsweep/core/policy.hpp"
#include "upsweep/core/status.hpp"
#include "upsweep/core/view.hpp"
// IWYU pragma: end_exports

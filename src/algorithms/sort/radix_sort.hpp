// The CPU's stable sort, for when the order of equal keys can be seen: in their values, or in their other
// bits.
#pragma once

#include "algorithms/sort/sort_plan.hpp"

namespace upsweep::detail {

void sort_by_radix(const cpu_call& call, const sort_plan& job);

}  // namespace upsweep::detail

// The kernels of walk.cuh. Each queues the job if that suits it, and says whether it did.
#pragma once

#include "algorithms/recurrence/recurrence_plan.hpp"

namespace upsweep::detail {

bool try_walk_rows(const gpu& policy, const recurrence_plan& job);
bool try_walk_columns(const gpu& policy, const recurrence_plan& job);

}  // namespace upsweep::detail

// What each back end does for a recurrence that is sharded over ranks. The job is one contiguous line.
#pragma once

#include <cstddef>
#include <span>

#include "upsweep/detail/abi/recurrence_job.hpp"
#include "upsweep/detail/abi/shards.hpp"

namespace upsweep::detail {

/// Writes the affine map of each block to `totals`, on the host.
void sum_up(const cpu_call& call, const recurrence_job& job, std::span<const item_run> blocks,
            std::byte* totals);
void sum_up(const gpu_call& call, const recurrence_job& job, std::span<const item_run> blocks,
            std::byte* totals);

void resume(const cpu_call& call, const recurrence_job& job, const packed_frontier& before);
void resume(const gpu_call& call, const recurrence_job& job, const packed_frontier& before);

}  // namespace upsweep::detail

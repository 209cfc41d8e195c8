// The sum of a few rows of floats, on the CPU. A shard has a dozen blocks, and planning a job for each would
// take longer than their additions.
#pragma once

#include <cstddef>

#include "algorithms/ranks/row_view.hpp"

namespace upsweep::detail {

/// Writes the tile's total as a dense row of floats, or of doubles for doubles. It declines a tile that is
/// large, has one row or has gaps in its rows, and says whether it did the job.
bool try_sum_small_tile(const row_view& rows, const row_tile& tile, std::byte* total);

}  // namespace upsweep::detail

// Reads flags or keys into bits, with the best instruction set.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/line_job.hpp"
#include "upsweep/detail/cpu/head_bits.hpp"

namespace upsweep::detail {

/// Returns the number of heads.
std::int64_t mark_and_count(const segmentation& segments, const cpu_marking& marking);

}  // namespace upsweep::detail

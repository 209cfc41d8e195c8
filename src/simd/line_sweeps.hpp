// Short lines of floats or doubles, a vector at a time, with nothing to set up for each.
#pragma once

#include <cstdint>
#include <span>

#include "upsweep/detail/abi/line_job.hpp"

namespace upsweep::detail {

/// As line_operator::sweep. A lone line may be scanned in place.
using line_sweep = void (*)(emit what, const void* in, void* out, std::span<const std::int64_t> bounds,
                            line_start<void> start);

/// For the best instruction set, or null if there is none for this built-in.
line_sweep find_line_sweep(opcode op, dtype accumulator);

}  // namespace upsweep::detail

// A formula over contiguous accumulators.
#pragma once

#include <cstddef>

#include "upsweep/detail/abi/pointwise_job.hpp"

namespace upsweep::detail {

/// `out` shares no byte with an operand.
using formula_loop = void (*)(const void* x, const void* y, const void* z, void* out, std::size_t count);

/// For the best instruction set.
formula_loop find_formula_loop(formula what, dtype accumulator);

}  // namespace upsweep::detail

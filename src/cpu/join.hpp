// The element-wise form of each built-in operator, which is all the arithmetic of a panel.
#pragma once

#include <cstddef>

#include "upsweep/compiled/lines.hpp"

namespace upsweep::detail {

/// to[i] = op(earlier[i], later[i]). `to` may be `later`.
using joiner = void (*)(void* to, const void* earlier, const void* later, std::size_t count);

// For the best instruction set.
joiner find_joiner(opcode op, dtype accumulator);
joiner find_joiner(measure kind, dtype accumulator);

}  // namespace upsweep::detail

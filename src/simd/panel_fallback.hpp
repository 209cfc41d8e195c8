// What the flat entry point needs of the engine for lines.
#pragma once

#include <type_traits>

#include "upsweep/detail/abi/cpu_runtime.hpp"

namespace upsweep::detail {

/// The flat SIMD engine takes the operators that are an instruction or two on one number.
template <class Op, class T>
concept has_simd_engine = arithmetic<T> && !std::is_same_v<Op, log_add_exp>;

/// The other built-ins run as a panel of one line.
void scan_as_panel(const cpu_job& job, opcode code, emit what);

}  // namespace upsweep::detail

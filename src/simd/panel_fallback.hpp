// What the flat entry point needs of the engine for lines.
#pragma once

#include "upsweep/detail/abi/callback_job.hpp"

namespace upsweep::detail {

/// The flat SIMD engine takes the operators that are an instruction or two on one number.
template <class Op, class T>
concept has_simd_engine =
    arithmetic<T> && builtin_operator<Op> && facts_of<Op>.vectors == vector_form::written;

/// The other built-ins run as a panel of one line.
void scan_as_panel(const cpu_call& call, const frontier_job& job);

}  // namespace upsweep::detail

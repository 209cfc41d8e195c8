// A scan or a reduction of floats that skips their NaNs.
#pragma once

#include "runtime/passes.hpp"

namespace upsweep::detail {

/// A NaN counts as the total of no items. A minimum or a maximum has none, and takes NaN for its identity.
struct nan_plan {
  [[nodiscard]] bool picks() const { return op == opcode_of<minimum> || op == opcode_of<maximum>; }

  const line_job& lines;  // which are not segments
  const builtin_operands& operands;
  opcode op;
};

void perform(const cpu_call& call, const nan_plan& job);
void perform(const gpu_call& call, const nan_plan& job);

// As their namesakes in passes.hpp.
bool try_cpu_fold(const nan_plan& job, int threads);
bool try_fold(const nan_plan& job, const gpu& policy);
bool try_axis_scan(const nan_plan& job, const gpu& policy);

}  // namespace upsweep::detail

// Compiles the axis kernel for sums, products and extremes of the common types.

#include "gpu/axis/axis_builtins.cuh"
#include "gpu/axis/axis_kernel.cuh"
#include "runtime/nan_plan.hpp"

namespace upsweep::detail {

bool try_axis_scan(const line_job& job, const gpu& policy, const builtin_operands& operands, opcode code) {
  return try_axis_builtin(operands, code, [&](const auto& op, const auto& init, const auto& /*of_empty*/) {
    return launch_axis(job, policy, operands, op, init);
  });
}

bool try_axis_scan(const nan_plan& job, const gpu& policy) {
  return try_axis_builtin<true>(job.operands, job.op,
                                [&](const auto& op, const auto& init, const auto& /*of_empty*/) {
                                  return launch_axis(job.lines, policy, job.operands, op, init);
                                });
}

}  // namespace upsweep::detail

// Compiles the axis kernel for sums, products and extremes of the common types.

#include "gpu/axis/axis_builtins.cuh"
#include "gpu/axis/axis_kernel.cuh"

namespace upsweep::detail {

bool try_axis_scan(const line_job& job, const gpu& policy, const builtin_operands& operands, opcode code) {
  return try_axis_builtin(operands, code, [&](const auto& op, const auto& init, const auto& /*of_empty*/) {
    return launch_axis(job, policy, operands, op, init);
  });
}

}  // namespace upsweep::detail

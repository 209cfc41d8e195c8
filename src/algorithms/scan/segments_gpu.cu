// Compiles the kernel for short segments, for sums, products and extremes of the common types.

#include "gpu/axis/axis_builtins.cuh"
#include "gpu/axis/segments_kernel.cuh"

namespace upsweep::detail {

bool try_short_segments(const line_job& job, const gpu& policy, const builtin_operands& operands, opcode code,
                        const gpu_marks& marks, unsigned note_items) {
  const std::int64_t count = job.layout.steps.extent;
  if (job.segments.by != segmentation::kind::offsets || count == 0 ||
      count / gpu_tuning::most_mean_short_segment > job.segments.count)
    return false;
  return try_axis_builtin(operands, code, [&](const auto& op, const auto& init, const auto& of_empty) {
    return launch_segments(job, policy, operands, marks, note_items, op, init, of_empty);
  });
}

}  // namespace upsweep::detail

// Chooses a kernel for a built-in over lines, and compiles the general one for each.

#include "upsweep/detail/cuda/launch_lines.cuh"

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gpu/converting_io.cuh"
#include "gpu/operator_families.cuh"

namespace upsweep::detail {
namespace {

/// The flat kernel looks back faster, but is slow to convert items, and to realign narrow ones.
bool suits_flat_kernel(const line_job& job, const builtin_operands& operands, opcode code) {
  const auto item_bytes = static_cast<std::int64_t>(size_of(operands.input.type));
  const bool has_aligned_rows = job.layout.lines.stride.in.first * item_bytes % gpu_tuning::vector_bytes == 0;
  return is_long_rows(job) && operands.input.type == operands.output.type &&
         (item_bytes >= 4 || (code == opcode_of<plus> && has_aligned_rows));
}

}  // namespace

void gpu_scan_lines(const line_job& job, const gpu& policy, const builtin_operands& operands, opcode code) {
  if (try_lone_items(job, policy, operands) || try_fold(job, policy, operands, code)) return;
  if (!suits_flat_kernel(job, operands, code) && try_axis_scan(job, policy, operands, code)) return;
  if (is_long_rows(job)) {
    const any_output& out = operands.output;
    std::byte* const first = static_cast<std::byte*>(out.data) +
                             job.layout.origin.out.first * static_cast<std::int64_t>(size_of(out.type));
    gpu_scan({job.function,
              policy,
              operands.accumulator,
              static_cast<std::size_t>(job.layout.steps.extent),
              operands.input,
              {first, out.type},
              operands.start.init,
              {},
              {job.layout.lines.extent, job.layout.lines.stride.in.first, job.layout.lines.stride.out.first}},
             code, job.what);
    if (!job.leads_with_init) return;
  }
  const auto short_segments = [&](const gpu_marks& marks, unsigned tile_size) {
    return try_short_segments(job, policy, operands, code, marks, tile_size);
  };
  visit_gpu_builtin(code, operands.accumulator, [&]<class T>(auto op, std::type_identity<T>) {
    launch_lines<T>(
        is_long_rows(job) ? filling(job) : job, policy, any_load<T>(operands.input), op,
        converting_output<T>(operands.output, operands.accumulator),
        {static_cast<const T*>(operands.start.init), static_cast<const T*>(operands.start.of_empty)},
        short_segments);
  });
}

}  // namespace upsweep::detail

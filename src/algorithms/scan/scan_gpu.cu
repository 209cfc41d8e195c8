// Compiles the kernel over lines for each built-in, and dispatches to it.

#include "upsweep/detail/cuda/launch_lines.cuh"

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gpu/converting_io.cuh"
#include "gpu/operator_families.cuh"

namespace upsweep::detail {

void gpu_scan_lines(const line_job& job, const gpu& policy, const builtin_operands& operands, opcode code) {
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
  visit_gpu_builtin(code, operands.accumulator, [&]<class T>(auto op, std::type_identity<T>) {
    launch_lines<T>(
        is_long_rows(job) ? filling(job) : job, policy, any_load<T>(operands.input), op,
        converting_output<T>(operands.output, operands.accumulator),
        {static_cast<const T*>(operands.start.init), static_cast<const T*>(operands.start.of_empty)});
  });
}

}  // namespace upsweep::detail

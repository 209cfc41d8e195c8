// Compiles the flat kernel for each built-in, and dispatches to it.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gpu/converting_io.cuh"
#include "gpu/operator_families.cuh"

namespace upsweep::detail {
namespace {

/// Items that are narrower than their accumulator go faster through the axis kernel, which stages them as
/// they are. It cannot resume.
bool try_narrow_line(const gpu_job& job, opcode code, emit what) {
  const bool is_narrow = size_of(job.input.type) < std::max<std::size_t>(size_of(job.accumulator), 4);
  if (!is_narrow || job.rows.count != 1 || job.resume.start != 0 || job.resume.later != nullptr) return false;
  line_job line{job.function, {}, what};
  line.layout.steps = {static_cast<std::int64_t>(job.count),
                       {.in = {1}, .out = {what == emit::total ? 0 : 1}}};
  const builtin_operands operands{
      .accumulator = job.accumulator, .input = job.input, .output = job.output, .start = {job.init}};
  return try_fold(line, job.policy, operands, code) || try_axis_scan(line, job.policy, operands, code);
}

}  // namespace

void gpu_scan(const gpu_job& job, opcode code, emit what) {
  if (code == opcode_of<plus> && try_typed_sum(job, what)) return;
  if (try_narrow_line(job, code, what)) return;
  visit_gpu_builtin(code, job.accumulator, [&]<class T>(auto op, std::type_identity<T>) {
    launch_job<T>(job, any_load<T>(job.input), op,
                  scan_store<converting_output<T>>{{job.output, job.accumulator}, what});
  });
}

}  // namespace upsweep::detail

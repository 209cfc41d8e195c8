// Compiles the flat kernel for each built-in, and dispatches to it.

#include <type_traits>

#include "gpu/converting_io.cuh"
#include "gpu/operator_families.cuh"

namespace upsweep::detail {

void gpu_scan(const gpu_job& job, opcode code, emit what) {
  if (code == opcode_of<plus> && try_typed_sum(job, what)) return;
  visit_gpu_builtin(code, job.accumulator, [&]<class T>(auto op, std::type_identity<T>) {
    launch_job<T>(job, any_load<T>(job.input), op,
                  scan_store<converting_output<T>>{{job.output, job.accumulator}, what});
  });
}

}  // namespace upsweep::detail

// Compiles the scan kernel for each built-in, and dispatches to it.

#include <type_traits>

#include "cuda/any_array.cuh"

namespace upsweep::detail {

void gpu_scan(const gpu_job& job, opcode op, emit what) {
  builtin_operators::visit(op, [&]<class Op>(std::type_identity<Op>) {
    visit_kernel_type<Op>(job.accumulator, [&]<class T>(std::type_identity<T>) {
      launch_job<T>(job, any_load<T>(job.input), Op{},
                    scan_store<converting_output<T>>{{job.output, job.accumulator}, what});
    });
  });
}

}  // namespace upsweep::detail

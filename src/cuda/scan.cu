// Compiles the scan kernel for each built-in, and dispatches to it.

#include <cstdint>
#include <type_traits>

#include "cuda/any_array.cuh"

namespace upsweep::detail {

namespace {

/// A reduction moves only its input, so converting that on the way into shared memory would set the
/// pace. The common widening sums stage it as it is. Returns whether the job was one of them.
bool try_widening_sum(const gpu_job& job) {
  bool launched = false;
  element_types::visit(job.input.type, [&]<class Element>(std::type_identity<Element>) {
    using From = std::conditional_t<std::is_same_v<Element, bool>, std::uint8_t, Element>;
    using T = std::conditional_t<std::is_integral_v<From>, std::uint64_t, double>;
    if constexpr (sizeof(From) < sizeof(T)) {
      if (!holds<T>(job.accumulator)) return;
      const transform_load<T, pass_through, iterator_load<const From*>> load{
          {static_cast<const From*>(job.input.data)}, {}};
      launch_job<T>(job, load, plus{}, total_store<T>(job));
      launched = true;
    }
  });
  return launched;
}

}  // namespace

void gpu_scan(const gpu_job& job, opcode op, emit what) {
  if (what == emit::total && op == opcode_of<plus> && try_widening_sum(job)) return;
  builtin_operators::visit(op, [&]<class Op>(std::type_identity<Op>) {
    visit_kernel_type<Op>(job.accumulator, [&]<class T>(std::type_identity<T>) {
      launch_job<T>(job, any_load<T>(job.input), Op{},
                    scan_store<converting_output<T>>{{job.output, job.accumulator}, what});
    });
  });
}

}  // namespace upsweep::detail

// Checks a formula's operands, and merges their dimensions.

#include <cstddef>

#include "algorithms/pointwise/pointwise_plan.hpp"
#include "runtime/dispatch.hpp"

namespace upsweep::detail {

void execute(const call_site& where, const pointwise_job& job) {
  const any_array& out = job.out;
  pointwise_plan plan{job.what, half_as_float(out.type), {}, out.output(), out.size};
  bool is_defined = false;
  visit_inexact(plan.accumulator, [&]<class T>(std::type_identity<T>) {
    visit_formula<T>(job.what, [&](auto /*function*/) { is_defined = true; });
  });
  if (!is_defined) fail(where.function, "the gradient is not defined for this dtype");
  require_dense(where, {out});
  for (std::size_t i = 0; i < operands_of(job.what); ++i) {
    const any_array& operand = job.operands[i];
    require_shape(where.function, operand, out.shape());
    require_readable(where.function, operand, plan.accumulator);
    require_reachable(where, operand);
    plan.operands[i].array = operand.input();
    for (std::size_t d = operand.shape().size(); d-- != 0;)
      plan.operands[i].append(operand.shape()[d], operand.strides()[d]);
  }
  dispatch(where, plan, out.size != 0);
}

}  // namespace upsweep::detail

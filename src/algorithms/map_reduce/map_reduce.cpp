// Checks a map-reduce, and chooses what it computes in.

#include "arrays/plan_lines.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/passes.hpp"

namespace upsweep::detail {

namespace {

dtype accumulator_of(const map_reduce_job& job, std::int64_t length) {
  dtype found{};
  element_types::visit(job.in.type, [&]<class Item>(std::type_identity<Item>) {
    if constexpr (real_number<Item>) {
      if (job.kind == map_reduce::moments) {
        found = job.first.type == dtype_of<double> ? job.first.type : dtype_of<sum_t<Item>>;
      } else {
        // An index shares a word with the item's rank, so a very long line needs a wider kernel.
        using wide = std::conditional_t<std::is_integral_v<Item>, sum_t<Item>, double>;
        found = job.kind != map_reduce::range && length >> 32 != 0 ? dtype_of<wide>
                                                                   : dtype_of<half_as_float_t<Item>>;
      }
    }
  });
  return found;
}

}  // namespace

void execute(const call_site& where, const map_reduce_job& job) {
  const axis along = job.what == emit::total ? job.along.index() : job.along;  // a total has no direction
  const line_job lines = plan_along(where, {job.in, job.first, job.what, along}, job.second);
  if (job.kind != map_reduce::moments && job.in.size == 0 && job.first.size != 0)
    fail(where.function, "%s has no items along axis %d, so there is no least or greatest", job.in.name,
         along.index());
  const builtin_operands operands{.accumulator = accumulator_of(job, lines.layout.steps.extent),
                                  .input = job.in.input(),
                                  .output = job.first.output(),
                                  .second_output = job.second.output(),
                                  .needs_output = job.needs_first};
  on_back_end(where, [&]<class Call>(const Call& call) {
    if (lines.is_idle()) return;
    if constexpr (std::same_as<Call, gpu_call>) {
      gpu_map_reduce(lines, call.policy, operands, job.kind);
    } else {
      cpu_map_reduce(lines, call.threads, operands, job.kind);
    }
  });
}

}  // namespace upsweep::detail

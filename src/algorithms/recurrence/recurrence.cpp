// Checks a linear recurrence, whole or as one rank's shard, and its adjoint.

#include "algorithms/recurrence/recurrence_plan.hpp"
#include "arrays/plan_lines.hpp"
#include "runtime/dispatch.hpp"
#include "upsweep/detail/abi/adjoint_job.hpp"
#include "upsweep/detail/abi/cpu_runtime.hpp"

namespace upsweep::detail {
namespace {

recurrence_plan plan_of(const call_site& where, const recurrence_job& job) {
  for (const any_array* input : {&job.a, &job.b, &job.states})
    require_readable(where.function, *input, job.accumulator);
  return {plan_along(where, job), job.accumulator, job.a.input(),      job.b.input(),
          job.h.output(),         job.initial,     job.states.input(), job.along.is_reversed()};
}

void require_one_forward_line(const recurrence_plan& job) {
  const char* const function = job.lines.function;
  const line_layout& layout = job.lines.layout;
  if (layout.line_count() != 1)
    fail(function, "the shard has %lld lines, but across ranks there is one",
         static_cast<long long>(layout.line_count()));
  if (job.is_reversed) fail(function, "the axis is reversed, but across ranks it runs forward");
  if (job.lines.is_segmented()) fail(function, "there are offsets, but across ranks there is one sequence");
  if (job.states.data != nullptr)
    fail(function, "the initial state is an array, but across ranks it is a number");
  const places& stride = layout.steps.stride;
  if (layout.steps.extent > 1 && (stride.in != offset_pair{1, 1} || stride.out.first != 1)) {
    fail(function, "a, b and h have the strides %lld, %lld and %lld, but across ranks they are contiguous",
         static_cast<long long>(stride.in.first), static_cast<long long>(stride.in.second),
         static_cast<long long>(stride.out.first));
  }
}

template <class Call>
void run_shard(const Call& call, const recurrence_plan& job, collective_call& ranks) {
  require_one_forward_line(job);
  visit_inexact(job.accumulator, [&]<class T>(std::type_identity<T>) {
    const auto join = [](std::byte* pair) {
      const ieee_mode mode;
      pack_value(pair, compose{}(unpack<affine<T>>(pair), unpack<affine<T>>(pair + sizeof(affine<T>))));
    };
    const shard own{
        .size = static_cast<std::size_t>(job.lines.layout.steps.extent),
        .value_bytes = sizeof(affine<T>),
        .sum_up = [&](std::span<const item_run> blocks,
                      std::byte* totals) { sum_up(call, job, blocks, totals); },
        .join = join,
        .kind = shard_kind(job.accumulator, {}),
        .init = {static_cast<const std::byte*>(job.initial), job.initial != nullptr ? sizeof(T) : 0}};
    resume(call, job, ranks.frontier_before(own));
  });
}

}  // namespace

void execute(const call_site& where, const recurrence_job& job) {
  const recurrence_plan plan = plan_of(where, job);
  dispatch(where, plan, !plan.lines.is_idle());
}

void execute(const call_site& where, const adjoint_job& job) {
  recurrence_job pass = job.pass;
  pass.along = pass.along.is_reversed() ? axis(pass.along.index()) : pass.along.reversed();
  recurrence_plan plan = plan_of(where, pass);
  require_dense(where, {pass.h, job.h, job.products});
  for (const any_array& other : {job.h, job.products}) {
    require_shape(where.function, other, pass.h.shape());
    if (other.name != nullptr && other.type != pass.h.type)
      fail(where.function, "%s and %s differ in their dtypes", other.name, pass.h.name);
  }
  plan.is_adjoint = true;
  plan.bounds_of_a = item_bounds::of(pass.a);
  plan.factors = job.h.input();
  plan.products = job.products.output();
  dispatch(where, plan, !plan.lines.is_idle());
}

void execute(const call_site& where, const recurrence_job& job, collective_call& ranks) {
  const recurrence_plan plan = plan_of(where, job);
  on_back_end(where, [&](const auto& call) { run_shard(call, plan, ranks); });
}

}  // namespace upsweep::detail

// Checks a scan or a reduction, and sends it to the flat engine or to the one for lines.

#include "algorithms/scan/kernel_fold.hpp"
#include "algorithms/sequential/sequential_plan.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/nan_plan.hpp"
#include "runtime/passes.hpp"
#include "simd/convert.hpp"
#include "upsweep/detail/abi/callback_job.hpp"
#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/core/packed_frontier.hpp"

namespace upsweep::detail {

kernel_fold::kernel_fold(const char* function, const builtin_fold& given, bool needs_init)
    : accumulator(given.accumulator) {
  bool has_kernel = false;
  builtin_operators::visit(given.op, [&]<class Op>(std::type_identity<Op>) {
    element_types::visit(accumulator, [&]<class T>(std::type_identity<T>) {
      if constexpr (builtin<Op, T>) {
        const auto keep = [](std::optional<value>& place, const T& number) {
          pack_value(place.emplace().bytes.data(), convert<kernel_t<Op, T>>(number));
        };
        has_kernel = true;
        op = opcode_of<Op, T>;
        kernel = dtype_of<kernel_t<Op, T>>;
        if (given.init != nullptr) keep(init_, unpack<T>(static_cast<const std::byte*>(given.init)));
        if (const auto nothing = total_of_nothing<T, Op>()) keep(of_empty_, *nothing);
      }
    });
  });
  if (!has_kernel) fail(function, "this operator is not defined for the result's dtype");
  if (init_) of_empty_ = init_;
  if (needs_init) init_ = of_empty_;
  if (needs_init && !init_)
    fail(function,
         "an exclusive scan starts from no items, and this operator has no value for that; give an initial "
         "value");
}

namespace {

/// Only a reduction of no items at all starts from their total.
const void* init_of(const flat_job& job, const kernel_fold& fold) {
  return job.what == emit::total && job.resume.start + job.count == 0 ? fold.start().of_empty
                                                                      : fold.start().init;
}

void scan_flat(const cpu_call& call, const flat_job& job, const kernel_fold& fold) {
  fold.visit_kernel([&]<class K>(std::type_identity<K>) {
    const auto* const init = static_cast<const K*>(init_of(job, fold));
    frontier<K> state(init != nullptr ? std::optional(*init) : std::nullopt);
    for_each_level(job.resume.start, [&](int level) {
      state.restore(static_cast<const K*>(job.resume.earlier)[level], level);
    });
    const bool reduces = job.what == emit::total;
    execute(call, frontier_job{fold.op,
                               job.what,
                               fold.accumulator,
                               job.count,
                               {job.in},
                               {reduces ? any_output{} : job.out},
                               &state,
                               job.count,
                               job.resume.later == nullptr});
    if (job.resume.later != nullptr)
      for_each_level(state.count(),
                     [&](int level) { static_cast<K*>(job.resume.later)[level] = state.total(level); });
    if (!reduces) return;
    const ieee_mode mode;
    converting_array(job.out, fold.accumulator).write(0, 1, 1, state.known_prefix());
  });
}

[[maybe_unused]] gpu_job for_gpu(const gpu_call& call, const flat_job& job, const kernel_fold& fold) {
  return {call.function, call.policy, fold.accumulator,   job.count,
          job.in,        job.out,     init_of(job, fold), job.resume};
}

template <std::same_as<gpu_call> Call>  // a template, so that a build without CUDA never compiles it
void scan_flat(const Call& call, const flat_job& job, const kernel_fold& fold) {
  gpu_scan(for_gpu(call, job, fold), fold.op, job.what);
}

bool has_nans(dtype type) {
  bool found = false;
  element_types::visit(type, [&]<class T>(std::type_identity<T>) { found = !std::is_integral_v<T>; });
  return found;
}

bool is_one_contiguous_line(const line_job& job) {
  const line_layout& layout = job.layout;
  const bool is_contiguous =
      layout.steps.stride.in.first == 1 && (job.what == emit::total || layout.steps.stride.out.first == 1);
  return layout.line_count() == 1 && !job.is_segmented() && !job.leads_with_init &&
         layout.origin.in.first == 0 && (is_contiguous || layout.steps.extent <= 1);
}

}  // namespace

void execute(const call_site& where, const scan_job& job) {
  line_request request = job.lines;
  const axis along = request.along;
  request.along = along.is_reversed() ? axis(along.index()).reversed() : along.index();  // the tree's order
  require_readable(where.function, request.in, job.fold.accumulator);
  const kernel_fold fold(where.function, job.fold,
                         request.what == emit::exclusive || request.leads_with_init);
  const line_job lines =
      plan_lines(where, request, fold.start().of_empty != nullptr || job.resume.start != 0);
  const builtin_operands operands{.accumulator = fold.accumulator,
                                  .input = request.in.input(),
                                  .output = request.out.output(),
                                  .start = fold.start()};
  on_back_end(where, [&]<class Call>(const Call& call) {
    if (lines.is_idle()) return;
    if (along.is_sequential() && depends_on_order(fold.op, fold.accumulator))
      return perform(call, in_sequence(lines, operands, fold.op, job.fold.skips_nan));
    if (job.fold.skips_nan && has_nans(request.in.type))
      return perform(call, nan_plan{lines, operands, fold.op});
    if constexpr (std::same_as<Call, cpu_call>) {
      const bool resumes = job.resume.start != 0 || job.resume.later != nullptr;
      if (!resumes && try_cpu_fold(lines, call.threads, operands, fold.op)) return;
    }
    if (is_one_contiguous_line(lines)) {
      scan_flat(call,
                {static_cast<std::size_t>(request.in.size), operands.input, operands.output, lines.what,
                 job.fold, job.resume},
                fold);
    } else if constexpr (std::same_as<Call, gpu_call>) {
      gpu_scan_lines(lines, call.policy, operands, fold.op);
    } else {
      cpu_scan_lines(lines, call.threads, operands, fold.op);
    }
  });
}

void execute(const call_site& where, const flat_job& job) {
  const kernel_fold fold(where.function, job.fold, job.what == emit::exclusive);
  on_back_end(where, [&](const auto& call) { scan_flat(call, job, fold); });
}

void execute(const cpu_call& call, const line_io_job& job) {
  const kernel_fold fold(call.function, job.fold, false);
  cpu_scan_lines(
      job.lines, call.threads,
      {.accumulator = fold.accumulator, .input = {}, .output = {}, .start = fold.start(), .io = job.io},
      fold.op);
}

void execute(const gpu_call& call, const dot_product_job& job) {
  const kernel_fold fold(call.function, job.sum.fold, false);
  on_gpu(call, [&](const auto& same) { gpu_dot_product(for_gpu(same, job.sum, fold), job.factors); });
}

void execute(const gpu_call& call, const difference_job& job) {
  const kernel_fold fold(call.function, job.items.fold, false);
  on_gpu(call, [&](const auto& same) { gpu_adjacent_difference(for_gpu(same, job.items, fold)); });
}

}  // namespace upsweep::detail

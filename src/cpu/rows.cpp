// Compiles the recipes for softmax and quantisation for each instruction set, since their arithmetic sets the
// pace.

#include <cstdint>

#include "cpu/targets.hpp"  // before any of Highway's headers
// Only then:
#include "cpu/executor.hpp"
#include "recipes/quantize.hpp"
#include "recipes/softmax.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/rows.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

/// A step takes on the instruction set of the function that it is inlined into.
template <class Step>
HWY_FLATTEN HWY_NOINLINE void take_step(const Step step, const cpu_executor::run& run) {
  step(run);
}

struct simd_executor : cpu_executor {
  using cpu_executor::cpu_executor;

  template <class Step>
  void for_each(std::int64_t count, Step step) {  // NOLINT(bugprone-derived-method-shadowing-base-method)
    cpu_executor::for_each(count, [&](const run& part) HWY_ATTR { take_step(step, part); });
  }
};

void softmax(const cpu_call& call, const softmax_job& job) {
  simd_executor on(call);
  follow(on, job);
}

void quantize(const cpu_call& call, const quantize_job& job) {
  simd_executor on(call);
  follow(on, job);
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(softmax);
HWY_EXPORT(quantize);

void execute(const cpu_call& call, const softmax_job& job) {
  check(call.function, job);
  if (job.out.size != 0) HWY_DYNAMIC_DISPATCH(softmax)(call, job);
}

void execute(const cpu_call& call, const quantize_job& job) {
  check(call.function, job);
  if (job.scales.size != 0) HWY_DYNAMIC_DISPATCH(quantize)(call, job);
}

}  // namespace upsweep::detail
#endif

// Compiles the recipe for softmax for each instruction set.

#include "simd/targets.hpp"  // before any of Highway's headers
// Only then:
#include "algorithms/softmax/softmax_recipe.hpp"
#include "simd/cpu_executor.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "algorithms/softmax/softmax_cpu.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "simd/simd_executor-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

void softmax(const cpu_call& call, const softmax_plan& job) {
  simd_executor on(call);
  follow(on, job);
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(softmax);

void perform(const cpu_call& call, const softmax_plan& job) { HWY_DYNAMIC_DISPATCH(softmax)(call, job); }

}  // namespace upsweep::detail
#endif

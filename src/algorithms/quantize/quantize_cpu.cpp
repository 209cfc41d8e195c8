// Compiles the recipe for quantisation for each instruction set.

#include "simd/targets.hpp"  // before any of Highway's headers
// Only then:
#include "algorithms/quantize/quantize_recipe.hpp"
#include "simd/cpu_executor.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "algorithms/quantize/quantize_cpu.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "simd/simd_executor-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

void quantize(const cpu_call& call, const quantize_plan& job) {
  simd_executor on(call);
  follow(on, job);
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(quantize);

void perform(const cpu_call& call, const quantize_plan& job) { HWY_DYNAMIC_DISPATCH(quantize)(call, job); }

}  // namespace upsweep::detail
#endif

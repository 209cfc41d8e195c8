// Follows a recipe whose arithmetic sets the pace, with its steps compiled for one instruction set.
#if defined(UPSWEEP_SIMD_EXECUTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_SIMD_EXECUTOR_INL
#undef UPSWEEP_SIMD_EXECUTOR_INL
#else
#define UPSWEEP_SIMD_EXECUTOR_INL
#endif

#include <cstdint>

#include "hwy/highway.h"
#include "simd/cpu_executor.hpp"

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

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

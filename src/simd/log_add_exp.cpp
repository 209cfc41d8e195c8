// Compiles one log_add_exp for each instruction set, for callers outside the library's loops.

#include "upsweep/detail/core/log_add_exp.hpp"

#include "simd/targets.hpp"  // before any of Highway's headers
#include "upsweep/detail/abi/cpu_runtime.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/log_add_exp.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

// Out of line, lest the arithmetic move to where the caller's mode holds.
HWY_NOINLINE float of_floats(float a, float b) { return inline_log_add_exp{}(a, b); }
HWY_NOINLINE double of_doubles(double a, double b) { return inline_log_add_exp{}(a, b); }

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(of_floats);
HWY_EXPORT(of_doubles);

float compiled_log_add_exp(float a, float b) {
  const ieee_mode mode;
  return HWY_DYNAMIC_DISPATCH(of_floats)(a, b);
}

double compiled_log_add_exp(double a, double b) {
  const ieee_mode mode;
  return HWY_DYNAMIC_DISPATCH(of_doubles)(a, b);
}

}  // namespace upsweep::detail
#endif

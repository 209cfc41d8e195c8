// log(exp(a) + exp(b)), as the greater of the two plus log1p(exp(-|a - b|)).
#pragma once

#include "upsweep/detail/core/bits.hpp"
#include "upsweep/detail/core/elementary.hpp"
#include "upsweep/detail/core/rounded.hpp"
#include "upsweep/detail/core/standard.hpp"

namespace upsweep::detail {

/// The greater of a and b, or a NaN if there is one. Of two zeros it may be either.
template <std::floating_point T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T greater_or_nan(T a, T b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (std::same_as<T, float>) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  } else
#endif
    return choose(a < b, b, choose(b != b, b, a));  // NOLINT(misc-redundant-expression)
}

/// log(1 + x) is x * this(x) for x from 0 to 1, within 3.4e-8.
struct log1p_fraction_series {
  static constexpr float terms[] = {1,
                                    -0x1.ffff14p-2F,
                                    0x1.5535dep-2F,
                                    -0x1.fd1368p-3F,
                                    0x1.884554p-3F,
                                    -0x1.19af8ep-3F,
                                    0x1.44707ap-4F,
                                    -0x1.eca398p-6F,
                                    0x1.5fa0dap-8F};
};

/// base + log(1 + x) for x from 0 to 1. That range is narrow enough for a float to need no reduction, which
/// leaves a third of the instructions.
template <std::floating_point T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T add_log1p_of_fraction(T base, T x) {
  if constexpr (std::same_as<T, float>) {
    return rounded::fma(x, polynomial<log1p_fraction_series>(x), base);
  } else {
    return rounded::add(base, log1p_in_range(x));
  }
}

/// The operator log_add_exp, for kernels and for the library's own loops. It commutes to the bit, and beside
/// -inf it returns the other operand itself.
struct inline_log_add_exp {
  template <std::floating_point T>
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T operator()(T a, T b) const {
    const T greater = greater_or_nan(a, b);
    const T difference = rounded::sub(a, b);
#ifdef __CUDA_ARCH__
    const T gap = -::fabs(difference);
    const bool matters = gap > elementary_constants<T>::underflow;
    return matters ? add_log1p_of_fraction(greater, exp_in_range(gap)) : greater;
#else
    const T gap = bits_as<T>(bits_as<unsigned_like_t<T> >(difference) | float_format<T>::sign);
    const bool matters = gap > elementary_constants<T>::underflow;
    return choose(matters, add_log1p_of_fraction(greater, exp_in_range(choose(matters, gap, T{0}))), greater);
#endif
  }
};

#ifndef __CUDA_ARCH__
// The same for the caller's host code, whose flags and floating-point mode do not reach into the library.
UPSWEEP_API float compiled_log_add_exp(float a, float b);
UPSWEEP_API double compiled_log_add_exp(double a, double b);
#endif

}  // namespace upsweep::detail

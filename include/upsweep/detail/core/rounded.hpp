// IEEE operations that round once, to nearest. On the GPU they are instructions that name their rounding,
// which no flag of nvcc fuses, flushes or approximates. On the host they are as exact as the compiler's flags
// and the thread's mode, so only the library's own sources may count on their bits.
#pragma once

#include "upsweep/detail/core/standard.hpp"

namespace upsweep::detail::rounded {

#ifdef __CUDA_ARCH__
#define UPSWEEP_ROUNDED(name, symbol)                                  \
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float name(float a, float b) {    \
    asm(#name ".rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));               \
    return a;                                                          \
  }                                                                    \
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE double name(double a, double b) { \
    asm(#name ".rn.f64 %0, %0, %1;" : "+d"(a) : "d"(b));               \
    return a;                                                          \
  }
#else
#define UPSWEEP_ROUNDED(name, symbol)                                                    \
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float name(float a, float b) { return a symbol b; } \
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE double name(double a, double b) { return a symbol b; }
#endif

UPSWEEP_ROUNDED(add, +)
UPSWEEP_ROUNDED(sub, -)
UPSWEEP_ROUNDED(mul, *)
UPSWEEP_ROUNDED(div, /)

#undef UPSWEEP_ROUNDED

/// a * b + c. A processor without the instruction calls C's fma, which is slow but must give the same bits.
template <std::floating_point T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T fma(T a, T b, T c) {
#ifdef __CUDA_ARCH__
  if constexpr (std::same_as<T, float>) {
    asm("fma.rn.f32 %0, %0, %1, %2;" : "+f"(a) : "f"(b), "f"(c));
  } else {
    asm("fma.rn.f64 %0, %0, %1, %2;" : "+d"(a) : "d"(b), "d"(c));
  }
  return a;
#else
  if constexpr (std::same_as<T, float>) {
    return __builtin_fmaf(a, b, c);
  } else {
    return __builtin_fma(a, b, c);
  }
#endif
}

}  // namespace upsweep::detail::rounded

// log(exp(a) + exp(b)), in straight-line code. The C library's functions would not vectorise, and would
// differ between machines.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "upsweep/core/config.hpp"
#include "upsweep/core/half.hpp"

namespace upsweep::detail {

/// The terms of exp(x) from x^First on, divided by that one.
template <int First, int Last, class T>
UPSWEEP_INLINE T exp_series(T x) {
  if constexpr (First == Last) {
    return 1;
  } else {
    return 1 + x * (T{1} / (First + 1)) * exp_series<First + 1, Last>(x);
  }
}

/// The terms of atanh(s) from s^First on, divided by that power, given s * s.
template <int First, int Last, class T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T atanh_series(T square) {
  if constexpr (First == Last) {
    return T{1} / First;
  } else {
#ifdef __CUDA_ARCH__
    return ::fma(square, atanh_series<First + 2, Last>(square), T{1} / First);
#else
    return T{1} / First + square * atanh_series<First + 2, Last>(square);
#endif
  }
}

/// Past this gap, exp(-gap) is no longer a normal number.
template <class T>
inline constexpr T widest_gap = sizeof(T) == 4 ? 87 : 708;

/// exp(-gap) for a gap from 0 to the widest.
template <class T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T decay(T gap) {
  constexpr auto log2_e = static_cast<T>(1.4426950408889634);
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(gap * -log2_e));
    return power;
  } else {
    return ::exp(-gap);
  }
#else
  using bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  // ln 2 in two parts, the first short enough for its multiples to be exact.
  constexpr T ln2_high = sizeof(T) == 4 ? T(0x1.62e4p-1) : T(0x1.62e42feep-1);
  constexpr T ln2_low = sizeof(T) == 4 ? T(1.4286068203094173e-06) : T(1.9082149292705877e-10);
  const auto halvings =
      static_cast<std::int32_t>(gap * log2_e + T(0.5));  // NOLINT(bugprone-incorrect-roundings)
  const T rest = static_cast<T>(halvings) * ln2_high - gap + static_cast<T>(halvings) * ln2_low;
  const T power = exp_series<0, sizeof(T) == 4 ? 7 : 13>(rest);
  return bits_as<T>(bits_as<bits>(power) -
                    (static_cast<bits>(halvings) << (std::numeric_limits<T>::digits - 1)));
#endif
}

/// log(1 + ratio) is 2 atanh(s), where s = ratio / (2 + ratio) is at most 1/3. This takes twice s.
template <class T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T twice_atanh(T twice) {
  return twice * atanh_series<1, sizeof(T) == 4 ? 13 : 31>(twice * twice * T(0.25));
}

/// `greater` is the greater of a and b, or a NaN. If the other is -inf, that is the result to the bit.
template <class T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T add_logarithms(T a, T b, T greater) {
  const T gap = std::abs(a - b);
  const bool matters = gap < widest_gap<T>;
#ifdef __CUDA_ARCH__
  const T ratio = decay(gap);
  const T twice = sizeof(T) == 4 ? __fdividef(ratio, fmaf(ratio, 0.5F, 1)) : ratio / (1 + ratio / 2);
  return matters ? greater + twice_atanh(twice) : greater;
#else
  const T ratio = decay(choose(matters, gap, T{0}));
  return choose(matters, greater + twice_atanh(ratio / (1 + ratio / 2)), greater);
#endif
}

}  // namespace upsweep::detail

// log(exp(a) + exp(b)), in straight-line code. The C library's functions would not vectorise, and would
// differ between machines.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>
#include <utility>

#include "upsweep/detail/core/config.hpp"
#include "upsweep/half.hpp"

namespace upsweep::detail {

/// c + x * (rest...), by Horner's rule.
template <class T, class... Rest>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T polynomial(T x, T c, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return c;
  } else {
#ifdef __CUDA_ARCH__
    return ::fma(x, polynomial<T>(x, rest...), c);
#else
    return c + x * polynomial<T>(x, rest...);
#endif
  }
}

/// 1 / k!
template <class T, int K>
inline constexpr T exp_term = exp_term<T, K - 1> / K;

template <class T>
inline constexpr T exp_term<T, 0> = 1;

/// The even and the odd terms are summed side by side, which halves the chain of dependent operations.
template <class T, int... K>
UPSWEEP_INLINE T exp_series(T x, std::integer_sequence<int, K...> /*pairs*/) {
  const T square = x * x;
  const T even = polynomial<T>(square, exp_term<T, 2 * K + 2>...);
  const T odd = polynomial<T>(square, exp_term<T, 2 * K + 3>...);
  return 1 + (x + square * (even + x * odd));
}

/// log(1 + x) for x from 0 to 1. The coefficients minimise the greatest relative error, which is 3.3e-8.
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float log_one_plus(float x) {
  return x * polynomial<float>(x, 1, -0.499996483F, 0.33321324F, -0.248571634F, 0.191536516F, -0.137537956F,
                               0.079204455F, -0.0300657395F, 0.00536481058F);
}

/// That is 2 atanh(s), where s = x / (2 + x) is at most 1/3.
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE double log_one_plus(double x) {
  const double twice = x / (1 + x / 2);
  return twice * polynomial<double>(twice * twice / 4, 1, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11,
                                    1.0 / 13, 1.0 / 15, 1.0 / 17, 1.0 / 19, 1.0 / 21, 1.0 / 23, 1.0 / 25,
                                    1.0 / 27, 1.0 / 29, 1.0 / 31);
}

/// Past this gap, exp(-gap) is no longer a normal number.
template <class T>
inline constexpr T widest_gap = sizeof(T) == 4 ? 87 : 708;

/// exp(-gap) for a gap from 0 to the widest.
template <class T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T decay(T gap) {
  constexpr T log2_e = std::numbers::log2e_v<T>;
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(gap * -log2_e));
    return power;
  } else {
    return ::exp(-gap);
  }
#else
  using bits = unsigned_like_t<T>;
  // ln 2 in two parts, the first short enough for its multiples to be exact.
  // NOLINTNEXTLINE(modernize-use-std-numbers)
  constexpr T ln2_high = sizeof(T) == 4 ? T(0x1.62e4p-1) : T(0x1.62e42feep-1);
  constexpr T ln2_low = sizeof(T) == 4 ? T(1.4286068203094173e-06) : T(1.9082149292705877e-10);
  const auto halvings =
      static_cast<std::int32_t>(gap * log2_e + T(0.5));  // NOLINT(bugprone-incorrect-roundings)
  const T rest = static_cast<T>(halvings) * ln2_high - gap + static_cast<T>(halvings) * ln2_low;
  const T power = exp_series(rest, std::make_integer_sequence<int, sizeof(T) == 4 ? 3 : 6>{});
  return bits_as<T>(bits_as<bits>(power) -
                    (static_cast<bits>(halvings) << (std::numeric_limits<T>::digits - 1)));
#endif
}

/// The same for any gap that is not negative, with 0 past the widest and for a NaN.
template <class T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T decay_or_zero(T gap) {
  const bool matters = gap < widest_gap<T>;
#ifdef __CUDA_ARCH__
  return matters ? decay(gap) : 0;
#else
  return choose(matters, decay(choose(matters, gap, T{0})), T{0});
#endif
}

/// `greater` is the greater of a and b, or a NaN. If the other is -inf, that is the result to the bit.
template <class T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T add_logarithms(T a, T b, T greater) {
  const T gap = std::abs(a - b);
  const bool matters = gap < widest_gap<T>;
#ifdef __CUDA_ARCH__
  return matters ? greater + log_one_plus(decay(gap)) : greater;
#else
  return choose(matters, greater + log_one_plus(decay(choose(matters, gap, T{0}))), greater);
#endif
}

}  // namespace upsweep::detail

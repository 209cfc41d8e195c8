// What each instruction of a program computes, on either back end. The numbers are integers and floats of 32
// and 64 bits. Every operation is defined for all operands, since the engines also apply it to padding.
#pragma once

#include "upsweep/detail/core/elementary.hpp"
#include "upsweep/operators.hpp"

#define UPSWEEP_OPERATION UPSWEEP_HOST_DEVICE UPSWEEP_INLINE

namespace upsweep::detail::operations {

/// 0 or 1.
using truth = std::uint32_t;

// clang-format off
template <class T> UPSWEEP_OPERATION T copy(T x) { return x; }
template <class T> UPSWEEP_OPERATION T select(truth is_first, T x, T y) { return is_first != 0 ? x : y; }

template <class T> UPSWEEP_OPERATION T add(T x, T y) { return plus{}(x, y); }
template <class T> UPSWEEP_OPERATION T subtract(T x, T y) { return minus{}(x, y); }
template <class T> UPSWEEP_OPERATION T multiply(T x, T y) { return multiplies{}(x, y); }
template <class T> UPSWEEP_OPERATION T minimum(T x, T y) { return upsweep::minimum{}(x, y); }
template <class T> UPSWEEP_OPERATION T maximum(T x, T y) { return upsweep::maximum{}(x, y); }

template <class T> UPSWEEP_OPERATION truth less(T x, T y) { return x < y ? 1 : 0; }
template <class T> UPSWEEP_OPERATION truth less_equal(T x, T y) { return x <= y ? 1 : 0; }
template <class T> UPSWEEP_OPERATION truth equal(T x, T y) { return x == y ? 1 : 0; }

template <class T> UPSWEEP_OPERATION T bit_and(T x, T y) { return x & y; }
template <class T> UPSWEEP_OPERATION T bit_or(T x, T y) { return x | y; }
template <class T> UPSWEEP_OPERATION T bit_xor(T x, T y) { return x ^ y; }

template <class T> UPSWEEP_OPERATION T negate(T x) { return -x; }
template <class T> UPSWEEP_OPERATION T exp(T x) { return detail::exp(x); }
template <class T> UPSWEEP_OPERATION T log(T x) { return detail::log(x); }
template <class T> UPSWEEP_OPERATION T log1p(T x) { return detail::log1p(x); }
template <class T> UPSWEEP_OPERATION T log_add_exp(T x, T y) { return inline_log_add_exp{}(x, y); }
// clang-format on

/// A float that goes to an integer is cut toward zero and clamped, and a NaN gives 0.
template <class To, class From>
UPSWEEP_OPERATION To convert(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr To half = To{1} << (8 * sizeof(To) - (std::is_signed_v<To> ? 2 : 1));
    constexpr To greatest = half - 1 + half;
    constexpr To least = ~greatest;
    if (x >= 2 * static_cast<From>(half)) return greatest;
    if (x > static_cast<From>(least)) return static_cast<To>(x);
    return x < 0 ? least : 0;
  } else {
    return static_cast<To>(x);
  }
}

/// Integers are cut toward zero, and give 0 for a divisor of 0.
template <class T>
UPSWEEP_OPERATION T divide(T x, T y) {
  if constexpr (std::is_floating_point_v<T>) {
    return rounded::div(x, y);
  } else {
    if (std::is_signed_v<T> && y == static_cast<T>(-1)) return subtract(T{0}, x);
    return y == 0 ? 0 : x / y;
  }
}

// A count that is negative or too great shifts every bit out, as in NumPy.

template <class T>
UPSWEEP_OPERATION T shift_left(T x, T count) {
  using bits = unsigned_like_t<T>;
  return static_cast<bits>(count) < 8 * sizeof(T) ? static_cast<T>(static_cast<bits>(x) << count) : 0;
}

template <class T>
UPSWEEP_OPERATION T shift_right(T x, T count) {
  return static_cast<unsigned_like_t<T>>(count) < 8 * sizeof(T) ? x >> count : x >> (8 * sizeof(T) - 1) >> 1;
}

template <class T>
UPSWEEP_OPERATION T absolute(T x) {
  return bits_as<T>(bits_as<unsigned_like_t<T>>(x) & ~float_format<T>::sign);
}

template <class T>
UPSWEEP_OPERATION T sqrt(T x) {
#ifdef __CUDA_ARCH__
  return ::sqrt(x);
#else
  if constexpr (std::same_as<T, float>) {
    return __builtin_sqrtf(x);
  } else {
    return __builtin_sqrt(x);
  }
#endif
}

}  // namespace upsweep::detail::operations

#undef UPSWEEP_OPERATION

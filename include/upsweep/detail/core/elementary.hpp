// exp, log and log1p of float and double, with one set of bits on every processor. They are straight-line
// code of IEEE operations, so loops over them vectorise. Every constant and the order of every operation here
// is part of the results that users store: docs/reproducibility.md.
#pragma once

#include "upsweep/detail/core/bits.hpp"
#include "upsweep/detail/core/rounded.hpp"
#include "upsweep/detail/core/standard.hpp"

namespace upsweep::detail {

/// The fields of a float or a double.
template <class T>
struct float_format {
  using bits = unsigned_like_t<T>;

  static constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
  static constexpr bits bias = std::numeric_limits<T>::max_exponent - 1;
  static constexpr bits least_normal = bits{1} << fraction_bits;
  static constexpr bits sign = bits{1} << (8 * sizeof(T) - 1);

  static constexpr T infinity = std::numeric_limits<T>::infinity();
  static constexpr T nan = std::numeric_limits<T>::quiet_NaN();

  /// From here up to twice as much, the last place is 1: the low bits of the fraction hold an integer.
  static constexpr T integer_range = static_cast<T>(least_normal);
};

/// c[0] + x * (c[1] + x * ...), by fused multiply-adds from the highest term down. A series has its
/// coefficients in `terms`. Ours minimise the greatest relative error of the function that they serve; each
/// was rounded, from the lowest up, before the rest were fitted again.
template <class Series, unsigned First = 0, class T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T polynomial(T x, T scale = 1) {
  constexpr T term = Series::terms[First];
  if constexpr (First + 1 == sizeof(Series::terms) / sizeof(T)) {
    return term * scale;
  } else {
    return rounded::fma(polynomial<Series, First + 1>(x, scale), x, term * scale);
  }
}

template <class T>
struct elementary_constants;

// NOLINTBEGIN(modernize-use-std-numbers): kernels that NVRTC compiles have no <numbers>
template <>
struct elementary_constants<float> {
  static constexpr float log2_e = 0x1.715476p+0F;
  static constexpr float ln2 = 0x1.62e43p-1F;
  static constexpr float ln2_rest = -0x1.05c61p-29F;

  // exp rounds to 0 at the first, and overflows at the second.
  static constexpr float underflow = -104;
  static constexpr float overflow = 89;

  /// exp(r) for |r| up to ln(2) / 2, within 3.2e-9.
  struct exp_series {
    static constexpr float terms[] = {
        1, 1, 0x1.fffffcp-2F, 0x1.555492p-3F, 0x1.5558acp-5F, 0x1.12397cp-7F, 0x1.6a511ap-10F};
  };

  /// log(1 + f) is f + f^2 * this(f) for f from -1/4 to 1/2, within 5e-9.
  struct log_series {
    static constexpr float terms[] = {-0x1p-1F,       0x1.5555a4p-2F,  -0x1.00004ap-2F,
                                      0x1.99699ep-3F, -0x1.54ed96p-3F, 0x1.28807ap-3F,
                                      -0x1.0d98fp-3F, 0x1.acf4a8p-4F,  -0x1.71e32cp-5F};
  };
};

template <>
struct elementary_constants<double> {
  static constexpr double log2_e = 0x1.71547652b82fep+0;
  static constexpr double ln2 = 0x1.62e42fefa39efp-1;
  static constexpr double ln2_rest = 0x1.abc9e3b39803fp-56;

  static constexpr double underflow = -746;
  static constexpr double overflow = 710;

  /// Within 3.7e-18.
  struct exp_series {
    static constexpr double terms[] = {1,
                                       1,
                                       0x1.000000000000ap-1,
                                       0x1.555555555550cp-3,
                                       0x1.55555555507a4p-5,
                                       0x1.111111112482bp-7,
                                       0x1.6c16c184387afp-10,
                                       0x1.a01a013791928p-13,
                                       0x1.a0199a0c13e5dp-16,
                                       0x1.71df0e03ead4dp-19,
                                       0x1.28ad61f24771cp-22,
                                       0x1.ad9d7681bb3afp-26};
  };

  /// 2 atanh(s) is 2s + s^3 * this(s^2) for |s| up to 1/5, within 1.4e-19.
  struct log_series {
    static constexpr double terms[] = {0x1.555555555554fp-1, 0x1.999999999c175p-2, 0x1.24924921e4c1fp-2,
                                       0x1.c71c748f34242p-3, 0x1.745c4b0280732p-3, 0x1.3b35bb3e58bcep-3,
                                       0x1.0dcbfa86a01a1p-3, 0x1.1b7ec270e0deap-3};
  };
};
// NOLINTEND(modernize-use-std-numbers)

/// exp(x) is exp(r) * 2^k, where k is the integer nearest to x / ln 2. Where the result is subnormal, 2^k may
/// be no number. So 2^64 moves to it from the series, and their product is the only rounding to fewer bits.
template <class T>
struct exp_factors {
  using format = float_format<T>;
  using constants = elementary_constants<T>;

  static constexpr unsigned lift = 64;
  static constexpr T series_scale = T(0x1p-64);

  /// A sum with this is rounded to an integer, and has the exponent of 2^(k + lift) in its low bits.
  static constexpr T rounder = format::integer_range * 3 / 2 + static_cast<T>(format::bias + lift);

  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE explicit exp_factors(T x) {
    const T sum = rounded::fma(x, constants::log2_e, rounder);
    const T k = rounded::sub(sum, rounder);
    const T r = rounded::fma(k, -constants::ln2_rest, rounded::fma(k, -constants::ln2, x));
    series = polynomial<typename constants::exp_series>(r, series_scale);
    power = bits_as<typename format::bits>(sum) << format::fraction_bits;
  }

  T series;
  typename format::bits power;
};

/// exp(x) for x from the constant `underflow` to 0, in 12 instructions for a float.
template <std::floating_point T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T exp_in_range(T x) {
  const exp_factors<T> factors(x);
  return rounded::mul(factors.series, bits_as<T>(factors.power));
}

/// exp(x) for any x up to 0. A NaN gives 0: it is the gap between two items of -inf, which weigh nothing.
template <std::floating_point T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T exp_of_gap(T x) {
  constexpr T underflow = elementary_constants<T>::underflow;
#ifdef __CUDA_ARCH__
  return exp_in_range(::fmax(x, underflow));
#else
  // A product that underflows may take a hundred cycles, and masked items are common.
  const bool matters = x > underflow;
  return choose(matters, exp_in_range(choose(matters, x, T{0})), T{0});
#endif
}

template <std::floating_point T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T exp(T x) {
  using constants = elementary_constants<T>;
  using bits = unsigned_like_t<T>;
  const exp_factors<T> factors(choose(x < constants::underflow, constants::underflow,
                                      choose(x > constants::overflow, constants::overflow, x)));
  // Near overflow it is 2^k that may be no number, so the lift moves back, and one more with it.
  const bool grows = x > 0;
  constexpr bits drop = bits{exp_factors<T>::lift + 1} << float_format<T>::fraction_bits;
  return rounded::mul(rounded::mul(factors.series, choose(grows, T(0x1p65), T{1})),
                      bits_as<T>(factors.power - choose(grows, drop, bits{0})));
}

/// The power of two, 2^k, that divides a positive normal number into [3/4, 3/2).
template <class T>
class log_scale {
  using format = float_format<T>;
  using bits = typename format::bits;

 public:
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE explicit log_scale(T x)
      : biased_((bits_as<bits>(x) + format::least_normal / 2) >> format::fraction_bits) {}

  /// k, without a conversion, which AVX2 lacks for 64 bits.
  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T exponent() const {
    constexpr T range = format::integer_range;
    return rounded::sub(bits_as<T>(bits_as<bits>(range) | biased_), range + static_cast<T>(format::bias));
  }

  /// y / 2^k, if k is 0 or both y and the quotient are normal.
  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T divide(T y) const {
    return bits_as<T>(bits_as<bits>(y) - ((biased_ - format::bias) << format::fraction_bits));
  }

 private:
  bits biased_;
};

/// log(2^k * (1 + f)) for f from -1/4 to 1/2. The terms are added from the least up.
template <class T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T log_of_parts(T k, T f) {
  using constants = elementary_constants<T>;
  using series = typename constants::log_series;
  T small_terms = rounded::mul(k, constants::ln2_rest);
  if constexpr (std::same_as<T, float>) {
    small_terms = rounded::fma(rounded::mul(f, polynomial<series>(f)), f, small_terms);
  } else {
    // A series in f would need 21 terms. This is 2 atanh(s), in which 2s is f - s * f.
    const T s = rounded::div(f, rounded::add(f, T{2}));
    const T square = rounded::mul(s, s);
    small_terms = rounded::fma(rounded::fma(square, polynomial<series>(square), -f), s, small_terms);
  }
  return rounded::fma(k, constants::ln2, rounded::add(f, small_terms));
}

/// `finite` if x is positive and finite, and otherwise the logarithm of x. It compares bits, since a flag of
/// nvcc makes a subnormal number equal 0.
template <class T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T log_or_limit(T x, T finite) {
  using format = float_format<T>;
  constexpr T infinity = format::infinity;
  const auto bits = bits_as<typename format::bits>(x);
  const auto top = bits_as<typename format::bits>(infinity);
  const T limit = choose((bits & ~format::sign) == 0, -infinity, choose(bits == top, infinity, format::nan));
  return choose(bits - 1 < top - 1, finite, limit);
}

template <std::floating_point T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T log(T x) {
  using format = float_format<T>;
  const bool is_subnormal = bits_as<typename format::bits>(x) < format::least_normal;
  const T normal = rounded::mul(x, choose(is_subnormal, format::integer_range, T{1}));
  const log_scale<T> scale(normal);
  const T k = rounded::sub(scale.exponent(), choose(is_subnormal, T{format::fraction_bits}, T{0}));
  return log_or_limit(x, log_of_parts(k, rounded::sub(scale.divide(normal), T{1})));
}

/// log(1 + x), for a finite x above -1.
template <std::floating_point T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T log1p_in_range(T x) {
  // The sum only chooses the scale. f is x / 2^k + (1 / 2^k - 1), which keeps the bits that the sum has lost.
  // 1 / 2^k may be subnormal, but four times that is not.
  const log_scale<T> scale(rounded::add(x, T{1}));
  const T f = rounded::add(scale.divide(x), rounded::fma(scale.divide(T{4}), T{0.25}, T{-1}));
  return log_of_parts(scale.exponent(), f);
}

template <std::floating_point T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T log1p(T x) {
  const bool is_minus_zero = bits_as<unsigned_like_t<T>>(x) == float_format<T>::sign;
  return choose(is_minus_zero, x, log_or_limit(rounded::add(x, T{1}), log1p_in_range(x)));
}

}  // namespace upsweep::detail

// What follows from the table of operators, and the built-ins' forms for pairs.
#pragma once

#include "upsweep/detail/core/operator_table.hpp"

namespace upsweep::detail {

/// The namesake of a standard functor that is transparent or computes in T, and otherwise `op`.
template <class T, class Op>
auto native_operator(Op op) {
  if constexpr (!std::same_as<Op, namesake_t<Op>> && one_of<typename namesake<Op>::operand, void, T>) {
    return namesake_t<Op>{};
  } else {
    return op;
  }
}

/// The base of our own operators that are transparent, and have a member identity().
struct transparent_operator {};

/// The operators that we know all about. They have no side effects, they commute, and they have an
/// identity that changes no bit. So nobody can tell if a kernel swaps their operands or pads them,
/// which it may never do with any other operator.
template <class Op, class T>
concept transparent = std::is_base_of_v<transparent_operator, Op> || (arithmetic<T> && builtin_operator<Op>);

/// The base of our own operators that give the same bits in any grouping.
struct exact_operator : transparent_operator {};

template <class Op, class T>
concept exact = std::is_base_of_v<exact_operator, Op> ||
                (transparent<Op, T> && (std::is_integral_v<T> || operator_that<Op, effect::picks>));

template <class Op>
inline constexpr bool is_division = false;

template <class T>
inline constexpr bool is_division<std::divides<T>> = true;

/// The operators that people bring from a loop, and that no tree can follow.
template <class Op>
concept not_associative = std::same_as<namesake_t<Op>, minus> || is_division<Op>;

// A warning has to come from the caller's own line, since compilers keep quiet inside system headers. So each
// function that takes an operator has a twin with this attribute.
#define UPSWEEP_NOT_ASSOCIATIVE                                                                             \
  [[deprecated(                                                                                             \
      "upsweep: minus and divides are not associative, so a scan or a reduction will not give what a loop " \
      "does. Use partial_sum, or sum or multiply the items first")]]

template <arithmetic T>
constexpr T constant_as(constant value) {
  using limits = std::numeric_limits<T>;
  if constexpr (limits::has_infinity) {
    // Under -ffast-math, clang warns of limits::infinity() even where it is not reached.
    constexpr T infinity = __builtin_bit_cast(float, 0x7F800000U);
    if (value == constant::least) return -infinity;
    if (value == constant::greatest) return infinity;
  } else {
    if (value == constant::least) return limits::lowest();
    if (value == constant::greatest) return limits::max();
  }
  if (value == constant::minus_zero) return static_cast<T>(-0.0);
  if (value == constant::all_ones) return static_cast<T>(-1);
  return static_cast<T>(value == constant::one);
}

template <builtin_operator Op, arithmetic T>
inline constexpr T identity_of = constant_as<T>(facts_of<Op>.identity);

template <class T, class Op>
  requires transparent<Op, T>
UPSWEEP_HOST_DEVICE T identity(const Op& op) {
  if constexpr (std::is_base_of_v<transparent_operator, Op>) {
    return op.identity();
  } else {
    return identity_of<Op, T>;
  }
}

template <class Op, class T>
struct pairwise : transparent_operator {
  UPSWEEP_HOST_DEVICE static twin<T> identity() { return {identity_of<Op, T>, identity_of<Op, T>}; }
  UPSWEEP_HOST_DEVICE twin<T> operator()(const twin<T>& a, const twin<T>& b) const {
    return {Op{}(a.first, b.first), Op{}(a.second, b.second)};
  }
};

template <class T>
UPSWEEP_INLINE T flip_sign(T value) {
  using bits = unsigned_like_t<T>;
  return bits_as<T>(bits_as<bits>(value) ^ bits_as<bits>(-T{0}));
}

/// It has no identity: a product with 1 + 0i changes a -0, and turns an infinity into a NaN.
struct complex_product {
  template <class T>
  UPSWEEP_HOST_DEVICE twin<T> operator()(const twin<T>& a, const twin<T>& b) const {
    constexpr multiplies times;
#ifdef __CUDA_ARCH__
    const T real = minus{}(times(a.first, b.first), times(a.second, b.second));
#else
    // g++ 12 fuses a subtraction beside an addition whatever its flags, so the sign is flipped out of its
    // sight.
    const T real = times(a.first, b.first) + flip_sign(times(a.second, b.second));
#endif
    return {real, plus{}(times(a.first, b.second), times(a.second, b.first))};
  }
};

}  // namespace upsweep::detail

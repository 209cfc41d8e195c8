// What the engines know of the built-in operators: their namesakes, their identities, and their forms for
// pairs.
#pragma once

#include <concepts>
#include <functional>
#include <limits>
#include <type_traits>

#include "upsweep/operators.hpp"

namespace upsweep::detail {

/// Our namesake of a standard functor, which kernels may not call, and the type that the functor computes in.
/// Any other operator stands for itself.
template <class Op, class T = void>
struct namesake {
  using type = Op;
  using operand = T;
};
template <class T>
struct namesake<std::plus<T>> : namesake<plus, T> {};
template <class T>
struct namesake<std::multiplies<T>> : namesake<multiplies, T> {};
template <class T>
struct namesake<std::minus<T>> : namesake<minus, T> {};
template <class T>
struct namesake<std::bit_and<T>> : namesake<bit_and, T> {};
template <class T>
struct namesake<std::bit_or<T>> : namesake<bit_or, T> {};
template <class T>
struct namesake<std::bit_xor<T>> : namesake<bit_xor, T> {};

template <class Op>
using namesake_t = typename namesake<Op>::type;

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
concept transparent =
    std::is_base_of_v<transparent_operator, Op> ||
    (arithmetic<T> && one_of<Op, plus, multiplies, minimum, maximum, bit_and, bit_or, bit_xor, log_add_exp>);

template <class Op, arithmetic T>
inline constexpr T identity_of = [] {
  using limits = std::numeric_limits<T>;
  if constexpr (std::same_as<Op, multiplies>) {
    return T{1};
  } else if constexpr (std::same_as<Op, minimum>) {
    return limits::has_infinity ? limits::infinity() : limits::max();
  } else if constexpr (one_of<Op, maximum, log_add_exp>) {
    return limits::has_infinity ? static_cast<T>(-limits::infinity()) : limits::lowest();
  } else if constexpr (std::same_as<Op, bit_and>) {
    return static_cast<T>(-1);
  } else {
    return static_cast<T>(-0.0);  // +0 would turn a sum of -0 into +0
  }
}();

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

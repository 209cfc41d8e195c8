// The type and the operator in which a collective computes. They are the caller's own, but for halves.
#pragma once

#include "upsweep/detail/collective/lanes.cuh"
#include "upsweep/detail/core/builtins.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): CUDA's own names
struct __half2;
struct __nv_bfloat162;
// NOLINTEND(bugprone-reserved-identifier)

namespace upsweep::detail {

template <class T>
concept half_pair = one_of<T, __half2, __nv_bfloat162>;

/// float16 or bfloat16.
template <class T>
using half_of = std::conditional_t<one_of<fixed_width_t<T>, float16, __half2>, float16, bfloat16>;

/// The first bytes of a value, as another type. CUDA's pairs of halves do not suit a bit_cast.
template <class To, class From>
UPSWEEP_DEVICE To recast(const From& from) {
  To to{};
  memcpy(static_cast<void*>(&to), static_cast<const void*>(&from),
         sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

/// The minimum or the maximum of two halves at once, by the rules of those of a float.
template <class Half, class Op>
struct packed_extremum : exact_operator {
  static constexpr bool is_binary16 = std::same_as<Half, float16>;
  static constexpr bool is_maximum = std::same_as<Op, maximum>;

  UPSWEEP_DEVICE static std::uint32_t identity() {
    return (is_binary16 ? 0x7C007C00U : 0x7F807F80U) | (is_maximum ? 0x80008000U : 0);
  }

  UPSWEEP_DEVICE std::uint32_t operator()(std::uint32_t a, std::uint32_t b) const {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    if constexpr (is_binary16 && is_maximum) asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    if constexpr (is_binary16 && !is_maximum) asm("min.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    if constexpr (!is_binary16 && is_maximum) asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    if constexpr (!is_binary16 && !is_maximum) asm("min.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
#else
    const auto x = bits_as<twin<Half>>(a);
    const auto y = bits_as<twin<Half>>(b);
    const auto compare = [](float p, float q) { return Half(Op{}(p, q)); };
    return bits_as<std::uint32_t>(twin<Half>{compare(x.first, y.first), compare(x.second, y.second)});
#endif
  }
};

template <class T, class Op>
struct accumulation {
  static_assert(std::is_trivially_copyable_v<T> && std::is_copy_assignable_v<T>,
                "upsweep: a collective's value must be trivially copyable, and assignable");
  using type = T;

  UPSWEEP_DEVICE static Op with(Op op) { return op; }
  UPSWEEP_DEVICE static T widen(const T& value) { return value; }
  UPSWEEP_DEVICE static T narrow(const T& value) { return value; }
};

template <class T, one_of<minimum, maximum> Op>
  requires half_number<T> || half_pair<T>
struct accumulation<T, Op> {
  using type = std::uint32_t;

  UPSWEEP_DEVICE static packed_extremum<half_of<T>, Op> with(Op /*op*/) { return {}; }
  UPSWEEP_DEVICE static type widen(const T& value) { return recast<type>(value); }
  UPSWEEP_DEVICE static T narrow(type value) { return recast<T>(value); }
};

/// The built-ins that compute on halves in float.
template <class Op>
concept widens_halves = builtin<Op, float> && !one_of<Op, minimum, maximum>;

template <half_number T, widens_halves Op>
struct accumulation<T, Op> {
  using type = float;

  UPSWEEP_DEVICE static Op with(Op op) { return op; }
  UPSWEEP_DEVICE static float widen(const T& value) { return convert<float>(value); }
  UPSWEEP_DEVICE static T narrow(float value) { return convert<T>(value); }
};

template <half_pair T, widens_halves Op>
struct accumulation<T, Op> {
  using type = twin<float>;
  using half = half_of<T>;

  UPSWEEP_DEVICE static pairwise<Op, float> with(Op /*op*/) { return {}; }
  UPSWEEP_DEVICE static type widen(const T& value) {
    const auto halves = recast<twin<half>>(value);
    return {halves.first, halves.second};
  }
  UPSWEEP_DEVICE static T narrow(type value) {
    return recast<T>(twin<half>{half(value.first), half(value.second)});
  }
};

/// Under the user's own operator, a pair travels as its bits, since it is not trivially copyable.
template <half_pair T, class Op>
  requires(std::same_as<Op, namesake_t<Op>> && !builtin<Op, float>)
struct accumulation<T, Op> {
  using type = std::uint32_t;

  struct on_bits {
    UPSWEEP_DEVICE type operator()(type a, type b) { return widen(op(narrow(a), narrow(b))); }
    Op op;
  };

  UPSWEEP_DEVICE static on_bits with(Op op) { return {op}; }
  UPSWEEP_DEVICE static type widen(const T& value) { return recast<type>(value); }
  UPSWEEP_DEVICE static T narrow(type value) { return recast<T>(value); }
};

/// A standard functor such as std::plus<int>, which converts both operands to its own type.
template <class Operand, class Op>
struct computing_in {
  template <class T>
  UPSWEEP_DEVICE T operator()(const T& a, const T& b) const {
    return as<T>(as<Operand>(Op{}(as<Operand>(a), as<Operand>(b))));
  }
};

/// What a kernel calls in place of a standard functor on Ts. Halves are computed in float anyway.
template <class T, class Op, class Operand = typename namesake<Op>::operand>
using collective_operator_t = std::conditional_t<one_of<Operand, void, T, half_as_float_t<T>>, namesake_t<Op>,
                                                 computing_in<Operand, namesake_t<Op>>>;

template <class T, class Op>
  requires(!std::same_as<Op, namesake_t<Op>>)
struct accumulation<T, Op> : accumulation<T, collective_operator_t<T, Op>> {
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  UPSWEEP_DEVICE static auto with(Op /*op*/) {
    return accumulation<T, collective_operator_t<T, Op>>::with({});
  }
};

/// The most bytes that a T takes under any operator.
template <class T>
inline constexpr unsigned accumulator_bytes = half_number<T> || half_pair<T> ? 2 * sizeof(T) : sizeof(T);

}  // namespace upsweep::detail

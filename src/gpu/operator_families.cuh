// Families of built-ins that share a kernel, and differ by a mask. That halves the number of kernels,
// for an instruction or two that memory hides.
#pragma once

#include <cstdint>
#include <type_traits>

#include "upsweep/detail/core/builtins.hpp"

namespace upsweep::detail {

/// minimum or maximum, signed or not. T is a float or an unsigned integer.
template <class T>
class any_extremum : public transparent_operator {
  using bits = unsigned_like_t<T>;
  static constexpr bits sign = bits{1} << (8 * sizeof(T) - 1);

 public:
  any_extremum(bool greatest, bool is_signed)
      : flip_(std::is_floating_point_v<T> ? (greatest ? 0 : sign)
                                          : (is_signed ? sign : 0) ^ (greatest ? 0 : ~bits{0})) {}

  [[nodiscard]] UPSWEEP_HOST_DEVICE T identity() const { return flip(identity_of<maximum, T>); }
  UPSWEEP_DEVICE T operator()(T a, T b) const { return flip(maximum{}(flip(a), flip(b))); }

 private:
  [[nodiscard]] UPSWEEP_HOST_DEVICE T flip(T value) const { return bits_as<T>(bits_as<bits>(value) ^ flip_); }

  bits flip_;
};

/// and, or, or xor.
template <class T>
class any_bitwise : public transparent_operator {
 public:
  template <class Op>
  explicit any_bitwise(Op op) : both_(op(~T{0}, ~T{0})), one_(op(~T{0}, T{0})) {}

  [[nodiscard]] UPSWEEP_HOST_DEVICE T identity() const { return ~one_; }
  UPSWEEP_DEVICE T operator()(T a, T b) const { return (a & b & both_) | ((a ^ b) & one_); }

 private:
  T both_;  // the result where both operands have a bit
  T one_;
};

/// As visit_builtin, with the operators that the GPU has kernels for.
template <class F>
void visit_gpu_builtin(opcode code, dtype accumulator, F f) {
  visit_builtin(code, accumulator, [&]<class Op, class T>(Op op, std::type_identity<T> type) {
    if constexpr (one_of<Op, minimum, maximum>) {
      using U = wrapping_t<T>;
      f(any_extremum<U>(std::is_same_v<Op, maximum>, std::is_signed_v<T>), std::type_identity<U>{});
    } else if constexpr (one_of<Op, bit_and, bit_or, bit_xor>) {
      f(any_bitwise<T>(op), type);
    } else {
      f(op, type);
    }
  });
}

}  // namespace upsweep::detail

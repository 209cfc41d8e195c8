// The types that the shared library holds kernels for, and their pairing with the built-in operators.
#pragma once

#include "upsweep/detail/core/numbers.hpp"
#include "upsweep/detail/core/operator_traits.hpp"

namespace upsweep::detail {

/// What the library reads and writes. It converts them to and from an accumulator.
using element_types =
    type_list<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
              std::int64_t, std::uint64_t, float16, bfloat16, float, double, twin<float>, twin<double>>;

enum class dtype : std::uint8_t {};   // a position in element_types
enum class opcode : std::uint8_t {};  // a position in builtin_operators

template <class T>
concept builtin_element = !std::is_volatile_v<T> && element_types::contains<fixed_width_t<T>>;

/// NumPy's letter for a kind of number.
template <number T>
inline constexpr char kind_of = std::same_as<T, bool>    ? 'b'
                                : complex_number<T>      ? 'c'
                                : !std::is_integral_v<T> ? 'f'
                                : std::is_signed_v<T>    ? 'i'
                                                         : 'u';

template <builtin_operator Op, number T>
inline constexpr bool operator_takes = facts_of<Op>.takes(kind_of<T>);

/// An operator and an accumulator that have a kernel. Halves have none, since they accumulate in float.
template <class Op, class T>
concept builtin = builtin_operator<Op> && builtin_element<T> && !half_number<T> && operator_takes<Op, T>;

/// An accumulator that kernels hold in 32 bits, and cut down when they write it.
template <class T>
concept small_integer = std::is_integral_v<T> && sizeof(T) < 4;

template <class T>
using promoted_t =
    std::conditional_t<small_integer<T>, std::conditional_t<std::is_signed_v<T>, std::int32_t, std::uint32_t>,
                       fixed_width_t<T>>;

/// The type that the kernel for (Op, T) computes in. Only comparisons tell signed from unsigned.
template <class Op, class T>
using kernel_t = typename decltype(fixed_width<promoted_t<T>, std::is_signed_v<T> &&
                                                                  operator_that<Op, effect::picks>>())::type;

/// Whether the library can read an Element for an accumulator T, which it does by converting it to
/// the kernel's type. A float converted to a signed integer is not what a kernel shared with the
/// unsigned type would make of it, and a small integer must hold the Element as it is.
template <class Element, class T>
concept builtin_input =
    builtin_element<Element> && number_conversion<Element, T> &&
    (std::is_integral_v<Element> || !std::is_integral_v<T>) &&
    (!small_integer<T> || one_of<fixed_width_t<Element>, fixed_width_t<T>, bool> ||
     (sizeof(Element) < sizeof(T) && (std::is_signed_v<T> || !std::is_signed_v<Element>)));

template <class Element, class T>
concept builtin_output = builtin_element<Element> && number_conversion<T, Element>;

template <builtin_element T>
inline constexpr auto dtype_of = static_cast<dtype>(element_types::index_of<fixed_width_t<T>>);

/// The sum of bools, converted back to bool, is their or.
template <class Op, class T = void>
inline constexpr auto opcode_of =
    static_cast<opcode>(builtin_operators::index_of<
                        std::conditional_t<std::same_as<T, bool> && std::same_as<Op, plus>, bit_or, Op>>);

constexpr std::size_t size_of(dtype type) {
  constexpr auto sizes = []<class... Ts>(type_list<Ts...>) {
    return std::array{sizeof(Ts)...};
  }(element_types{});
  return sizes[static_cast<std::size_t>(type)];
}

/// As half_as_float_t.
constexpr dtype half_as_float(dtype type) {
  return type == dtype_of<float16> || type == dtype_of<bfloat16> ? dtype_of<float> : type;
}

/// Whether elements of `type` already have the bits of a T.
template <class T>
UPSWEEP_HOST_DEVICE constexpr bool holds(dtype type) {
  if constexpr (std::is_integral_v<T>) {
    return type == dtype_of<std::make_signed_t<T>> || type == dtype_of<std::make_unsigned_t<T>>;
  } else {
    return type == dtype_of<T>;
  }
}

/// Calls f(std::type_identity<T>{}) with the type that the kernel for (Op, type) computes in.
template <class Op, class F>
UPSWEEP_INLINE void visit_kernel_type(dtype type, F f) {
  element_types::visit(type, [&]<class T>(std::type_identity<T>) {
    if constexpr (builtin<Op, T>) f(std::type_identity<kernel_t<Op, T>>{});
  });
}

/// Calls f(operator, std::type_identity<T>{}) with what the kernel for a built-in computes with.
template <class F>
UPSWEEP_INLINE void visit_builtin(opcode op, dtype accumulator, F f) {
  builtin_operators::visit(op, [&]<class Op>(std::type_identity<Op>) {
    visit_kernel_type<Op>(accumulator, [&]<class T>(std::type_identity<T> type) {
      if constexpr (!complex_number<T>) {
        f(Op{}, type);
      } else if constexpr (std::same_as<Op, plus>) {
        f(pairwise<plus, decltype(T::first)>{}, type);
      } else {
        static_assert(std::same_as<Op, multiplies> || !complex_number<T>,
                      "this operator has no form for complex numbers");
        f(complex_product{}, type);
      }
    });
  });
}

/// An array whose element type is known at run time.
template <class Void>
struct basic_array {
  Void* data = nullptr;
  dtype type{};
};
using any_input = basic_array<const void>;
using any_output = basic_array<void>;

/// What a pass over the input writes.
enum class emit : std::uint8_t { inclusive, exclusive, total };

}  // namespace upsweep::detail

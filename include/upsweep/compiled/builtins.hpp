// The one list of the types and operators that the shared library holds kernels for.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "upsweep/core/config.hpp"
#include "upsweep/core/operators.hpp"

namespace upsweep::detail {

template <class... Ts>
struct type_list {
  static constexpr std::size_t size = sizeof...(Ts);

  /// The position of T, or `size` if it is not listed.
  template <class T>
  static constexpr std::size_t index_of = [] {
    std::size_t index = 0;
    (void)((std::is_same_v<T, Ts> || (++index, false)) || ...);
    return index;
  }();

  template <class T>
  static constexpr bool contains = index_of<T> < size;

  /// Calls f(std::type_identity<T>{}) for the type at a position known only at run time.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
  template <class Index, class F>
  UPSWEEP_HOST_DEVICE static UPSWEEP_INLINE void visit(Index index, F f) {
    std::size_t position = 0;
    (void)((position++ == static_cast<std::size_t>(index) && (f(std::type_identity<Ts>{}), true)) || ...);
  }
};

/// What the library reads and writes. It converts them to and from an accumulator.
using element_types = type_list<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t,
                                std::uint32_t, std::int64_t, std::uint64_t, float, double>;
using accumulator_types = type_list<std::int32_t, std::uint32_t, std::int64_t, std::uint64_t, float, double>;
using builtin_operators = type_list<plus, multiplies, minimum, maximum, bit_and, bit_or, bit_xor>;

enum class dtype : std::uint8_t {};   // a position in element_types
enum class opcode : std::uint8_t {};  // a position in builtin_operators

template <class T, bool Signed = std::is_signed_v<T>>
constexpr auto fixed_width() {
  if constexpr (!std::is_integral_v<T> || std::is_same_v<T, bool> || sizeof(T) > 8) {
    return std::type_identity<T>{};
  } else {
    using bits =
        std::conditional_t<sizeof(T) <= 2, std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>,
                           std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;
    return std::conditional_t<Signed, std::make_signed<bits>, std::type_identity<bits>>{};
  }
}

/// Folds the aliases together: long and long long, char and int8_t.
template <class T>
using fixed_width_t = typename decltype(fixed_width<std::remove_cv_t<T>>())::type;

template <class T>
concept builtin_element = !std::is_volatile_v<T> && element_types::contains<fixed_width_t<T>>;

template <class Op, class T>
concept builtin = builtin_operators::contains<Op> && accumulator_types::contains<fixed_width_t<T>> &&
                  (std::is_integral_v<T> || !one_of<Op, bit_and, bit_or, bit_xor>);

/// The type that the kernel for (Op, T) computes in. Only comparisons tell signed from unsigned.
template <class Op, class T>
using kernel_t =
    typename decltype(fixed_width<T, std::is_signed_v<T> && one_of<Op, minimum, maximum>>())::type;

/// Whether the library can read an Element for an accumulator T. A float converted to a signed
/// integer is not what a kernel shared with the unsigned type would make of it.
template <class Element, class T>
concept builtin_input = builtin_element<Element> && (std::is_integral_v<Element> || !std::is_integral_v<T>);

template <builtin_element T>
inline constexpr auto dtype_of = static_cast<dtype>(element_types::index_of<fixed_width_t<T>>);

template <class Op>
inline constexpr auto opcode_of = static_cast<opcode>(builtin_operators::index_of<Op>);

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

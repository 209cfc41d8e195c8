// The type that a call computes in, and the values that it starts from.
#pragma once

#include <complex>
#include <concepts>
#include <optional>
#include <type_traits>
#include <utility>

#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/core/builtins.hpp"
#include "upsweep/detail/core/numbers.hpp"
#include "upsweep/detail/core/operator_traits.hpp"
#include "upsweep/error.hpp"

namespace upsweep {

/// Stands for an init where there is none, but an operator follows.
struct no_init_t {};
inline constexpr no_init_t no_init;

namespace detail {

template <class T>
using half_as_float_t = std::conditional_t<half_number<T>, float, T>;

template <class T>
constexpr auto real_part() {
  if constexpr (complex_number<T>) {
    return std::type_identity<typename T::value_type>{};
  } else {
    return std::type_identity<half_as_float_t<T>>{};
  }
}

template <number A, number B>
constexpr auto common_number() {
  using real =
      std::common_type_t<typename decltype(real_part<A>())::type, typename decltype(real_part<B>())::type>;
  if constexpr (std::same_as<A, B>) {
    return std::type_identity<A>{};
  } else {
    return std::conditional_t<complex_number<A> || complex_number<B>, std::type_identity<std::complex<real>>,
                              std::type_identity<real>>{};
  }
}

/// The accumulator of a range form: the common type of the items and the init, or the output's type if
/// that is a wider one of the same kind. Types that are not numbers follow <numeric>.
template <class Item, class Init, class Output>
constexpr auto range_accumulator() {
  if constexpr (std::same_as<Init, no_init_t>) {
    return range_accumulator<Item, Item, Output>();
  } else if constexpr (!number<Item> || !number<Init>) {
    return std::type_identity<Init>{};
  } else {
    using common = typename decltype(common_number<Item, Init>())::type;
    if constexpr (number<Output>) {
      constexpr bool wider = sizeof(Output) > sizeof(common) || std::same_as<common, bool>;
      constexpr bool alike = std::is_integral_v<Output> == std::is_integral_v<common> &&
                             complex_number<Output> == complex_number<common>;
      return std::type_identity<std::conditional_t<wider && alike, Output, common>>{};
    } else {
      return std::type_identity<common>{};
    }
  }
}

template <class Item, class Init = Item, class Output = void>
using range_accumulator_t = typename decltype(range_accumulator<Item, Init, Output>())::type;

/// An init, converted to the accumulator if one is named.
template <class T = void, class Init>
auto holding(Init init) {
  using held = std::conditional_t<std::is_void_v<T>, Init, T>;
  if constexpr (std::same_as<Init, no_init_t>) {
    return std::optional<T>();
  } else if constexpr (std::is_floating_point_v<held> && arithmetic<Init> && !std::same_as<held, Init>) {
    const ieee_mode mode;  // and volatile keeps the conversion inside it
    const volatile Init from = init;
    const volatile auto to = static_cast<held>(from);
    return std::optional<held>(held{to});
  } else {
    return std::optional<held>(std::in_place, detail::as<held>(std::move(init)));
  }
}

/// The accumulator and the operator as the back ends get them: a built-in on halves computes in float.
template <class T, class Op>
struct computing {
  using native = decltype(native_operator<half_as_float_t<T>>(native_operator<T>(std::declval<Op>())));
  static constexpr bool widens = half_number<T> && builtin<native, float>;

  using type = std::conditional_t<widens, float, T>;

  static auto with(Op op) {
    if constexpr (widens) {
      return native{};
    } else {
      return op;
    }
  }

  static std::optional<type> from(std::optional<T> init) {
    if constexpr (widens) {
      return init ? std::optional(convert<float>(*init)) : std::nullopt;
    } else {
      return init;
    }
  }
};

/// The total of no items that users expect of a built-in. A minimum or a maximum has none.
template <class T, class UserOp>
std::optional<T> total_of_nothing() {
  using Op = decltype(native_operator<T>(std::declval<UserOp>()));
  if constexpr (!number<T> || !builtin_operators::contains<Op> || one_of<Op, minimum, maximum>) {
    return std::nullopt;
  } else if constexpr (one_of<Op, bit_and, log_add_exp>) {
    return identity_of<Op, T>;
  } else {
    return convert<T>(std::same_as<Op, multiplies> ? 1 : 0);
  }
}

/// The same, for a call that needs one.
template <class T, class Op>
T total_of_nothing(const char* function) {
  std::optional<T> total = total_of_nothing<T, Op>();
  if (!total) fail(function, "there are no items, and this operator has no value for that; give an init");
  return std::move(*total);
}

}  // namespace detail
}  // namespace upsweep

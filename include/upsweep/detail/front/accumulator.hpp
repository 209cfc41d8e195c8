// The type that a call computes in, and the values that it starts from.
#pragma once

#include <complex>
#include <concepts>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/core/builtins.hpp"
#include "upsweep/detail/core/inits.hpp"
#include "upsweep/detail/core/numbers.hpp"
#include "upsweep/detail/core/operator_traits.hpp"
#include "upsweep/error.hpp"

namespace upsweep {

/// Stands for an init where there is none, but an operator follows.
struct no_init_t {};
inline constexpr no_init_t no_init;

namespace detail {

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

/// Whether an operator's results may wrap in a narrow integer that the caller did not ask for. A typed one,
/// such as std::plus<std::uint8_t>, does ask.
template <class Op>
concept may_outgrow = std::is_void_v<typename namesake<Op>::operand> &&
                      (!builtin_operator<namesake_t<Op>> || operator_that<namesake_t<Op>, effect::grows>);

/// The accumulator of a range form: the common type of the items and the init, or the output's type if
/// that is a wider one of the same kind. Integers on their way to a floating output have 64 bits. Types that
/// are not numbers follow <numeric>.
template <class Item, class Init, class Output, class Op>
constexpr auto range_accumulator() {
  if constexpr (std::same_as<Init, no_init_t>) {
    return range_accumulator<Item, Item, Output, Op>();
  } else if constexpr (!number<Item> || !number<Init>) {
    return std::type_identity<Init>{};
  } else if constexpr (!number<Output>) {
    return common_number<Item, Init>();
  } else {
    using common = typename decltype(common_number<Item, Init>())::type;
    if constexpr (std::is_integral_v<common> && !std::is_integral_v<Output>) {
      // Any operator but a sum or a product may take unsigned items below zero, as a difference does.
      constexpr bool stays_unsigned =
          std::is_unsigned_v<Item> && std::is_unsigned_v<Init> && builtin_operator<namesake_t<Op>>;
      using wide = std::conditional_t<stays_unsigned, std::uint64_t, std::int64_t>;
      return std::type_identity<std::conditional_t<(sizeof(common) < 8) && may_outgrow<Op>, wide, common>>{};
    } else {
      constexpr bool wider = sizeof(Output) > sizeof(common) || std::same_as<common, bool>;
      constexpr bool alike = std::is_integral_v<Output> == std::is_integral_v<common> &&
                             complex_number<Output> == complex_number<common>;
      return std::type_identity<std::conditional_t<wider && alike, Output, common>>{};
    }
  }
}

template <class Item, class Init = Item, class Output = void, class Op = plus>
using range_accumulator_t = typename decltype(range_accumulator<Item, Init, Output, Op>())::type;

/// An operator that stands where an init could, as in reduce(x, maximum{}). A matrix can be called with two
/// numbers too, but it has a sum.
template <class Op, class Item>
concept operator_for = !std::same_as<Op, Item> && std::is_invocable_v<Op&, const Item&, const Item&> &&
                       !std::is_invocable_v<std::plus<>, Op, Op>;

/// Whatever an operator follows is an init.
template <class Init, class Item, class Op>
concept init_for = !std::same_as<Op, std::plus<>> || !operator_for<Init, Item>;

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

/// The total of no items, for a call that needs one.
template <class T, class Op>
T total_of_nothing(const char* function) {
  std::optional<T> total = total_of_nothing<T, Op>();
  if (!total) fail(function, "there are no items, and this operator has no value for that; give an init");
  return std::move(*total);
}

}  // namespace detail
}  // namespace upsweep

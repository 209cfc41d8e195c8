// The input of an algorithm: one sequence or two, and a transform of their items.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <iterator>
#include <type_traits>

#include "upsweep/operators.hpp"

namespace upsweep::detail {

/// Looser than the standard's concepts, which reject iterators that its own algorithms accept.
template <class I>
concept iterator = requires(I i) {
  *i;
  ++i;
};

template <class I>
concept random_access = std::random_access_iterator<I> ||
                        std::is_convertible_v<typename std::iterator_traits<I>::iterator_category,
                                              std::random_access_iterator_tag>;

template <class I>
concept multi_pass =
    std::forward_iterator<I> ||
    std::is_convertible_v<typename std::iterator_traits<I>::iterator_category, std::forward_iterator_tag>;

template <random_access I>
I advanced(I i, std::size_t count) {
  return i + static_cast<std::iter_difference_t<I>>(count);
}

/// *out = value, with a conversion between numbers spelled out.
template <class O, class T>
UPSWEEP_INLINE void assign(O& out, T&& value) {
  using target = std::remove_reference_t<decltype(*out)>;
  if constexpr (number_conversion<std::remove_cvref_t<T>, target>) {
    *out = convert<std::remove_cv_t<target>>(value);
  } else {
    *out = std::forward<T>(value);
  }
}

struct no_second {};

template <class F, class I, class J>
struct transformed : std::invoke_result<F&, std::iter_reference_t<I>, std::iter_reference_t<J>> {};

template <class F, class I>
struct transformed<F, I, no_second> : std::invoke_result<F&, std::iter_reference_t<I>> {};

/// The items transform(first[i]), or transform(first[i], second[i]).
template <class I, class S, class F = std::identity, class J = no_second>
struct source {
  static constexpr bool is_plain = std::same_as<F, std::identity>;
  static constexpr bool is_zipped = !std::same_as<J, no_second>;
  static constexpr bool is_array = is_plain && std::is_pointer_v<I>;
  static constexpr bool is_indexed =
      random_access<I> && std::same_as<I, S> && (!is_zipped || random_access<J>);

  using reference = typename transformed<F, I, J>::type;
  using value_type = std::conditional_t<is_plain, std::iter_value_t<I>, std::remove_cvref_t<reference>>;

  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(last - first); }

  I first;
  S last;
  F transform{};
  J second{};
};

/// The default transform of two sequences: their product, computed in C.
template <class C>
struct product_in {
  template <class A, class B>
  UPSWEEP_HOST_DEVICE C operator()(const A& a, const B& b) const {
    return static_cast<C>(multiplies{}(static_cast<C>(a), static_cast<C>(b)));
  }
};

}  // namespace upsweep::detail

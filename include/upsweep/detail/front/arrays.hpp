// Arguments that are a view, or a contiguous range for one dimension.
#pragma once

#include <concepts>
#include <iterator>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>

#include "upsweep/detail/abi/job.hpp"
#include "upsweep/view.hpp"

namespace upsweep::detail {

template <class T>
const view<T>& as_view(const view<T>& array) {
  return array;  // NOLINT(bugprone-return-const-ref-from-parameter): callers pass lvalues
}

template <std::ranges::contiguous_range R>
  requires std::ranges::sized_range<R>
auto as_view(R& range) {
  return view(std::ranges::data(range), {std::ranges::size(range)});
}

template <class A>
concept array = requires(A& candidate) { detail::as_view(candidate); };

template <array A>
using element_t = std::remove_cvref_t<decltype(*detail::as_view(std::declval<A&>()).data())>;

template <class A>
concept real_array = array<A> && builtin_element<element_t<A>> && real_number<element_t<A>>;

template <class A>
concept integer_array = real_array<A> && std::is_integral_v<element_t<A>>;

/// Halves, float or double.
template <class A>
concept floating_array = real_array<A> && !integer_array<A>;

/// Integers of 32 or 64 bits.
template <class A>
concept index_array = integer_array<A> && sizeof(element_t<A>) >= 4;

/// Items that may be moved as bytes.
template <class A>
concept plain_array = array<A> && std::is_trivially_copyable_v<element_t<A>>;

template <class R>
concept indexed_range = std::ranges::random_access_range<R> && std::ranges::sized_range<R>;

/// Items as a job holds them. The library sees only the number of those behind an iterator.
template <class I>
any_array as_argument(const char* name, const I& first, std::size_t count) {
  any_array found{.name = name, .size = static_cast<std::int64_t>(count)};
  if constexpr (std::contiguous_iterator<I>) {
    using item = std::iter_value_t<I>;
    found.data = const_cast<item*>(std::to_address(first));
    found.item_bytes = sizeof(item);
    if constexpr (builtin_element<item>) found.type = dtype_of<item>;
  }
  return found;
}

template <indexed_range R>
any_array as_argument(const char* name, R& range) {
  return detail::as_argument(name, std::ranges::begin(range),
                             static_cast<std::size_t>(std::ranges::size(range)));
}

/// The result refers to the view's shape.
template <class T>
any_array as_argument(const char* name, const view<T>& array) {
  any_array found = detail::as_argument(name, array.data(), static_cast<std::size_t>(array.size()));
  found.rank = array.rank();
  found.extents = array.shape().data();
  found.item_strides = array.strides().data();
  return found;
}

template <array A>
any_array as_output(const char* name, A& argument) {
  static_assert(!std::is_const_v<std::remove_pointer_t<decltype(detail::as_view(argument).data())>>,
                "upsweep: an output cannot be const");
  return detail::as_argument(name, argument);
}

}  // namespace upsweep::detail

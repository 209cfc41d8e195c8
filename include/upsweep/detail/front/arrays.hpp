// Arguments that are a view, or a contiguous range for one dimension.
#pragma once

#include <concepts>
#include <ranges>
#include <type_traits>
#include <utility>

#include "upsweep/detail/abi/job.hpp"
#include "upsweep/error.hpp"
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

/// Throws unless the array is in C order, and the back end can reach it.
template <array A>
dense_array dense_input(const auto& backend, const char* name, A& argument) {
  using item = element_t<A>;
  const auto& viewed = detail::as_view(argument);
  require_dense(backend.function, name, viewed);
  dense_array found{name, const_cast<item*>(viewed.data()), viewed.size(), sizeof(item)};
  if constexpr (builtin_element<item>) found.type = dtype_of<item>;
  if (found.size == 0) return found;
  if (found.data == nullptr)
    fail(backend.function, "%s is a null pointer, for %lld items", name, static_cast<long long>(found.size));
  backend.require_access(name, viewed.data());
  return found;
}

template <array A>
dense_array dense_output(const auto& backend, const char* name, A& argument) {
  static_assert(!std::is_const_v<std::remove_pointer_t<decltype(detail::as_view(argument).data())>>,
                "upsweep: an output cannot be const");
  return dense_input(backend, name, argument);
}

}  // namespace upsweep::detail

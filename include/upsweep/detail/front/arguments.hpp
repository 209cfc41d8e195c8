// Checks the caller's iterators and ranges once, at the front, and puts them in one form.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>

#include "upsweep/detail/core/source.hpp"
#include "upsweep/detail/front/accumulator.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {

/// A contiguous iterator as a pointer, and any other as it is.
template <class I>
auto unwrap(I i) {
  if constexpr (std::contiguous_iterator<I>) {
    return std::to_address(i);
  } else {
    return i;
  }
}

template <class I>
void check_not_null(const char* function, const char* argument, const I& first, std::size_t count) {
  if constexpr (std::contiguous_iterator<I>) {
    if (count != 0 && std::to_address(first) == nullptr)
      fail(function, "%s is a null pointer, for %zu items", argument, count);
  }
}

template <random_access I>
void require_in_order(const char* function, const I& first, const I& last) {
  if (last - first < 0)
    fail(function, "last is %lld items before first", static_cast<long long>(first - last));
}

template <class I, class F = std::identity, class J = no_second>
using iterator_source =
    source<decltype(detail::unwrap(std::declval<I>())), decltype(detail::unwrap(std::declval<I>())), F,
           decltype(detail::unwrap(std::declval<J>()))>;

template <class I, class F = std::identity, class J = no_second>
iterator_source<I, F, J> make_source(const char* function, I first, I last, F transform = {}, J second = {}) {
  if constexpr (random_access<I>) {
    require_in_order(function, first, last);
    check_not_null(function, "the input", first, static_cast<std::size_t>(last - first));
    check_not_null(function, "the second input", second, static_cast<std::size_t>(last - first));
  }
  return {detail::unwrap(std::move(first)), detail::unwrap(std::move(last)), std::move(transform),
          detail::unwrap(std::move(second))};
}

/// The second argument of a range form. Two arrays could also be a first and a last.
template <class Next, class R>
concept not_its_end = !std::same_as<std::decay_t<Next>, std::decay_t<R>> || !iterator<std::decay_t<R>>;

template <std::ranges::input_range R, class F = std::identity, class J = no_second>
auto range_source(const char* function, R& range, F transform = {}, J second = {}) {
  if constexpr (std::ranges::random_access_range<R> && std::ranges::sized_range<R>) {
    const auto first = std::ranges::begin(range);
    // Before the end is computed, which for a null pointer is undefined.
    check_not_null(function, "the input", first, static_cast<std::size_t>(std::ranges::size(range)));
    return make_source(function, first, first + std::ranges::distance(range), std::move(transform),
                       std::move(second));
  } else {
    return source<std::ranges::iterator_t<R>, std::ranges::sentinel_t<R>, F, J>{
        std::ranges::begin(range), std::ranges::end(range), std::move(transform), std::move(second)};
  }
}

/// The begin of `other`, once it is known to have an item for each of the input's.
template <std::ranges::forward_range In, std::ranges::forward_range Other>
auto begin_of_partner(const char* function, const char* argument, In& input, Other& other) {
  const auto needed = static_cast<std::ranges::range_difference_t<Other>>(std::ranges::distance(input));
  auto reached = std::ranges::begin(other);
  if constexpr (std::ranges::sized_range<Other>)
    check_not_null(function, argument, reached, static_cast<std::size_t>(std::ranges::size(other)));
  if (const auto missing = std::ranges::advance(reached, needed, std::ranges::end(other)); missing != 0) {
    fail(function, "%s has %lld items, but the input has %lld", argument,
         static_cast<long long>(needed - missing), static_cast<long long>(needed));
  }
  return std::ranges::begin(other);
}

/// An output may be the input itself, and otherwise shares no byte with it.
template <class In, class Out>
void check_overlap(const char* function, const In* in, const Out* out, std::size_t count) {
  const auto from = reinterpret_cast<std::uintptr_t>(in);
  const auto to = reinterpret_cast<std::uintptr_t>(out);
  const std::size_t in_bytes = count * sizeof(In);
  const std::size_t out_bytes = count * sizeof(Out);
  if (from >= to + out_bytes || to >= from + in_bytes || (from == to && in_bytes == out_bytes)) return;
  fail(function,
       "the output (%zu bytes at %#zx) partly overlaps the input (%zu bytes at %#zx); they must be the same "
       "or apart",
       out_bytes, to, in_bytes, from);
}

/// Calls write(output) for an output with an item for each of the input's, and returns where it ended.
template <class Source, class O, class Write>
O with_output(const char* function, const Source& input, O out, Write write) {
  if constexpr (std::contiguous_iterator<O>) {
    auto* const first = std::to_address(out);
    if constexpr (std::is_pointer_v<decltype(input.first)> && Source::is_indexed) {
      check_not_null(function, "the output", first, input.size());
      check_overlap(function, input.first, first, input.size());
    }
    return out + (write(first) - first);
  } else {
    return write(std::move(out));
  }
}

/// A plain product of numbers is computed in their common type with the accumulator T. Any other
/// transform of two sequences is returned as it is.
template <class T, class I, class J, class F>
auto native_product(F transform) {
  using A = std::iter_value_t<I>;
  using B = std::iter_value_t<J>;
  if constexpr (real_number<T> && real_number<A> && real_number<B> &&
                one_of<F, multiplies, std::multiplies<>, std::multiplies<T>>) {
    return product_in<
        std::conditional_t<std::same_as<F, std::multiplies<T>>, half_as_float_t<T>,
                           std::common_type_t<half_as_float_t<T>, half_as_float_t<A>, half_as_float_t<B>>>>{};
  } else if constexpr (complex_number<A> && std::same_as<A, B>) {
    return native_operator<A>(std::move(transform));
  } else {
    return transform;
  }
}

template <class T, class I, class J, class F>
using product_source = iterator_source<I, decltype(native_product<T, I, J>(std::declval<F>())), J>;

}  // namespace upsweep::detail

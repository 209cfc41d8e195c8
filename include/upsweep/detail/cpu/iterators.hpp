// Loads and stores over iterators, for the CPU engines.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <iterator>
#include <type_traits>
#include <utility>

#include "upsweep/detail/core/source.hpp"

namespace upsweep::detail {

/// The form in which an item meets the operator.
template <class T, class Op, class Source>
constexpr auto leaf_type() {
  using reference = typename Source::reference;
  using value = typename Source::value_type;
  using first_iterator = decltype(Source::first);
  constexpr bool outlives_increment =
      std::is_reference_v<std::iter_reference_t<first_iterator>> && multi_pass<first_iterator>;

  if constexpr ((arithmetic<value> && std::is_convertible_v<value, T>) || number_conversion<value, T>) {
    return std::type_identity<T>{};
  } else if constexpr (std::is_reference_v<reference> && ((Source::is_plain && outlives_increment) ||
                                                          !std::constructible_from<value, reference>)) {
    return std::conditional_t<std::is_invocable_v<Op&, reference&, reference&>, std::type_identity<reference>,
                              std::type_identity<T>>{};
  } else {
    return std::conditional_t<std::is_invocable_v<Op&, value&, value&> ||
                                  std::is_invocable_v<Op&, value, value>,
                              std::type_identity<value>, std::type_identity<T>>{};
  }
}

template <class T, class Op, class Source>
using leaf_t = typename decltype(leaf_type<T, Op, Source>())::type;

/// Reads a source up to its end, as leaves.
template <class Leaf, class I, class S, class F, class J>
class source_reader {
 public:
  source_reader(I first, S last, F& transform, J second)
      : first_(std::move(first)),
        last_(std::move(last)),
        transform_(&transform),
        second_(std::move(second)) {}

  [[nodiscard]] std::size_t ahead() const {
    if constexpr (random_access<I> && std::same_as<I, S>) {
      return static_cast<std::size_t>(last_ - first_);
    } else {
      return first_ == last_ ? 0 : 1;
    }
  }

  /// The leaves that are left, if they are an array of Ts, and otherwise null.
  template <class T>
  [[nodiscard]] const T* array() const {
    if constexpr (std::same_as<F, std::identity> && one_of<I, T*, const T*>) {
      return first_;
    } else {
      return nullptr;
    }
  }

  UPSWEEP_INLINE Leaf next() {
    Leaf leaf = read();
    ++first_;
    if constexpr (!std::same_as<J, no_second>) ++second_;
    if constexpr (std::is_rvalue_reference_v<Leaf>) {
      return std::move(leaf);
    } else {
      return leaf;
    }
  }

 private:
  UPSWEEP_INLINE Leaf read() {
    if constexpr (std::same_as<F, std::identity> && number<Leaf>) {
      return detail::as<Leaf>(*first_);
    } else if constexpr (std::same_as<F, std::identity>) {
      return static_cast<Leaf>(*first_);
    } else if constexpr (std::same_as<J, no_second>) {
      return static_cast<Leaf>(std::invoke(*transform_, *first_));
    } else {
      return static_cast<Leaf>(std::invoke(*transform_, *first_, *second_));
    }
  }

  I first_;
  S last_;
  F* transform_;
  [[no_unique_address]] J second_;
};

template <class Leaf, class I, class S, class F, class J>
source_reader<Leaf, I, S, F, J> read_all(source<I, S, F, J>& input) {
  return {std::move(input.first), std::move(input.last), input.transform, std::move(input.second)};
}

/// Reads any run of an indexed source.
template <class Leaf, class Source>
struct source_load {
  [[nodiscard]] auto read(std::size_t first, std::size_t count) const {
    using I = decltype(input->first);
    using J = decltype(input->second);
    J second = input->second;
    if constexpr (Source::is_zipped) second = detail::advanced(second, first);
    return source_reader<Leaf, I, I, decltype(input->transform), J>(
        detail::advanced(input->first, first), detail::advanced(input->first, first + count),
        input->transform, second);
  }

  Source* input;
};

template <class O>
struct iterator_writer {
  UPSWEEP_INLINE void put(auto&& value) {
    detail::assign(out, std::forward<decltype(value)>(value));
    ++out;
  }

  O out;
};

template <class O>
struct iterator_store {
  [[nodiscard]] iterator_writer<O> write(std::size_t first) const { return {detail::advanced(out, first)}; }

  O out;
};

/// An output that threads may write at once. Behind a proxy, as in vector<bool>, items may share a word.
template <class O>
concept shareable_output = random_access<O> && std::is_lvalue_reference_v<std::iter_reference_t<O>>;

}  // namespace upsweep::detail

// Arrays of several dimensions, and their axes.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <span>
#include <type_traits>

#include "upsweep/detail/core/layout.hpp"

namespace upsweep {

/// The most dimensions that a view may have.
inline constexpr int max_rank = detail::most_dimensions;

namespace detail {

/// One integer per dimension, from braces or from any range. Throws past max_rank.
class UPSWEEP_API per_dimension {
 public:
  // NOLINTBEGIN(google-explicit-constructor): callers never name this type
  template <std::integral... Integers>
  per_dimension(Integers... values) {
    (append(static_cast<std::int64_t>(values)), ...);
  }

  template <std::ranges::input_range R>
    requires std::integral<std::ranges::range_value_t<R>>
  per_dimension(const R& values) {
    for (const auto value : values) append(static_cast<std::int64_t>(value));
  }
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] std::span<const std::int64_t> values() const { return {values_.data(), size_}; }
  std::span<std::int64_t> values() { return {values_.data(), size_}; }

 private:
  void append(std::int64_t value);

  std::array<std::int64_t, max_rank> values_{};
  std::size_t size_ = 0;
};

/// The part of a view that does not depend on its type.
class UPSWEEP_API strided_shape {
 public:
  explicit strided_shape(const per_dimension& shape);
  strided_shape(const per_dimension& shape, const per_dimension& strides);

  [[nodiscard]] int rank() const { return static_cast<int>(shape().size()); }
  [[nodiscard]] std::span<const std::int64_t> shape() const { return shape_.values(); }
  [[nodiscard]] std::span<const std::int64_t> strides() const { return strides_.values(); }

  /// The number of items.
  [[nodiscard]] std::int64_t size() const { return size_; }

 private:
  strided_shape(const per_dimension& shape, const per_dimension& strides, bool checks_reach);

  per_dimension shape_;
  per_dimension strides_;
  std::int64_t size_ = 1;
};

}  // namespace detail

/// A shape for your own host or GPU memory. Item (i, j, ...) is data[i * strides[0] + j * strides[1] +
/// ...]. The constructors throw std::invalid_argument for a negative extent, more than max_rank of them, or
/// a size or an offset that does not fit 63 bits.
///
///     view(data, {rows, columns})                 in C order
///     view(data, {rows, columns}, {1, rows})      with strides, counted in items
template <class T>
class view : public detail::strided_shape {
 public:
  view(T* data, const detail::per_dimension& shape) : strided_shape(shape), data_(data) {}
  view(T* data, const detail::per_dimension& shape, const detail::per_dimension& strides)
      : strided_shape(shape, strides), data_(data) {}

  view(T* data, std::integral auto rows, std::integral auto columns) = delete;  // a shape goes in braces

  template <class Mutable>
    requires std::same_as<const Mutable, T>
  view(const view<Mutable>& other)  // NOLINT(google-explicit-constructor): as T* to const T*
      : strided_shape(other), data_(other.data()) {}

  [[nodiscard]] T* data() const { return data_; }

 private:
  T* data_;
};

/// An axis, and the way in which a scan goes along it. An int converts to it; a negative one counts from the
/// last axis.
class axis {
 public:
  constexpr axis(int index) : index_(index) {}  // NOLINT(google-explicit-constructor)

  template <class T>
    requires std::floating_point<T> || std::same_as<T, bool>
  explicit(false) axis(T) = delete;  // an init or a flag in the wrong place

  /// The same axis, walked from its other end.
  [[nodiscard]] constexpr axis reversed() const {
    axis turned = *this;
    turned.is_reversed_ = !is_reversed_;
    return turned;
  }

  /// The same axis in the sequential order, which is that of a plain loop. Only the built-in operators and
  /// linear_recurrence take it.
  [[nodiscard]] constexpr axis sequential() const {
    axis ordered = *this;
    ordered.is_sequential_ = true;
    return ordered;
  }

  [[nodiscard]] constexpr int index() const { return index_; }
  [[nodiscard]] constexpr bool is_reversed() const { return is_reversed_; }
  [[nodiscard]] constexpr bool is_sequential() const { return is_sequential_; }

 private:
  int index_;
  bool is_reversed_ = false;
  bool is_sequential_ = false;
};

}  // namespace upsweep

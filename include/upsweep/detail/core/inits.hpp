// The values on the host that a scan starts from: its init, and the total of no items.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "upsweep/detail/core/builtins.hpp"

namespace upsweep::detail {

template <class T>
const T* address_of(const std::optional<T>& value) {
  return value ? std::addressof(*value) : nullptr;
}

/// A value in the form that the kernel for (Op, T) takes it.
template <class Op, class T>
std::optional<kernel_t<Op, T>> for_kernel(const T* value) {
  return value != nullptr ? std::optional(convert<kernel_t<Op, T>>(*value)) : std::nullopt;
}

/// Only a built-in has one, and not all of them do.
template <class T, class UserOp>
std::optional<T> total_of_nothing() {
  using Op = decltype(native_operator<T>(std::declval<UserOp>()));
  if constexpr (number<T> && builtin_operator<Op>) {
    if (constexpr constant total = facts_of<Op>.of_nothing; total != constant::none)
      return convert<T>(constant_as<std::conditional_t<arithmetic<T>, T, float>>(total));
  }
  return std::nullopt;
}

/// Where the lines of a job start from. Either may be null.
template <class T>
struct line_start {
  const T* init = nullptr;
  const T* of_empty = nullptr;  // the total of a line or a segment that has no item
};

}  // namespace upsweep::detail

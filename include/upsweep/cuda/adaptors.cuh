// Fits the caller's types to the GPU engine, for everything that is not a built-in.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "upsweep/core/source.hpp"
#include "upsweep/cuda/engine.cuh"

namespace upsweep::detail {

struct pass_through {
  template <class T>
  UPSWEEP_DEVICE const T& operator()(const T& value) const {
    return value;
  }
};

/// The source's items, each converted to a T.
template <class T, class I, class F, class J>
auto load_as(const source<I, I, F, J>& input) {
  const iterator_load<I> first{input.first};
  if constexpr (!std::same_as<J, no_second>) {
    auto transform = native_operator<void>(input.transform);
    return zip_load<T, decltype(transform), iterator_load<I>, iterator_load<J>>{first, {input.second}, transform};
  } else if constexpr (!std::same_as<F, std::identity>) {
    return transform_load<T, F, iterator_load<I>>{first, input.transform};
  } else if constexpr (!std::same_as<T, std::iter_value_t<I>>) {
    return transform_load<T, pass_through, iterator_load<I>>{first, {}};
  } else {
    return first;
  }
}

/// <numeric> lets items be of a type that only the operator can turn into a T. The engine has one
/// type for all nodes, so it carries this.
template <class Item, class T>
struct item_or_total {
  UPSWEEP_HOST_DEVICE explicit item_or_total(const Item& leaf) : item(leaf), is_item(true) {}
  UPSWEEP_HOST_DEVICE explicit item_or_total(const T& sum) : total(sum), is_item(false) {}

  /// Every prefix is a total, since such a scan has an init.
  UPSWEEP_DEVICE operator T() const { return total; }  // NOLINT(google-explicit-constructor)

  union {
    Item item;
    T total;
  };
  bool is_item;
};

/// An item is never followed by a total: its sibling is an item too.
template <class Op>
struct on_item_or_total {
  template <class Item, class T>
  UPSWEEP_DEVICE item_or_total<Item, T> operator()(const item_or_total<Item, T>& a, const item_or_total<Item, T>& b) {
    return item_or_total<Item, T>(a.is_item   ? static_cast<T>(op(a.item, b.item))
                                  : b.is_item ? static_cast<T>(op(a.total, b.item))
                                              : static_cast<T>(op(a.total, b.total)));
  }

  Op op;
};

template <emit What, class T, class Source, class O, class Op>
void launch_custom(const char* function, const gpu& policy, const Source& input, O out, Op op, const std::optional<T>& init) {
  const auto run = [&]<class Node>(auto node_op, const std::optional<Node>& start) {
    const scan_store<iterator_output<O, Node>, std::integral_constant<emit, What>> store{{out}, {}};
    launch_scan(function, policy, input.size(), load_as<Node>(input), node_op, store, start ? &*start : nullptr);
  };
  using item = typename Source::value_type;
  if constexpr (std::is_convertible_v<item, T> || !std::is_invocable_v<Op&, const item&, const item&>) {
    run(op, init);
  } else {
    run(on_item_or_total<Op>{op}, std::optional<item_or_total<item, T>>(*init));
  }
}

template <class T, class Source, class O, class Op>
void launch_custom_differences(const char* function, const gpu& policy, const Source& input, O out, Op op) {
  using result = std::conditional_t<std::is_pointer_v<O>, std::remove_pointer_t<O>, std::invoke_result_t<Op&, const T&, const T&>>;
  const difference_store<iterator_output<O, result>, result, Op> store{{out}, op};
  launch_scan(function, policy, input.size(), load_as<T>(input), take_later{}, store, nullptr);
}

}  // namespace upsweep::detail

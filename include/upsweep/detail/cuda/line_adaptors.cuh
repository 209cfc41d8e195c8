// Fits the caller's types to the kernel for lines, for everything that is not a built-in.
#pragma once

#include <concepts>
#include <optional>
#include <type_traits>

#include "upsweep/detail/cuda/adaptors.cuh"
#include "upsweep/detail/cuda/launch_lines.cuh"

namespace upsweep::detail {

template <class Node, class I>
struct item_load {
  template <class F>
  UPSWEEP_DEVICE bool with_array(F f) const {
    if constexpr (one_of<I, Node*, const Node*>) return f(static_cast<const Node*>(first));
    return false;
  }

  UPSWEEP_DEVICE void prefetch(std::size_t index, unsigned count) const {
    iterator_load<I>{first}.prefetch(index, count);
  }

  template <unsigned N>
  UPSWEEP_DEVICE items<Node, N> gather(const items<offset_pair, N>& offsets) const {
    items<Node, N> values;
#pragma unroll
    for (unsigned k = 0; k < N; ++k) values[k] = static_cast<Node>(first[offsets[k].first]);
    return values;
  }

  I first;
};

template <class Node, class Output>
struct item_store {
  template <class F>
  UPSWEEP_DEVICE bool with_array(F f) const {
    if constexpr (std::same_as<Output, iterator_output<Node*, Node>>) return f(output.first);
    return false;
  }

  UPSWEEP_DEVICE void put(offset_pair offset, const Node& value) const { output.put(offset.first, value); }

  Output output;
};

template <class T, class I, class O, class Op>
void launch_custom_lines(const line_job& job, const gpu& policy, I in, O out, Op op, line_start<T> start) {
  static_assert(std::is_trivially_copyable_v<T>, "upsweep: a value on the GPU must be trivially copyable");
  auto callable = device_operator<T>(op);
  if constexpr (fits_registers<T>) {
    launch_lines<T>(job, policy, item_load<T, I>{in}, callable, item_store<T, iterator_output<O, T>>{{out}},
                    start);
  } else {
    using node = boxed<T>;
    const auto box = [](const T* value) {
      return value != nullptr ? std::optional<node>(std::in_place, *value) : std::nullopt;
    };
    launch_lines<node>(job, policy, item_load<node, I>{in}, on_boxed<decltype(callable)>{callable},
                       item_store<node, unwrapping_output<O, T>>{{{out}}},
                       {address_of(box(start.init)), address_of(box(start.of_empty))});
  }
}

/// The operator and the iterator of a head's test serve the host too, so nvcc would not check them. From
/// here, one that is for the host alone is an error.
template <class IsHead>
struct device_head {
  UPSWEEP_DEVICE bool operator()(std::int64_t item) const {
    if constexpr (!IsHead::is_by_keys) {
      return static_cast<bool>(is_head.items[item]);
    } else if constexpr (std::same_as<decltype(is_head.test), same_key>) {
      return !(is_head.items[item - 1] == is_head.items[item]);
    } else {
      return !is_head.test(is_head.items[item - 1], is_head.items[item]);
    }
  }

  IsHead is_head;
};

template <class IsHead>
void launch_custom_marking(const void* marking, const IsHead& is_head) {
  launch_marking(*static_cast<const gpu_marking*>(marking), device_head<IsHead>{is_head});
}

}  // namespace upsweep::detail

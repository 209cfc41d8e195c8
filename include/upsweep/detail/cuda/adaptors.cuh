// Fits the caller's types to the GPU engine, for everything that is not a built-in.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <new>
#include <optional>
#include <type_traits>

#include "upsweep/detail/core/inits.hpp"
#include "upsweep/detail/core/source.hpp"
#include "upsweep/detail/cuda/launch_scan.cuh"

namespace upsweep::detail {

/// Our operators serve the host too, so nvcc only warns if they meet a type whose own operators are
/// for the host alone, such as std::complex, and then drops the call. From here it is an error.
template <class Op>
struct device_only {
  template <class A, class B>
  UPSWEEP_DEVICE auto operator()(const A& a, const B& b) const {
    if constexpr (std::same_as<Op, plus>) {
      return a + b;
    } else if constexpr (std::same_as<Op, multiplies>) {
      return a * b;
    } else if constexpr (std::same_as<Op, minus>) {
      return a - b;
    } else if constexpr (one_of<Op, minimum, maximum> && !half_number<A>) {
      return (std::same_as<Op, minimum> ? b < a : a < b) ? b : a;
    } else if constexpr (std::same_as<Op, bit_and>) {
      return a & b;
    } else if constexpr (std::same_as<Op, bit_or>) {
      return a | b;
    } else if constexpr (std::same_as<Op, bit_xor>) {
      return a ^ b;
    } else {
      return Op{}(a, b);  // it takes only numbers, all of which kernels can use
    }
  }
};

/// The form of `op` that a kernel calls on the given types.
template <class... Operands, class Op>
auto device_operator(Op op) {
  if constexpr ((builtin_operator<Op> || std::same_as<Op, minus>) && !(arithmetic<Operands> && ...)) {
    return device_only<Op>{};
  } else {
    return op;
  }
}

/// The source's items, each converted to a T.
template <class T, class I, class F, class J>
auto load_as(const source<I, I, F, J>& input) {
#ifdef __CUDACC_EXTENDED_LAMBDA__
  static_assert(
      !__nv_is_extended_device_lambda_closure_type(F) ||
          __nv_is_extended_device_lambda_with_preserved_return_type(F),
      "upsweep: the host cannot see what a __device__ lambda returns. Give the transform a trailing "
      "return type, or make it __host__ __device__.");
#endif
  const iterator_load<I> first{input.first};
  if constexpr (!std::same_as<J, no_second>) {
    auto transform =
        device_operator<std::iter_value_t<I>, std::iter_value_t<J>>(native_operator<void>(input.transform));
    return zip_load<T, decltype(transform), iterator_load<I>, iterator_load<J>>{
        first, {input.second}, transform};
  } else if constexpr (!std::same_as<F, std::identity>) {
    return transform_load<T, F, iterator_load<I>>{first, input.transform};
  } else if constexpr (!std::same_as<T, std::iter_value_t<I>> || !iterator_load<I>::stages) {
    return transform_load<T, pass_through, iterator_load<I>>{first, {}};
  } else {
    return first;
  }
}

/// Items of another type than T, unless they are numbers, meet the operator as they are. The engine has one
/// type for all nodes, so it carries this.
template <class Item, class T>
struct item_or_total {
  UPSWEEP_HOST_DEVICE explicit item_or_total(const Item& leaf) : item(leaf), is_item(true) {}
  UPSWEEP_HOST_DEVICE explicit item_or_total(const T& sum) : total(sum), is_item(false) {}

  /// Every prefix is a total, since such a scan has an init.
  [[nodiscard]] UPSWEEP_DEVICE const T& get() const { return total; }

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
  UPSWEEP_DEVICE item_or_total<Item, T> operator()(const item_or_total<Item, T>& a,
                                                   const item_or_total<Item, T>& b) {
    return item_or_total<Item, T>(a.is_item   ? static_cast<T>(op(a.item, b.item))
                                  : b.is_item ? static_cast<T>(op(a.total, b.item))
                                              : static_cast<T>(op(a.total, b.total)));
  }

  Op op;
};

/// A kernel copies values and calls its operator in dozens of places. With a large type inlined into
/// each, byte by byte, it compiles for minutes. So such a type travels as aligned vectors.
template <class T>
struct boxed {
  template <class Item>
    requires(!std::same_as<Item, boxed>)
  __host__ __device__ __noinline__ explicit boxed(const Item& item) {
    new (vectors) T(item);
  }

  [[nodiscard]] UPSWEEP_DEVICE const T& get() const { return *reinterpret_cast<const T*>(vectors); }

  alignas(T) alignas(uint4) uint4 vectors[(sizeof(T) + sizeof(uint4) - 1) / sizeof(uint4)];
};

/// What a T takes in a frontier.
template <class T>
inline constexpr std::size_t custom_node_bytes = fits_registers<T> ? sizeof(T) : sizeof(boxed<T>);

template <class Op>
struct on_boxed {
  template <class T>
  __device__ __noinline__ boxed<T> operator()(const boxed<T>& a, const boxed<T>& b) {
    return boxed<T>(static_cast<T>(op(a.get(), b.get())));
  }

  Op op;
};

/// Writes a wrapped value as the T in it.
template <class O, class T>
struct unwrapping_output {
  static constexpr unsigned widest_bytes = sizeof(T);

  template <class Node>
  __device__ __noinline__ void put(std::int64_t index, const Node& node) const {
    inner.put(index, node.get());
  }

  template <class Share, class Values, class Extent>
  UPSWEEP_DEVICE void write(std::int64_t origin, Share share, const Values& values,
                            const Extent& extent) const {
    put_each(*this, origin, share, values, extent);
  }

  iterator_output<O, T> inner;
};

template <emit What, class T, class Source, class O, class Op>
void launch_custom(const char* function, const gpu& policy, const Source& input, O out, Op op,
                   const std::optional<T>& init, const resume_point& resume) {
  static_assert(std::is_trivially_copyable_v<T>, "upsweep: a value on the GPU must be trivially copyable");
  const auto run = [&]<class Node, class Output>(std::type_identity<Node>, auto node_op, Output output) {
    const std::optional<Node> start = init ? std::optional<Node>(std::in_place, *init) : std::nullopt;
    launch_scan(function, policy, input.size(), load_as<Node>(input), node_op,
                scan_store<Output, std::integral_constant<emit, What>>{output, {}}, address_of(start),
                resume);
  };
  using item = typename Source::value_type;
  constexpr bool converts = std::same_as<item, T> || number_conversion<item, T> ||
                            (real_number<item> && std::is_convertible_v<item, T>);
  auto callable = device_operator<T, std::conditional_t<converts, T, item>>(op);
  using Callable = decltype(callable);
  if constexpr (std::conjunction_v<std::bool_constant<!converts>,
                                   std::is_invocable<Op&, const item&, const item&>>) {
    run(std::type_identity<item_or_total<item, T>>{}, on_item_or_total<Callable>{callable},
        unwrapping_output<O, T>{{out}});
  } else if constexpr (!fits_registers<T>) {
    run(std::type_identity<boxed<T>>{}, on_boxed<Callable>{callable}, unwrapping_output<O, T>{{out}});
  } else {
    run(std::type_identity<T>{}, callable, iterator_output<O, T>{out});
  }
}

template <class T, class Source, class O, class Op>
void launch_custom_differences(const char* function, const gpu& policy, const Source& input, O out, Op op) {
  static_assert(std::is_trivially_copyable_v<T>, "upsweep: a value on the GPU must be trivially copyable");
  using result = std::conditional_t<std::is_pointer_v<O>, std::remove_pointer_t<O>,
                                    std::invoke_result_t<Op&, const T&, const T&>>;
  const difference_store<iterator_output<O, result>, result, decltype(device_operator<T>(op))> store{
      {out}, device_operator<T>(op)};
  launch_scan(function, policy, input.size(), load_as<T>(input), take_later{}, store, nullptr);
}

}  // namespace upsweep::detail

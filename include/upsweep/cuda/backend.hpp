// The GPU back end as the algorithms see it. Built-ins go to the library, under any compiler.
// Everything else instantiates a kernel, which takes nvcc.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <optional>
#include <type_traits>

#include "upsweep/compiled/gpu.hpp"
#include "upsweep/core/source.hpp"

#ifdef __CUDACC__
#include "upsweep/cuda/adaptors.cuh"
#endif

namespace upsweep::detail {

#ifndef __CUDACC__
template <class... Ts>
void needs_nvcc() {
  static_assert(sizeof...(Ts) == 0,
                "upsweep: the library has no GPU kernel for this operator, transform, type or iterator. "
                "Compile this file with nvcc, or pass pointers to a built-in type and a built-in operator.");
}

template <emit What, class... Ts>
void launch_custom(const Ts&... /*arguments*/) {
  needs_nvcc<Ts...>();
}

template <class T, class... Ts>
void launch_custom_differences(const Ts&... /*arguments*/) {
  needs_nvcc<Ts...>();
}
#endif

class gpu_backend {
 public:
  gpu_backend(const char* name, const gpu& policy) : function(name), policy_(policy) {}

  template <bool Exclusive, class T, class Source, class O, class Op>
  O scan(Source input, O out, Op op, std::optional<T> init) const {
    if (check(input) != 0) {
      require_access("the output", out);
      run<Exclusive ? emit::exclusive : emit::inclusive>(input, out, native_operator<T>(op), init);
    }
    return detail::advanced(out, input.size());
  }

  /// Empty if there is neither an item nor an init. Waits for the stream.
  template <class T, class Source, class Op>
  std::optional<T> reduce(Source input, Op op, std::optional<T> init) const {
    if (check(input) == 0) return init;
    require_no_capture(function, policy_);
    const gpu_scratch result(function, policy_, sizeof(T));
    run<emit::total>(input, static_cast<T*>(result.data()), native_operator<T>(op), init);
    std::array<std::byte, sizeof(T)> bytes{};
    result.read(bytes.data());
    return std::bit_cast<T>(bytes);
  }

  /// There must be an item or an init.
  template <class T, class Source, class O, class Op>
  void reduce_into(Source input, O out, Op op, std::optional<T> init) const {
    check(input);
    require_access("the output", out);
    run<emit::total>(input, out, native_operator<T>(op), init);
  }

  template <class T, class Source, class O, class UserOp>
  O adjacent_difference(Source input, O out, UserOp user_op) const {
    if (check(input) == 0) return out;
    require_access("the output", out);
    auto op = native_operator<T>(user_op);
    // Narrow integers are subtracted as ints, as C++ would.
    using promoted = std::conditional_t<std::is_integral_v<T> && sizeof(T) < sizeof(int), int, T>;
    if constexpr (std::same_as<decltype(op), minus> && Source::is_array &&
                  is_builtin<promoted, Source, O, plus>) {
      gpu_adjacent_difference(job(input, out, std::optional<promoted>()));
    } else {
      launch_custom_differences<T>(function, policy_, input, out, op);
    }
    return detail::advanced(out, input.size());
  }

  const char* function;

 private:
  template <class I, class T>
  static constexpr bool is_builtin_array = std::is_pointer_v<I> && builtin_input<std::remove_pointer_t<I>, T>;

  template <class T, class Source, class O, class Op>
  static constexpr bool is_builtin =
      builtin<Op, T> && is_builtin_array<decltype(Source::first), T> && is_builtin_array<O, double>;

  template <class I>
  void require_access(const char* argument, const I& first) const {
    static_assert(random_access<I>, "upsweep: the GPU needs random-access iterators");
    if constexpr (std::is_pointer_v<I>) require_gpu_access(function, argument, first);
  }

  /// Returns the number of items.
  template <class Source>
  std::size_t check(const Source& input) const {
    static_assert(Source::is_indexed, "upsweep: the GPU needs random-access iterators");
    if (input.size() == 0) {
      current_gpu(function);
    } else {
      require_access("the input", input.first);
      if constexpr (Source::is_zipped) require_access("the second input", input.second);
    }
    return input.size();
  }

  template <class T, class Source, class Element>
  gpu_job job(const Source& input, Element* out, const std::optional<T>& init) const {
    return {.function = function,
            .policy = policy_,
            .accumulator = dtype_of<T>,
            .count = input.size(),
            .input = {input.first, dtype_of<std::iter_value_t<decltype(input.first)>>},
            .output = {out, dtype_of<Element>},
            .init = init ? &*init : nullptr};
  }

  template <emit What, class T, class Source, class O, class Op>
  void run(const Source& input, O out, Op op, const std::optional<T>& init) const {
    constexpr bool is_dot_product = std::same_as<decltype(input.transform), product_in<T>> &&
                                    std::same_as<Op, plus> && is_builtin_array<decltype(input.second), T>;
    if constexpr (is_builtin<T, Source, O, Op> && Source::is_plain) {
      gpu_scan(job(input, out, init), opcode_of<Op>, What);
    } else if constexpr (is_builtin<T, Source, O, Op> && is_dot_product) {
      gpu_dot_product(job(input, out, init),
                      {input.second, dtype_of<std::iter_value_t<decltype(input.second)>>});
    } else {
      launch_custom<What>(function, policy_, input, out, op, init);
    }
  }

  gpu policy_;
};

}  // namespace upsweep::detail

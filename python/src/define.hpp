// The two ways to the body of a binding: from Python's arguments, and from the words that XLA keeps for it.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "call.hpp"

namespace upsweep::detail::python {

/// What Python passes for a body's parameter.
template <class T>
struct from_python {
  using type = T;
  static T get(const T& given) { return given; }
};

template <one_of<input_tensor, output_tensor> T>
struct from_python<T> {
  using type = std::conditional_t<std::is_same_v<T, input_tensor>, input_array, output_array>;
  static T get(const type& given) { return {tensor_of(given)}; }
};

template <class T>
struct from_python<std::optional<T>> {
  using type = std::optional<typename from_python<T>::type>;
  static std::optional<T> get(const type& given) {
    return given ? std::optional(from_python<T>::get(*given)) : std::nullopt;
  }
};

template <>
struct from_python<raw_bytes> {
  using type = nb::bytes;
  static raw_bytes get(const type& given) {
    return {static_cast<const std::byte*>(given.data()), given.size()};
  }
};

/// In Python, `body` has the public function's name and the `gpu` of a call in place of its first argument.
template <class Result, class... Args>
void define(nb::module_& module, const char* name, Result (*body)(call&, Args...)) {
  module.def(name, [body](const char* function, nb::tuple gpu,
                          const typename from_python<std::remove_cvref_t<Args>>::type&... arguments) {
    call on(function, std::move(gpu));
    return body(on, from_python<std::remove_cvref_t<Args>>::get(arguments)...);
  });
}

/// Reads what `_words` in _libraries/xla.py wrote. A number is one word, and an array its index or -1. Text
/// and bytes are their length, and then padded with at least one zero.
class word_reader {
 public:
  word_reader(std::span<const std::int64_t> words, std::span<const nb::dlpack::dltensor> arrays)
      : words_(words), arrays_(arrays) {}

  template <class T>
  T read() {
    const std::int64_t word = take(1).front();
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(word);
    } else if constexpr (std::is_same_v<T, double>) {
      return std::bit_cast<double>(word);
    } else if constexpr (one_of<T, input_tensor, output_tensor>) {
      return {array(word)};
    } else if constexpr (one_of<T, optional_input, optional_output>) {
      return word < 0 ? T{} : T{{array(word)}};
    } else {
      const auto size = static_cast<std::size_t>(word);
      const void* const data = take(size / sizeof(word) + 1).data();
      if constexpr (std::is_same_v<T, raw_bytes>) {
        return {static_cast<const std::byte*>(data), size};
      } else {
        return static_cast<const char*>(data);
      }
    }
  }

 private:
  std::span<const std::int64_t> take(std::size_t count) {
    if (count > words_.size()) refuse();
    return std::exchange(words_, words_.subspan(count)).first(count);
  }

  [[nodiscard]] const nb::dlpack::dltensor& array(std::int64_t index) const {
    if (static_cast<std::size_t>(index) >= arrays_.size()) refuse();
    return arrays_[static_cast<std::size_t>(index)];
  }

  [[noreturn]] static void refuse() {
    fail("jax", "this program was compiled with another release of upsweep");
  }

  std::span<const std::int64_t> words_;
  std::span<const nb::dlpack::dltensor> arrays_;
};

/// By name. It is filled when the module is imported.
inline std::map<std::string_view, std::function<void(call&, word_reader&)>> compiled_kernels;

/// As `define`, for a body that XLA can call too.
template <class... Args>
void define_kernel(nb::module_& module, const char* name, void (*body)(call&, Args...)) {
  define(module, name, body);
  compiled_kernels[name] = [body](call& on, word_reader& words) {
    std::apply(body, std::tuple<call&, std::remove_cvref_t<Args>...>{
                         on, words.read<std::remove_cvref_t<Args>>()...});
  };
}

}  // namespace upsweep::detail::python

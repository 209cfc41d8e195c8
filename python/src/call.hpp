// One call from Python: its arrays, which come through DLPack, and where it runs.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "gil.hpp"
#include "upsweep/detail/abi/gpu_runtime.hpp"
#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail::python {

namespace nb = nanobind;

using input_array = nb::ndarray<nb::ro>;
using output_array = nb::ndarray<>;
using optional_input = std::optional<input_array>;
using optional_output = std::optional<output_array>;

/// 0 for none.
inline std::atomic<int> thread_limit = 0;

enum class data_errors : std::uint8_t { impossible, thrown };

class call {
 public:
  /// `gpu` is empty, or the framework's stream, a function that allocates an array of bytes on it, and
  /// whether the call must wait for that stream.
  call(const char* name, nb::tuple gpu) : function(name), gpu_(std::move(gpu)) {}

  /// Throws unless the array is of a built-in type, and on the same device as the others. The result borrows
  /// its shape.
  template <class... Traits>
  any_array take(const char* name, const nb::ndarray<Traits...>& array) {
    return describe(name, {const_cast<void*>(static_cast<const void*>(array.data())),
                           {array.device_type(), array.device_id()},
                           static_cast<std::int32_t>(array.ndim()),
                           array.dtype(),
                           const_cast<std::int64_t*>(array.shape_ptr()),
                           const_cast<std::int64_t*>(array.stride_ptr())});
  }

  template <class Array>
  any_array take(const char* name, const std::optional<Array>& array) {
    return array ? take(name, *array) : any_array{};
  }

  /// Calls work(call_site) without the GIL. To throw errors in the data, the GPU is waited for, unless a
  /// graph is recording.
  template <class Work>
  void with_site(Work work, data_errors errors = data_errors::impossible) const {
    if (device_ != on_cpu) return run_on_gpu(work, errors);
    // To get the GIL back from a busy thread takes milliseconds.
    std::optional<without_gil> released;
    if (most_items_ > most_items_with_gil) released.emplace();
    work(call_site{function, thread_limit.load(std::memory_order_relaxed)});
  }

  void run(const auto& job, data_errors errors = data_errors::impossible) const {
    with_site([&](const call_site& where) { execute(where, job); }, errors);
  }

  const char* function;

 protected:
  static constexpr int on_cpu = -1;

  any_array describe(const char* name, const nb::dlpack::dltensor& array);

  nb::tuple gpu_;
  int device_ = on_cpu;
  std::int64_t most_items_ = 0;

 private:
  static constexpr std::int64_t most_items_with_gil = 2048;

  void run_on_gpu(const std::function<void(const call_site&)>& work, data_errors errors) const;

  const char* first_name_ = nullptr;
};

/// Returns the axis. With none, the array becomes a vector, and must be in C order.
int flatten_unless(std::optional<int> axis, any_array& array);

/// The member of an enumeration, given the names of all of them in order.
template <class Enum>
Enum named(std::string_view name, std::initializer_list<std::string_view> names) {
  for (std::size_t i = 0; const std::string_view each : names) {
    if (each == name) return static_cast<Enum>(i);
    ++i;
  }
  throw nb::value_error("upsweep._native: an unknown name");
}

/// In Python, `body` has the public function's name and the `gpu` of a call in place of its first argument.
template <class Result, class... Args>
void define(nb::module_& module, const char* name, Result (*body)(call&, Args...)) {
  module.def(name, [body](const char* function, nb::tuple gpu, Args... arguments) {
    call on(function, std::move(gpu));
    return body(on, arguments...);
  });
}

void define_scans(nb::module_& module);
void define_algorithms(nb::module_& module);
void define_shards(nb::module_& module);

}  // namespace upsweep::detail::python

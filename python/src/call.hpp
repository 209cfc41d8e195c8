// One call from Python or XLA: its arrays, as DLPack describes them, and where it runs.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gil.hpp"
#include "upsweep/detail/abi/gpu_runtime.hpp"
#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail::python {

namespace nb = nanobind;

using input_array = nb::ndarray<nb::ro>;
using output_array = nb::ndarray<>;

/// An array that the caller keeps alive.
struct input_tensor : nb::dlpack::dltensor {};
struct output_tensor : nb::dlpack::dltensor {};
using optional_input = std::optional<input_tensor>;
using optional_output = std::optional<output_tensor>;

template <class... Traits>
nb::dlpack::dltensor tensor_of(const nb::ndarray<Traits...>& array) {
  return {const_cast<void*>(static_cast<const void*>(array.data())),
          {array.device_type(), array.device_id()},
          static_cast<std::int32_t>(array.ndim()),
          array.dtype(),
          const_cast<std::int64_t*>(array.shape_ptr()),
          const_cast<std::int64_t*>(array.stride_ptr())};
}

/// Python's `bytes`.
using raw_bytes = std::span<const std::byte>;

/// 0 for none.
inline std::atomic<int> thread_limit = 0;

enum class data_errors : std::uint8_t { impossible, thrown };

class call {
 public:
  /// `gpu` is empty, or the framework's stream, a function that allocates an array of bytes on it, and
  /// whether the call must wait for that stream.
  call(const char* name, nb::object gpu) : function(name), gpu_(std::move(gpu)) {}

  /// For a caller that has chosen the site, and may not hold the GIL.
  explicit call(const call_site& where) : function(where.function), site_(&where) {}

  /// Throws unless the array is of a built-in type, and on the same device as the others. The result borrows
  /// its shape.
  any_array take(const char* name, const nb::dlpack::dltensor& array);

  template <class Array>
  any_array take(const char* name, const std::optional<Array>& array) {
    return array ? take(name, *array) : any_array{};
  }

  /// Calls work(call_site) without the GIL. To throw errors in the data, the GPU is waited for, unless a
  /// graph is recording.
  template <class Work>
  void with_site(Work work, data_errors errors = data_errors::impossible) const {
    if (site_ != nullptr) return run_at(*site_, work, errors);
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

  nb::object gpu_;
  int device_ = on_cpu;
  std::int64_t most_items_ = 0;

 private:
  static constexpr std::int64_t most_items_with_gil = 2048;

  static void run_at(call_site where, const std::function<void(const call_site&)>& work, data_errors errors);
  void run_on_gpu(const std::function<void(const call_site&)>& work, data_errors errors) const;

  const call_site* site_ = nullptr;
  const char* first_name_ = nullptr;
};

/// An array of the same rank as a shape, repeated along its extents of 1.
class broadcast_view {
 public:
  broadcast_view(const any_array& array, std::span<const std::int64_t> shape);
  broadcast_view(const broadcast_view&) = delete;

  [[nodiscard]] const any_array& array() const { return view_; }

 private:
  std::vector<std::int64_t> extents_;
  std::vector<std::int64_t> strides_;
  any_array view_;
};

/// Of an error of the library, with the function named as Python spells it.
std::string message_of(const std::exception& error);

/// The member of an enumeration, given the names of all of them in order.
template <class Enum>
Enum named(std::string_view name, std::initializer_list<std::string_view> names) {
  for (std::size_t i = 0; const std::string_view each : names) {
    if (each == name) return static_cast<Enum>(i);
    ++i;
  }
  throw nb::value_error("upsweep._native: an unknown name");
}

void define_scans(nb::module_& module);
void define_algorithms(nb::module_& module);
void define_selective_scans(nb::module_& module);
void define_ranking(nb::module_& module);
void define_groups(nb::module_& module);
void define_programs(nb::module_& module);
void define_shards(nb::module_& module);
void define_xla(nb::module_& module);

}  // namespace upsweep::detail::python

// The one way into the shared library: execute(where, job).
//
// A *job* is a plain struct of arrays and codes, which C++ and Python both build. It holds the arguments as
// the caller gave them. Its execute() checks them, throws std::invalid_argument before anything is written if
// they are bad, and then hands the work to a back end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "upsweep/detail/core/builtins.hpp"
#include "upsweep/policy.hpp"

namespace upsweep::detail {

// `function` is the public name that an exception will carry.

struct cpu_call {
  const char* function;
  int threads;  // at most; 0 for the default
};

struct gpu_call {
  const char* function;
  gpu policy;
};

/// Where a job runs.
struct call_site {
  [[nodiscard]] cpu_call on_cpu() const { return {function, threads}; }
  [[nodiscard]] gpu_call on_gpu() const { return {function, policy}; }

  const char* function;
  int threads = 0;
  bool is_gpu = false;
  gpu policy{};
  bool knows_devices = false;  // the arrays came with their device, so CUDA need not be asked about them
  bool only_checks = false;    // the job is checked but not done, so its arrays need no memory
};

/// An array of any type and strides. The caller keeps its extents and strides alive.
struct any_array {
  template <class T>
  [[nodiscard]] UPSWEEP_HOST_DEVICE T* as() const {
    return static_cast<T*>(data);
  }

  [[nodiscard]] any_input input() const { return {data, type}; }
  [[nodiscard]] any_output output() const { return {data, type}; }
  [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(size) * item_bytes; }

  [[nodiscard]] std::span<const std::int64_t> shape() const {
    return {extents != nullptr ? extents : &size, static_cast<std::size_t>(rank)};
  }
  [[nodiscard]] std::span<const std::int64_t> strides() const {
    static constexpr std::int64_t contiguous = 1;
    return {item_strides != nullptr ? item_strides : &contiguous, static_cast<std::size_t>(rank)};
  }

  const char* name = nullptr;  // for errors; null for an array that the call does without
  void* data = nullptr;
  std::int64_t size = 0;
  std::size_t item_bytes = 0;  // 0 for items behind an iterator, of which the library knows only the number
  dtype type{};                // means something only for a built-in element
  int rank = 1;
  const std::int64_t* extents = nullptr;  // both are null for a contiguous vector
  const std::int64_t* item_strides = nullptr;
};

inline bool is_in_c_order(const any_array& array) {
  std::int64_t stride = 1;
  for (std::size_t i = array.shape().size(); i-- != 0 && array.size != 0; stride *= array.shape()[i]) {
    if (array.shape()[i] != 1 && array.strides()[i] != stride) return false;
  }
  return true;
}

/// Throws std::invalid_argument if two contiguous arrays share a byte.
UPSWEEP_API void require_apart(const char* function, const any_array& output, const any_array& other);

}  // namespace upsweep::detail

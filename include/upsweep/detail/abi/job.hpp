// What the algorithms built on scans pass to the library: where a call runs, and contiguous arrays.
#pragma once

#include <cstddef>
#include <cstdint>

#include "upsweep/detail/core/builtins.hpp"
#include "upsweep/policy.hpp"
#include "upsweep/view.hpp"

namespace upsweep::detail {

struct cpu_call {
  const char* function;
  int threads;  // at most; 0 for no limit
};

struct gpu_call {
  const char* function;
  gpu policy;
};

/// An argument in C order. `type` means something only for a built-in element.
struct dense_array {
  template <class T>
  [[nodiscard]] UPSWEEP_HOST_DEVICE T* as() const {
    return static_cast<T*>(data);
  }

  [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(size) * item_bytes; }

  const char* name = nullptr;  // null for an array that the call does without
  void* data = nullptr;
  std::int64_t size = 0;
  std::size_t item_bytes = 0;
  dtype type{};
};

/// A contiguous array around one of its axes.
struct dense_axis {
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
};

// Each throws std::invalid_argument unless what its name says is so.
UPSWEEP_API void require_dense(const char* function, const char* name, const strided_shape& array);
UPSWEEP_API void require_shape(const char* function, const char* name, const strided_shape& array,
                               const strided_shape& like);
UPSWEEP_API void require_size(const char* function, const dense_array& array, std::int64_t size);
UPSWEEP_API void require_apart(const char* function, const dense_array& output, const dense_array& other);
UPSWEEP_API void require_same_or_apart(const char* function, const dense_array& output,
                                       const dense_array& input);
UPSWEEP_API dense_axis require_axis(const char* function, const strided_shape& array, int along);

}  // namespace upsweep::detail

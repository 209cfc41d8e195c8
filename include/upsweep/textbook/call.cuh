// The host's side of a textbook kernel: its checks, its scratch memory and its launches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "upsweep/detail/abi/job.hpp"
#include "upsweep/detail/cuda/launch.cuh"
#include "upsweep/error.hpp"

namespace upsweep::detail {

template <class T>
class textbook_call {
  static_assert(std::is_trivial_v<T> && sizeof(T) <= 16,
                "upsweep: the textbook kernels take trivial types of up to 16 bytes");

 public:
  textbook_call(const char* function, const gpu& policy, const T* in, std::size_t count, T* out,
                std::size_t out_count)
      : function_(function), policy_(policy) {
    if (count >> 31 != 0) fail(function, "the input has %zu items, but the limit is 2^31 - 1", count);
    const any_array input = checked("the input", in, count);
    require_apart(function, checked("the output", out, out_count), input);
  }

  /// A block for each `tile` of `extent` items.
  template <class... Parameters>
  void run(void (*kernel)(Parameters...), std::size_t extent, std::size_t tile, unsigned threads,
           const std::type_identity_t<Parameters>&... arguments) const {
    if (extent != 0)
      launch(function_, policy_, kernel, {static_cast<unsigned>((extent - 1) / tile + 1), threads}, 0, false,
             arguments...);
  }

  template <class Item = T>
  class array : gpu_scratch {
   public:
    array(const textbook_call& call, std::size_t count)
        : gpu_scratch(call.function_, call.policy_, count * sizeof(Item)) {}
    [[nodiscard]] Item* data() const { return static_cast<Item*>(gpu_scratch::data()); }
  };

  void clear(auto* items, std::size_t count) const {
    check_cuda(function_, "clear memory",
               cudaMemsetAsync(items, 0, count * sizeof(*items), policy_.stream()));
  }

 private:
  any_array checked(const char* name, const T* items, std::size_t count) const {
    if (count != 0 && items == nullptr) fail(function_, "%s is a null pointer, for %zu items", name, count);
    if (count != 0) require_gpu_access(function_, name, items);
    return {name, const_cast<T*>(items), static_cast<std::int64_t>(count), sizeof(T)};
  }

  const char* function_;
  gpu policy_;
};

}  // namespace upsweep::detail

// What the shared library lends to GPU code in the headers: devices, scratch memory and copies. None of it
// needs CUDA's headers, and in a build without CUDA each function throws gpu_error.
#pragma once

#include <cstddef>
#include <cstdint>

#include "upsweep/detail/abi/job.hpp"
#include "upsweep/detail/core/config.hpp"
#include "upsweep/error.hpp"
#include "upsweep/policy.hpp"

namespace upsweep::detail {

struct gpu_device {
  int index;
  unsigned multiprocessors;
  unsigned shared_bytes;  // the most that a block may have
  bool hopper;            // has bulk copies and dependent launches, and they are switched on
};

/// A block for each tile of each of the batches. Throws std::invalid_argument if a grid cannot have so many.
inline unsigned blocks_for(const char* function, std::uint64_t tiles, std::uint64_t batches) {
  if (tiles > ((1U << 31) - 1) / batches) {
    fail(function, "the input takes %.0f tiles, but one GPU call has fewer than 2^31",
         static_cast<double>(tiles) * static_cast<double>(batches));
  }
  return static_cast<unsigned>(tiles * batches);
}

/// Throws gpu_error if there is none.
UPSWEEP_API gpu_device current_gpu(const char* function);

/// Throws gpu_error unless the driver can load the library's kernels on the current GPU.
UPSWEEP_API void require_kernels(const char* function);

/// Makes a GPU this thread's current one, and returns the one that was.
UPSWEEP_API int exchange_current_gpu(const char* function, int index);

/// Switching them off sends a Hopper GPU down the path of the older ones, for tests and benchmarks.
UPSWEEP_API void use_hopper_features(bool enabled);

/// Switching them off makes any GPU take its scratch memory as one without pools does, for tests.
UPSWEEP_API void use_memory_pools(bool enabled);

/// Gives a block no more shared memory than it would have on a smaller GPU, for tests.
UPSWEEP_API void use_shared_bytes(unsigned most);

/// Throws std::invalid_argument unless the current GPU can reach `address`.
UPSWEEP_API void require_gpu_access(const char* function, const char* argument, const void* address);

/// Copies to or from device memory in stream order, and waits for the stream.
UPSWEEP_API void copy_and_wait(const char* function, const gpu& policy, void* to, const void* from,
                               std::size_t bytes);

/// Device memory that is allocated and freed in stream order. On a GPU without memory pools, freeing it waits
/// for the stream. Throws out_of_memory.
class UPSWEEP_API gpu_scratch {
 public:
  gpu_scratch(const char* function, const gpu& policy, std::size_t bytes);
  gpu_scratch(const gpu_scratch&) = delete;
  gpu_scratch& operator=(const gpu_scratch&) = delete;
  ~gpu_scratch();  // NOLINT(performance-trivially-destructible): only without CUDA

  [[nodiscard]] void* data() const { return data_; }

  void clear() const;

  /// These copy the whole block to or from the host, and wait for the stream.
  void read(void* destination) const { copy_and_wait(function_, policy_, destination, data_, bytes_); }
  void write(const void* source) const { copy_and_wait(function_, policy_, data_, source, bytes_); }

 private:
  const char* function_;
  gpu policy_;
  std::size_t bytes_;
  void* data_ = nullptr;
  bool is_pooled_ = false;
};

/// Whether a graph is recording the stream.
UPSWEEP_API bool is_capturing(const char* function, const gpu& policy);

/// Throws std::invalid_argument if so, with what would come of that.
UPSWEEP_API void require_no_capture(
    const char* function, const gpu& policy,
    const char* consequence = "no value can return to the host; use reduce_into or another _into twin");

}  // namespace upsweep::detail

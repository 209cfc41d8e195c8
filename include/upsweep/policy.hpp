// Execution policies: where a call runs. The order of operations is the same under all of them, and so are
// the bits of a built-in. Those of the user's own operator depend on the flags that each side is compiled
// with.
#pragma once

#include <cstddef>

#include "upsweep/detail/core/config.hpp"
#include "upsweep/error.hpp"
#include "upsweep/status.hpp"

struct CUstream_st;

namespace upsweep {

/// The calling thread alone, with SIMD. The default.
struct sequenced_policy {};
inline constexpr sequenced_policy seq;

/// The threads of the current oneTBB arena. Small inputs stay on the calling thread. In the default arena it
/// keeps to the CPU quota of its container, and to UPSWEEP_NUM_THREADS or else OMP_NUM_THREADS.
class parallel_policy {
 public:
  /// The same policy with at most `count` threads, in place of that default. Throws std::invalid_argument
  /// unless count > 0.
  [[nodiscard]] constexpr parallel_policy threads(int count) const {
    if (count < 1) detail::fail("par.threads", "count is %d, but must be at least 1", count);
    parallel_policy limited = *this;
    limited.threads_ = count;
    return limited;
  }

  /// The limit set by threads(count), or 0 for none.
  [[nodiscard]] constexpr int threads() const { return threads_; }

 private:
  int threads_ = 0;
};
inline constexpr parallel_policy par;

/// The same type as cudaStream_t, without CUDA's headers.
using gpu_stream = CUstream_st*;

/// A source of GPU scratch memory, in place of the library's pool. Both calls are ordered on
/// `stream`, as cudaMallocAsync and cudaFreeAsync are: a block is given back while work that uses
/// it is still queued.
class UPSWEEP_API gpu_allocator {
 public:
  /// Returns `bytes` of device memory aligned to 256, or null, or throws.
  virtual void* allocate(std::size_t bytes, gpu_stream stream) = 0;
  virtual void deallocate(void* block, std::size_t bytes, gpu_stream stream) noexcept = 0;
  virtual ~gpu_allocator() = default;
};

/// The current CUDA device, asynchronously on a stream.
class gpu {
 public:
  constexpr gpu() = default;
  constexpr explicit gpu(gpu_stream stream) : stream_(stream) {}

  /// The same policy with scratch memory from `source`, which must outlive the call.
  [[nodiscard]] constexpr gpu allocator(gpu_allocator& source) const {
    gpu supplied = *this;
    supplied.allocator_ = &source;
    return supplied;
  }

  /// The same policy, recording errors in the data at `word`, which the GPU must be able to write.
  [[nodiscard]] constexpr gpu status(gpu_status* word) const {
    gpu recording = *this;
    recording.status_ = word;
    return recording;
  }

  /// The same policy on another stream.
  [[nodiscard]] constexpr gpu stream(gpu_stream other) const {
    gpu moved = *this;
    moved.stream_ = other;
    return moved;
  }

  [[nodiscard]] constexpr gpu_stream stream() const { return stream_; }
  [[nodiscard]] constexpr gpu_allocator* allocator() const { return allocator_; }
  [[nodiscard]] constexpr gpu_status* status() const { return status_; }

 private:
  gpu_stream stream_ = nullptr;
  gpu_allocator* allocator_ = nullptr;
  gpu_status* status_ = nullptr;
};

/// Waits for the policy's stream. If its status word then shows an error, clears the word and throws
/// std::invalid_argument.
UPSWEEP_API void synchronize(const gpu& policy);

/// Whether this build has the CUDA back end and this machine a GPU and a driver that can run its kernels.
[[nodiscard]] UPSWEEP_API bool gpu_available() noexcept;

}  // namespace upsweep

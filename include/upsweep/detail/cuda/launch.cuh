// Launching a kernel, and the zeroed scratch memory that it starts from.
#pragma once

#include <cuda_runtime.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "upsweep/detail/abi/gpu_runtime.hpp"
#include "upsweep/detail/cuda/check.cuh"
#include "upsweep/detail/cuda/gpu_tuning.cuh"
#include "upsweep/detail/cuda/ptx.cuh"

namespace upsweep::detail {

/// What any block may have without asking, less our static variables. It must also hold a frontier.
inline constexpr unsigned block_shared_bytes = 47U << 10;

/// A Hopper GPU also runs kernels that were built for an older one, and those lack its instructions.
template <auto Kernel>
bool built_for_hopper(const char* function, const gpu_device& device) {
  static std::atomic<int> known = -1;  // twice the device last asked about, plus the answer
  int state = known.load(std::memory_order_relaxed);
  if (state >> 1 != device.index) {
    cudaFuncAttributes attributes{};
    check_cuda(function, "load the kernel", cudaFuncGetAttributes(&attributes, Kernel));
    state = 2 * device.index + (attributes.ptxVersion >= 90 ? 1 : 0);
    known.store(state, std::memory_order_relaxed);
  }
  return (state & 1) != 0;
}

/// The limit belongs to the kernel, not to a launch. So it is only ever raised, lest one thread lower it
/// under another.
template <class Kernel>
void allow_all_shared_memory(const char* function, Kernel kernel) {
  cudaFuncAttributes attributes{};
  check_cuda(function, "load the kernel", cudaFuncGetAttributes(&attributes, kernel));
  const auto all = static_cast<int>(current_gpu(function).shared_bytes - attributes.sharedSizeBytes);
  if (attributes.maxDynamicSharedSizeBytes == all) return;
  check_cuda(function, "reserve shared memory",
             cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, all));
}

struct grid_shape {
  // NOLINTNEXTLINE(google-explicit-constructor): most kernels name only their blocks
  grid_shape(unsigned block_count, unsigned thread_count = gpu_tuning::block_threads)
      : blocks(block_count), threads(thread_count) {}

  unsigned blocks;
  unsigned threads;
  unsigned cluster_blocks = 1;  // more need Hopper's features
};

/// With `early`, the kernel may start before the one ahead of it has ended, and must wait for it
/// itself. That hides the two microseconds between kernels.
template <class... Parameters>
void launch(const char* function, const gpu& policy, void (*kernel)(Parameters...), grid_shape grid,
            std::size_t shared_bytes, bool early, const std::type_identity_t<Parameters>&... arguments) {
  if (shared_bytes > block_shared_bytes) allow_all_shared_memory(function, kernel);
  cudaLaunchAttribute attributes[2]{};
  unsigned count = 0;
  if (early) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  if (grid.cluster_blocks > 1) {
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {grid.cluster_blocks, 1, 1};
  }
  const cudaLaunchConfig_t config{.gridDim = grid.blocks,
                                  .blockDim = grid.threads,
                                  .dynamicSmemBytes = shared_bytes,
                                  .stream = policy.stream(),
                                  .attrs = attributes,
                                  .numAttrs = count};
  check_cuda(function, "launch a kernel", cudaLaunchKernelEx(&config, kernel, arguments...));
}

/// A template only so that it may stand in a header.
template <class Word>
__global__ void clear_kernel(Word* words, std::size_t count) {
  ptx::launch_dependents();
  ptx::wait_for_previous_kernel();
  const std::size_t first = std::size_t{blockIdx.x} * gpu_tuning::cleared_words + threadIdx.x;
#pragma unroll
  for (unsigned i = 0; i < gpu_tuning::cleared_words; i += gpu_tuning::block_threads) {
    if (first + i < count) words[first + i] = 0;
  }
}

/// Zeroed scratch memory, for the next kernel on the stream.
class cleared_scratch : public gpu_scratch {
 public:
  cleared_scratch(const char* function, const gpu& policy, const gpu_device& device, std::size_t bytes)
      : gpu_scratch(function, policy, bytes) {
    if (bytes == 0) return;
    constexpr auto kernel = clear_kernel<std::uint64_t>;
    const std::size_t words = bytes / sizeof(std::uint64_t);
    launch(function, policy, kernel, static_cast<unsigned>((words - 1) / gpu_tuning::cleared_words + 1), 0,
           device.hopper && built_for_hopper<kernel>(function, device), static_cast<std::uint64_t*>(data()),
           words);
  }
};

}  // namespace upsweep::detail

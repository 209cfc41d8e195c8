// One block of scratch memory for all calls of CUB, allocated outside the timing.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <stdexcept>

namespace bench {

inline constexpr std::size_t scratch_bytes = std::size_t{3} << 30;

inline void check_cub(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

inline void* scratch() {
  static void* const block = [] {
    void* allocated = nullptr;
    check_cub(cudaMalloc(&allocated, scratch_bytes));
    return allocated;
  }();
  return block;
}

}  // namespace bench

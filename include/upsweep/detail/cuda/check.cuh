// Turns CUDA's error codes into exceptions.
#pragma once

#include <cuda_runtime_api.h>

#include "upsweep/error.hpp"

namespace upsweep::detail {

inline void check_cuda(const char* function, const char* action, cudaError_t status) {
  if (status == cudaSuccess) return;
  (void)cudaGetLastError();  // reported here, so not left for the caller's next check
  fail<gpu_error>(function, "could not %s: %s (%s)", action, cudaGetErrorString(status),
                  cudaGetErrorName(status));
}

}  // namespace upsweep::detail

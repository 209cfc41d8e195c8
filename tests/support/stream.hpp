// A CUDA stream that the null stream does not wait for.
#pragma once

#include <cuda_runtime_api.h>

#include "support/backend.hpp"

namespace test {

class stream {
 public:
  stream() { check(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking)); }
  stream(const stream&) = delete;
  stream& operator=(const stream&) = delete;
  ~stream() { (void)cudaStreamDestroy(handle_); }

  [[nodiscard]] cudaStream_t get() const { return handle_; }
  [[nodiscard]] up::gpu policy() const { return up::gpu{handle_}; }
  void wait() const { check(cudaStreamSynchronize(handle_)); }

 private:
  cudaStream_t handle_ = nullptr;
};

}  // namespace test

// Kernels that are compiled at run time. They need CUDA's driver, as its runtime loads no code before 12.8.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "upsweep/detail/abi/gpu_runtime.hpp"
#include "upsweep/detail/abi/program_job.hpp"

struct CUfunc_st;

namespace upsweep::detail {

class program_kernel {
 public:
  /// On first use for a GPU, it is compiled and loaded. It then stays for the life of the process.
  program_kernel(const char* function, const gpu_device& device, const program_job& job,
                 std::string_view tiling);

  /// `argument` is the kernel's only one.
  void launch(const gpu& policy, unsigned blocks, unsigned threads, unsigned shared_bytes,
              void* argument) const;

 private:
  const char* function_;
  CUfunc_st* kernel_;
};

}  // namespace upsweep::detail

// The headers that kernels are made of, and a use of each kind of kernel.

#include "upsweep/cooperative_groups.cuh"
#include "upsweep/detail/cuda/lines_kernel.cuh"
#include "upsweep/detail/cuda/load.cuh"
#include "upsweep/detail/cuda/scan_kernel.cuh"
#include "upsweep/detail/cuda/segment_marks.cuh"
#include "upsweep/detail/cuda/select_kernel.cuh"
#include "upsweep/detail/cuda/store.cuh"

namespace up = upsweep;

struct last_non_zero {
  __device__ int operator()(int earlier, int later) const { return later != 0 ? later : earlier; }
};

__global__ void collectives(int* values, float* scores, up::float16* halves) {
  __shared__ up::block_memory<128, int, float, up::float16> memory;
  up::block block(memory);
  block.inclusive_scan(values[block.rank()], values[block.rank()], last_non_zero{});
  scores[block.rank()] = block.reduce(scores[block.rank()], up::log_add_exp{});
  halves[block.rank()] = up::warp<>{}.reduce(halves[block.rank()], up::maximum{});
}

namespace upsweep::detail {

template __global__ void scan_kernel<4>(const __grid_constant__ scan_plan<int>, const iterator_load<int*>,
                                        last_non_zero, scan_store<iterator_output<int*, int>>);

}  // namespace upsweep::detail

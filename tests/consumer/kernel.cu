// One call of each kernel in the headers, for the oldest GPU.

#include <cstddef>
#include <span>
#include <upsweep/collectives.cuh>
#include <upsweep/upsweep.hpp>

struct last_non_zero {
  __device__ int operator()(int earlier, int later) const { return later != 0 ? later : earlier; }
};

struct is_positive {
  __device__ bool operator()(int value) const { return value > 0; }
};

__global__ void scan_and_spread(int* values, upsweep::float16* halves) {
  __shared__ upsweep::block_memory<128, int, upsweep::float16> memory;
  upsweep::block block(memory);
  block.inclusive_scan(values[block.rank()], values[block.rank()], last_non_zero{});
  halves[block.rank()] = block.reduce(halves[block.rank()], upsweep::maximum{});
}

std::size_t fill_and_filter(std::span<int> values) {
  const upsweep::gpu policy;
  upsweep::inclusive_scan(policy, values, values, last_non_zero{});
  upsweep::inclusive_scan_along(policy, values, values, upsweep::axis(0).reversed(), last_non_zero{});
  return upsweep::copy_if(policy, values, values, is_positive{});
}

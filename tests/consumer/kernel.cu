// One call of each kernel in the headers, for the oldest GPU.

#include <cstddef>
#include <span>
#include <upsweep/upsweep.hpp>

struct last_non_zero {
  __device__ int operator()(int earlier, int later) const { return later != 0 ? later : earlier; }
};

struct is_positive {
  __device__ bool operator()(int value) const { return value > 0; }
};

std::size_t fill_and_filter(std::span<int> values) {
  const upsweep::gpu policy;
  upsweep::inclusive_scan(policy, values, values, last_non_zero{});
  upsweep::inclusive_scan_along(policy, values, values, upsweep::axis(0).reversed(), last_non_zero{});
  return upsweep::copy_if(policy, values, values, is_positive{});
}

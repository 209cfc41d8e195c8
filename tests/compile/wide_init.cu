// A collective cannot widen its items to suit an init, as the host's functions do.

#include "upsweep/collectives.cuh"

#ifdef WIDE_INIT
using flag = bool;
#else
using flag = int;
#endif

__global__ void count_positive(int* values) {
  const flag is_positive = values[threadIdx.x] > 0 ? 1 : 0;
  values[threadIdx.x] = upsweep::warp<>{}.reduce(is_positive, upsweep::plus{}, 0);
}

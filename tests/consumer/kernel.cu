#include <upsweep/upsweep.hpp>

struct last_non_zero {
  __device__ int operator()(int earlier, int later) const { return later != 0 ? later : earlier; }
};

void fill_forward(int* first, int* last) {
  upsweep::inclusive_scan(upsweep::gpu{}, first, last, first, last_non_zero{});
}

// With either macro defined, nvcc must refuse this, and not build a kernel that is wrong.
#include "upsweep/upsweep.hpp"

struct money {
  constexpr money operator+(money other) const { return {cents + other.cents}; }

  int cents;
};

void host_only(float* x) {
#if defined(HOST_OPERATOR)
  auto* z = reinterpret_cast<money*>(x);
  upsweep::inclusive_scan(upsweep::gpu{}, z, z + 1, z);
#elif defined(HIDDEN_RETURN_TYPE)
  upsweep::transform_inclusive_scan(upsweep::gpu{}, x, x + 1, x, upsweep::plus{},
                                    [] __device__(float a) { return a / 2; });
#else
  upsweep::inclusive_scan(upsweep::gpu{}, x, x + 1, x);
#endif
}

// With CUSTOM defined, g++ must refuse this and say why.
#include "upsweep/upsweep.hpp"

void needs_nvcc(int* x) {
#ifdef CUSTOM
  upsweep::inclusive_scan(upsweep::gpu{}, x, x + 1, x, [](int a, int b) { return a + b; });
#else
  upsweep::inclusive_scan(upsweep::gpu{}, x, x + 1, x);
#endif
}

// With NARROW defined, each line that uses ZERO must draw the warning; without it, none may.
#include <vector>

#include "upsweep/upsweep.hpp"

#ifdef NARROW
#define ZERO 0
#else
#define ZERO 0.0
#endif

double narrowing(std::vector<double>& x) {
  upsweep::exclusive_scan(x, x, 0);
  upsweep::exclusive_scan(x.begin(), x.end(), x.begin(), ZERO);
  return upsweep::reduce(upsweep::par, x.begin(), x.end(), ZERO);
}

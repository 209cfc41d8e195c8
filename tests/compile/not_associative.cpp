// With WRONG defined, each line that uses OP must draw the warning; without it, none may.
#include <functional>
#include <vector>

#include "upsweep/upsweep.hpp"

#ifdef WRONG
#define OP(wrong) (wrong)
#else
#define OP(wrong) upsweep::plus()
#endif

double not_associative(std::vector<double>& x) {
  upsweep::inclusive_scan(x, x, OP(std::minus<>{}));
  upsweep::reduce(upsweep::par, x.begin(), x.end(), 1.0, OP(std::divides<double>{}));
  upsweep::inclusive_scan_along(x, x, 0, OP(upsweep::minus{}));
  upsweep::partial_sum(x.begin(), x.end(), x.begin(), std::minus<>{});
  upsweep::adjacent_difference(x, x, std::minus<>{});
  return upsweep::transform_reduce(x, x, 0.0, upsweep::plus{}, std::minus<>{});
}

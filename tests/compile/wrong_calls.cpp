// With WRONG defined, calls that fit no form.
#include <utility>
#include <vector>

#include "upsweep/upsweep.hpp"

void wrong_call([[maybe_unused]] std::vector<float>& x) {
#if WRONG + 0 == 1
  upsweep::inclusive_scan(upsweep::par, x.begin(), x);
#elif WRONG + 0 == 2
  upsweep::sort(upsweep::par, x, "descending");
#elif WRONG + 0 == 3
  upsweep::copy_if(x, 7);
#elif WRONG + 0 == 4
  upsweep::inclusive_scan(upsweep::par, x, x, 0.0F);
#elif WRONG + 0 == 5
  upsweep::inclusive_scan(x, std::as_const(x));
#endif
}

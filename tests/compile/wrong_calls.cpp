// With WRONG defined, calls that fit no form.
#include <vector>

#include "upsweep/upsweep.hpp"

void wrong_call([[maybe_unused]] std::vector<float>& x) {
#if WRONG + 0 == 1
  upsweep::inclusive_scan(upsweep::par, x.begin(), x);
#elif WRONG + 0 == 2
  upsweep::sort(upsweep::par, x, "descending");
#elif WRONG + 0 == 3
  upsweep::copy_if(x, 7);
#endif
}

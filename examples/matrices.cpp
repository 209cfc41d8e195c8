// A scan with your own type and operator: the continued fraction of pi, by products of 2 x 2 matrices.

#include <cstdint>
#include <iostream>
#include <vector>

#include "upsweep/upsweep.hpp"

namespace up = upsweep;

namespace {

struct matrix {
  std::int64_t a, b, c, d;
};

/// It is associative, which is all that a scan needs. It does not commute.
matrix product(const matrix& x, const matrix& y) {
  return {x.a * y.a + x.b * y.c, x.a * y.b + x.b * y.d, x.c * y.a + x.d * y.c, x.c * y.b + x.d * y.d};
}

}  // namespace

int main() {
  const std::vector terms{3, 7, 15, 1, 292};
  std::vector<matrix> convergents(terms.size());
  up::transform_inclusive_scan(up::par, terms, convergents, product,
                               [](int term) { return matrix{term, 1, 1, 0}; });
  for (const matrix& each : convergents) std::cout << each.a << '/' << each.c << '\n';
}

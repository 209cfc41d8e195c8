// Estimates the quantiles of a sample from its histogram, draws a bin by its weight, and equalises an
// image.

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <random>
#include <vector>

#include "upsweep/upsweep.hpp"

namespace up = upsweep;

int main() {
  std::mt19937 random(1);
  std::normal_distribution<float> normal(100, 15);
  std::vector<float> sample(1 << 20);
  for (float& value : sample) value = normal(random);

  const up::even_bins bins{0, 200};
  std::vector<std::int64_t> counts(200);
  up::histogram(up::par, sample, counts, bins);
  std::vector points{0.16, 0.5, 0.84};
  up::histogram_quantiles(counts, bins, points, points);
  std::cout.precision(0);
  std::cout << std::fixed << "quantiles: " << points[0] << ' ' << points[1] << ' ' << points[2] << '\n';

  // The cdf is flat at an empty bin and ends at exactly 1, so this finds a bin, and never an empty one.
  std::vector<double> cdf(counts.size());
  up::cdf(counts, cdf);
  const double draw = static_cast<double>(random()) * 0x1p-32;
  std::cout << "drawn: bin " << std::ranges::upper_bound(cdf, draw) - cdf.begin() << '\n';

  std::vector<std::uint8_t> dull{50, 50, 51, 52, 52, 60};
  up::equalize(dull, dull);
  std::cout << "equalised:";
  for (const int level : dull) std::cout << ' ' << level;
  std::cout << '\n';
}

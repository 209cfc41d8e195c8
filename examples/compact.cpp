// Drops a sensor's failed readings, and run-length encodes the rest.

#include <cstddef>
#include <cstdint>
#include <iostream>
#include <vector>

#include "upsweep/upsweep.hpp"

namespace up = upsweep;

int main() {
  std::vector readings{7, 7, -1, 7, 8, -1, -1, 8, 5};
  readings.resize(up::copy_if(up::par, readings, readings, [](int reading) { return reading >= 0; }));

  std::vector<std::int64_t> lengths(readings.size());
  const std::size_t runs = up::run_length_encode(up::par, readings, readings, lengths);
  for (std::size_t i = 0; i < runs; ++i) std::cout << lengths[i] << " x " << readings[i] << '\n';
}

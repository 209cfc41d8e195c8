// An exponential moving average of two channels, each with its own decay and initial state.

#include <cstddef>
#include <iostream>
#include <vector>

#include "upsweep/upsweep.hpp"

namespace up = upsweep;

int main() {
  constexpr std::size_t steps = 3;
  constexpr std::size_t channels = 2;
  const std::vector decay{0.5F, 0.25F};
  const std::vector initial{8.0F, 0.0F};
  std::vector signal{0.0F, 16.0F, 0.0F, 0.0F, 1.0F, 0.0F};

  // A stride of zero repeats the decay at every step. The result replaces the signal.
  const up::view a(decay.data(), {steps, channels}, {0, 1});
  const up::view b(signal.data(), {steps, channels});
  up::linear_recurrence(up::par, a, b, b, 0, initial);
  for (std::size_t step = 0; step < steps; ++step)
    std::cout << signal[step * channels] << ' ' << signal[step * channels + 1] << '\n';
}

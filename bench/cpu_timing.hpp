// Wall-clock timing of several contenders on the same data.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <random>
#include <thread>
#include <type_traits>
#include <vector>

#include "report.hpp"

namespace bench {

/// The median seconds of each call. The contenders take turns, so that a noisy moment hits them all.
inline std::vector<double> race(const std::vector<std::function<void()>>& contenders, int rounds = 15) {
  using clock = std::chrono::steady_clock;
  const auto time = [](const std::function<void()>& call, std::size_t repeats) {
    const auto start = clock::now();
    for (std::size_t i = 0; i < repeats; ++i) call();
    return std::chrono::duration<double>(clock::now() - start).count() / static_cast<double>(repeats);
  };
  std::vector<std::vector<double>> samples(contenders.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      std::this_thread::sleep_for(
          std::chrono::milliseconds(5));  // for the last one's threads to stop spinning
      std::size_t repeats = 1;
      while (time(contenders[i], repeats) * static_cast<double>(repeats) < 2e-3) repeats *= 2;
      samples[i].push_back(time(contenders[i], repeats));
    }
  }
  std::vector<double> medians(contenders.size());
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}

inline std::vector<double> gigabytes_per_second(std::size_t bytes, std::vector<double> seconds) {
  for (double& value : seconds) value = static_cast<double>(bytes) / value / 1e9;
  return seconds;
}

/// Floats in [0, 1), or integers small enough that no peer's signed sum overflows.
template <class T>
std::vector<T> random_values(std::size_t count) {
  std::mt19937 random(1);
  std::vector<T> values(count);
  for (T& value : values) {
    value = std::is_integral_v<T> ? static_cast<T>(random() % 16)
                                  : static_cast<T>(static_cast<double>(random()) * 0x1p-32);
  }
  return values;
}

}  // namespace bench

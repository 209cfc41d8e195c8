// The canonical order as docs/reproducibility.md states it, and the data that the tests use.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "upsweep/detail/core/numbers.hpp"

namespace test {

/// P(1), ..., P(n).
template <class T, class Op>
std::vector<T> inclusive_by_definition(const std::vector<T>& x, Op op,
                                       const std::optional<T>& init = std::nullopt) {
  const auto total = [&](const auto& self, std::size_t a, std::size_t b) -> T {
    return b - a == 1 ? x[a] : static_cast<T>(op(self(self, a, (a + b) / 2), self(self, (a + b) / 2, b)));
  };
  std::vector<T> out;
  out.reserve(x.size());
  for (std::size_t m = 1; m <= x.size(); ++m) {
    const std::size_t r = m & (m - 1);
    const T block = total(total, r, m);
    out.push_back(r != 0 ? static_cast<T>(op(out[r - 1], block))
                  : init ? static_cast<T>(op(*init, block))
                         : block);
  }
  return out;
}

/// P(0), ..., P(n - 1).
template <class T, class Op>
std::vector<T> exclusive_by_definition(const std::vector<T>& x, Op op, T init) {
  std::vector<T> out = inclusive_by_definition<T>(x, op, init);
  out.insert(out.begin(), init);
  out.pop_back();
  return out;
}

template <class T>
std::vector<T> first_of(const std::vector<T>& values, std::size_t count) {
  return {values.begin(), values.begin() + static_cast<std::ptrdiff_t>(count)};
}

template <class T>
bool is_same_value(const T& got, const T& expected) {
  if constexpr (requires { got.imag(); }) {
    return is_same_value(got.real(), expected.real()) && is_same_value(got.imag(), expected.imag());
  } else if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(got) ? std::isnan(expected)
                           : got == expected && std::signbit(got) == std::signbit(expected);
  } else if constexpr (upsweep::detail::half_number<T>) {
    return is_same_value(static_cast<float>(got), static_cast<float>(expected));
  } else {
    return got == expected;
  }
}

/// Equal in every bit, except that any NaN is as good as another.
template <class T>
testing::AssertionResult same_bits(const std::vector<T>& got, const std::vector<T>& expected) {
  if (got.size() != expected.size())
    return testing::AssertionFailure() << got.size() << " items, not " << expected.size();
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (!is_same_value(got[i], expected[i])) {
      return testing::AssertionFailure()
             << "item " << i << " of " << got.size() << " is " << testing::PrintToString(got[i]) << ", not "
             << testing::PrintToString(expected[i]);
    }
  }
  return testing::AssertionSuccess();
}

/// 0 to 70, then both sides of every power of two, and of some sums of them, up to 2^most_bits + 1.
inline std::vector<std::size_t> boundary_sizes(int most_bits) {
  std::vector<std::size_t> sizes;
  for (std::size_t n = 0; n <= 70; ++n) sizes.push_back(n);
  for (int bits = 7; bits <= most_bits; ++bits) {
    const std::size_t n = std::size_t{1} << bits;
    sizes.insert(sizes.end(), {n - n / 4 + 3, n - n / 8, n - 1, n, n + 1});
  }
  return sizes;
}

/// Floats of both signs and many magnitudes, so that any other grouping rounds differently; integers
/// with all their bits in use.
template <class T>
std::vector<T> random_values(std::size_t count, std::uint64_t seed = 1) {
  std::mt19937_64 random(seed);
  std::vector<T> values(count);
  for (T& value : values) {
    const std::uint64_t bits = random();
    if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<T>(
          std::ldexp(static_cast<double>(bits >> 11) * 0x1p-53 - 0.5, static_cast<int>(bits % 12)));
    } else {
      value = static_cast<T>(bits);
    }
  }
  return values;
}

/// Matches a callable that throws an Error whose message has each of `parts`.
template <class Error = std::invalid_argument, class... Parts>
auto refuses(const Parts&... parts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(parts)...));
}

}  // namespace test

// exp, log and log1p of all 2^32 floats. The C library would take minutes, so the exact value is that of our
// own function for doubles, which vectorises. elementary_test.cpp holds both to the C library.

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "upsweep/detail/core/elementary.hpp"

namespace test::every_float_test {
namespace {

namespace ours = upsweep::detail;

/// A result that is not finite must be right.
UPSWEEP_INLINE bool is_within_an_ulp(float got, double exact) {
  const auto binade = std::bit_cast<double>(std::bit_cast<std::uint64_t>(exact) & 0x7FF0000000000000);
  const double ulp = ours::choose(binade < 0x1p-126, 0x1p-126, binade) * 0x1p-23;
  const auto nearest = static_cast<float>(exact);
  return std::abs(got - exact) < ulp || got == nearest || (std::isnan(got) && std::isnan(nearest));
}

template <class Function>
[[gnu::flatten]] std::uint64_t count_misses(Function f) {
  constexpr std::uint32_t batch = 1024;
  std::array<float, batch> got;
  std::array<double, batch> exact;
  std::uint64_t misses = 0;
  for (std::uint32_t high = 0; high < 1 << 22; ++high) {
    for (std::uint32_t i = 0; i < batch; ++i) got[i] = f(std::bit_cast<float>(high * batch + i));
    for (std::uint32_t i = 0; i < batch; ++i) exact[i] = f(double{std::bit_cast<float>(high * batch + i)});
    for (std::uint32_t i = 0; i < batch; ++i) misses += is_within_an_ulp(got[i], exact[i]) ? 0U : 1U;
  }
  return misses;
}

TEST(EveryFloat, HasItsExpWithinAnUlp) {
  EXPECT_EQ(count_misses([](auto x) { return ours::exp(x); }), 0);
}
TEST(EveryFloat, HasItsLogWithinAnUlp) {
  EXPECT_EQ(count_misses([](auto x) { return ours::log(x); }), 0);
}
TEST(EveryFloat, HasItsLog1pWithinAnUlp) {
  EXPECT_EQ(count_misses([](auto x) { return ours::log1p(x); }), 0);
}

}  // namespace
}  // namespace test::every_float_test

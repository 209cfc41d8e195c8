// exp, log, log1p and log_add_exp on the host, against their definitions and against the C library.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "support/definition.hpp"
#include "support/exponentials.hpp"
#include "upsweep/operators.hpp"

namespace test::elementary_test {
namespace {

template <class T>
using Elementary = testing::Test;
using reals = testing::Types<float, double>;
TYPED_TEST_SUITE(Elementary, reals, );

/// Zeros, infinities and NaNs must be right, and anything else within so many last places.
template <class T>
bool is_within(int ulp, T got, long double exact) {
  using limits = std::numeric_limits<T>;
  if (exact == 0 || !std::isfinite(static_cast<T>(exact)))
    return same_bits<T>({got}, {static_cast<T>(exact)});
  const int exponent = std::max(std::ilogb(exact), limits::min_exponent - 1);
  return std::abs(got - exact) < std::ldexp(static_cast<long double>(ulp), exponent + 1 - limits::digits);
}

TYPED_TEST(Elementary, FunctionsFollowTheirDefinitionsToWithinAnUlp) {
  using T = TypeParam;
  const std::vector<T> x = exponentials<T>::arguments(200000);
  for (const elementary function : {elementary::exp, elementary::log, elementary::log1p}) {
    const std::vector<T> y = exponentials<T>::by_library(function, x);
    EXPECT_TRUE(same_bits(y, exponentials<T>::by_definition(function, x)));
    for (std::size_t i = 0; i < x.size(); ++i) {
      const long double wide = x[i];
      const long double exact = function == elementary::exp   ? std::exp(wide)
                                : function == elementary::log ? std::log(wide)
                                                              : std::log1p(wide);
      ASSERT_TRUE(is_within(1, y[i], exact)) << static_cast<int>(function) << ": " << std::hexfloat << x[i];
    }
  }
}

TYPED_TEST(Elementary, LogAddExpCommutesAndHasAnIdentity) {
  using T = TypeParam;
  constexpr upsweep::log_add_exp op;
  constexpr T nothing = -std::numeric_limits<T>::infinity();
  const std::vector<T> x = exponentials<T>::arguments(400);
  for (const T a : x) {
    ASSERT_TRUE(same_bits<T>({op(a, nothing), op(nothing, a)}, {a, a}));
    for (const T b : x) {
      const T expected = exponentials<T>::log_add_exp(a, b);
      ASSERT_TRUE(same_bits<T>({op(a, b), op(b, a)}, {expected, expected})) << a << ", " << b;
    }
  }
}

TYPED_TEST(Elementary, LogAddExpKeepsASmallTermBesideZero) {
  using T = TypeParam;
  for (const T x : exponentials<T>::arguments(100000)) {
    const long double exact = std::log1p(std::exp(-std::abs(static_cast<long double>(x))));
    ASSERT_TRUE(is_within(3, upsweep::log_add_exp{}(T{0}, -std::abs(x)), exact)) << std::hexfloat << x;
  }
}

}  // namespace
}  // namespace test::elementary_test

// exp, log, log1p and log_add_exp in a user's kernels. This file is compiled with --use_fast_math, which
// fuses, flushes and approximates whatever it may.

#include <cstddef>
#include <limits>
#include <vector>

#include "support/backend.hpp"
#include "support/exponentials.hpp"
#include "upsweep/detail/core/elementary.hpp"

namespace test::fast_math_test {
namespace {

template <class T>
using FastMath = backend_test;
using reals = testing::Types<float, double>;
TYPED_TEST_SUITE(FastMath, reals, );

template <class T>
__global__ void apply(elementary function, T* values) {
  T& x = values[blockIdx.x];
  x = function == elementary::exp   ? up::detail::exp(x)
      : function == elementary::log ? up::detail::log(x)
                                    : up::detail::log1p(x);
}

template <class T>
__global__ void add_all_pairs(const T* x, T* sums) {
  sums[blockIdx.x * blockDim.x + threadIdx.x] = up::log_add_exp{}(x[blockIdx.x], x[threadIdx.x]);
}

TYPED_TEST(FastMath, ChangesNoBitOfExpOrLog) {
  using T = TypeParam;
  const std::vector<T> x = exponentials<T>::arguments(200000);
  for (const elementary function : {elementary::exp, elementary::log, elementary::log1p}) {
    const buffer<T> values(x);
    apply<<<static_cast<unsigned>(x.size()), 1>>>(function, values.begin());
    EXPECT_TRUE(same_bits(values.get(), exponentials<T>::by_definition(function, x)));
  }
}

TYPED_TEST(FastMath, ChangesNoBitOfLogAddExp) {
  using T = TypeParam;
  const std::vector<T> x = exponentials<T>::arguments(500);
  const auto count = static_cast<unsigned>(x.size());
  const buffer<T> in(x);
  const buffer<T> sums(x.size() * x.size());
  add_all_pairs<<<count, count>>>(in.begin(), sums.begin());
  std::vector<T> expected;
  for (const T a : x) {
    for (const T b : x) expected.push_back(exponentials<T>::log_add_exp(a, b));
  }
  EXPECT_TRUE(same_bits(sums.get(), expected));
}

}  // namespace
}  // namespace test::fast_math_test

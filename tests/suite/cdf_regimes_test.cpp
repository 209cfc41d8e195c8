// cdf in every regime of the kernels for lines.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "support/regimes.hpp"

namespace test::cdf_regimes_test {
namespace {

template <class Policy>
using CdfRegimes = on_every_backend<Policy>;
TYPED_TEST_SUITE(CdfRegimes, policies, );

/// Weights of many magnitudes, a quarter of them zero, so that the sums step down and move at zeros.
template <class T>
std::vector<T> weights_for(const regime& where) {
  std::vector<T> weights;
  for (const std::uint64_t bits : random_values<std::uint64_t>(static_cast<std::size_t>(where.input.size))) {
    const int exponent = static_cast<int>(bits % 40) * std::numeric_limits<T>::digits / 24;
    weights.push_back(bits >> 62 == 0 ? 0 : std::ldexp(static_cast<T>(bits >> 8), -exponent));
  }
  for (const auto& places : where.input.lines(1)) weights[places[places.size() / 2]] = 1;
  return weights;
}

template <class T, class Policy>
void check_cdf(Policy policy, const regime& where) {
  SCOPED_TRACE(describe(where));
  const std::vector<T> weights = weights_for<T>(where);
  std::vector<T> sums(weights.size());
  std::vector<T> shares(weights.size());
  for (const auto& places : where.input.lines(1)) {
    std::vector<T> line;
    line.reserve(places.size());
    for (const std::size_t place : places) line.push_back(weights[place]);
    T peak = 0;
    for (std::size_t k = 0; const T sum : inclusive_by_definition(line, std::plus<>{})) {
      if (line[k] > 0) peak = std::max(peak, sum);
      sums[places[k++]] = peak;
    }
    for (const std::size_t place : places) shares[place] = sums[place] / peak;
  }
  const buffer<T> in(weights);
  const buffer<T> out(weights.size() + guard_items);
  up::cdf(policy, where.input.in(in), where.input.in(out), 1, up::unnormalized);
  EXPECT_TRUE(same_bits(out.get(0, sums.size()), sums));
  EXPECT_TRUE(out.untouched(sums.size(), guard_items));
  up::cdf(policy, where.input.in(in), shifted(where.input, 1).in(out), 1);
  EXPECT_TRUE(same_bits(out.get(1, shares.size()), shares));
  up::cdf(policy, where.input.in(in), where.input.in(in), 1);
  EXPECT_TRUE(same_bits(in.get(), shares));
}

TYPED_TEST(CdfRegimes, ShortLinesFollowTheDefinition) {
  for (const regime& where : small_regimes()) {
    if (where.axis != 1 || where.input.strides != placement(where.input.shape).strides) continue;
    check_cdf<float>(this->policy, where);
    if (on_gpu) check_cdf<double>(this->policy, where);
  }
}

TYPED_TEST(CdfRegimes, AnErrorNamesThePlaceOfItsFault) {
  for (const regime& where : {dense(601, 23, 1), dense(2, 45, 301), dense(2, 1500, 11), dense(2, 400, 131)}) {
    const auto lines = where.input.lines(1);
    const std::vector<std::size_t>& line = lines[lines.size() * 3 / 4];
    std::vector<float> weights = weights_for<float>(where);
    const auto cdf = [&] {
      const buffer<float> values(weights);
      with_data_checks(this->policy, [&](auto checked) {
        up::cdf(checked, where.input.in(values), where.input.in(values), 1);
      });
    };
    for (const std::size_t place : line) weights[place] = 0;
    EXPECT_THAT(cdf, refuses("weights[" + std::to_string(line.back()) + "] is all zeros"));
    weights[line[line.size() * 2 / 3]] = -1;
    EXPECT_THAT(cdf, refuses("weights[" + std::to_string(line[line.size() * 2 / 3]) + "] is negative"));
  }
}

#ifdef UPSWEEP_TEST_GPU

TYPED_TEST(CdfRegimes, LongLinesOfFullSizeTilesFollowTheDefinition) {
  for (const regime& where : large_regimes()) check_cdf<float>(this->policy, where);
}

#endif

}  // namespace
}  // namespace test::cdf_regimes_test

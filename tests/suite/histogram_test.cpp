// Histograms and distributions. g++ compiles this file for the GPU too.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "support/lines.hpp"

namespace test::histogram_test {
namespace {

// A flag where the axis belongs would be taken for axis 0.
static_assert(std::invocable<decltype(up::cdf), std::vector<float>&, std::vector<float>&, int>);
static_assert(!std::invocable<decltype(up::cdf), std::vector<float>&, std::vector<float>&, bool>);

using testing::ElementsAre;

template <class Policy>
using Histogram = on_every_backend<Policy>;
TYPED_TEST_SUITE(Histogram, policies, );

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

template <class T>
extents by_search(const std::vector<T>& values, const std::vector<double>& edges) {
  extents counts(edges.size() - 1);
  for (const T value : values) {
    const auto x = static_cast<double>(value);
    if (x >= edges.front() && x <= edges.back())
      ++counts.data()[std::upper_bound(edges.begin(), edges.end() - 1, x) - edges.begin() - 1];
  }
  return counts;
}

/// On values at, just below and just above each edge, and in between.
template <class T, class Policy>
void check_even(Policy policy, double low, double high, std::size_t bins) {
  SCOPED_TRACE(testing::Message() << bins << " bins from " << low << " to " << high);
  std::vector<double> edges;
  std::vector<T> values;
  for (std::size_t i = 0; i <= bins; ++i) {
    const double edge =
        i == bins ? high : static_cast<double>(i) * ((high - low) / static_cast<double>(bins)) + low;
    edges.push_back(std::is_integral_v<T> ? edge : static_cast<double>(static_cast<T>(edge)));
    const double step = std::is_integral_v<T> ? 1
                                              : std::abs(edge) * (sizeof(T) == 8   ? 0x1p-53
                                                                  : sizeof(T) == 4 ? 0x1p-24
                                                                                   : 0x1p-11);
    for (int k = -3; k <= 3; ++k) values.push_back(static_cast<T>(edge + k * step));
  }
  for (const std::uint16_t draw : random_values<std::uint16_t>(100001))
    values.push_back(static_cast<T>(low + (high - low) * (draw / 64000.0 - 0.01)));
  if constexpr (!std::is_integral_v<T>) values.insert(values.end(), {T(nan), T(infinity), T(-infinity)});
  const buffer<T> in(values);
  const buffer<std::int64_t> counts(bins + 1);
  up::histogram(policy, in, counts.first(bins), up::even_bins{low, high});
  ASSERT_TRUE(same_bits(counts.get(0, bins), by_search(values, edges)));
  up::histogram(policy, in.slice(1, values.size() - 1), counts.first(bins), buffer<double>(edges));
  ASSERT_TRUE(same_bits(counts.get(0, bins), by_search<T>({values.begin() + 1, values.end()}, edges)));
  ASSERT_TRUE(counts.untouched(bins, 1));
}

TYPED_TEST(Histogram, EachValueFallsBetweenItsEdges) {
  for (const std::size_t bins : {1U, 7U, 256U, 5000U, 70001U}) {
    check_even<float>(this->policy, -0.1, 0.7, bins);
    check_even<float>(this->policy, 1000, 1000.3, bins);
    check_even<double>(this->policy, -1e300, 3e300, bins);
    check_even<int>(this->policy, -70, 1000186, bins);
  }
  check_even<float>(this->policy, -3e38, 3e38, 10);
  check_even<float>(this->policy, 0, 1e-42, 10);
  check_even<up::float16>(this->policy, 0.1, 9, 30);
  check_even<std::uint8_t>(this->policy, 5, 250, 49);
  check_even<std::int64_t>(this->policy, -1e12, 1e15, 1000);
}

TYPED_TEST(Histogram, MatchesNumPy) {
  const buffer<std::int64_t> counts(4);
  up::histogram(this->policy, buffer<int>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, counts, up::even_bins{0, 10});
  EXPECT_THAT(counts.get(), ElementsAre(3, 2, 3, 2));
  up::histogram(this->policy, buffer<int>{2, 2}, counts, up::even_bins{2, 2});
  EXPECT_THAT(counts.get(), ElementsAre(0, 0, 2, 0));
  // As doubles, 0.7 is above its float and 0.1 below.
  const buffer<float> floats{0.1F, 0.7F};
  up::histogram(this->policy, floats, counts, up::even_bins{0.7, 1});
  EXPECT_THAT(counts.get(), ElementsAre(1, 0, 0, 0));
  up::histogram(this->policy, floats, counts, buffer<double>{-infinity, 0.1, 0.1, 0.7, 0.7});
  EXPECT_THAT(counts.get(), ElementsAre(0, 0, 2, 0));
}

TYPED_TEST(Histogram, IntegerEdgesAreExact) {
  constexpr std::int64_t t = 1700000000000000000;  // a time in nanoseconds
  const buffer<std::int64_t> times{t - 1, t, t + 99, t + 100, t + 1000, t + 1001, t + 1};
  const buffer<std::int64_t> counts(2);
  up::histogram(this->policy, times, counts, buffer<std::int64_t>{t, t + 100, t + 1000});
  EXPECT_THAT(counts.get(), ElementsAre(3, 2));
  const buffer<std::int64_t> disordered{t + 100, t, t + 1000};
  const auto count = [&](auto where) { up::histogram(where, times, counts, disordered); };
  EXPECT_THAT([&] { with_data_checks(this->policy, count); }, refuses("edges[1]", "less than"));
}

TYPED_TEST(Histogram, BincountTakesSkewedAndEqualValues) {
  for (const int bins : {1, 200, 30000, 100000}) {
    std::vector<int> values = random_values<int>(300001);
    extents expected(static_cast<std::size_t>(bins));
    for (int& value : values)
      ++expected.data()[value = (bins - 1) / (1 + (value & 1023)) ^ (bins > 1 ? value >> 20 & 1 : 0)];
    const buffer<std::int64_t> counts(expected.size());
    up::bincount(this->policy, buffer<int>(values), counts);
    EXPECT_TRUE(same_bits(counts.get(), expected));
  }
}

TYPED_TEST(Histogram, QuantilesInterpolateWithinABin) {
  const buffer<std::int64_t> counts{0, 2, 0, 6, 0};
  const buffer<double> out(5);
  up::histogram_quantiles(this->policy, counts, up::even_bins{0, 10},
                          buffer<double>{0, 0.125, 0.25, 0.625, 1}, out);
  EXPECT_THAT(out.get(), ElementsAre(2, 3, 4, 7, 8));
  up::histogram_quantiles(this->policy, counts, buffer<int>{0, 1, 2, 10, 100, 101}, buffer<float>{0.625},
                          out.first(1));
  EXPECT_THAT(out.get(0, 1), ElementsAre(55));
  up::histogram_quantiles(this->policy, buffer<std::int64_t>{2, 2},
                          buffer<double>{-infinity, -0x1p1023, 0x1p1023}, buffer<double>{0.25, 0.625, 0.75},
                          out.first(3));
  EXPECT_THAT(out.get(0, 3), ElementsAre(-infinity, -0x1p1022, 0));
}

TYPED_TEST(Histogram, EqualizingSpreadsTheLevelsByRank) {
  const buffer<std::uint8_t> image{52, 50, 52, 60, 51, 50};
  up::equalize(this->policy, up::view(image.begin(), {2, 3}), up::view(image.begin(), {2, 3}));
  EXPECT_THAT(image.get(), ElementsAre(191, 0, 191, 255, 64, 0));
  const buffer<std::uint8_t> flat{9, 9};
  up::equalize(this->policy, flat, flat);
  EXPECT_THAT(flat.get(), ElementsAre(9, 9));

  std::vector<std::uint16_t> ramp(256 * 999);
  std::vector<std::uint16_t> spread(ramp.size());
  for (std::size_t i = 0; i < ramp.size(); ++i)
    ramp[i] = static_cast<std::uint16_t>(1000 + i % 256),
    spread[i] = static_cast<std::uint16_t>(i % 256 * 257);
  const buffer<std::uint16_t> out(ramp.size());
  up::equalize(this->policy, buffer<std::uint16_t>(ramp), out);
  EXPECT_TRUE(same_bits(out.get(), spread));
}

TYPED_TEST(Histogram, ACdfIsFlatAtZerosAndEndsAtOne) {
  const buffer<float> weights{0x1p24F, 0, 0, 0, 1, 0, 1, 0};
  const buffer<float> out(8);
  up::cdf(this->policy, weights, out, up::unnormalized);
  EXPECT_THAT(out.get(), testing::Each(0x1p24F));
  up::cdf(this->policy, buffer<std::int64_t>{0, 1, 0, 3}, out.first(4));
  EXPECT_THAT(out.get(0, 4), ElementsAre(0, 0.25, 0.25, 1));
}

TYPED_TEST(Histogram, ALongCdfStopsAtItsEnd) {
  // Long enough for a GPU's lanes to read in batches, and for some to end just short of one.
  constexpr std::size_t n = 9000 * 512 + 100;
  const buffer<float> out(n + 32);
  up::cdf(this->policy, buffer<float>(std::vector<float>(n + 32, 1)).first(n), out.first(n));
  std::vector<float> expected(n);
  for (std::size_t i = 0; i < n; ++i) expected[i] = static_cast<float>(i + 1) / n;
  EXPECT_TRUE(same_bits(out.get(0, n), expected));
  EXPECT_TRUE(out.untouched(n, 32));
}

TYPED_TEST(Histogram, EachLineHasItsOwnCdf) {
  const placement where({5, 301, 47});
  std::vector<float> x = random_values<float>(static_cast<std::size_t>(where.size));
  for (float& weight : x) weight = std::abs(weight);
  const buffer<float> in(x);
  const buffer<float> out(x.size());
  for (const std::size_t axis : {0U, 1U, 2U}) {
    std::vector<float> expected(x.size());
    for (const auto& places : where.lines(axis)) {
      std::vector<float> line;
      line.reserve(places.size());
      for (const std::size_t place : places) line.push_back(x[place]);
      line = inclusive_by_definition(inclusive_by_definition(line, std::plus<>{}), std::ranges::max);
      for (std::size_t i = 0; i < line.size(); ++i) expected[places[i]] = line[i] / line.back();
    }
    up::cdf(this->policy, where.in(in), where.in(out), static_cast<int>(axis));
    EXPECT_TRUE(same_bits(out.get(), expected));
  }
}

TYPED_TEST(Histogram, RefusesBadDataWithItsIndex) {
  const buffer<std::int64_t> counts(300);
  const buffer<float> out(4);
  const buffer<int> one{1};
  const auto checked = [&](auto call) { return [=, this] { with_data_checks(this->policy, call); }; };
  const auto cdf = [&](const buffer<float>& weights) {
    return checked([=](auto where) {
      up::cdf(where, up::view(weights.begin(), {2, 2}), up::view(out.begin(), {2, 2}));
    });
  };
  EXPECT_THAT(cdf({1, 1, 1, -1}), refuses("weights[3] is negative"));
  EXPECT_THAT(cdf({1, float{nan}, -1, 1}), refuses("weights[1]"));
  EXPECT_THAT(cdf({1, 1, 0, 0}), refuses("weights[3] is all zeros"));
  EXPECT_THAT(cdf({3e38F, 3e38F, 1, 1}), refuses("weights[1]", "overflows"));
  EXPECT_THAT(checked([&](auto where) { up::bincount(where, buffer<std::int8_t>{1, 2, -1}, counts); }),
              refuses("values[2] is negative"));
  EXPECT_THAT(
      checked([&](auto where) { up::bincount(where, buffer<std::int64_t>{1, 1L << 32, 300}, counts); }),
      refuses("values[1]"));
  EXPECT_THAT(
      checked([&](auto where) { up::histogram(where, one, counts.first(2), buffer<float>{0, 2, 1}); }),
      refuses("edges[2]"));
  const auto quantile = [&](const buffer<std::int64_t>& given, float fraction) {
    return checked([=](auto where) {
      up::histogram_quantiles(where, given, up::even_bins{0, 1}, buffer<float>{fraction}, out.first(1));
    });
  };
  EXPECT_THAT(quantile({0, 0}, 1), refuses("all the counts are zero"));
  EXPECT_THAT(quantile({2, -1}, 1), refuses("counts[1] is negative"));
  EXPECT_THAT(quantile({1}, 1.5), refuses("fractions[0]"));
}

TYPED_TEST(Histogram, RefusesBadArgumentsBeforeItWrites) {
  const buffer<std::int64_t> x(4);
  const buffer<float> in{1, 2};
  const auto where = this->policy;
  EXPECT_THAT([&] { up::histogram(where, in, x, up::even_bins{1, 0}); }, refuses("histogram", "from 1 to 0"));
  EXPECT_THAT([&] { up::histogram(where, in, x, up::even_bins{0, infinity}); }, refuses("finite"));
  EXPECT_THAT([&] { up::histogram(where, in, x, in); }, refuses("edges has 2 items, but needs 5"));
  EXPECT_THAT([&] { up::histogram(where, in, x.first(0), up::even_bins{0, 1}); }, refuses("must be a bin"));
  EXPECT_THAT([&] { up::bincount(where, x, x); }, refuses("bincount", "overlaps"));
  EXPECT_THAT([&] { up::cdf(where, in, in, 1); }, refuses("cdf", "axis is 1"));
  EXPECT_TRUE(x.untouched(0, 4));
}

}  // namespace
}  // namespace test::histogram_test

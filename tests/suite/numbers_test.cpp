// Halves, complex numbers, small integers and log-sum-exp. g++ compiles this file for the GPU too.

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <vector>

#include "support/exponentials.hpp"
#include "support/lines.hpp"

namespace test::numbers_test {
namespace {

using testing::ElementsAre;

template <class Policy>
using Numbers = on_every_backend<Policy>;
TYPED_TEST_SUITE(Numbers, policies, );

template <class To, class From>
std::vector<To> each_as(const std::vector<From>& values) {
  std::vector<To> converted(values.size());
  std::ranges::transform(values, converted.begin(), [](From value) { return static_cast<To>(value); });
  return converted;
}

/// The value of a half's bits, from the definition of the format. Infinity stands where the next power of two
/// would.
double value_of(unsigned bits, int fraction_bits) {
  const int exponent = static_cast<int>(bits >> fraction_bits);
  const unsigned fraction = bits % (1U << fraction_bits) + (exponent != 0 ? 1U << fraction_bits : 0);
  return std::ldexp(fraction, std::max(exponent, 1) - ((1 << (14 - fraction_bits)) - 1) - fraction_bits);
}

/// Each value, and each side of each tie, through the back end's own conversions: rows of one item are
/// copied.
template <class Half, class Policy>
void check_rounding(Policy policy, int fraction_bits) {
  const unsigned infinity = 0x7FFFU >> fraction_bits << fraction_bits;
  std::vector<double> inputs{1e300, std::nan("")};
  std::vector<std::uint16_t> expected{static_cast<std::uint16_t>(infinity), 0x7FFF};
  for (unsigned bits = 0; bits < infinity; ++bits) {
    const double tie = (value_of(bits, fraction_bits) + value_of(bits + 1, fraction_bits)) / 2;
    inputs.insert(inputs.end(),
                  {-value_of(bits, fraction_bits), std::nextafter(tie, 0), tie, std::nextafter(tie, 1e300)});
    for (const unsigned rounded : {bits | 0x8000, bits, bits + bits % 2, bits + 1})
      expected.push_back(static_cast<std::uint16_t>(rounded));
  }
  const placement rows({std::ssize(inputs), 1});
  const buffer<double> wide(inputs);
  const buffer<Half> narrow(inputs.size());
  up::inclusive_scan_along(policy, rows.in(wide), rows.in(narrow), 1);
  up::inclusive_scan_along(policy, rows.in(narrow), rows.in(wide), 1);
  const std::vector<Half> halves = narrow.get();
  const std::vector<double> back = wide.get();
  EXPECT_TRUE(std::isinf(back[0]) && std::isnan(back[1]));
  for (std::size_t i = 2; i < inputs.size(); ++i) {
    ASSERT_EQ(std::bit_cast<std::uint16_t>(halves[i]), expected[i]) << inputs[i];
    if (i % 4 == 2) {
      ASSERT_EQ(back[i], inputs[i]);
    }
  }
}

TYPED_TEST(Numbers, Float16RoundsToNearestEven) { check_rounding<up::float16>(this->policy, 10); }
TYPED_TEST(Numbers, Bfloat16RoundsToNearestEven) { check_rounding<up::bfloat16>(this->policy, 7); }

template <class Half, class Policy>
void check_half_sums(Policy policy) {
  std::vector<float> x = random_values<float>(140000);
  for (float& value : x) value = Half(value / 64);
  const std::vector<float> sums = inclusive_by_definition(x, std::plus<>{});
  const std::vector<float> rounded = each_as<float>(each_as<Half>(sums));
  const buffer<Half> in(each_as<Half>(x));
  for (const std::size_t n : {1U, 33U, 5001U, 140000U}) {
    const buffer<Half> out(n + 1);
    up::inclusive_scan(policy, in.begin(), in.begin() + n, out.begin() + 1);
    EXPECT_TRUE(same_bits(each_as<float>(out.get(1, n)), first_of(rounded, n)));
    up::segmented_inclusive_scan(policy, in.first(n), out, up::by_offsets(buffer<std::size_t>{0, n}));
    EXPECT_TRUE(same_bits(each_as<float>(out.get(0, n)), first_of(rounded, n)));
    EXPECT_EQ(float{up::reduce(policy, in.first(n))}, rounded[n - 1]);
    EXPECT_EQ(up::reduce(policy, in.first(n), -0.0F), sums[n - 1]);
  }
  const buffer<float> wide(x.size());
  up::inclusive_scan(policy, in, wide);
  EXPECT_TRUE(same_bits(wide.get(), sums));
  EXPECT_EQ(float{up::reduce(policy, in, Half(0), up::maximum{})}, std::ranges::max(x));
}

TYPED_TEST(Numbers, HalvesAccumulateInFloatAndAreRoundedOnce) {
  check_half_sums<up::float16>(this->policy);
  check_half_sums<up::bfloat16>(this->policy);
  const buffer<up::float16> ones(std::vector(3000, up::float16(1)));
  EXPECT_EQ(up::transform_reduce(this->policy, ones, ones, 0.0F), 3000);
  up::inclusive_scan(this->policy, ones, ones);
  EXPECT_EQ(float{ones.get().back()}, 3000);
}

struct rounded_product {
  template <class T>
  std::complex<T> operator()(std::complex<T> a, std::complex<T> b) const {
    const volatile T ac = a.real() * b.real();
    const volatile T bd = a.imag() * b.imag();
    const volatile T ad = a.real() * b.imag();
    const volatile T bc = a.imag() * b.real();
    return {ac - bd, ad + bc};
  }
};

template <class T, class Policy>
void check_complex(Policy policy) {
  const auto turns = [](std::size_t count) {
    std::vector<std::complex<T>> values;
    for (const T angle : random_values<T>(count)) values.push_back(std::polar(T{1}, angle));
    return values;
  };
  const auto check = [&](const auto& tested) {
    check_against_definition(policy, turns(40001), tested.op, tested.init, boundary_sizes(15),
                             tested.reference);
    check_random_views(policy, tested, 20, 16);
    check_random_segments(policy, tested, 12, 16);
    check_chunks(policy, tested, 100001);
  };
  check(subject<std::complex<T>, std::plus<>>{turns, {T(0.3), T(0.7)}});
  check(subject<std::complex<T>, std::multiplies<>, rounded_product>{turns, {T(0.3), T(0.7)}});
}

TYPED_TEST(Numbers, ComplexFloatsFollowTheDefinition) { check_complex<float>(this->policy); }
TYPED_TEST(Numbers, ComplexDoublesFollowTheDefinition) { check_complex<double>(this->policy); }

TYPED_TEST(Numbers, AComplexProductHasNoSpecialCases) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const buffer<std::complex<float>> values{{infinity, infinity}, {1, 0}};
  up::inclusive_scan(this->policy, values, values, std::multiplies<>{});
  EXPECT_EQ(values.get()[0], std::complex(infinity, infinity));
  EXPECT_TRUE(std::isnan(values.get()[1].real()) && std::isnan(values.get()[1].imag()));
  EXPECT_EQ(up::reduce(this->policy, buffer<std::complex<float>>{{1, 2}, {3, 4}}, 0.5),
            std::complex(4.5, 6.0));
}

template <class T, class Policy>
void check_small(Policy policy) {
  const std::vector<std::size_t> sizes{0, 1, 17, 2049, 70001};
  std::vector<T> x = random_values<T>(sizes.back());
  check_against_definition<T>(policy, x, std::plus<>{}, T{7}, sizes);
  check_against_definition<T>(policy, x, up::minimum{}, T{7}, sizes, std::ranges::min);
  check_against_definition<T>(policy, x, up::maximum{}, T{7}, sizes, std::ranges::max);
  for (T& value : x) value |= 1;
  check_against_definition<T>(policy, x, up::multiplies{}, T{7}, sizes,
                              [](T a, T b) { return std::int64_t{a} * b; });
}

TYPED_TEST(Numbers, SmallIntegersWrap) {
  check_small<std::int8_t>(this->policy);
  check_small<std::uint16_t>(this->policy);
  const buffer<std::int8_t> in{100, 100, 100};
  const buffer<std::int32_t> out(3);
  up::inclusive_scan(this->policy, in.begin(), in.end(), out.begin());
  EXPECT_THAT(out.get(), ElementsAre(100, -56, 44));
}

TYPED_TEST(Numbers, IntegersOnTheirWayToFloatsHave64Bits) {
  const buffer<std::uint8_t> bytes{200, 100, 250};
  const buffer<double> out(3);
  up::inclusive_scan(this->policy, bytes, out);
  EXPECT_THAT(out.get(), ElementsAre(200, 300, 550));
  up::inclusive_scan_along(this->policy, bytes, out, up::axis(0).reversed(), up::multiplies{});
  EXPECT_THAT(out.get(), ElementsAre(5000000, 25000, 250));
  up::segmented_inclusive_scan(this->policy, bytes, out, up::by_offsets(buffer<int>{0, 1, 3}));
  EXPECT_THAT(out.get(), ElementsAre(200, 100, 350));
  up::exclusive_scan(this->policy, buffer<std::int32_t>{INT32_MIN, -1, 0}, out, 0);
  EXPECT_THAT(out.get(), ElementsAre(0, -0x1p31, -0x1p31 - 1));

  const buffer<float> floats(3);
  up::inclusive_scan(this->policy, buffer<bool>{true, true, true}, floats);
  EXPECT_THAT(floats.get(), ElementsAre(1, 2, 3));
  // A sum in floats would lose the ones.
  up::inclusive_scan(this->policy, buffer<std::int32_t>{1 << 25, 1, -(1 << 25)}, floats);
  EXPECT_THAT(floats.get(), ElementsAre(0x1p25F, 0x1p25F, 1));
}

TYPED_TEST(Numbers, AWideIntegerIsRoundedToAHalfOnce) {
  // Just above a tie of bfloat16, by less than a float or a double can hold.
  constexpr std::int64_t above_tie = (std::int64_t{257} << 54) + 1;
  EXPECT_EQ(static_cast<float>(up::bfloat16(above_tie)), 258 * 0x1p54F);
  const buffer<up::bfloat16> out(2);
  up::inclusive_scan(this->policy, buffer<std::int64_t>{-above_tie, 2 * (above_tie / 2) + 1}, out);
  EXPECT_THAT(each_as<float>(out.get()), ElementsAre(-258 * 0x1p54F, 0));
}

TEST(Halves, ANanWinsAndMinusZeroIsLessWhenAnOperatorIsCalledDirectly) {
  const auto check = [&]<class Half>(Half one) {
    const Half nan(std::numeric_limits<float>::quiet_NaN());
    const Half zero(0.0F);
    const Half minus_zero(-0.0F);
    EXPECT_TRUE(same_bits<Half>({up::maximum{}(one, nan), up::maximum{}(nan, one), up::minimum{}(one, nan),
                                 up::maximum{}(minus_zero, zero), up::minimum{}(zero, minus_zero)},
                                {nan, nan, nan, zero, minus_zero}));
    std::vector x{one, nan, one};
    up::partial_sum(x.begin(), x.end(), x.begin(), up::maximum{});
    EXPECT_TRUE(same_bits(x, {one, nan, nan}));
  };
  check(up::float16(1.0F));
  check(up::bfloat16(1.0F));
}

TEST(SameBits, SeesTheSignOfAComplexZero) {
  using complex = std::complex<float>;
  EXPECT_FALSE(same_bits<complex>({{0.0F, -0.0F}}, {{0.0F, 0.0F}}));
  EXPECT_FALSE(same_bits<complex>({{-0.0F, 1}}, {{0.0F, 1}}));
}

TYPED_TEST(Numbers, ASumOfBoolsIsTheirOr) {
  const buffer<bool> in{false, true, true, false};
  const buffer<int> out(4);
  up::inclusive_scan(this->policy, in.begin(), in.end(), out.begin());
  EXPECT_THAT(out.get(), ElementsAre(0, 1, 1, 1));
  EXPECT_FALSE(up::reduce(this->policy, in, true, up::bit_and{}));
}

template <class T, class Policy>
void check_logsumexp(Policy policy) {
  constexpr T infinity = std::numeric_limits<T>::infinity();
  const auto scan = [&](const std::vector<T>& x) {
    const buffer<T> values(x);
    up::inclusive_scan(policy, values, values, up::log_add_exp{});
    return values.get();
  };
  const T ulp = std::numeric_limits<T>::epsilon();
  const T nan = std::numeric_limits<T>::quiet_NaN();
  EXPECT_THAT(each_as<double>(scan({-infinity, -infinity, 0, 0})),
              ElementsAre(-infinity, -infinity, 0, std::numbers::ln2_v<T>));
  EXPECT_THAT(scan({infinity, infinity, 3}), testing::Each(infinity));
  EXPECT_TRUE(same_bits(scan({T(-0.0), 5000, nan, 1}), {T(-0.0), 5000, nan, nan}));
  EXPECT_NEAR(scan({0, -30})[1] / std::log1p(std::exp(-30.0)), 1, 2 * ulp);

  // The bound of docs/reproducibility.md, at several scales.
  for (const T scale : {T(1e-3), T(0.1), T(10)}) {
    std::vector<T> x = random_values<T>(70001);
    for (T& value : x) value = value * scale / 64 - 8;
    const std::vector<T> results = scan(x);
    EXPECT_TRUE(same_bits(results, inclusive_by_definition(x, exponentials<T>::log_add_exp)));
    const auto exact = inclusive_by_definition(each_as<long double>(x), [](long double a, long double b) {
      return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
    });
    for (std::size_t i = 0; i < x.size(); ++i)
      ASSERT_LE(std::abs(results[i] - exact[i]), 4 * ulp * std::max<long double>(12, std::abs(exact[i])))
          << i;

    // Any batch and any cut give the same bits.
    const buffer<T> in(x);
    const buffer<T> out(3 * x.size());
    up::inclusive_scan_along(policy, up::view(in.begin(), {x.size(), 3}, {1, 0}),
                             up::view(out.begin(), {x.size(), 3}, {1, x.size()}), 0, up::log_add_exp{});
    EXPECT_TRUE(same_bits(out.get(x.size(), x.size()), results));
    for (const std::size_t n : {3U, 100U, 70001U}) {
      up::segmented_inclusive_scan(policy, in, out, up::by_offsets(buffer<std::size_t>{0, n}),
                                   up::log_add_exp{});
      EXPECT_TRUE(same_bits(out.get(0, n), first_of(results, n)));
      EXPECT_EQ(up::reduce(policy, in.first(n), -infinity, up::log_add_exp{}), results[n - 1]);
    }
  }
}

TYPED_TEST(Numbers, FloatLogSumExpFollowsTheDefinition) { check_logsumexp<float>(this->policy); }
TYPED_TEST(Numbers, DoubleLogSumExpFollowsTheDefinition) { check_logsumexp<double>(this->policy); }

}  // namespace
}  // namespace test::numbers_test

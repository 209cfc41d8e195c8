// The precompiled operators. g++ compiles this file for the GPU too.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <random>
#include <string>
#include <type_traits>
#include <vector>

#include "support/backend.hpp"

namespace test::builtin_test {
namespace {

template <class Policy>
using Builtin = on_every_backend<Policy>;
TYPED_TEST_SUITE(Builtin, policies, );

constexpr int most_bits = 17;
constexpr std::size_t most = (std::size_t{1} << most_bits) + 1;

template <class T>
constexpr T infinity = std::numeric_limits<T>::infinity();

template <class T, class Op>
auto wrapping(Op op) {
  return [op](T a, T b) {
    return static_cast<T>(op(static_cast<std::uint64_t>(a), static_cast<std::uint64_t>(b)));
  };
}

/// Values that keep setting new records, so that a running extreme depends on every part of the input.
template <class T>
std::vector<T> drifting(int direction) {
  std::vector<T> values(most);
  const std::vector<std::uint8_t> noise = random_values<std::uint8_t>(most);
  for (std::size_t i = 0; i < most; ++i) {
    const std::int64_t level = (static_cast<std::int64_t>(i) + noise[i] - 40000) * 97 * direction;
    values[i] = static_cast<T>(level);
  }
  return values;
}

template <class T, class Policy>
void check_extremes(Policy policy) {
  const auto sizes = boundary_sizes(most_bits);
  check_against_definition<T>(policy, drifting<T>(-1), up::minimum{}, T{7}, sizes, std::ranges::min);
  check_against_definition<T>(policy, drifting<T>(1), up::maximum{}, T{7}, sizes, std::ranges::max);
}

template <class T, class Policy>
void check_floats(Policy policy) {
  const auto sizes = boundary_sizes(most_bits);
  std::vector<T> x = random_values<T>(most);
  check_against_definition<T>(policy, x, std::plus<>{}, T(0.3), sizes);
  for (T& value : x) value = 1 + value / (1 << 18);
  check_against_definition<T>(policy, x, std::multiplies<T>{}, T(0.3), sizes);
  check_extremes<T>(policy);
}

template <class T, class Policy>
void check_integers(Policy policy) {
  const auto sizes = boundary_sizes(most_bits);
  std::vector<T> x = random_values<T>(most);
  check_against_definition<T>(policy, x, up::plus{}, T{7}, sizes, wrapping<T>(std::plus<>{}));
  check_against_definition<T>(policy, x, std::bit_xor<>{}, T{7}, sizes);
  for (T& value : x) value |= 1;
  check_against_definition<T>(policy, x, up::multiplies{}, T{7}, sizes, wrapping<T>(std::multiplies<>{}));

  // One new bit now and then, so that the result does not saturate at once.
  std::ranges::fill(x, 0);
  for (std::size_t bit = 0; bit < 8 * sizeof(T); ++bit)
    x[bit * bit * bit / 2] |= static_cast<T>(std::uint64_t{1} << bit);
  check_against_definition<T>(policy, x, up::bit_or{}, T{64}, sizes, std::bit_or<>{});
  for (T& value : x) value = ~value;
  check_against_definition<T>(policy, x, up::bit_and{}, static_cast<T>(~T{64}), sizes, std::bit_and<>{});
  check_extremes<T>(policy);
}

TYPED_TEST(Builtin, FloatFollowsTheDefinition) { check_floats<float>(this->policy); }
TYPED_TEST(Builtin, DoubleFollowsTheDefinition) { check_floats<double>(this->policy); }
TYPED_TEST(Builtin, Int32FollowsTheDefinitionAndWraps) { check_integers<std::int32_t>(this->policy); }
TYPED_TEST(Builtin, Uint32FollowsTheDefinition) { check_integers<std::uint32_t>(this->policy); }
TYPED_TEST(Builtin, Int64FollowsTheDefinitionAndWraps) { check_integers<long long>(this->policy); }
TYPED_TEST(Builtin, Uint64FollowsTheDefinition) { check_integers<std::uint64_t>(this->policy); }

TYPED_TEST(Builtin, LargeInputsFollowTheDefinitionAtAnyAlignment) {
  // Past the third tier of the tile states, and the sizes at which the CPU prefetches and bypasses the cache.
  const auto check = [&]<class T>(const std::vector<T>& x) {
    static const std::vector<T> expected = inclusive_by_definition(x, std::plus<>{});
    const buffer<T> in(x);
    const buffer<T> out(x.size() + 16);
    for (const std::size_t shift : {0U, 1U, 2U, 7U}) {
      out.fill(buffer<T>::poison);
      up::inclusive_scan(this->policy, in, out.slice(shift, x.size()));
      ASSERT_TRUE(same_bits(out.get(shift, x.size()), expected));
      ASSERT_TRUE(out.untouched(0, shift) && out.untouched(shift + x.size(), 16 - shift));
    }
    EXPECT_EQ(up::reduce(this->policy, in), expected.back());
    up::exclusive_scan(this->policy, in, in, T(-0.0));
    EXPECT_TRUE(same_bits(in.get(1, x.size() - 1), first_of(expected, x.size() - 1)));
  };
  check(random_values<float>((1 << 23) + 54321));
  check(random_values<double>((1 << 22) + 54321));
  check(random_values<std::uint32_t>((1 << 22) + 54321));
  check(random_values<std::uint64_t>((1 << 21) + 54321));
}

TYPED_TEST(Builtin, RandomSizesOffsetsAndPlacesFollowTheDefinition) {
  std::mt19937 random(2026);
  for (int trial = 0; trial < 60; ++trial) {
    const std::size_t n = random() % (1U << (random() % 19));
    const std::size_t from = random() % 16;
    const bool in_place = random() % 2 == 0;
    const std::vector<float> x = random_values<float>(n, random());
    const buffer<float> in(n + 16);
    const buffer<float> out = in_place ? in : buffer<float>(n + 16);
    const std::size_t to = in_place ? from : random() % 16;
    in.assign(x, from);
    up::inclusive_scan(this->policy, in.slice(from, n), out.slice(to, n), up::plus{}, 0.25F);
    ASSERT_TRUE(same_bits(out.get(to, n), inclusive_by_definition<float>(x, std::plus<>{}, 0.25F)))
        << "trial " << trial;
  }
}

TYPED_TEST(Builtin, AnyMisalignmentLeavesTheGuardsAlone) {
  constexpr std::size_t n = 9001;
  const std::vector<float> x = random_values<float>(n);
  const std::vector<float> expected = inclusive_by_definition(x, std::plus<>{});
  const buffer<float> in(n + 16);
  const buffer<float> out(n + 32);
  for (std::size_t from = 0; from < 16; ++from) {
    in.assign(x, from);
    for (std::size_t to = 0; to < 16; ++to) {
      out.fill(buffer<float>::poison);
      up::inclusive_scan(this->policy, in.slice(from, n), out.slice(to, n));
      ASSERT_TRUE(same_bits(out.get(to, n), expected));
      ASSERT_TRUE(out.untouched(0, to) && out.untouched(to + n, 32 - to)) << from << " to " << to;
    }
  }
}

TYPED_TEST(Builtin, IntegerSumsOfEveryShortLengthWorkInPlace) {
  const auto check = [&]<class T>(const std::vector<T>& x) {
    std::vector<T> sums(x.size() + 1, 7);
    std::inclusive_scan(x.begin(), x.end(), sums.begin() + 1, std::plus<>{}, T{7});
    for (std::size_t n = 1; n <= x.size(); ++n) {
      const buffer<T> items(first_of(x, n));
      up::inclusive_scan(this->policy, items, items, up::plus{}, T{7});
      ASSERT_TRUE(same_bits(items.get(), std::vector<T>(&sums[1], &sums[n] + 1)));
      items.assign(first_of(x, n));
      up::exclusive_scan(this->policy, items, items, T{7});
      ASSERT_TRUE(same_bits(items.get(), first_of(sums, n)));
    }
  };
  check(random_values<std::uint32_t>(100));
  check(random_values<std::uint64_t>(100));
}

TYPED_TEST(Builtin, AFloatSumDoesNotStall) {
  std::vector<float> x(1001, 1);
  x[0] = 0x1p24F;
  EXPECT_EQ(up::reduce(this->policy, buffer<float>(x)), 16778216.0F);
}

TYPED_TEST(Builtin, AnExclusiveScanWorksInPlace) {
  const buffer<int> x{4, 7, 2};
  up::exclusive_scan(this->policy, x.begin(), x.end(), x.begin(), 10);
  EXPECT_EQ(x.get(), (std::vector{10, 14, 21}));
}

TYPED_TEST(Builtin, EmptyInputMayBeNull) {
  float* const null = nullptr;
  EXPECT_EQ(up::inclusive_scan(this->policy, null, null, null), null);
  EXPECT_EQ(up::exclusive_scan(this->policy, null, null, null, 1.0F), null);
  EXPECT_EQ(up::adjacent_difference(this->policy, null, null, null), null);
  EXPECT_EQ(up::reduce(this->policy, null, null), 0.0F);
  EXPECT_EQ(up::transform_reduce(this->policy, null, null, null, 3.0F), 3.0F);
  const buffer<float> total(2);
  up::reduce_into(this->policy, null, null, total.begin());
  up::reduce_into(this->policy, null, null, total.begin() + 1, 5.0F, up::maximum{});
  EXPECT_TRUE(same_bits(total.get(), {0.0F, 5.0F}));
}

TYPED_TEST(Builtin, NegativeZeroSurvivesASum) {
  for (const std::size_t n : {1U, 3U, 5000U, 100000U}) {
    const std::vector<float> zeros(n, -0.0F);
    const buffer<float> x(zeros);
    EXPECT_TRUE(std::signbit(up::reduce(this->policy, x)));
    up::inclusive_scan(this->policy, x, x);
    EXPECT_TRUE(same_bits(x.get(), zeros));
  }
}

TYPED_TEST(Builtin, SubnormalsAreKept) {
  const buffer<float> x(std::vector<float>(100000, std::numeric_limits<float>::denorm_min()));
  EXPECT_EQ(std::bit_cast<std::uint32_t>(up::reduce(this->policy, x)), 100000U);
}

template <class T, class Policy>
void check_special_extremes(Policy policy) {
  const auto running = [&](auto op, const std::vector<T>& x) {
    const buffer<T> values(x);
    up::inclusive_scan(policy, values, values, op);
    return values.get();
  };
  const T nan = std::numeric_limits<T>::quiet_NaN();
  EXPECT_TRUE(same_bits(running(up::maximum{}, {-9, -7, -8}), {-9, -7, -7}));
  EXPECT_TRUE(same_bits(running(up::maximum{}, {-infinity<T>, -infinity<T>}), {-infinity<T>, -infinity<T>}));
  EXPECT_TRUE(same_bits(running(up::minimum{}, {infinity<T>, infinity<T>}), {infinity<T>, infinity<T>}));

  // One item at `at` beats all the others, wherever it falls in a vector or a tile.
  for (const std::size_t at : {0U, 1U, 6U, 63U, 64U, 2049U, 8191U, 70000U}) {
    const auto expect_takeover = [&](auto op, T usual, T special) {
      std::vector<T> x(70100, usual);
      x[at] = special;
      std::vector<T> expected(at, usual);
      expected.resize(x.size(), special);
      EXPECT_TRUE(same_bits(running(op, x), expected)) << special << " at " << at;
    };
    expect_takeover(up::minimum{}, T(0.0), T(-0.0));
    expect_takeover(up::maximum{}, T(-0.0), T(0.0));
    expect_takeover(up::minimum{}, -infinity<T>, nan);
    expect_takeover(up::maximum{}, infinity<T>, -nan);
    expect_takeover(up::plus{}, 0, nan);
  }
}

TYPED_TEST(Builtin, ExtremesOrderTheZerosAndPropagateNaN) {
  check_special_extremes<float>(this->policy);
  check_special_extremes<double>(this->policy);
}

TYPED_TEST(Builtin, RangeFormsWidenToTheOutput) {
  const auto scanned = [&]<class To, class From>(std::type_identity<To>, const buffer<From>& in) {
    const buffer<To> out(std::ranges::size(in));
    up::inclusive_scan(this->policy, in, out);
    return out.get();
  };
  EXPECT_THAT(scanned(std::type_identity<std::uint32_t>{}, buffer<std::uint8_t>{200, 100, 250}),
              testing::ElementsAre(200, 300, 550));
  EXPECT_THAT(scanned(std::type_identity<std::int64_t>{}, buffer<bool>{true, false, true, true}),
              testing::ElementsAre(1, 1, 2, 3));

  const auto check = [&]<class To, class From>(std::type_identity<To> to, const std::vector<From>& x) {
    EXPECT_TRUE(same_bits(scanned(to, buffer<From>(x)),
                          inclusive_by_definition(std::vector<To>(x.begin(), x.end()), std::plus<>{})));
  };
  check(std::type_identity<std::int64_t>{}, random_values<std::int8_t>(most));
  check(std::type_identity<std::uint64_t>{}, random_values<std::uint8_t>(most));
  check(std::type_identity<std::int64_t>{}, random_values<std::int16_t>(most));
  check(std::type_identity<std::int32_t>{}, random_values<std::uint16_t>(30001));
  check(std::type_identity<std::int64_t>{}, random_values<std::int32_t>(most));
  check(std::type_identity<std::int64_t>{}, random_values<std::uint32_t>(most));
  check(std::type_identity<double>{}, random_values<float>(most));
}

TYPED_TEST(Builtin, ReductionsWiden) {
  const auto check = [&]<class From>(const std::vector<From>& x) {
    const buffer<From> in(x);
    for (const std::size_t n : {std::size_t{1}, std::size_t{4099}, x.size() - 1}) {
      EXPECT_EQ(up::reduce(this->policy, in.slice(1, n), std::int64_t{5}),
                std::accumulate(&x[1], &x[1] + n, std::int64_t{5}));
    }
  };
  check(random_values<std::int8_t>(most));
  check(random_values<std::uint8_t>(most));
  check(random_values<std::int16_t>(most));
  check(random_values<std::uint16_t>(most));
  check(random_values<std::int32_t>(most));
  check(random_values<std::uint32_t>(most));

  const std::vector<float> x = random_values<float>(most);
  const buffer<double> total(1);
  up::reduce_into(this->policy, buffer<float>(x), total.begin());
  EXPECT_EQ(total.get()[0],
            inclusive_by_definition(std::vector<double>(x.begin(), x.end()), std::plus<>{}).back());
}

TYPED_TEST(Builtin, ALiteralZeroDoesNotNarrowARangeForm) {
  const buffer<double> x{0.5, 0.5, 0.5};
  EXPECT_EQ(up::reduce(this->policy, x, 0), 1.5);
  up::exclusive_scan(this->policy, x, x, 0);
  EXPECT_EQ(x.get(), (std::vector{0.0, 0.5, 1.0}));
}

TYPED_TEST(Builtin, IteratorFormsAccumulateInTheInitOrTheInput) {
  const buffer<std::int32_t> ints{std::numeric_limits<std::int32_t>::max(), 1};
  const buffer<std::int64_t> wide(2);
  up::inclusive_scan(this->policy, ints.begin(), ints.end(), wide.begin());
  EXPECT_THAT(wide.get(), testing::ElementsAre(2147483647, -2147483648LL));
  up::inclusive_scan(this->policy, ints.begin(), ints.end(), wide.begin(), std::plus<>{}, 0LL);
  EXPECT_THAT(wide.get(), testing::ElementsAre(2147483647, 2147483648LL));

  const std::vector<float> x = random_values<float>(most);
  const std::vector<double> precise =
      exclusive_by_definition(std::vector<double>(x.begin(), x.end()), std::plus<>{}, 0.0);
  const buffer<float> floats(x);
  up::exclusive_scan(this->policy, floats.begin(), floats.end(), floats.begin(), 0.0);
  EXPECT_TRUE(same_bits(floats.get(), std::vector<float>(precise.begin(), precise.end())));
}

TYPED_TEST(Builtin, ADotProductRoundsEachProduct) {
  const std::vector<float> a = random_values<float>(most, 1);
  const std::vector<float> b = random_values<float>(most, 2);
  std::vector<float> products(most);
  std::ranges::transform(a, b, products.begin(), std::multiplies<>{});
  const std::vector<float> expected = exclusive_by_definition(products, std::plus<>{}, 0.5F);
  const buffer<float> x(a);
  const buffer<float> y(b);
  for (const std::size_t n : boundary_sizes(most_bits - 1)) {
    ASSERT_EQ(up::transform_reduce(this->policy, x.begin(), x.begin() + n, y.begin(), 0.5F), expected[n]);
  }
  EXPECT_EQ(up::transform_reduce(this->policy, x.first(999), y, 0.5F, std::plus<>{}, std::multiplies<>{}),
            expected[999]);
  EXPECT_EQ(up::transform_reduce(this->policy, buffer<int>{1 << 30, -3}, buffer<short>{8, 2}, 0LL),
            (1LL << 33) - 6);
}

TYPED_TEST(Builtin, AdjacentDifferenceMatchesTheStandardInPlaceToo) {
  const auto check = [&]<class T>(const std::vector<T>& x) {
    std::vector<T> expected(x.size());
    std::adjacent_difference(x.begin(), x.end(), expected.begin());
    const buffer<T> in(x);
    for (const std::size_t n : boundary_sizes(most_bits)) {
      const buffer<T> out(n + 1);
      ASSERT_EQ(up::adjacent_difference(this->policy, in.begin(), in.begin() + n, out.begin()),
                out.begin() + n);
      ASSERT_TRUE(same_bits(out.get(0, n), first_of(expected, n)));
      ASSERT_TRUE(out.untouched(n, 1));
    }
    up::adjacent_difference(this->policy, in, in);
    EXPECT_TRUE(same_bits(in.get(), expected));
  };
  check(random_values<float>(most));
  check(random_values<std::uint64_t>(most));
  check(random_values<std::int16_t>(most));
}

TYPED_TEST(Builtin, RefusesAShortOutput) {
  const buffer<int> in(100);
  const buffer<int> out(99);
  EXPECT_THAT([&] { up::inclusive_scan(this->policy, in, out); },
              refuses("upsweep::inclusive_scan", "the output has 99 items", "100"));
  EXPECT_THAT([&] { up::exclusive_scan(this->policy, in, out, 0); },
              refuses("upsweep::exclusive_scan", "99"));
  EXPECT_THAT([&] { up::adjacent_difference(this->policy, in, out); },
              refuses("upsweep::adjacent_difference", "99"));
  EXPECT_THAT([&] { up::transform_reduce(this->policy, in, out, 0); },
              refuses("upsweep::transform_reduce", "second input has 99"));
  EXPECT_TRUE(out.untouched(0, 99));
}

TYPED_TEST(Builtin, RefusesPartialOverlap) {
  const buffer<int> x(200);
  EXPECT_THAT([&] { up::inclusive_scan(this->policy, x.slice(0, 100), x.slice(99, 100)); },
              refuses("inclusive_scan", "overlaps", "400 bytes"));
  EXPECT_THAT([&] { up::exclusive_scan(this->policy, x.begin() + 1, x.end(), x.begin(), 0); },
              refuses("exclusive_scan", "overlaps"));
  EXPECT_THAT(
      [&] {
        up::inclusive_scan(this->policy, x.begin(), x.begin() + 50,
                           reinterpret_cast<std::int64_t*>(x.begin()));
      },
      refuses("overlaps"));
  EXPECT_TRUE(x.untouched(0, 200));
  EXPECT_NO_THROW(up::inclusive_scan(this->policy, x.slice(0, 100), x.slice(100, 100)));
}

TYPED_TEST(Builtin, RefusesReversedAndNullIterators) {
  const buffer<int> x(10);
  int* const null = nullptr;
  EXPECT_THAT([&] { up::reduce(this->policy, x.end(), x.begin()); },
              refuses("upsweep::reduce", "last is 10 items before first"));
  EXPECT_THAT([&] { up::inclusive_scan(this->policy, x.begin(), x.end(), null); },
              refuses("the output is a null pointer"));
  EXPECT_THAT([&] { up::reduce(this->policy, std::span(null, 5)); },
              refuses("upsweep::reduce", "the input is a null pointer"));
  EXPECT_THAT([&] { up::inclusive_scan(this->policy, x, std::span(null, 10)); },
              refuses("the output is a null pointer"));
  EXPECT_THAT([&] { up::transform_reduce(this->policy, x.begin(), x.end(), null, 0); },
              refuses("the second input is a null pointer"));
  EXPECT_THAT([&] { up::reduce_into(this->policy, x, null); },
              refuses("upsweep::reduce_into", "the output is a null pointer"));
}

}  // namespace
}  // namespace test::builtin_test

// Users' own types, operators and transforms. For the GPU, nvcc compiles this file.

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

#include "support/backend.hpp"
#include "support/operators.hpp"

namespace test::custom_test {
namespace {

template <class Policy>
using Custom = on_every_backend<Policy>;
TYPED_TEST_SUITE(Custom, policies, );

TYPED_TEST(Custom, OperandsStayInOrder) {
  using map = affine<std::uint32_t>;
  const buffer<map> steps{{2, 1}, {3, 0}, {1, 5}, {0, 7}};
  up::inclusive_scan(this->policy, steps, steps, compose{});
  EXPECT_THAT(steps.get(), testing::ElementsAre(map(2, 1), map(6, 3), map(6, 8), map(0, 7)));
  check_against_definition(this->policy, random_maps((1 << 18) + 1), compose{}, map(3, 4),
                           boundary_sizes(18));
}

TYPED_TEST(Custom, TheTreeIsExactlyTheCanonicalOne) {
  std::vector<std::size_t> sizes = boundary_sizes(19);
  sizes.push_back((1 << 23) + 4567);
  check_against_definition(this->policy, random_values<std::uint32_t>(sizes.back()), fingerprint{}, 99U,
                           sizes);
}

TYPED_TEST(Custom, TheOperatorMeetsOnlyRealNeighbours) {
  std::vector<std::size_t> sizes = boundary_sizes(16);
  sizes.push_back(40 * 8192 + 1);
  const buffer<interval> in(unit_intervals(sizes.back()));
  const buffer<interval> out(sizes.back());
  const buffer<int> flags{0, 0};
  const join_neighbours join{flags.begin()};

  up::inclusive_scan(this->policy, in.first(1), out, join);
  EXPECT_THAT(flags.get(), testing::ElementsAre(0, 0)) << "one item needs no call";
  for (const std::size_t n : sizes) {
    up::inclusive_scan(this->policy, in.first(n), out, join);
    up::exclusive_scan(this->policy, in.first(n), out, interval{-1, 0}, join);
    EXPECT_EQ(up::reduce(this->policy, in.first(n), interval{-1, 0}, join),
              (interval{-1, static_cast<std::int32_t>(n)}));
    ASSERT_EQ(flags.get()[1], 0) << "n = " << n;
  }
  EXPECT_EQ(flags.get()[0], 1);
}

template <std::size_t Size, class Policy>
void check_bytes(Policy policy, int most_bits) {
  const std::vector<std::size_t> sizes = boundary_sizes(most_bits);
  const std::vector<std::uint8_t> noise = random_values<std::uint8_t>(sizes.back() * Size);
  std::vector<bytes<Size>> x(sizes.back());
  std::memcpy(x.data(), noise.data(), noise.size());
  check_against_definition(policy, x, add_and_keep_last{}, x[5], sizes);
}

TYPED_TEST(Custom, AThreeByteStructWorks) { check_bytes<3>(this->policy, 17); }
TYPED_TEST(Custom, ATwoByteStructWorks) { check_bytes<2>(this->policy, 17); }
TYPED_TEST(Custom, AFortyByteStructWorks) { check_bytes<40>(this->policy, 15); }
TYPED_TEST(Custom, A512ByteStructWorks) { check_bytes<512>(this->policy, 13); }

struct square {
  UPSWEEP_HOST_DEVICE float operator()(float x) const { return x * x; }
};

TYPED_TEST(Custom, ATransformIsRoundedBeforeItIsAdded) {
  const std::vector<std::size_t> sizes = boundary_sizes(18);
  const std::vector<float> x = random_values<float>(sizes.back() + 1);
  std::vector<float> squares(x.size());
  std::ranges::transform(x, squares.begin(), square{});
  const std::vector<float> inclusive = inclusive_by_definition(squares, std::plus<>{});
  const std::vector<float> exclusive = exclusive_by_definition(squares, std::plus<>{}, 0.5F);
  const buffer<float> in(x);
  const buffer<float> out(x.size());
  for (const std::size_t n : sizes) {
    up::transform_inclusive_scan(this->policy, in.begin(), in.begin() + n, out.begin(), std::plus<>{},
                                 square{});
    ASSERT_TRUE(same_bits(out.get(0, n), first_of(inclusive, n)));
    up::transform_exclusive_scan(this->policy, in.first(n), out, 0.5F, up::plus{}, square{});
    ASSERT_TRUE(same_bits(out.get(0, n), first_of(exclusive, n)));
    ASSERT_EQ(up::transform_reduce(this->policy, in.first(n), 0.5F, std::plus<>{}, square{}), exclusive[n]);
  }
  up::transform_inclusive_scan(this->policy, in, in, std::plus<>{}, square{});
  EXPECT_TRUE(same_bits(in.get(), inclusive));
}

/// Raises a flag for anything but the one value that the input holds.
struct expect_one {
  UPSWEEP_HOST_DEVICE int operator()(std::uint8_t x) const {
    if (x != 1) *flag = 1;
    return x;
  }

  int* flag;
};

TYPED_TEST(Custom, ATransformMeetsOnlyRealItems) {
  const buffer<std::uint8_t> in(70000);
  const buffer<int> out(70000);
  const buffer<int> flag{0};
  for (const std::size_t n : {1U, 33U, 8191U, 60001U}) {
    in.assign(std::vector<std::uint8_t>(n, 1), 3);
    up::transform_inclusive_scan(this->policy, in.slice(3, n), out, up::plus{}, expect_one{flag.begin()});
    EXPECT_EQ(out.get(n - 1, 1)[0], static_cast<int>(n));
  }
  EXPECT_EQ(flag.get()[0], 0);
}

struct make_map {
  UPSWEEP_HOST_DEVICE affine<std::uint32_t> operator()(std::uint16_t a, std::uint64_t b) const {
    return {a | 1U, static_cast<std::uint32_t>(b)};
  }
};

TYPED_TEST(Custom, TwoInputsOfDifferentTypesAreZipped) {
  const std::vector<std::uint16_t> a = random_values<std::uint16_t>(100003);
  const std::vector<std::uint64_t> b = random_values<std::uint64_t>(100003, 2);
  const affine<std::uint32_t> start(1, 9);
  EXPECT_EQ(up::transform_reduce(this->policy, buffer<std::uint16_t>(a), buffer<std::uint64_t>(b), start,
                                 compose{}, make_map{}),
            std::inner_product(a.begin(), a.end(), b.begin(), start, compose{}, make_map{}));
}

struct wrapped {
  std::uint32_t value;
};

/// <numeric> allows this: an item is no number, yet the operator makes numbers of items.
struct fingerprint_of_either {
  UPSWEEP_HOST_DEVICE static std::uint32_t open(wrapped item) { return item.value; }
  UPSWEEP_HOST_DEVICE static std::uint32_t open(std::uint32_t total) { return total; }

  template <class Earlier, class Later>
  UPSWEEP_HOST_DEVICE std::uint32_t operator()(Earlier earlier, Later later) const {
    return fingerprint{}(open(earlier), open(later));
  }
};

TYPED_TEST(Custom, ItemsNeedNotConvertToTheAccumulator) {
  constexpr fingerprint_of_either op;
  for (const std::size_t n : {1U, 2U, 17U, 4097U, 100001U}) {
    const std::vector<std::uint32_t> x = random_values<std::uint32_t>(n);
    const buffer<wrapped> in(n);
    copy_bytes(in.begin(), x.data(), n * sizeof(wrapped));
    const buffer<std::uint32_t> out(n);
    const auto inclusive = inclusive_by_definition<std::uint32_t>(x, fingerprint{}, 9U);
    up::exclusive_scan(this->policy, in.begin(), in.end(), out.begin(), 9U, op);
    EXPECT_TRUE(same_bits(out.get(), exclusive_by_definition(x, fingerprint{}, 9U)));
    up::inclusive_scan(this->policy, in.begin(), in.end(), out.begin(), op, 9U);
    EXPECT_TRUE(same_bits(out.get(), inclusive));
    EXPECT_EQ(up::reduce(this->policy, in, 9U, op), inclusive.back());
  }
}

struct wide {
  UPSWEEP_HOST_DEVICE wide(double number) : value(number) {}  // NOLINT(google-explicit-constructor)
  UPSWEEP_HOST_DEVICE friend wide operator+(wide a, wide b) { return a.value + b.value; }

  double value;
};

TYPED_TEST(Custom, NumbersAreConvertedToAClassBeforeTheyAreAdded) {
  EXPECT_EQ(up::reduce(this->policy, buffer<float>{0x1p24F, 1}, wide(0)).value, 16777217);
}

/// first[i] is the item `step` * i places on, and is not a pointer.
template <class T>
struct strided {
  using iterator_category = std::random_access_iterator_tag;
  using value_type = T;
  using difference_type = std::ptrdiff_t;
  using pointer = T*;
  using reference = T&;

  UPSWEEP_HOST_DEVICE T& operator[](difference_type i) const { return at[i * step]; }
  T& operator*() const { return *at; }
  strided& operator++() { return *this = *this + 1; }
  strided operator+(difference_type i) const { return {at + i * step, step}; }
  difference_type operator-(const strided& other) const { return (at - other.at) / step; }
  bool operator==(const strided&) const = default;

  T* at;
  difference_type step;
};

TYPED_TEST(Custom, IteratorsNeedNotBePointers) {
  constexpr std::size_t n = 100001;
  const std::vector<float> x = random_values<float>(2 * n);
  std::vector<float> evens(n);
  for (std::size_t i = 0; i < n; ++i) evens[i] = x[2 * i];
  const buffer<float> in(x);
  const buffer<float> out(n + 1);
  const strided<float> first{in.begin(), 2};
  up::inclusive_scan(this->policy, first, first + n, strided<float>{out.end() - 1, -1});
  std::vector<float> got = out.get(1, n);
  std::ranges::reverse(got);
  EXPECT_TRUE(same_bits(got, inclusive_by_definition(evens, std::plus<>{})));
}

TYPED_TEST(Custom, AdjacentDifferenceTakesAnyOperator) {
  std::vector<std::uint32_t> x = random_values<std::uint32_t>(200001);
  const buffer<std::uint32_t> values(x);
  up::adjacent_difference(this->policy, values, values, fingerprint{});
  std::adjacent_difference(x.begin(), x.end(), x.begin(), fingerprint{});
  EXPECT_TRUE(same_bits(values.get(), x));
}

// Under nvcc, these must draw no warning.
TEST(HostCalls, TakeComplexNumbers) {
  using complex = std::complex<float>;
  std::vector<complex> z{{1, 2}, {3, 5}};
  EXPECT_EQ(up::inner_product(z, z, complex{}), complex(-19, 34));
  up::adjacent_difference(z, z);
  EXPECT_EQ(z[1], complex(2, 3));
}

}  // namespace
}  // namespace test::custom_test

// upsweep as a drop-in for <numeric>: every overload, iterator category and kind of value.

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstddef>
#include <deque>
#include <execution>
#include <forward_list>
#include <functional>
#include <iterator>
#include <list>
#include <memory>
#include <numeric>
#include <ranges>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "support/backend.hpp"
#include "support/operators.hpp"

namespace test::standard_test {
namespace {

using strings = std::vector<std::string>;

strings letters(std::size_t count) {
  strings values;
  for (std::size_t i = 0; i < count; ++i) values.emplace_back(1, static_cast<char>('a' + i % 26));
  return values;
}

std::string twice(const std::string& s) { return s + s; }

void with_each_policy(auto check) {
  check();
  check(std::execution::par);
}

/// Expects the iterator and range forms of `ours` to write `expected`.
void expect_writes(const auto& ours, const strings& in, const strings& expected, const auto&... arguments) {
  with_each_policy([&](auto... policy) {
    strings out(in.size());
    EXPECT_EQ(ours(policy..., in.begin(), in.end(), out.begin(), arguments...), out.end());
    EXPECT_EQ(out, expected);
    out.assign(in.size(), "");
    EXPECT_EQ(ours(policy..., in, out, arguments...), out.end());
    EXPECT_EQ(out, expected);
  });
}

TEST(Standard, EveryScanOverloadAgreesWithStd) {
  const strings in = letters(77);
  const std::string init = ">";
  const std::plus<> plus;
  strings expected(in.size());
  const auto out = expected.begin();

  std::inclusive_scan(in.begin(), in.end(), out);
  expect_writes(up::inclusive_scan, in, expected);
  expect_writes(up::inclusive_scan, in, expected, plus);
  std::inclusive_scan(in.begin(), in.end(), out, plus, init);
  expect_writes(up::inclusive_scan, in, expected, plus, init);
  std::exclusive_scan(in.begin(), in.end(), out, init);
  expect_writes(up::exclusive_scan, in, expected, init);
  expect_writes(up::exclusive_scan, in, expected, init, plus);
  std::transform_inclusive_scan(in.begin(), in.end(), out, plus, twice);
  expect_writes(up::transform_inclusive_scan, in, expected, plus, &twice);
  std::transform_inclusive_scan(in.begin(), in.end(), out, plus, twice, init);
  expect_writes(up::transform_inclusive_scan, in, expected, plus, &twice, init);
  std::transform_exclusive_scan(in.begin(), in.end(), out, init, plus, twice);
  expect_writes(up::transform_exclusive_scan, in, expected, init, plus, &twice);
  std::adjacent_difference(in.begin(), in.end(), out, plus);
  expect_writes(up::adjacent_difference, in, expected, plus);
}

TEST(Standard, EveryReductionOverloadKeepsTheOrder) {
  const strings in{"a", "b", "c"};
  const std::string init = ">";
  const std::plus<> plus;
  const std::vector<int> numbers{1, 2, 3};
  with_each_policy([&](auto... policy) {
    EXPECT_EQ(up::reduce(policy..., in.begin(), in.end()), "abc");
    EXPECT_EQ(up::reduce(policy..., in.begin(), in.end(), init), ">abc");
    EXPECT_EQ(up::reduce(policy..., in.begin(), in.end(), init, plus), ">abc");
    EXPECT_EQ(up::reduce(policy..., in), "abc");
    EXPECT_EQ(up::reduce(policy..., in, init), ">abc");
    EXPECT_EQ(up::transform_reduce(policy..., in.begin(), in.end(), init, plus, twice), ">aabbcc");
    EXPECT_EQ(up::transform_reduce(policy..., in, init, plus, twice), ">aabbcc");
    EXPECT_EQ(up::transform_reduce(policy..., in.begin(), in.end(), in.rbegin(), init, plus, plus),
              ">acbbca");
    EXPECT_EQ(up::transform_reduce(policy..., in, in | std::views::reverse, init, plus, plus), ">acbbca");
    EXPECT_EQ(up::transform_reduce(policy..., numbers.begin(), numbers.end(), numbers.rbegin(), 100), 110);
    strings totals;
    up::reduce_into(policy..., in.begin(), in.end(), std::back_inserter(totals), init);
    EXPECT_EQ(totals, strings{">abc"});
  });
}

TEST(Standard, TheCallsThatComeNaturallyAreAccepted) {
  std::vector x{3, -1, 4, 1};
  EXPECT_EQ(up::reduce(x, up::maximum{}), 4);
  EXPECT_EQ(up::reduce(up::par, x.begin(), x.end(), std::multiplies<>{}), -12);
  std::vector<int> out(4);
  EXPECT_EQ(up::copy_if(up::par, x.begin(), x.end(), out.begin(), [](int a) { return a > 1; }),
            out.begin() + 2);
  EXPECT_THAT(out, testing::ElementsAre(3, 4, 0, 0));
  up::reduce_along(up::view(x.data(), {2, 2}), std::span(out).first(2), 1, up::minimum{});
  up::segmented_reduce(x, std::span(out).last(2), up::by_offsets(std::vector{0, 1, 4}), up::maximum{});
  EXPECT_THAT(out, testing::ElementsAre(-1, 1, 3, 4));
  up::sort(x.begin(), x.begin() + 2);
  EXPECT_THAT(x, testing::ElementsAre(-1, 3, 4, 1));
  up::sort(up::par, x);
  EXPECT_THAT(x, testing::ElementsAre(-1, 1, 3, 4));
}

TEST(Standard, CopyIfNeedsRoomOnlyForWhatItSelects) {
  std::vector<int> both(104, -1);
  std::iota(both.begin() + 4, both.end(), 0);
  const auto is_small = [](int a) { return a < 3; };
  EXPECT_EQ(up::copy_if(both.begin() + 4, both.end(), both.begin(), is_small), both.begin() + 3);
  EXPECT_THAT(first_of(both, 6), testing::ElementsAre(0, 1, 2, -1, 0, 1));
  std::deque<long> other(3);
  EXPECT_EQ(up::copy_if(both.begin() + 4, both.end(), other.begin(), is_small), other.end());
  EXPECT_THAT(other, testing::ElementsAre(0, 1, 2));
}

struct diagonal {
  diagonal(double scale = 0) : value(scale) {}  // NOLINT(google-explicit-constructor)
  double operator()(int row, int column) const { return row == column ? value : 0; }
  friend diagonal operator+(diagonal a, diagonal b) { return a.value + b.value; }

  double value;
};

TEST(Standard, AnInitThatCanBeCalledIsStillAnInit) {
  const std::vector x{1, 2, 3};
  EXPECT_EQ(up::reduce(x.begin(), x.end(), diagonal(10))(0, 0), 16);
  EXPECT_EQ(up::reduce(x, diagonal(10), std::plus<diagonal>{})(0, 0), 16);
  diagonal total;
  up::reduce_into(x, &total, diagonal(10));
  EXPECT_EQ(total.value, 16);
}

TEST(Standard, EveryStandardPolicyIsAccepted) {
  const std::vector<int> in{1, 2, 3};
  EXPECT_EQ(up::reduce(std::execution::seq, in), 6);
  EXPECT_EQ(up::reduce(std::execution::unseq, in), 6);
  EXPECT_EQ(up::reduce(std::execution::par, in), 6);
  EXPECT_EQ(up::reduce(std::execution::par_unseq, in), 6);
}

TEST(Standard, PartialSumAndInnerProductGoLeftToRight) {
  const std::vector<float> a = random_values<float>(5000, 1);
  const std::vector<float> b = random_values<float>(5000, 2);
  std::vector<float> got(a.size());
  std::vector<float> expected(a.size());
  std::partial_sum(a.begin(), a.end(), expected.begin());
  EXPECT_EQ(up::partial_sum(a.begin(), a.end(), got.begin()), got.end());
  EXPECT_TRUE(same_bits(got, expected));
  std::partial_sum(a.begin(), a.end(), expected.begin(), std::minus<>{});
  up::partial_sum(a, got, std::minus<>{});
  EXPECT_TRUE(same_bits(got, expected));

  EXPECT_EQ(up::inner_product(a.begin(), a.end(), b.begin(), 0.5F),
            std::inner_product(a.begin(), a.end(), b.begin(), 0.5F));
  EXPECT_EQ(up::inner_product(a, b, 0), std::inner_product(a.begin(), a.end(), b.begin(), 0.0F));
  EXPECT_EQ(up::inner_product(a.begin(), a.end(), b.begin(), 0.5F, std::minus<>{}, std::plus<>{}),
            std::inner_product(a.begin(), a.end(), b.begin(), 0.5F, std::minus<>{}, std::plus<>{}));
}

template <class T, class Op>
void check_every_category(const std::vector<T>& x, Op op) {
  const std::vector<T> expected = inclusive_by_definition(x, op);
  const auto check = [&](auto container) {
    EXPECT_EQ(up::reduce(up::par, container, x[0], op), inclusive_by_definition<T>(x, op, x[0]).back());
    EXPECT_EQ(up::inclusive_scan(up::par, container, container, op), container.end());
    EXPECT_TRUE(same_bits(std::vector<T>(container.begin(), container.end()), expected));
  };
  check(std::forward_list<T>(x.begin(), x.end()));
  check(std::list<T>(x.begin(), x.end()));
  check(std::deque<T>(x.begin(), x.end()));

  std::stringstream text;
  text.precision(9);
  std::ranges::copy(x, std::ostream_iterator<T>(text, " "));
  std::vector<T> appended;
  up::exclusive_scan(std::istream_iterator<T>(text), std::istream_iterator<T>(), std::back_inserter(appended),
                     x[0], op);
  EXPECT_TRUE(same_bits(appended, exclusive_by_definition(x, op, x[0])));
}

TEST(Standard, EveryIteratorCategoryGivesTheSameBits) {
  check_every_category(random_values<float>(100003), std::plus<>{});
  check_every_category(random_values<std::uint32_t>(100003), fingerprint{});
}

TEST(Standard, ViewsSpansAndArraysAreRanges) {
  std::istringstream text("1 2 3 4");
  EXPECT_EQ(up::reduce(std::views::istream<int>(text)), 10);
  EXPECT_EQ(up::reduce(std::views::iota(1) | std::views::take_while([](int i) { return i < 5; }), 0), 10);

  int in[] = {1, 2, 3};  // NOLINT(modernize-avoid-c-arrays)
  int out[3] = {};       // NOLINT(modernize-avoid-c-arrays)
  EXPECT_EQ(up::inclusive_scan(in, out), out + 3);
  EXPECT_THAT(out, testing::ElementsAre(1, 3, 6));
  EXPECT_EQ(up::inclusive_scan(in, in + 2, out), out + 2);
  EXPECT_EQ(up::reduce(in, in + 2), 3);
  EXPECT_EQ(up::reduce(in, 4), 10);
  up::exclusive_scan(in | std::views::filter([](int i) { return i != 2; }), std::span(out), 7);
  EXPECT_THAT(out, testing::ElementsAre(7, 8, 6));
}

TEST(Standard, VectorOfBoolIsSafeToWrite) {
  std::vector<bool> flags(1000003);
  flags[700001] = true;
  EXPECT_EQ(up::reduce(up::par, flags, 0), 1);
  up::inclusive_scan(up::par, flags.begin() + 3, flags.end(), flags.begin() + 3, std::logical_or<>{});
  EXPECT_EQ(std::count(flags.begin(), flags.end(), true), 300002);
}

TEST(Standard, AReductionNeedsOnlyToMove) {
  using box = std::unique_ptr<affine<std::uint32_t>>;
  const auto maps = random_maps(100001);
  std::vector<box> boxes;
  boxes.reserve(maps.size());
  for (const auto& map : maps) boxes.push_back(std::make_unique<affine<std::uint32_t>>(map));
  const auto expected = std::accumulate(maps.begin(), maps.end(), maps[0], compose{});
  const auto start = [&] { return std::make_unique<affine<std::uint32_t>>(maps[0]); };

  const auto borrowing = [](const box& a, const box& b) {
    return std::make_unique<affine<std::uint32_t>>(compose{}(*a, *b));
  };
  EXPECT_EQ(*up::reduce(up::par, boxes.begin(), boxes.end(), start(), borrowing), expected);

  const auto consuming = [](box a, box b) {
    *a = compose{}(*a, *b);
    return a;
  };
  EXPECT_EQ(*up::reduce(up::par, std::move_iterator(boxes.begin()), std::move_iterator(boxes.end()), start(),
                        consuming),
            expected);
}

struct token {
  explicit token(int number = 0) : value(std::make_unique<int>(number)) {}
  friend token operator+(const token& a, const token& b) { return token(*a.value + *b.value); }
  // Our own calls must not find this.
  [[maybe_unused]] friend int unwrap(const token* const& /*unrelated*/) { return 0; }

  std::unique_ptr<int> value;
};

TEST(Standard, AMoveOnlyItemNeedsNoInit) {
  std::vector<token> items;
  items.emplace_back(7);
  EXPECT_EQ(*up::reduce(items.cbegin(), items.cend()).value, 7);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a token cannot be copied
  const auto first = [](const token& a, const token& /*b*/) -> const token& { return a; };
  EXPECT_EQ(*up::inner_product(items, items, token(1), std::plus<>{}, first).value, 8);
}

TEST(Standard, VolatileItemsAreRead) {
  const std::array<volatile int, 3> items{1, 2, 3};
  std::vector<int> out(3);
  up::inclusive_scan(items.data(), items.data() + 3, out.begin());
  up::reduce_into(std::vector{4, 5}, std::back_inserter(out));
  EXPECT_THAT(out, testing::ElementsAre(1, 3, 6, 9));
}

TEST(Standard, MovedItemsAreReadOnce) {
  strings in(20000, std::string(40, 'x'));
  strings out(in.size());
  const auto later = [](const std::string& /*a*/, std::string b) { return b; };
  up::inclusive_scan(up::par, std::move_iterator(in.begin()), std::move_iterator(in.end()), out.begin(),
                     later);
  EXPECT_THAT(out, testing::Each(std::string(40, 'x')));
}

TEST(Standard, EveryValueIsDestroyed) {
  const auto token = std::make_shared<int>();
  {
    std::vector<std::shared_ptr<int>> values(50001, token);
    up::exclusive_scan(up::par, values, values, token, [](auto a, const auto& /*b*/) { return a; });
    EXPECT_EQ(token.use_count(), 50002);
  }
  EXPECT_EQ(token.use_count(), 1);
}

TEST(Standard, OtherNumbersFollowTheDefinition) {
  const std::vector<double> parts = random_values<double>(3001);
  check_against_definition<long double>(up::par, {parts.begin(), parts.end()}, std::plus<>{}, 1, {3001});
  check_against_definition<std::complex<double>>(up::par, {parts.begin(), parts.end()}, std::plus<>{}, {1, 2},
                                                 {3001});
  check_against_definition<std::int8_t>(up::par, random_values<std::int8_t>(300001), std::plus<>{}, 1,
                                        {300001});
}

TEST(Standard, UnqualifiedCallsAreNotAmbiguous) {
  using upsweep::inclusive_scan;
  std::vector<float> x = random_values<float>(1000);
  const std::vector<float> expected = inclusive_by_definition(x, std::plus<>{});
  inclusive_scan(x.begin(), x.end(), x.begin(), std::plus<>{});
  EXPECT_TRUE(same_bits(x, expected));
}

}  // namespace
}  // namespace test::standard_test

// The built-ins over segments. g++ compiles this file for the GPU too.

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "support/lines.hpp"

namespace test::segmented_test {
namespace {

using testing::ElementsAre;

template <class Policy>
using Segmented = on_every_backend<Policy>;
TYPED_TEST_SUITE(Segmented, policies, );

constexpr float infinity = std::numeric_limits<float>::infinity();

TYPED_TEST(Segmented, AnyLengthsFollowTheDefinition) {
  check_random_segments(this->policy, float_sums(), 150, 18);
}

TYPED_TEST(Segmented, OtherBuiltinsFollowTheDefinition) {
  check_random_segments(
      this->policy, subject<double, std::plus<>>{[](std::size_t n) { return random_values<double>(n); }, 0.3},
      30, 17);
  const auto bytes = [](std::size_t n) { return random_values<std::int8_t>(n); };
  check_random_segments(this->policy,
                        subject<std::int8_t, up::maximum, decltype(std::ranges::max)>{bytes, -7}, 30, 15);
}

TYPED_TEST(Segmented, AHeadMayLieAnywhereAroundATilesEdge) {
  for (std::int64_t shift = -18; shift <= 18; ++shift) {
    const extents offsets{0, 5, 1024 + shift, 8192 + shift, 8192 + 2 * std::abs(shift), 16384 - shift};
    check_segments(this->policy, float_sums(), offsets, form::inclusive, 0);
    check_segments(this->policy, float_sums(), offsets, form::total_from_init,
                   static_cast<int>(shift + 18) % 3);
  }
}

TYPED_TEST(Segmented, LongSegmentsAmongShortOnesFollowTheDefinition) {
  const extents offsets{0, 3, 3, 1500007, 1500008, 1500100, 1508300, 2500001, 2500001};
  check_segments(this->policy, float_sums(), offsets, form::exclusive, 0);
  check_segments(this->policy, float_sums(), offsets, form::total, 1);
}

TYPED_TEST(Segmented, ShortSegmentsAloneFollowTheDefinition) {
  // On the GPU they take a thread each, unless one has more than 1024 items.
  std::mt19937 random(2);
  const subject<double, std::plus<>> double_sums{[](std::size_t n) { return random_values<double>(n); }, 0.3};
  const auto bytes = [](std::size_t n) { return random_values<std::uint8_t>(n); };
  const subject<std::uint8_t, up::minimum, decltype(std::ranges::min)> byte_minima{bytes, 200};
  for (const auto& [least, most, longest] :
       {std::array{64, 64, 64}, {1, 9, 1024}, {1, 300, 1023}, {5, 40, 1025}}) {
    extents offsets{0};
    while (offsets.back() < 40000)
      offsets.push_back(offsets.back() + (offsets.size() == 100
                                              ? longest
                                              : std::uniform_int_distribution(least, most)(random)));
    for (const form what : {form::inclusive, form::exclusive, form::total, form::total_from_init}) {
      check_segments(this->policy, float_sums(), offsets, what, 0);
      check_segments(this->policy, double_sums, offsets, what, 0);
      check_segments(this->policy, byte_minima, offsets, what, 0);
    }
  }
}

TYPED_TEST(Segmented, InPlaceGivesTheSameBits) {
  std::mt19937 random(1);
  for (int round = 0; round < 8; ++round) {
    const buffer<std::int64_t> offsets(random_offsets(200000, random));
    const buffer<float> values(random_values<float>(200000));
    const buffer<float> apart(200000);
    up::segmented_inclusive_scan(this->policy, values, apart, up::by_offsets(offsets));
    up::segmented_inclusive_scan(this->policy, values, values, up::by_offsets(offsets));
    ASSERT_TRUE(same_bits(values.get(), apart.get()));
  }
}

TYPED_TEST(Segmented, EmptySegmentsAreOrdinary) {
  const buffer<int> in{5, 6, 7};
  const buffer<std::uint32_t> offsets{0, 0, 2, 2, 3, 3};
  const buffer<int> out(5);
  EXPECT_EQ(up::segmented_reduce(this->policy, in, out, up::by_offsets(offsets)), 5U);
  EXPECT_THAT(out.get(), ElementsAre(0, 11, 0, 7, 0));
  up::segmented_reduce(this->policy, in, out, up::by_offsets(offsets), 99, up::minimum{});
  EXPECT_THAT(out.get(), ElementsAre(99, 5, 99, 7, 99));
  const auto minimum = [&](auto checked) {
    up::segmented_reduce(checked, in, out, up::by_offsets(offsets), up::no_init, up::minimum{});
  };
  EXPECT_THAT([&] { with_data_checks(this->policy, minimum); }, refuses("segment 0 is empty", "init"));

  extents runs(100000, 0);
  runs.insert(runs.end(), 100000, 2);
  runs.push_back(3);
  check_segments(this->policy, float_sums(), runs, form::total_from_init, 0);
}

TYPED_TEST(Segmented, NoItemsAreOrdinary) {
  const std::span<const int> none;
  const buffer<int> out(2);
  EXPECT_EQ(up::segmented_reduce(this->policy, none, out, up::by_offsets(buffer<int>{0})), 0U);
  EXPECT_EQ(up::segmented_reduce(this->policy, none, out, up::by_keys(none)), 0U);
  up::segmented_inclusive_scan(this->policy, none, std::span<int>(), up::by_flags(none));
  EXPECT_TRUE(out.untouched(0, 2));
  EXPECT_EQ(up::segmented_reduce(this->policy, none, out, up::by_offsets(buffer<int>{0, 0, 0}), 4), 2U);
  EXPECT_THAT(out.get(), ElementsAre(4, 4));
}

TYPED_TEST(Segmented, ItemsOutsideTheOffsetsAreLeftAlone) {
  const buffer<int> ones(std::vector<int>(40000, 1));
  for (const int begin : {1, 1024, 17001}) {
    for (const int end : {17001, 20480, 20487}) {
      const buffer<int> offsets{begin, begin, end};
      const buffer<int> out(40000);
      up::segmented_inclusive_scan(this->policy, ones, out, up::by_offsets(offsets));
      std::vector<int> expected(static_cast<std::size_t>(end - begin));
      std::iota(expected.begin(), expected.end(), 1);
      const auto first = static_cast<std::size_t>(begin);
      EXPECT_TRUE(same_bits(out.get(first, expected.size()), expected));
      EXPECT_TRUE(out.untouched(0, first) &&
                  out.untouched(first + expected.size(), 40000 - first - expected.size()));
      up::segmented_reduce(this->policy, ones, out.slice(1, 2), up::by_offsets(offsets));
      EXPECT_THAT(out.get(1, 2), ElementsAre(0, end - begin));
      EXPECT_TRUE(out.untouched(0, 1));
    }
  }
}

TYPED_TEST(Segmented, NothingLeaksIntoTheNextSegment) {
  const buffer<float> values{1, infinity, 2, 3};
  up::segmented_inclusive_scan(this->policy, values, values,
                               up::by_flags(buffer<bool>{false, false, true, false}));
  EXPECT_THAT(values.get(), ElementsAre(1, infinity, 2, 5));
}

TYPED_TEST(Segmented, FloatKeysCompareAsNumbers) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const buffer<int> ones{1, 1, 1, 1, 1};
  const buffer<int> out(5);
  const buffer<std::uint64_t> count(1);
  up::segmented_reduce_into(this->policy, ones, out, count.begin(),
                            up::by_keys(buffer<float>{0.0F, -0.0F, nan, nan, 0.0F}));
  EXPECT_THAT(count.get(), ElementsAre(4));
  EXPECT_THAT(out.get(0, 4), ElementsAre(2, 1, 1, 1));
}

TYPED_TEST(Segmented, RefusesBadOffsetsWithTheirIndex) {
  const buffer<float> in(random_values<float>(100000));
  const buffer<float> out(100000);
  const auto scan = [&](std::size_t index, std::int64_t value) {
    return [&, index, value] {
      extents offsets(5001);
      for (std::size_t i = 0; i < offsets.size(); ++i) offsets[i] = static_cast<std::int64_t>(20 * i);
      offsets[index] = value;
      offsets[4999] = index < 4999 ? 0 : offsets[4999];  // a later fault must not hide the first
      const buffer<std::int64_t> marks(offsets);
      with_data_checks(this->policy, [&](auto checked) {
        up::segmented_inclusive_scan(checked, in, out, up::by_offsets(marks));
      });
    };
  };
  EXPECT_THAT(scan(0, -1), refuses("offsets[0]", "outside"));
  EXPECT_THAT(scan(77, std::numeric_limits<std::int64_t>::min()), refuses("offsets[77]", "outside"));
  EXPECT_THAT(scan(128, std::numeric_limits<std::int64_t>::max()), refuses("offsets[128]", "outside"));
  EXPECT_THAT(scan(5000, 100001), refuses("offsets[5000]", "outside"));
  EXPECT_THAT(scan(3000, 59979), refuses("offsets[3000]", "less than"));
  EXPECT_TRUE(out.untouched(0, 100000));
}

TYPED_TEST(Segmented, RefusesSizesThatDoNotFit) {
  const buffer<int> in{1, 2, 3};
  const buffer<int> offsets{0, 1, 3};
  const buffer<int> out(3);
  const buffer<std::uint64_t> count(1);
  const auto where = this->policy;
  EXPECT_THAT([&] { up::segmented_inclusive_scan(where, in, out.first(2), up::by_offsets(offsets)); },
              refuses("segmented_inclusive_scan", "the output has 2 items"));
  EXPECT_THAT([&] { up::segmented_reduce(where, in, out.first(1), up::by_offsets(offsets)); },
              refuses("2 segments"));
  EXPECT_THAT([&] { up::segmented_reduce(where, in, out, up::by_offsets(offsets.first(0))); },
              refuses("the offsets have 0 items"));
  EXPECT_THAT([&] { up::segmented_reduce(where, in, out, up::by_flags(in.first(2))); },
              refuses("the flags have 2 items"));
  EXPECT_THAT([&] { up::segmented_reduce(where, in, in, up::by_offsets(offsets)); },
              refuses("overlaps the input"));
  EXPECT_THAT([&] { up::segmented_reduce(where, in, offsets, up::by_offsets(offsets)); },
              refuses("overlaps the offsets"));
  EXPECT_THAT([&] { up::segmented_reduce(where, in, out.first(2), up::by_keys(in)); },
              refuses("too few items for 3 results"));
  const auto queued = [&](auto checked) {
    up::segmented_reduce_into(checked, in, out.first(2), count.begin(), up::by_keys(in));
  };
  EXPECT_THAT([&] { with_data_checks(where, queued); }, refuses("too few items for 3 results"));
  EXPECT_TRUE(out.untouched(0, 3));
}

}  // namespace
}  // namespace test::segmented_test

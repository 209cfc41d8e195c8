// The built-ins along an axis. g++ compiles this file for the GPU too.

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "support/lines.hpp"

namespace test::along_test {
namespace {

using testing::ElementsAre;

template <class Policy>
using Along = on_every_backend<Policy>;
TYPED_TEST_SUITE(Along, policies, );

TYPED_TEST(Along, LinesOfEveryShortLengthFollowTheDefinition) {
  for (std::size_t i = 0; const std::size_t size : boundary_sizes(10)) {
    const auto length = static_cast<std::int64_t>(size);
    for (const form what : {form::inclusive, every_form[1 + i++ % 5]}) {
      check_along(this->policy, float_sums(), placement({37, length}), 1, what);
      check_along(this->policy, float_sums(), placement({length, 37}), 0, what);
    }
  }
}

TYPED_TEST(Along, TallAndWideShapesFollowTheDefinition) {
  for (std::size_t i = 0; const std::int64_t columns : {1, 2, 3, 16, 100, 1000, 8192, 8193, 70001}) {
    for (const int axis : {0, 1})
      check_along(this->policy, float_sums(), placement({350000 / columns, columns}), axis,
                  every_form[i++ % 5]);
  }
}

TYPED_TEST(Along, FullSizeTilesFollowTheDefinition) {
  check_along(this->policy, float_sums(), placement({3, 900001}), 1, form::exclusive);
  check_along(this->policy, float_sums(), placement({40003, 65}), up::axis(0).reversed(), form::inclusive);
}

TYPED_TEST(Along, AnyStridesFollowTheDefinition) { check_random_views(this->policy, float_sums(), 200, 17); }

TYPED_TEST(Along, OtherBuiltinsFollowTheDefinition) {
  const auto values = []<class T>(T /*sample*/) {
    return [](std::size_t count) { return random_values<T>(count); };
  };
  using lesser = decltype(std::ranges::min);
  check_random_views(this->policy, subject<double, std::plus<>>{values(0.0), 0.3}, 30, 17);
  check_random_views(this->policy, subject<std::int64_t, up::minimum, lesser>{values(std::int64_t{}), -7}, 30,
                     15);
  check_random_views(this->policy, subject<std::uint16_t, std::bit_xor<>>{values(std::uint16_t{}), 7}, 30,
                     15);
}

TYPED_TEST(Along, ARowDoesNotDependOnItsBatch) {
  std::vector<float> row(5000);
  for (std::size_t i = 0; i < row.size(); ++i) row[i] = 1.0F / static_cast<float>(1 + i % 97);
  const buffer<float> in(row);
  const buffer<float> alone(row.size());
  up::inclusive_scan(this->policy, in, alone);
  for (const std::size_t batch : {2U, 33U, 1000U}) {
    const buffer<float> out(batch * row.size());
    up::inclusive_scan_along(this->policy, up::view(in.begin(), {batch, row.size()}, {0, 1}),
                             up::view(out.begin(), {batch, row.size()}), -1);
    for (const std::size_t i : {std::size_t{0}, batch / 2, batch - 1})
      ASSERT_TRUE(same_bits(out.get(i * row.size(), row.size()), alone.get()));
  }
}

TYPED_TEST(Along, InPlaceGivesTheSameBits) {
  const std::vector<float> x = random_values<float>(300000);
  for (const std::int64_t columns : {3, 100, 3000}) {
    for (const int axis : {0, 1}) {
      const placement where({300000 / columns, columns});
      const buffer<float> values(x);
      const buffer<float> apart(x.size());
      up::exclusive_scan_along(this->policy, where.in(values), where.in(apart), axis, 1.0F);
      up::exclusive_scan_along(this->policy, where.in(values), where.in(values), axis, 1.0F);
      ASSERT_TRUE(same_bits(values.get(), apart.get()));
      up::inclusive_scan_along(this->policy, where.in(values), where.in(apart), axis);
      up::inclusive_scan_along(this->policy, where.in(values), where.in(values), axis);
      ASSERT_TRUE(same_bits(values.get(), apart.get()));
    }
  }
}

TYPED_TEST(Along, ANarrowInputIsWidened) {
  const buffer<std::uint8_t> in{200, 1, 100, 2, 250, 3};
  const buffer<std::uint32_t> out(6);
  up::inclusive_scan_along(this->policy, up::view(in.begin(), {3, 2}), up::view(out.begin(), {3, 2}), 0);
  EXPECT_THAT(out.get(), ElementsAre(200, 1, 300, 3, 550, 6));
  const buffer<double> halves{0.5, 0.5, 0.5};
  up::exclusive_scan_along(this->policy, halves, halves, 0, 0);
  EXPECT_THAT(halves.get(), ElementsAre(0, 0.5, 1));
}

TYPED_TEST(Along, EmptyShapesAreOrdinary) {
  const float* const none = nullptr;
  for (const extents& shape : {extents{0}, {0, 3}, {2, 0}}) {
    for (int axis = 0; axis < std::ssize(shape); ++axis)
      up::inclusive_scan_along(this->policy, up::view(none, shape), up::view<float>(nullptr, shape), axis);
  }
  const up::view empty(none, {2, 0});
  const buffer<float> out(2);
  up::reduce_along(this->policy, empty, out, 1);
  EXPECT_TRUE(same_bits<float>(out.get(), {0, 0}));
  up::reduce_along(this->policy, empty, out, 1, up::no_init, up::multiplies{});
  EXPECT_THAT(out.get(), ElementsAre(1, 1));
  up::complete_scan_along(this->policy, empty, up::view(out.begin(), {2, 1}), 1, 5);
  EXPECT_THAT(out.get(), ElementsAre(5, 5));
  up::reduce_along(this->policy, empty, out.first(0), 0, up::no_init, up::minimum{});
  EXPECT_THAT([&] { up::reduce_along(this->policy, empty, out, 1, up::no_init, up::minimum{}); },
              refuses("reduce_along", "axis 1 has no items", "init"));
}

TYPED_TEST(Along, AVastShapeWithNoItemsIsNoWork) {
  constexpr std::int64_t vast = 1000000000000000;
  for (const extents& shape : {extents{vast, 0}, {0, vast}, {vast / 1000, 0, 1000}}) {
    const up::view<float> none(nullptr, shape);
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      EXPECT_NO_THROW(up::inclusive_scan_along(this->policy, none, none, axis));
      EXPECT_NO_THROW(up::linear_recurrence(this->policy, none, none, none, axis));
      EXPECT_NO_THROW(up::softmax(this->policy, none, none, axis));
      EXPECT_NO_THROW(
          up::running_maximum(this->policy, none, none, up::view<std::int64_t>(nullptr, shape), axis));
    }
    EXPECT_NO_THROW(up::sort(this->policy, none, none));
  }
}

TYPED_TEST(Along, AFlatReductionTakesNoInitToo) {
  const buffer<float> in{-9, -7, -8};
  EXPECT_EQ(up::reduce(this->policy, in, up::no_init, up::maximum{}), -7);
  EXPECT_EQ(up::reduce(this->policy, in.first(0), up::no_init, up::multiplies{}), 1);
  EXPECT_THAT([&] { up::reduce_into(this->policy, in.first(0), in.begin(), up::no_init, up::maximum{}); },
              refuses("reduce_into", "no items", "init"));
}

TYPED_TEST(Along, InterleavedViewsAreApart) {
  const buffer<int> matrix{1, 2, 0, 0, 3, 4, 0, 0};
  up::inclusive_scan_along(this->policy, up::view(matrix.begin(), {2, 2}, {4, 1}),
                           up::view(matrix.begin() + 2, {2, 2}, {4, 1}), 0);
  EXPECT_THAT(matrix.get(), ElementsAre(1, 2, 1, 2, 3, 4, 4, 6));
}

TYPED_TEST(Along, RefusesBadViewsBeforeItWrites) {
  const buffer<float> memory(20);
  const up::view in(memory.begin(), {2, 3});
  float* const rest = memory.begin() + 10;
  const auto scan = [&](const up::view<float>& out, int axis) {
    return [=, this] { up::inclusive_scan_along(this->policy, in, out, axis); };
  };
  EXPECT_THAT(scan({rest, {2, 3}}, 2), refuses("inclusive_scan_along", "axis is 2", "2 dimensions"));
  EXPECT_THAT(scan({rest, {2, 3}}, -3), refuses("axis is -3"));
  EXPECT_THAT(scan({rest, {3, 2}}, 0), refuses("the output has shape (3, 2)", "needs (2, 3)"));
  EXPECT_THAT(scan({rest, {2, 3}, {0, 1}}, 0), refuses("strides (0, 1)", "share memory"));
  EXPECT_THAT(scan({rest, {2, 3}, {2, 1}}, 0), refuses("share memory"));
  EXPECT_THAT(scan({memory.begin() + 5, {2, 3}}, 0), refuses("partly overlaps"));
  EXPECT_THAT(scan({memory.begin(), {2, 3}, {1, 2}}, 0), refuses("partly overlaps"));
  EXPECT_THAT(scan({nullptr, {2, 3}}, 0), refuses("the output is a null pointer"));
  EXPECT_THAT([&] { up::reduce_along(this->policy, in, up::view(rest, {3}), 1); },
              refuses("reduce_along", "needs (2)"));
  EXPECT_THAT([&] { up::complete_scan_along(this->policy, in, up::view(rest, {2, 3}), 1, 0); },
              refuses("needs (2, 4)"));
  EXPECT_TRUE(memory.untouched(0, 20));
}

TEST(View, RefusesWhatItCannotHold) {
  const auto make = [](const extents& shape, const extents& strides) {
    return [=] { up::view<int>(nullptr, shape, strides); };
  };
  static_assert(!std::is_constructible_v<up::view<int>, int*, int, int>);
  constexpr std::int64_t huge = std::int64_t{1} << 62;
  EXPECT_EQ(up::view<int>(nullptr, extents(16, 2)).size(), 1 << 16);
  EXPECT_THAT(make(extents(17, 1), extents(17, 1)), refuses("view", "more than 16 dimensions"));
  EXPECT_THAT(make({2, -1}, {1, 1}), refuses("shape[1] is -1"));
  EXPECT_THAT(make({2, 2}, {1}), refuses("1 strides for 2 dimensions"));
  EXPECT_THAT(make({huge, 2}, {0, 0}), refuses("2^63 items"));
  EXPECT_THAT(make({3}, {-huge}), refuses("strides[0]"));
}

}  // namespace
}  // namespace test::along_test

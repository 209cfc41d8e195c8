// The scans and reductions with two results. g++ compiles this file for the GPU too.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "support/lines.hpp"

namespace test::map_reduce_test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

template <class Policy>
using MapReduces = on_every_backend<Policy>;
TYPED_TEST_SUITE(MapReduces, policies, );

/// Values with many ties, and new records of both kinds all along.
template <class T>
std::vector<T> spreading(std::size_t count) {
  std::vector<T> values(count);
  for (std::size_t i = 0; const std::int8_t noise : random_values<std::int8_t>(count)) {
    const int value = noise / 32 * static_cast<int>(i * 31 / count);
    values[i++] = static_cast<T>(value);
  }
  return values;
}

/// Against plain loops.
template <class T, class Policy>
void check_extremes(Policy policy, const extents& shape, int axis) {
  SCOPED_TRACE(testing::PrintToString(shape));
  const placement where(shape);
  const std::vector<T> x = spreading<T>(static_cast<std::size_t>(where.size));
  const auto lines = where.lines(static_cast<std::size_t>(axis));
  extents total_shape = shape;
  total_shape.erase(total_shape.begin() + axis);
  const placement totals(total_shape);
  const buffer<T> in(x);
  const buffer<T> values(x.size());
  const buffer<std::int64_t> indices(x.size());

  const auto check = [&](auto running, auto total, auto beats) {
    std::vector<T> records(x.size());
    extents last(x.size());
    std::vector<T> best;
    extents first;
    for (const auto& line : lines) {
      std::size_t earliest = 0;
      for (std::size_t k = 0, latest = 0; k < line.size(); ++k) {
        if (beats(x[line[k]], x[line[earliest]])) earliest = k;
        if (!beats(x[line[latest]], x[line[k]])) latest = k;
        records[line[k]] = x[line[latest]];
        last[line[k]] = static_cast<std::int64_t>(latest);
      }
      best.push_back(x[line[earliest]]);
      first.push_back(static_cast<std::int64_t>(earliest));
    }
    running(policy, where.in(in), where.in(values), where.in(indices), axis);
    EXPECT_TRUE(same_bits(values.get(), records));
    EXPECT_TRUE(same_bits(indices.get(), last));
    total(policy, where.in(in), totals.in(values), totals.in(indices), axis);
    EXPECT_TRUE(same_bits(values.get(0, lines.size()), best));
    EXPECT_TRUE(same_bits(indices.get(0, lines.size()), first));
    return best;
  };
  const std::vector<T> minima = check(up::running_minimum, up::indexed_minimum, std::less<>{});
  const std::vector<T> maxima = check(up::running_maximum, up::indexed_maximum, std::greater<>{});
  const buffer<T> others(lines.size());
  up::min_and_max(policy, where.in(in), totals.in(values), totals.in(others), axis);
  EXPECT_TRUE(same_bits(values.get(0, lines.size()), minima));
  EXPECT_TRUE(same_bits(others.get(), maxima));
}

TYPED_TEST(MapReduces, TiesGoToTheLastWhenRunningAndToTheFirstInTotal) {
  for (const auto& [shape, axis] :
       {std::pair<extents, int>{{1}, 0}, {{150001}, 0}, {{700, 7}, 1}, {{5, 3000}, 1}, {{3, 2000, 35}, 1}}) {
    check_extremes<float>(this->policy, shape, axis);
    check_extremes<std::int64_t>(this->policy, shape, axis);
  }
  check_extremes<double>(this->policy, {300, 40}, 0);
  check_extremes<std::uint32_t>(this->policy, {300, 40}, 0);
  check_extremes<std::int8_t>(this->policy, {9000}, 0);
  check_extremes<up::bfloat16>(this->policy, {9000}, 0);
}

TYPED_TEST(MapReduces, AReverseScanBreaksTiesInItsOwnDirection) {
  const buffer<int> in{7, 7, 1, 5, 5};
  const buffer<int> values(5);
  const buffer<std::int64_t> indices(5);
  up::running_maximum(this->policy, in, values, indices, up::axis(0).reversed());
  EXPECT_THAT(values.get(), ElementsAre(7, 7, 5, 5, 5));
  EXPECT_THAT(indices.get(), ElementsAre(0, 1, 3, 3, 4));
}

TYPED_TEST(MapReduces, ANanBeatsEveryNumberAndZerosAreOrdered) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const buffer<float> in{0.0F, -0.0F, 0.0F, -nan, -5, nan, 7};
  const buffer<float> values(7);
  const buffer<std::int64_t> indices(7);
  up::running_minimum(this->policy, in, values, indices);
  EXPECT_TRUE(same_bits(values.get(), {0.0F, -0.0F, -0.0F, nan, nan, nan, nan}));
  EXPECT_THAT(indices.get(), ElementsAre(0, 1, 1, 3, 3, 5, 5));
  EXPECT_THAT(up::indexed_maximum(this->policy, in), FieldsAre(testing::IsNan(), 3));
  EXPECT_THAT(up::min_and_max(this->policy, in), FieldsAre(testing::IsNan(), testing::IsNan()));
  const float infinity = std::numeric_limits<float>::infinity();
  EXPECT_THAT(up::indexed_maximum(this->policy, buffer<float>{-infinity, -infinity}),
              FieldsAre(-infinity, 0));
  EXPECT_THAT(up::indexed_minimum(this->policy, buffer<std::uint64_t>{~0ULL, ~0ULL}), FieldsAre(~0ULL, 0));
}

TYPED_TEST(MapReduces, BothSumsFollowTheDefinition) {
  const placement where({301, 500});
  const std::vector<float> x = random_values<float>(301 * 500);
  const auto by_definition = [](std::vector<float> line) {
    const float sum = inclusive_by_definition(line, std::plus<>{}).back();
    for (float& value : line) value *= value;
    return FieldsAre(sum, inclusive_by_definition(line, std::plus<>{}).back());
  };
  const buffer<float> in(x);
  EXPECT_THAT(up::sum_and_squares(this->policy, in), by_definition(x));
  for (const int axis : {0, 1}) {
    const auto lines = where.lines(static_cast<std::size_t>(axis));
    const buffer<float> sums(lines.size());
    const buffer<float> squares(lines.size());
    up::sum_and_squares(this->policy, where.in(in), sums, squares, axis);
    for (const std::size_t i : {std::size_t{0}, lines.size() - 1}) {
      std::vector<float> line;
      for (const std::size_t place : lines[i]) line.push_back(x[place]);
      EXPECT_THAT(std::pair(sums.get()[i], squares.get()[i]), by_definition(line));
    }
  }
  EXPECT_THAT(up::sum_and_squares(this->policy, buffer<std::int32_t>{-100000, 3}),
              FieldsAre(-99997, 10000000009));
  EXPECT_THAT(up::sum_and_squares(this->policy, in.first(0)), FieldsAre(0, 0));
}

TYPED_TEST(MapReduces, RefusesNoItemsAndOutputsThatOverlap) {
  const buffer<int> in{1, 2};
  const buffer<int> out(1);
  const up::view one(out.begin(), {});
  EXPECT_THAT([&] { up::indexed_minimum(this->policy, in.first(0)); },
              refuses("indexed_minimum", "no items"));
  EXPECT_THAT([&] { up::min_and_max(this->policy, in, one, one); }, refuses("min_and_max", "overlaps"));
  EXPECT_TRUE(out.untouched(0, 1));
}

}  // namespace
}  // namespace test::map_reduce_test

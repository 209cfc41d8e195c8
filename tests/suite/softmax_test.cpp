// Softmax and its logarithms. g++ compiles this file for the GPU too.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>
#include <vector>

#include "support/exponentials.hpp"
#include "support/lines.hpp"

namespace test::softmax_test {
namespace {

using testing::Each;
using testing::ElementsAre;

template <class Policy>
using Softmax = on_every_backend<Policy>;
TYPED_TEST_SUITE(Softmax, policies, );

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

template <class T>
std::vector<T> scores(std::size_t count, double spread, double centre = 0) {
  std::vector<T> x;
  x.reserve(count);
  for (const unsigned draw : random_values<unsigned>(count))
    x.push_back(T(centre + spread * (draw * 0x1p-32 - 0.5)));
  return x;
}

/// Two rows, the second of which starts wherever the first ends. `least` is the type's least positive number.
template <class T, class Policy>
void check_accuracy(Policy policy, std::size_t length, double spread, double centre, double tolerance,
                    double least) {
  SCOPED_TRACE(testing::Message() << length << " items within " << spread << " around " << centre);
  const std::vector<T> x = scores<T>(2 * length, spread, centre);
  const buffer<T> in(x);
  const buffer<T> out(x.size() + 1);
  const buffer<T> totals(2);
  const up::view rows(in.begin(), {2, length});
  up::softmax(policy, rows, up::view(out.begin(), {2, length}));
  up::logsumexp(policy, rows, totals);
  up::log_softmax(policy, rows, rows);
  EXPECT_TRUE(out.untouched(x.size(), 1));
  const std::vector<T> probabilities = out.get();
  const std::vector<T> logarithms = in.get();

  const auto is_near = [&](T got, double exact) {
    return std::abs(got - exact) <= tolerance * std::abs(exact) + least;
  };
  for (const std::size_t first : {std::size_t{0}, length}) {
    const T* const peak = std::max_element(&x[first], &x[first] + length);
    long double rest = 0;
    for (std::size_t i = first; i < first + length; ++i)
      rest += &x[i] == peak ? 0 : std::exp(double{x[i]} - *peak);
    const auto log_sum = static_cast<double>(std::log1p(rest));
    ASSERT_TRUE(is_near(totals.get()[first / length], *peak + log_sum));
    for (std::size_t i = first; i < first + length; ++i) {
      const double exact = (double{x[i]} - *peak) - log_sum;
      ASSERT_TRUE(is_near(logarithms[i], exact)) << i << ": " << logarithms[i] << ", not " << exact;
      ASSERT_TRUE(is_near(probabilities[i], std::exp(exact)))
          << i << ": " << probabilities[i] << ", not " << std::exp(exact);
    }
  }
}

/// Scores with ties and both zeros, a masked stretch, and in some lines a NaN or a +inf.
template <class T>
std::vector<T> awkward_scores(line_shape shape) {
  std::vector<T> x = scores<T>(shape.size(), shape.length % 2 == 0 ? 12 : 250, -5);
  for (std::size_t i = 0; i < x.size(); i += 7) x[i] = T(i % 3 == 0 ? 1.0 : i % 3 == 1 ? 0.0 : -0.0);
  std::fill_n(&x[x.size() / 3], x.size() / 8, T(-infinity));
  if (shape.outer * shape.inner > 4) x[x.size() / 5] = T(nan), x.back() = T(infinity);
  return x;
}

/// The input and the output start so many items past an aligned address. The logarithms are taken in place.
template <class T, class Policy>
void check_definition(Policy policy, line_shape shape, std::size_t in_offset, std::size_t out_offset) {
  const auto [outer, length, inner] = shape;
  SCOPED_TRACE(testing::Message() << sizeof(T) << " bytes, shape " << outer << ", " << length << ", "
                                  << inner);
  const std::vector<T> x = awkward_scores<T>(shape);
  const auto expect = [&](softmax_kind wanted, const buffer<T>& array, std::size_t first) {
    const std::vector<T> y = softmax_by_definition(wanted, x, shape);
    const std::vector<T> got = array.get(first, y.size());
    EXPECT_TRUE(same_bits<double>({got.begin(), got.end()}, {y.begin(), y.end()}))
        << static_cast<int>(wanted);
    EXPECT_TRUE(array.untouched(0, first) &&
                array.untouched(first + y.size(), std::ranges::size(array) - first - y.size()));
  };
  const buffer<T> in(in_offset + x.size());
  const buffer<T> out(out_offset + x.size() + 40);
  in.assign(x, in_offset);
  const up::view lines(in.begin() + in_offset, {outer, length, inner});
  up::logsumexp(policy, lines, up::view(out.begin() + out_offset, {outer, inner}), 1);
  expect(softmax_kind::logsumexp, out, out_offset);
  up::softmax(policy, lines, up::view(out.begin() + out_offset, {outer, length, inner}), 1);
  expect(softmax_kind::softmax, out, out_offset);
  up::log_softmax(policy, lines, lines, 1);
  expect(softmax_kind::log_softmax, in, in_offset);
}

/// Each shape in float and in one of the other types, which take turns, as the offsets do.
template <class Policy>
void check_shapes(Policy policy, const std::vector<line_shape>& shapes) {
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    check_definition<float>(policy, shapes[i], i % 2, i % 4 / 2);
    const auto other =
        std::array{check_definition<up::bfloat16, Policy>, check_definition<up::float16, Policy>,
                   check_definition<double, Policy>}[i % 3];
    other(policy, shapes[i], i % 2 == 0 ? 5 : 0, i % 4 == 0 ? 5 : 0);
  }
}

TYPED_TEST(Softmax, ShortLinesFollowTheDefinition) {
  std::vector<line_shape> shapes{{5000, 3, 1}, {1, 3, 4999}, {2, 16, 1024}};
  for (std::size_t length = 1; length <= 34; ++length)
    shapes.insert(shapes.end(), {{41, length, 1}, {3, length, length % 5 * 7 + 2}});
  check_shapes(this->policy, shapes);
}

TYPED_TEST(Softmax, RowsFollowTheDefinition) {
  check_shapes(this->policy, {{300, 64, 1},
                              {90, 96, 1},
                              {101, 197, 1},
                              {19, 1000, 1},
                              {9, 1025, 1},
                              {5, 8192, 1},
                              {2, 16385, 1},
                              {2, 24000, 1},
                              {2, 50257, 1},
                              {1, 100003, 1},
                              {1, 300001, 1}});
}

TYPED_TEST(Softmax, ColumnsFollowTheDefinition) {
  check_shapes(this->policy, {{7, 100, 3},
                              {3, 70, 17},
                              {2, 40, 333},
                              {2, 200, 128},
                              {1, 700, 70},
                              {1, 1100, 72},
                              {1, 1030, 261},
                              {2, 4200, 20},
                              {1, 4500, 65},
                              {1, 50001, 3},
                              {3, 9, 8},
                              {1, 40001, 9}});
}

TYPED_TEST(Softmax, MaskedItemsAtTheEndChangeNoBit) {
  std::vector<float> x = scores<float>(1000, 30);
  const buffer<float> bare(x);
  x.resize(70000, -infinity);
  const buffer<float> padded(x);
  up::softmax(this->policy, bare, bare);
  up::softmax(this->policy, padded, padded);
  EXPECT_TRUE(same_bits(padded.get(0, 1000), bare.get()));
}

TYPED_TEST(Softmax, EveryResultIsCloseToTheExactOne) {
  for (const std::size_t length :
       {1U, 2U, 7U, 32U, 33U, 128U, 500U, 1024U, 1025U, 4096U, 8191U, 16383U, 32768U, 70001U}) {
    check_accuracy<float>(this->policy, length, 4, 1000, 1e-5, 0x1p-149);
    check_accuracy<float>(this->policy, length, length > 7 ? 110 : 80, -200, 1e-5, 0x1p-149);
  }
  for (const std::size_t length : {5U, 256U, 3001U, 40000U}) {
    check_accuracy<up::float16>(this->policy, length, 12, 0, 0x1.1p-11, 0x1p-24);
    check_accuracy<up::bfloat16>(this->policy, length, 12, 0, 0x1.1p-8, 0x1p-133);
    check_accuracy<double>(this->policy, length, 50, 0, 1e-13, 0);
  }
}

TYPED_TEST(Softmax, ARowOf2To24StaysAccurate) {
  constexpr std::size_t n = 1 << 24;
  std::vector<float> x(n, 1);
  for (std::size_t i = 0; i < n; i += 4) x[i] = 2;
  const buffer<float> row(x);
  up::softmax(this->policy, row, row);
  const double low = 4.0 / n / (3 + std::numbers::e);
  EXPECT_NEAR(row.get(n - 1, 1)[0], low, 1e-5 * low);
}

TYPED_TEST(Softmax, ALinesBitsDependNeitherOnItsBatchNorOnItsAxis) {
  for (const auto& [length, lines] :
       {std::array<std::size_t, 2>{3, 1000}, {100, 33}, {1000, 33}, {5000, 2}, {20011, 3}, {33001, 270}}) {
    const std::vector<float> x = scores<float>(length, 30);
    const buffer<float> alone(x);
    up::softmax(this->policy, alone, alone);
    std::vector<float> rows = scores<float>(lines * length, 9);
    std::vector<float> columns = rows;
    for (std::size_t i = 0; i < length; ++i) rows[length + i] = columns[i * lines + 1] = x[i];
    const buffer<float> by_rows(rows);
    const buffer<float> by_columns(columns);
    up::softmax(this->policy, up::view(by_rows.begin(), {lines, length}),
                up::view(by_rows.begin(), {lines, length}));
    const up::view across(by_columns.begin(), {1, length, lines});
    up::softmax(this->policy, across, across, 1);
    columns = by_columns.get();
    for (std::size_t i = 0; i < length; ++i) columns[i] = columns[i * lines + 1];
    EXPECT_TRUE(same_bits(by_rows.get(length, length), alone.get()));
    EXPECT_TRUE(same_bits(first_of(columns, length), alone.get()));
  }
}

TYPED_TEST(Softmax, MaskedItemsGiveZero) {
  for (const std::size_t masked : {1U, 512U, 16384U, 65536U}) {
    std::vector<float> x(masked, -infinity);
    x.insert(x.end(), {1000, 1000});
    const buffer<float> row(x);
    up::softmax(this->policy, row, row);
    EXPECT_THAT(row.get(0, masked), Each(0));
    EXPECT_THAT(row.get(masked, 2), ElementsAre(0.5, 0.5));
  }
}

TYPED_TEST(Softmax, EdgesOfTheNumbersStayInTheirRows) {
  constexpr float most = std::numeric_limits<float>::max();
  const buffer<float> in{-infinity, -infinity, 1, nan, infinity, 1, -most, most};
  const buffer<float> out(8);
  const up::view rows(in.begin(), {4, 2});
  up::softmax(this->policy, rows, up::view(out.begin(), {4, 2}));
  EXPECT_TRUE(same_bits(out.get(), {0, 0, nan, nan, nan, nan, 0, 1}));
  up::log_softmax(this->policy, rows, up::view(out.begin(), {4, 2}));
  EXPECT_TRUE(same_bits(out.get(), {-infinity, -infinity, nan, nan, nan, nan, -infinity, 0}));
  up::logsumexp(this->policy, rows, up::view(out.begin(), {4, 1}));
  EXPECT_TRUE(same_bits(out.get(0, 4), {-infinity, nan, infinity, most}));

  const up::view<float> empty(nullptr, {2, 0});
  up::softmax(this->policy, empty, empty);
  up::logsumexp(this->policy, empty, out.slice(2, 2));
  EXPECT_THAT(out.get(2, 2), Each(-infinity));
  up::logsumexp(this->policy, buffer<up::bfloat16>(std::vector(2, up::bfloat16(256))), out.first(1));
  EXPECT_FLOAT_EQ(out.get()[0], 256.69315F);
}

TYPED_TEST(Softmax, RefusesBadArgumentsBeforeItWrites) {
  const buffer<float> x(12);
  const auto where = this->policy;
  EXPECT_THAT([&] { up::softmax(where, x.first(4), x.slice(4, 5)); }, refuses("softmax", "shape (5)"));
  EXPECT_THAT([&] { up::softmax(where, x.first(4), x.slice(1, 4)); }, refuses("overlaps"));
  EXPECT_THAT([&] { up::log_softmax(where, x, x, 1); }, refuses("log_softmax", "axis is 1"));
  EXPECT_THAT([&] { up::logsumexp(where, x, x.first(1)); }, refuses("logsumexp", "overlaps"));
  EXPECT_TRUE(x.untouched(0, 12));
}

}  // namespace
}  // namespace test::softmax_test

// Scans and reductions in every regime, for each type that the kernels have. The results do not depend on
// the regime, so both back ends must pass. g++ compiles this file for both.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "support/regimes.hpp"

namespace test::regimes_test {
namespace {

template <class Policy>
using Regimes = on_every_backend<Policy>;
TYPED_TEST_SUITE(Regimes, policies, );

template <class T>
using number_t = up::detail::half_as_float_t<T>;

/// A product stays finite and odd. Extremes have many ties, zeros of both signs, and late on a few NaNs.
template <class T, class Op>
std::vector<T> items_for(std::int64_t count) {
  std::vector<T> items;
  for (const std::uint64_t bits : random_values<std::uint64_t>(static_cast<std::size_t>(count))) {
    const double noise = static_cast<double>(bits >> 11) * 0x1p-52 - 1;
    const double progress = static_cast<double>(items.size()) / static_cast<double>(count);
    if constexpr (std::is_integral_v<T>) {
      const bool is_arithmetic = up::detail::one_of<Op, up::plus, up::multiplies>;
      items.push_back(static_cast<T>(is_arithmetic
                                         ? bits | std::is_same_v<Op, up::multiplies>
                                         : static_cast<std::uint64_t>(std::lround(noise * progress * 120))));
    } else if constexpr (std::is_same_v<Op, up::plus>) {
      items.push_back(static_cast<T>(noise));
    } else if constexpr (std::is_same_v<Op, up::multiplies>) {
      items.push_back(static_cast<T>(1 + noise / 64));
    } else {
      const double nan = std::copysign(std::numeric_limits<double>::quiet_NaN(), noise);
      items.push_back(
          static_cast<T>(progress > 0.9 && bits % 4001 == 0 ? nan : std::round(noise * progress * 9)));
    }
  }
  return items;
}

extents shape_of_totals(const regime& where) {
  extents shape = where.input.shape;
  shape[static_cast<std::size_t>(where.axis)] = 1;
  return shape;
}

/// `variant` chooses the direction and the misalignments. The input ends with its buffer, and the output has
/// guards on both sides.
template <class In, class Out, class Op, class Policy>
void check_fold(Policy policy, const regime& where, form what, std::size_t variant, std::vector<In> x = {}) {
  SCOPED_TRACE(describe(where) + ", form " + std::to_string(static_cast<int>(what)) + ", variant " +
               std::to_string(variant));
  using number = number_t<Out>;
  const auto axis = static_cast<std::size_t>(where.axis);
  const bool is_reversed = variant % 4 == 3;
  const auto shift = static_cast<std::int64_t>(variant * 7 % 16);
  const placement input = shifted(where.input, shift);
  const placement output = shifted(placement(reduces(what) ? shape_of_totals(where) : input.shape),
                                   variant % 3 == 2 ? shift + 1 : shift);
  if (x.empty()) x = items_for<In, Op>(input.size);

  const subject<number, Op> definition{{}, 3};
  std::vector<Out> expected(static_cast<std::size_t>(output.size + guard_items), static_cast<Out>(77));
  const buffer<Out> out(expected);
  auto targets = output.lines(axis);
  for (std::size_t i = 0; const auto& places : input.lines(axis)) {
    std::vector<number> line;
    line.reserve(places.size());
    for (const std::size_t place : places) line.push_back(static_cast<number>(x[place]));
    if (is_reversed) std::ranges::reverse(line), std::ranges::reverse(targets[i]);
    for (std::size_t k = 0; const number value : definition.expected(what, line))
      expected[targets[i][k++]] = static_cast<Out>(value);
    ++i;
  }

  const buffer<In> in(x);
  const auto from = input.in(in);
  const auto to = output.in(out);
  const up::axis along = is_reversed ? up::axis(where.axis).reversed() : where.axis;
  if (what == form::inclusive) up::inclusive_scan_along(policy, from, to, along, Op{});
  if (what == form::exclusive) up::exclusive_scan_along(policy, from, to, along, definition.init, Op{});
  if (what == form::total) up::reduce_along(policy, from, to, along, up::no_init, Op{});
  if (what == form::total_from_init) up::reduce_along(policy, from, to, along, definition.init, Op{});
  ASSERT_TRUE(same_bits(out.get(), expected));
}

/// The CPU, which repeats them for each instruction set, takes every seventh case.
template <class In, class Out, class Op, class Policy>
void check_small_regimes(Policy policy) {
  for (std::size_t variant = sizeof(In); const regime& where : small_regimes()) {
    for (const form what : {form::inclusive, form::exclusive, form::total, form::total_from_init}) {
      if (on_gpu || variant % 7 == 0) check_fold<In, Out, Op>(policy, where, what, variant);
      ++variant;
    }
    ++variant;
  }
}

template <class Op, class Policy>
void check_arithmetic(Policy policy) {
  check_small_regimes<up::bfloat16, up::bfloat16, Op>(policy);
  check_small_regimes<up::float16, up::float16, Op>(policy);
  check_small_regimes<float, float, Op>(policy);
  check_small_regimes<double, double, Op>(policy);
  check_small_regimes<std::uint8_t, std::uint64_t, Op>(policy);
  check_small_regimes<std::int32_t, std::int64_t, Op>(policy);
  check_small_regimes<std::int64_t, std::int64_t, Op>(policy);
}

TYPED_TEST(Regimes, SumsFollowTheDefinition) { check_arithmetic<up::plus>(this->policy); }

TYPED_TEST(Regimes, ProductsFollowTheDefinition) { check_arithmetic<up::multiplies>(this->policy); }

TYPED_TEST(Regimes, ExtremesFollowTheDefinition) {
  check_small_regimes<std::uint8_t, std::uint8_t, up::minimum>(this->policy);
  check_small_regimes<std::uint8_t, std::uint8_t, up::maximum>(this->policy);
  check_small_regimes<up::float16, up::float16, up::minimum>(this->policy);
  check_small_regimes<up::bfloat16, up::bfloat16, up::maximum>(this->policy);
  check_small_regimes<std::int16_t, std::int16_t, up::maximum>(this->policy);
  check_small_regimes<float, float, up::minimum>(this->policy);
  check_small_regimes<std::uint32_t, std::uint32_t, up::minimum>(this->policy);
  check_small_regimes<double, double, up::maximum>(this->policy);
  check_small_regimes<std::int64_t, std::int64_t, up::minimum>(this->policy);
}

TYPED_TEST(Regimes, TotalsOfAllOnesArePosted) {
  // A look-back cannot post those as it does other words.
  for (const regime& where : {dense(1, 40000, 2), dense(1, 2200, 40)}) {
    std::vector<std::int64_t> x(static_cast<std::size_t>(where.input.size));
    std::fill_n(x.begin(), where.input.shape[2] - 1, -1);
    for (const form what : {form::inclusive, form::total})
      check_fold<std::int64_t, std::int64_t, up::plus>(this->policy, where, what, 0, x);
  }
}

TYPED_TEST(Regimes, LinesOfOneItemKeepIt) {
  // Variant 0 is aligned.
  for (const form what : {form::inclusive, form::total}) {
    check_fold<float, float, up::plus>(this->policy, dense(5003, 1, 1), what, 0);
    check_fold<up::bfloat16, up::bfloat16, up::multiplies>(this->policy, dense(7, 1, 911), what, 0);
    check_fold<std::uint8_t, std::uint8_t, up::maximum>(this->policy, dense(1, 1, 40001), what, 0);
  }
}

/// The first place of the extreme that `op` picks.
template <class T, class Op>
std::int64_t first_extreme(const std::vector<T>& line, Op op) {
  const T extreme = std::accumulate(line.begin(), line.end(), line[0], op);
  return std::ranges::find_if(line, [&](T item) { return is_same_value(item, extreme); }) - line.begin();
}

template <class T, class Policy>
void check_indices_and_range(Policy policy, const regime& where) {
  SCOPED_TRACE(describe(where));
  const placement input = shifted(where.input, 1);
  const placement totals(shape_of_totals(where));
  const std::vector<T> x = items_for<T, up::maximum>(input.size);
  std::vector<T> minima;
  std::vector<T> maxima;
  extents at_minima;
  extents at_maxima;
  for (const auto& places : input.lines(static_cast<std::size_t>(where.axis))) {
    std::vector<number_t<T>> line;
    line.reserve(places.size());
    for (const std::size_t place : places) line.push_back(x[place]);
    minima.push_back(x[places.data()[at_minima.emplace_back(first_extreme(line, up::minimum{}))]]);
    maxima.push_back(x[places.data()[at_maxima.emplace_back(first_extreme(line, up::maximum{}))]]);
  }

  const std::size_t lines = minima.size();
  const buffer<T> in(x);
  const buffer<T> values(lines + guard_items);
  const buffer<T> others(lines + guard_items);
  const buffer<std::int64_t> indices(lines + guard_items);
  up::indexed_minimum(policy, input.in(in), totals.in(values), totals.in(indices), where.axis);
  EXPECT_TRUE(same_bits(values.get(0, lines), minima));
  EXPECT_TRUE(same_bits(indices.get(0, lines), at_minima));
  up::indexed_maximum(policy, input.in(in), totals.in(values), totals.in(indices), where.axis);
  EXPECT_TRUE(same_bits(values.get(0, lines), maxima));
  EXPECT_TRUE(same_bits(indices.get(0, lines), at_maxima));
  up::min_and_max(policy, input.in(in), totals.in(values), totals.in(others), where.axis);
  EXPECT_TRUE(same_bits(values.get(0, lines), minima));
  EXPECT_TRUE(same_bits(others.get(0, lines), maxima));
  EXPECT_TRUE(values.untouched(lines, guard_items) && others.untouched(lines, guard_items) &&
              indices.untouched(lines, guard_items));
}

TYPED_TEST(Regimes, TheFirstOfEqualExtremesIsFound) {
  for (std::size_t turn = 0; const regime& where : small_regimes()) {
    const auto check = [&]<class... Ts>(Ts... /*samples*/) {
      ((on_gpu || turn++ % 3 == 0 ? check_indices_and_range<Ts>(this->policy, where) : void()), ...);
    };
    check(up::bfloat16{}, up::float16{}, 0.0F, 0.0, std::int8_t{}, std::uint8_t{}, std::int32_t{},
          std::uint64_t{});
  }
}

TYPED_TEST(Regimes, ThreadsShareAFewLongLines) {
  for (const regime& where : {dense(1, 600001, 1), dense(1, 120007, 5)}) {
    check_fold<float, float, up::plus>(this->policy, where, form::total_from_init, 0);
    check_fold<float, float, up::plus>(this->policy, where, form::inclusive, 1);
    check_fold<std::uint8_t, std::uint64_t, up::plus>(this->policy, where, form::total, 2);
    check_indices_and_range<std::int8_t>(this->policy, where);
  }
}

TYPED_TEST(Regimes, AnyByteButZeroIsTrue) {
  // The last is for the general kernel.
  for (const regime& where : {dense(1, 50000, 1), dense(2, 45, 301), dense(2, 200, 301), dense(1, 1, 999),
                              strided({50, 9}, {0, 1}, 1)}) {
    std::vector<std::uint8_t> bytes = random_values<std::uint8_t>(static_cast<std::size_t>(where.input.size));
    for (std::uint8_t& byte : bytes) byte = byte % 3 == 0 ? 0 : byte;
    extents counts;
    std::vector<std::uint8_t> any;
    extents first;
    for (const auto& places : where.input.lines(1)) {
      const auto is_true = [&](std::size_t place) { return bytes[place] != 0; };
      any.push_back(counts.emplace_back(std::ranges::count_if(places, is_true)) != 0 ? 1 : 0);
      first.push_back(any.back() * (std::ranges::find_if(places, is_true) - places.begin()));
    }
    const buffer<std::uint8_t> in(bytes);
    const buffer<std::uint8_t> truths(any.size());
    const buffer<std::int64_t> numbers(any.size());
    const placement totals(shape_of_totals(where));
    const up::view flags(reinterpret_cast<const bool*>(in.begin()), where.input.shape, where.input.strides);
    const up::view found(reinterpret_cast<bool*>(truths.begin()), totals.shape);
    up::reduce_along(this->policy, flags, totals.in(numbers), 1);
    EXPECT_EQ(numbers.get(), counts);
    up::reduce_along(this->policy, flags, found, 1, up::maximum{});
    EXPECT_EQ(truths.get(), any);
    up::reduce_along(this->policy, flags, found, 1, up::no_init, up::maximum{});
    EXPECT_EQ(truths.get(), any);
    up::indexed_maximum(this->policy, flags, found, totals.in(numbers), 1);
    EXPECT_EQ(truths.get(), any);
    EXPECT_EQ(numbers.get(), first);
  }
}

#ifdef UPSWEEP_TEST_GPU

TYPED_TEST(Regimes, LongLinesOfFullSizeTilesFollowTheDefinition) {
  for (std::size_t variant = 0; const regime& where : large_regimes()) {
    check_fold<float, float, up::plus>(this->policy, where, form::inclusive, variant++);
    check_fold<up::bfloat16, up::bfloat16, up::plus>(this->policy, where, form::total_from_init, variant++);
    check_fold<std::uint8_t, std::uint64_t, up::plus>(this->policy, where, form::exclusive, variant++);
    check_fold<double, double, up::plus>(this->policy, where, form::total, 0);
    check_fold<std::uint8_t, std::uint64_t, up::plus>(this->policy, where, form::total, 1);
    check_indices_and_range<double>(this->policy, where);
  }
}

TYPED_TEST(Regimes, BlocksThatWalkFollowTheDefinition) {
  // It takes several blocks for each multiprocessor of a large GPU.
  check_fold<double, double, up::plus>(this->policy, dense(1, 128, 40001), form::total_from_init, 0);
  check_indices_and_range<double>(this->policy, dense(1, 131, 40001));
  check_fold<up::bfloat16, up::bfloat16, up::plus>(this->policy, dense(1, 131, 150001), form::inclusive, 1);
  for (std::size_t variant = 0; const std::int64_t length : {256, 200}) {
    const regime transposed = strided({131, length, 150}, {1, 131, 131 * length}, 1);
    check_fold<double, double, up::plus>(this->policy, transposed, form::exclusive, variant++);
    check_fold<std::int32_t, std::int64_t, up::plus>(this->policy, transposed, form::inclusive, 3 * variant);
  }
}

#endif

}  // namespace
}  // namespace test::regimes_test

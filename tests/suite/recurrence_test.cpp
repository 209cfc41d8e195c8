// The linear recurrence, against the definition. g++ compiles this file for the GPU too.

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "support/lines.hpp"

namespace test::recurrence_test {
namespace {

using testing::ElementsAre;

template <class Policy>
using Recurrence = on_every_backend<Policy>;
TYPED_TEST_SUITE(Recurrence, policies, );

enum class start : std::uint8_t { none, scalar, per_line };

/// Near 1 in magnitude, so that distant steps still matter.
template <class T>
std::vector<T> coefficients(std::int64_t count, std::uint64_t seed) {
  std::vector<T> values;
  for (const std::uint32_t bits : random_values<std::uint32_t>(static_cast<std::size_t>(count), seed)) {
    const double size = 1 + (bits * 0x1p-32 - 0.5) / 64;
    if constexpr (std::is_floating_point_v<T>) {
      values.push_back(static_cast<T>(bits % 2 == 0 ? size : -size));
    } else {
      values.push_back(T(std::polar(size, bits % 1000 * 0.01)));
    }
  }
  return values;
}

/// The arrays are placed at random if there is a generator. With no offsets, the axis is one sequence.
template <class T, class Policy>
void check_recurrence(Policy policy, const extents& shape, up::axis along, start from, extents offsets = {},
                      std::mt19937* random = nullptr) {
  const auto axis = static_cast<std::size_t>(along.index());
  const auto place = [&](const extents& dimensions, bool is_input) {
    return random != nullptr ? placement(dimensions, *random, is_input) : placement(dimensions);
  };
  extents state_shape = shape;
  state_shape[axis] = 1;
  const std::array places{place(shape, true), place(shape, true), place(state_shape, true),
                          place(shape, false)};
  SCOPED_TRACE(testing::PrintToString(
                   std::vector{shape, places[0].strides, places[1].strides, places[3].strides, offsets}) +
               ", axis " + std::to_string(axis) + (along.is_reversed() ? " reversed" : "") + ", start " +
               std::to_string(static_cast<int>(from)));
  const std::array values{coefficients<T>(places[0].size, 1), coefficients<T>(places[1].size, 2),
                          coefficients<T>(places[2].size, 3)};
  std::vector<T> expected(static_cast<std::size_t>(places[3].size) + 1);
  const buffer<T> a(values[0]);
  const buffer<T> b(values[1]);
  const buffer<T> states(values[2]);
  const buffer<T> h(expected);

  const auto run = [&](const auto& initial) {
    if (offsets.empty())
      return up::linear_recurrence(policy, places[0].in(a), places[1].in(b), places[3].in(h), along, initial);
    up::linear_recurrence(policy, places[0].in(a), places[1].in(b), places[3].in(h), along, initial,
                          up::by_offsets(buffer<std::int64_t>(offsets)));
  };
  from == start::none     ? run(up::no_init)
  : from == start::scalar ? run(values[2][0])
                          : run(places[2].in(states));

  using map = std::pair<T, T>;
  const auto compose = [](const map& earlier, const map& later) {
    constexpr up::multiplies times;
    return map{times(later.first, earlier.first), times(later.first, earlier.second) + later.second};
  };
  if (offsets.empty()) offsets = {0, shape[axis]};
  const std::array lines{places[0].lines(axis), places[1].lines(axis), places[2].lines(axis),
                         places[3].lines(axis)};
  for (std::size_t line = 0; line < lines[0].size(); ++line) {
    std::optional<map> init;
    if (from != start::none) init = {T(1), values[2][from == start::scalar ? 0 : lines[2][line][0]]};
    for (std::size_t i = 1; i < offsets.size(); ++i) {
      const auto step = [&](std::size_t k) {
        return along.is_reversed() ? static_cast<std::size_t>(offsets[i]) - 1 - k
                                   : static_cast<std::size_t>(offsets[i - 1]) + k;
      };
      std::vector<map> maps(static_cast<std::size_t>(offsets[i] - offsets[i - 1]));
      for (std::size_t k = 0; k < maps.size(); ++k)
        maps[k] = {values[0][lines[0][line][step(k)]], values[1][lines[1][line][step(k)]]};
      for (std::size_t k = 0; const map& prefix : inclusive_by_definition(maps, compose, init))
        expected[lines[3][line][step(k++)]] = prefix.second;
    }
  }
  ASSERT_TRUE(same_bits(h.get(), expected));
}

template <class T, class Policy>
void check_random_recurrences(Policy policy, int rounds) {
  std::mt19937 random(11);
  for (int round = 0; round < rounds && !testing::Test::HasFailure(); ++round) {
    const extents shape = random_shape(random, 15);
    const up::axis along = static_cast<int>(random() % shape.size());
    const extents offsets =
        random() % 2 == 0 ? random_offsets(shape.data()[along.index()], random) : extents{};
    const up::axis direction = random() % 3 == 0 ? along.reversed() : along;
    check_recurrence<T>(policy, shape, direction, start(round % 3), offsets,
                        random() % 2 == 0 ? &random : nullptr);
  }
}

TYPED_TEST(Recurrence, AnyLayoutFollowsTheDefinition) {
  check_random_recurrences<float>(this->policy, 200);
  check_random_recurrences<double>(this->policy, 30);
  check_random_recurrences<std::complex<float>>(this->policy, 30);
  check_random_recurrences<std::complex<double>>(this->policy, 30);
}

TYPED_TEST(Recurrence, LongRowsAndWideColumnsFollowTheDefinition) {
  for (const start from : {start::none, start::scalar, start::per_line}) {
    check_recurrence<float>(this->policy, {2, 100001}, 1, from);
    check_recurrence<float>(this->policy, {from == start::none ? 400 : 129, 3300}, 0, from);
  }
  check_recurrence<float>(this->policy, {60, 131, 60}, up::axis(1).reversed(), start::per_line);
  check_recurrence<std::complex<float>>(this->policy, {70, 3300}, 0, start::none);
  check_recurrence<double>(this->policy, {20000, 20}, 0, start::per_line, {0, 5, 5, 19000, 20000});
}

TYPED_TEST(Recurrence, LargeRowsFollowTheDefinitionAtAnyAlignment) {
  // Past the size at which the CPU bypasses the cache.
  check_recurrence<float>(this->policy, {9, 470001}, 1, start::none);
  check_recurrence<double>(this->policy, {5, 420001}, 1, start::scalar);
}

TYPED_TEST(Recurrence, ALongLineInPlaceIgnoresItsFirstCoefficient) {
  constexpr std::size_t count = 20000;
  const auto check = [&]<class T>(T infinity) {
    std::vector<T> ones(count, 1);
    ones[0] = infinity;
    const buffer<T> a(ones);
    const std::vector<T> zeros(count, T(-0.0));
    const buffer<T> b(zeros);
    up::linear_recurrence(this->policy, a, b, b);
    EXPECT_TRUE(same_bits(b.get(), zeros));

    std::vector<T> sums(count);
    std::iota(sums.begin(), sums.end(), T(1));
    up::linear_recurrence(this->policy, a, buffer<T>(std::vector<T>(count, 1)), a);
    EXPECT_TRUE(same_bits(a.get(), sums));
  };
  check(std::numeric_limits<float>::infinity());
  check(std::numeric_limits<double>::infinity());
}

TYPED_TEST(Recurrence, OperandsStayInOrderAndNothingLeaks) {
  const float infinity = std::numeric_limits<float>::infinity();
  const buffer<float> h(4);
  up::linear_recurrence(this->policy, buffer<float>{infinity, 3, 1, 0}, buffer<float>{1, 0, 5, 7}, h);
  EXPECT_THAT(h.get(), ElementsAre(1, 3, 8, 7));
  up::linear_recurrence(this->policy, buffer<float>{1, 1, 1, 1}, buffer<float>{1, infinity, 2, 3}, h, 0,
                        up::no_init, up::by_offsets(buffer<int>{0, 2, 4}));
  EXPECT_THAT(h.get(), ElementsAre(1, infinity, 2, 5));
}

TYPED_TEST(Recurrence, ManyLinesPassTheGridsLimits) {
  const buffer<float> one{1};
  const up::view ones(one.begin(), {1, 65537, 2}, {0, 0, 0});
  const buffer<float> h(2 * 65537);
  up::linear_recurrence(this->policy, ones, ones, up::view(h.begin(), ones.shape()));
  std::vector<float> expected(2 * 65537, 1);
  for (std::size_t i = 1; i < expected.size(); i += 2) expected[i] = 2;
  EXPECT_TRUE(same_bits(h.get(), expected));
}

TYPED_TEST(Recurrence, HalvesAreComputedInFloat) {
  const buffer<up::float16> ones(std::vector(3000, up::float16(1)));
  const buffer<float> h(3000);
  up::linear_recurrence(this->policy, ones, ones, h);
  EXPECT_EQ(h.get()[2998], 2999);
  up::linear_recurrence(this->policy, ones, ones, ones);
  EXPECT_EQ(ones.get().back(), 3000);
}

TYPED_TEST(Recurrence, RefusesBadArguments) {
  const buffer<float> x(20);
  const up::view a(x.begin(), {2, 3});
  const up::view h(x.begin() + 10, {2, 3});
  const auto where = this->policy;
  EXPECT_THAT([&] { up::linear_recurrence(where, a, x.first(6), h); },
              refuses("linear_recurrence", "b has shape (6)", "needs (2, 3)"));
  EXPECT_THAT([&] { up::linear_recurrence(where, a, a, h, 1, x.first(3)); },
              refuses("the initial state has shape (3)", "needs (2)"));
  EXPECT_THAT([&] { up::linear_recurrence(where, a, a, h, 1, x.slice(10, 2)); },
              refuses("overlaps the initial state"));
  EXPECT_THAT([&] { up::linear_recurrence(where, a, up::view(x.begin() + 9, {2, 3}), h); },
              refuses("partly overlaps b"));
  for (const up::axis along : {up::axis(1), up::axis(1).reversed()}) {
    const auto call = [&](auto checked) {
      up::linear_recurrence(checked, a, a, h, along, 0, up::by_offsets(buffer<int>{0, 2, 1, 3, 3, 3}));
    };
    EXPECT_THAT([&] { with_data_checks(where, call); }, refuses("offsets[2]"));
  }
  EXPECT_TRUE(x.untouched(0, 20));
}

}  // namespace
}  // namespace test::recurrence_test

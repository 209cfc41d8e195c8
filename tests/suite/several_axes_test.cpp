// Reductions over several axes. g++ compiles this file for the GPU too.

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "support/backend.hpp"

namespace test::several_axes_test {
namespace {

using testing::ElementsAre;

template <class Policy>
using SeveralAxes = on_every_backend<Policy>;
TYPED_TEST_SUITE(SeveralAxes, policies, );

using four = std::array<std::int64_t, 4>;

/// Every set of axes, against a reduction of lines that were collected here.
template <class T, class Drawn = T, class Policy>
void check_all_axes(Policy policy, four shape, four strides, std::int64_t origin) {
  const std::vector<Drawn> drawn = random_values<Drawn>(150'000, 1);
  const std::vector<T> items(drawn.begin(), drawn.end());
  const buffer<T> x(items);
  for (unsigned mask = 1; mask < 16; ++mask) {
    std::vector<int> over;
    std::vector<std::int64_t> kept;
    std::vector<std::int64_t> places{origin};
    const auto expand = [&](std::size_t axis) {
      std::vector<std::int64_t> finer;
      for (const std::int64_t place : places) {
        for (std::int64_t i = 0; i < shape[axis]; ++i) finer.push_back(place + i * strides[axis]);
      }
      places = finer;
    };
    for (std::size_t axis = 0; axis < 4; ++axis) {
      if ((mask >> axis & 1) == 0) expand(axis), kept.push_back(shape[axis]);
    }
    const std::size_t count = places.size();
    for (std::size_t axis = 0; axis < 4; ++axis) {
      if ((mask >> axis & 1) != 0) expand(axis), over.insert(over.begin(), static_cast<int>(axis));
    }
    std::vector<T> collected;
    collected.reserve(places.size());
    for (const std::int64_t place : places) collected.push_back(items[static_cast<std::size_t>(place)]);
    const buffer<T> lines(collected);
    const buffer<T> expected(count);
    const buffer<T> found(count);
    up::reduce_along(policy, up::view(lines.begin(), {count, places.size() / count}), expected, 1);
    up::reduce_over(policy, up::view(x.begin() + origin, shape, strides), up::view(found.begin(), kept),
                    up::axes(over));
    EXPECT_TRUE(same_bits(found.get(), expected.get())) << "axes " << mask;
  }
}

TYPED_TEST(SeveralAxes, AreFlattenedInCOrder) {
  check_all_axes<float>(this->policy, {5, 31, 9, 101}, {28179, 909, 101, 1}, 0);
  check_all_axes<float>(this->policy, {3, 4, 1, 7}, {1, -3, 50, 24}, 9);
  check_all_axes<std::uint8_t>(this->policy, {3, 4, 5, 7}, {0, 70, 14, 2}, 1);
  check_all_axes<std::complex<double>, double>(this->policy, {3, 4, 5, 7}, {140, 35, 7, 1}, 0);
}

TYPED_TEST(SeveralAxes, TakeWhatOneAxisTakes) {
  const buffer<float> x{1e8, 1, 3, 4, -1e8, 1, 7, 8};
  const up::view cube(x.begin(), {2, 2, 2});
  const buffer<float> out(2);
  up::reduce_over(this->policy, cube, up::view(out.begin(), {1, 2, 1}), up::axes{0, -1}, up::minimum{});
  EXPECT_THAT(out.get(), ElementsAre(-1e8, 3));
  up::reduce_over(this->policy, cube, out, up::axes{0, 2}.sequential());
  EXPECT_THAT(out.get(), ElementsAre(1, 22));
  up::reduce_over(this->policy, up::view(x.begin(), {2, 2, 0}), out, up::axes{0, 2}, 5.0F);
  EXPECT_THAT(out.get(), ElementsAre(5, 5));
  up::reduce_over(this->policy, cube, out.first(1), up::axes{0, 1, 2}, up::skip_nan(up::maximum{}));
  EXPECT_EQ(out.get()[0], 1e8);
}

TYPED_TEST(SeveralAxes, RefuseBadArguments) {
  const buffer<float> x(24);
  const buffer<float> out(3);
  const auto with = [&](const auto& totals, const up::axes& over) {
    return [&, totals, over] { up::reduce_over(this->policy, up::view(x.begin(), {2, 3, 4}), totals, over); };
  };
  EXPECT_THAT(with(out.first(3), up::axes{}), refuses("reduce_over: no axis"));
  EXPECT_THAT(with(out.first(3), up::axes{2, -1}), refuses("axis 2 is given twice"));
  EXPECT_THAT(with(out.first(3), up::axes{0, 3}), refuses("axis is 3"));
  EXPECT_THAT(with(out.first(2), up::axes{0, 2}), refuses("the output has shape (2)"));
  EXPECT_THAT(with(x.first(3), up::axes{0, 2}), refuses("overlap"));
}

}  // namespace
}  // namespace test::several_axes_test

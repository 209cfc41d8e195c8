// What only the CPU takes along axes, over segments and in chunks.

#include <complex>
#include <deque>
#include <limits>
#include <list>
#include <ranges>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "support/lines.hpp"

namespace test::lines_test {
namespace {

using testing::ElementsAre;

TEST(Lines, ValuesMayOwnMemory) {
  const std::vector<std::string> words{"a", "b", "c", "d", "e", "f"};
  std::vector<std::string> out(6);
  up::inclusive_scan_along(up::view(words.data(), {3, 2}), up::view(out.data(), {3, 2}),
                           up::axis(0).reversed());
  EXPECT_THAT(out, ElementsAre("eca", "fdb", "ec", "fd", "e", "f"));
  const std::vector<std::string> keys{"x", "x", "y", "y", "y", "x"};
  EXPECT_EQ(up::segmented_reduce(up::par, words, out, up::by_keys(keys), std::string(">")), 3U);
  EXPECT_THAT(first_of(out, 3), ElementsAre(">ab", ">cde", ">f"));

  auto joined = up::make_reducer<std::string>(up::par);
  joined.feed(std::list{"a", "b", "c"});
  joined.feed(std::list{"d"});
  EXPECT_EQ(joined.total(), "abcd");
}

TEST(Lines, AnOperatorMayTakeMutableReferences) {
  std::vector<int> x{1, 2, 3, 4};
  const up::view matrix(x.data(), {2, 2});
  up::inclusive_scan_along(matrix, matrix, 0, [](int& a, int& b) { return a + b; });
  EXPECT_THAT(x, ElementsAre(1, 2, 4, 6));
}

TEST(Lines, AFunctorOnFloatsSumsHalvesInFloat) {
  std::vector x(3000, up::float16(1));
  up::inclusive_scan(x, x, std::plus<float>{});  // NOLINT(modernize-use-transparent-functors)
  EXPECT_EQ(x[2050], 2052);
}

TEST(Lines, EveryComplexProductHasNoSpecialCases) {
  const float infinity = std::numeric_limits<float>::infinity();
  std::vector<std::complex<float>> x{{infinity, infinity}, {1, 0}};
  EXPECT_TRUE(std::isnan(up::transform_reduce(std::span(x).first(1), std::span(x).last(1), x[1]).real()));
  up::partial_sum(x, x, std::multiplies<>{});
  EXPECT_TRUE(std::isnan(x[1].real()));
}

TEST(Lines, CompactionTakesAnyItemsAndRanges) {
  std::vector<std::string> words(200000, "a");
  for (std::size_t i = 0; i < words.size(); i += 4) words[i] = std::to_string(i);
  std::deque<std::string> numbers(50000);
  EXPECT_EQ(up::copy_if(up::par, words, numbers, [](const std::string& word) { return word != "a"; }),
            50000U);
  EXPECT_EQ(numbers.back(), "199996");
  EXPECT_EQ(up::unique(up::par, words, words), 100000U);
  EXPECT_EQ(words[99998], "199996");
  std::vector<std::int64_t> indices(2);
  EXPECT_EQ(up::flatnonzero(std::vector{false, true, true}, indices), 2U);
  EXPECT_THAT(indices, ElementsAre(1, 2));
}

TEST(Lines, RangesNeedNotBeContiguous) {
  std::vector<bool> flags(300000);
  flags[100000] = true;
  std::deque<long> out(flags.size());
  up::segmented_inclusive_scan(up::par, std::views::iota(0, 300000), out, up::by_flags(flags));
  EXPECT_EQ(out[99999], 99999L * 100000 / 2);
  EXPECT_EQ(out.back(), 399999L * 200000 / 2);
}

TEST(Lines, APartitionInPlaceIsRefusedForAnyRange) {
  std::deque values{1, 2, 3, 4};
  EXPECT_THAT([&] { up::stable_partition(values, values, [](int x) { return x % 2 == 0; }); },
              refuses("stable_partition", "overlaps the input"));
  EXPECT_THAT(values, ElementsAre(1, 2, 3, 4));
}

static_assert(std::is_convertible_v<long, up::axis>);
static_assert(!std::is_convertible_v<float, up::axis> && !std::is_convertible_v<bool, up::axis>);

TEST(Lines, AnOperatorsExceptionReachesTheCaller) {
  std::vector<int> values(1 << 20, 1);
  values[700001] = -1;
  std::vector<int> out(values.size());
  const auto picky = [](int a, int b) {
    return a < 0 || b < 0 ? throw std::domain_error("negative") : a + b;
  };
  for (const int columns : {2, 1024}) {
    const std::array shape{(1 << 20) / columns, columns};
    for (const int axis : {0, 1}) {
      EXPECT_THROW(up::inclusive_scan_along(up::par, up::view(values.data(), shape),
                                            up::view(out.data(), shape), axis, picky),
                   std::domain_error);
    }
  }
}

}  // namespace
}  // namespace test::lines_test

// What only the CPU takes along axes, over segments and in chunks.

#include <deque>
#include <list>
#include <ranges>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/lines.hpp"

namespace test {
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

  up::reducer<std::string> joined;
  joined.feed(std::list{"a", "b", "c"});
  joined.feed(std::list{"d"});
  EXPECT_EQ(joined.total(), "abcd");
}

TEST(Lines, RangesNeedNotBeContiguous) {
  std::vector<bool> flags(300000);
  flags[100000] = true;
  std::deque<long> out(flags.size());
  up::segmented_inclusive_scan(up::par, std::views::iota(0, 300000), out, up::by_flags(flags));
  EXPECT_EQ(out[99999], 99999L * 100000 / 2);
  EXPECT_EQ(out.back(), 399999L * 200000 / 2);
}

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
}  // namespace test

// Users' operators along axes, over segments and in chunks. For the GPU, nvcc compiles this file.

#include <complex>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "support/lines.hpp"
#include "support/operators.hpp"

namespace test::custom_lines_test {
namespace {

using testing::ElementsAre;

template <class Policy>
using CustomLines = on_every_backend<Policy>;
TYPED_TEST_SUITE(CustomLines, policies, );

subject<std::uint32_t, fingerprint> trees() {
  return {[](std::size_t count) { return random_values<std::uint32_t>(count); }, 7};
}

TYPED_TEST(CustomLines, EachLineHasExactlyTheCanonicalTree) {
  check_random_views(this->policy, trees(), 120, 18);
}
TYPED_TEST(CustomLines, EachSegmentHasExactlyTheCanonicalTree) {
  check_random_segments(this->policy, trees(), 90, 19);
}
TYPED_TEST(CustomLines, ChunksHaveExactlyTheCanonicalTree) { check_chunks(this->policy, trees(), 500001); }

TYPED_TEST(CustomLines, TheOperatorMeetsOnlyRealNeighbours) {
  const buffer<int> flags{0, 0};
  const join_neighbours join{flags.begin()};
  const buffer<interval> in(unit_intervals(90000));
  const buffer<interval> out(90000);
  up::inclusive_scan_along(this->policy, up::view(in.begin(), {90000, 1}), up::view(out.begin(), {90000, 1}),
                           1, join);
  EXPECT_THAT(flags.get(), ElementsAre(0, 0));
  for (const std::int64_t length : {3, 17, 1000, 30000}) {
    const up::view rows(in.begin(), {90000 / length, length});
    up::inclusive_scan_along(this->policy, rows, up::view(out.begin(), rows.shape(), {1, 90000 / length}), 1,
                             join);
    up::reduce_along(this->policy, rows, up::view(out.begin(), {90000 / length}), 1, up::no_init, join);
  }
  std::mt19937 random(2);
  for (int round = 0; round < 20; ++round) {
    extents offsets = random_offsets(80000, random);
    for (std::int64_t& offset : offsets) offset += 4099;
    const buffer<interval> holes(90000);  // poison around the segments
    holes.assign(unit_intervals(80000), 4099);
    up::segmented_inclusive_scan(this->policy, holes, out, up::by_offsets(buffer<std::int64_t>(offsets)),
                                 join);
  }
  EXPECT_THAT(flags.get(), ElementsAre(1, 0));
}

template <std::size_t Size>
subject<bytes<Size>, add_and_keep_last> structs() {
  const auto items = [](std::size_t count) {
    std::vector<bytes<Size>> values(count);
    std::copy_n(random_values<std::uint8_t>(count * Size).begin(), count * Size,
                reinterpret_cast<std::uint8_t*>(values.data()));
    return values;
  };
  return {items, {{1, 2, 3}}};
}

TYPED_TEST(CustomLines, AThreeByteStructWorks) {
  check_random_views(this->policy, structs<3>(), 20, 16);
  check_random_segments(this->policy, structs<3>(), 9, 16);
}

TYPED_TEST(CustomLines, A512ByteStructWorks) {
  check_random_views(this->policy, structs<512>(), 12, 11);
  check_random_segments(this->policy, structs<512>(), 9, 11);
}

struct keep_earlier {
  template <class Earlier, class Later>
  UPSWEEP_HOST_DEVICE Earlier operator()(Earlier earlier, Later /*later*/) const {
    return earlier;
  }
};

TYPED_TEST(CustomLines, ChunksOfComplexNumbersAreWidenedFirst) {
  using wide = std::complex<double>;
  up::scanner<wide, keep_earlier, TypeParam> scanner(this->policy);
  const buffer<wide> out(3);
  scanner.feed(buffer<std::complex<float>>{{1, 2}, {3, 4}, {5, 6}}, out);
  scanner.feed(buffer<wide>{{7, 8}, {9, 10}, {11, 12}}, out);
  EXPECT_THAT(out.get(), testing::Each(wide(1, 2)));
  EXPECT_EQ(scanner.total(), wide(1, 2));
}

TYPED_TEST(CustomLines, OperandsStayInOrderWithAUsersKeys) {
  const buffer<affine<int>> maps{{2, 1}, {3, 0}, {1, 5}, {0, 7}, {2, 1}, {3, 0}};
  up::segmented_inclusive_scan(this->policy, maps, maps,
                               up::by_keys(buffer<int>{1, 2, 9, 3, 10, 11}, same_decade{}), compose{});
  std::vector<int> states;
  for (const affine<int>& map : maps.get()) states.push_back(map.b);
  EXPECT_THAT(states, ElementsAre(1, 3, 8, 7, 1, 3));
}

}  // namespace
}  // namespace test::custom_lines_test

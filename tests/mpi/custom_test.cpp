// Users' operators across ranks. None of them commutes.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mpi/shards.hpp"
#include "support/operators.hpp"

namespace test::sharded_custom_test {

struct scramble {
  UPSWEEP_HOST_DEVICE std::uint32_t operator()(std::uint16_t value) const { return value * 40503U + 1; }
};

namespace {

template <class Local>
using ShardedCustom = on_every_rank<Local>;
TYPED_TEST_SUITE(ShardedCustom, policies, );

TYPED_TEST(ShardedCustom, TheTreeIsTheCanonicalOne) {
  for (const std::size_t n : whole_sizes)
    check_sharded(this->policy, random_values<std::uint32_t>(n), fingerprint{}, 5U);
}

TYPED_TEST(ShardedCustom, SoIsThatOfEachSegment) {
  for (const std::size_t spacing : {3U, 1500U})
    check_sharded_segments<std::uint8_t>(this->policy, random_values<std::uint32_t>(5000), spacing,
                                         fingerprint{}, 5U);
}

TYPED_TEST(ShardedCustom, TransformsComeFirst) {
  const auto x = random_values<std::uint16_t>(5000);
  std::vector<std::uint32_t> leaves(x.size());
  std::ranges::transform(x, leaves.begin(), scramble{});
  const auto expected = inclusive_by_definition(leaves, fingerprint{});
  for_each_cut(x.size(), [&](cut own) {
    const buffer<std::uint32_t> out(own.size());
    up::transform_inclusive_scan(this->policy, buffer<std::uint16_t>(own.of(x)), out, fingerprint{},
                                 scramble{});
    EXPECT_TRUE(same_bits(out.get(), own.of(expected)));
  });
}

TYPED_TEST(ShardedCustom, ALargeValueOfAnOddSizeTravels) {
  using value = bytes<37>;
  std::vector<value> x(1000);
  const auto noise = random_values<std::uint8_t>(x.size() * sizeof(value));
  std::memcpy(x.data(), noise.data(), noise.size());
  const auto expected = inclusive_by_definition(x, add_and_keep_last{});
  for_each_cut(x.size(), [&](cut own) {
    const buffer<value> values(own.of(x));
    up::inclusive_scan(this->policy, values, values, add_and_keep_last{});
    EXPECT_TRUE(same_bits(values.get(), own.of(expected)));
  });
}

}  // namespace
}  // namespace test::sharded_custom_test

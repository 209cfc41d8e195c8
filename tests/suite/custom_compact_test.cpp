// Compaction with users' predicates, types and iterators. For the GPU, nvcc compiles this file.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <vector>

#include "support/backend.hpp"
#include "support/operators.hpp"

#ifdef __CUDACC__
#include <thrust/iterator/counting_iterator.h>
#endif

namespace test::custom_compact_test {
namespace {

using testing::ElementsAre;

template <class Policy>
using CustomCompact = on_every_backend<Policy>;
TYPED_TEST_SUITE(CustomCompact, policies, );

struct starts_odd {
  template <std::size_t Size>
  UPSWEEP_HOST_DEVICE bool operator()(const bytes<Size>& item) const {
    return item.byte[0] % 2 != 0;
  }
};

template <std::size_t Size, class Policy>
void check_predicate(Policy policy, std::size_t count) {
  std::vector<bytes<Size>> x(count);
  for (std::size_t i = 0; const std::uint8_t byte : random_values<std::uint8_t>(count * Size))
    x[i / Size].byte[i % Size] = byte, ++i;
  const buffer<bytes<Size>> in(x);
  const buffer<bytes<Size>> out(count);
  const std::size_t kept = count - std::ranges::stable_partition(x, starts_odd{}).size();
  EXPECT_EQ(up::stable_partition(policy, in, out, starts_odd{}), kept);
  EXPECT_TRUE(same_bits(out.get(), x));
  EXPECT_EQ(up::copy_if(policy, in, in, starts_odd{}), kept);
  EXPECT_TRUE(same_bits(in.get(0, kept), first_of(x, kept)));
}

TYPED_TEST(CustomCompact, APredicateTakesStructsOfAnySize) {
  check_predicate<3>(this->policy, 300001);
  check_predicate<512>(this->policy, 3001);
}

TYPED_TEST(CustomCompact, RunsMayHaveAUsersEquality) {
  const buffer<double> out(3);
  const buffer<std::int64_t> lengths(3);
  EXPECT_EQ(
      up::run_length_encode(this->policy, buffer<int>{3, 1, 14, 15, 19, 2}, out, lengths, same_decade{}), 3U);
  EXPECT_THAT(out.get(), ElementsAre(3, 14, 2));
  EXPECT_THAT(lengths.get(), ElementsAre(2, 3, 1));
}

#ifdef __CUDACC__

struct is_multiple {
  __device__ bool operator()(std::int64_t value) const { return value % (1LL << 31) == 0; }
};

// The CPU's twin is among the large tests, which g++ compiles.
TYPED_TEST(CustomCompact, ACountingIteratorPasses32Bits) {
  const thrust::counting_iterator<std::int64_t> zero(0);
  const buffer<std::int64_t> out(3);
  EXPECT_EQ(
      up::copy_if(this->policy, std::ranges::subrange(zero, zero + (1LL << 32) + 2), out, is_multiple{}), 3U);
  EXPECT_THAT(out.get(), ElementsAre(0, 1LL << 31, 1LL << 32));
}

#endif

}  // namespace
}  // namespace test::custom_compact_test

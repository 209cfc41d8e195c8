// Counts past 32 bits. These need about 5 GiB. For the GPU, nvcc compiles this file.

#include <cstddef>
#include <cstdint>

#include "support/backend.hpp"

namespace test {
namespace {

template <class Policy>
using Large = on_every_backend<Policy>;
TYPED_TEST_SUITE(Large, policies, );

TYPED_TEST(Large, CountsPass32Bits) {
  const buffer<std::uint8_t> x((std::size_t{1} << 32) + 1);
  for (const std::size_t n : {(std::size_t{1} << 31) + 1, (std::size_t{1} << 32) + 1}) {
    x.fill(0);
    x.assign({3});
    x.assign({4}, n - 1);
    up::inclusive_scan(this->policy, x.first(n), x);
    EXPECT_THAT(x.get(n - 2, 2), testing::ElementsAre(3, 7));
    EXPECT_EQ(up::reduce(this->policy, x.first(n - 1), 255, up::minimum{}), 3);
    EXPECT_EQ(up::reduce(this->policy, x.first(n), std::uint64_t{0}), 3 * n + 4);
  }
}

}  // namespace
}  // namespace test

// The textbook networks give the right values, with the work and the span that they are known for.

#include "upsweep/textbook/networks.hpp"

#include <cstddef>
#include <functional>
#include <numeric>
#include <vector>

#include "support/definition.hpp"
#include "support/operators.hpp"

namespace test::networks_test {
namespace {

namespace network = upsweep::textbook::network;
using upsweep::textbook::cost;

template <class Network>
cost check_scan(std::size_t n, Network run) {
  auto x = random_maps(n);
  auto expected = x;
  std::partial_sum(x.begin(), x.end(), expected.begin(), compose{});
  const cost spent = run(x);
  EXPECT_TRUE(same_bits(x, expected));
  return spent;
}

TEST(Networks, ScansHaveTheirKnownWorkAndSpan) {
  const auto sequential = [](auto& x) { return network::sequential_scan(x, compose{}); };
  const auto hillis_steele = [](auto& x) { return network::hillis_steele_scan(x, compose{}); };
  const auto hierarchical = [](auto& x) { return network::hierarchical_scan(x, compose{}, 4); };
  const auto look_back = [](auto& x) { return network::look_back_scan(x, compose{}); };
  for (std::size_t n = 0; n < 40; ++n)
    check_scan(n, sequential), check_scan(n, hillis_steele), check_scan(n, hierarchical),
        check_scan(n, look_back);

  for (std::size_t lg = 3, n = 8; lg <= 10; ++lg, n *= 2) {
    EXPECT_EQ(check_scan(n, sequential), (cost{n - 1, n - 1}));
    EXPECT_EQ(check_scan(n, hillis_steele), (cost{n * lg - n + 1, lg}));
    EXPECT_EQ(check_scan(n, hierarchical), (cost{2 * n - n / 4 - 4, 4 + n / 4 - 1}));
    EXPECT_EQ(check_scan(lg * (lg + 1) / 2 + 1, look_back), (cost{lg * (lg + 1) * (2 * lg + 1) / 6, lg}));

    auto x = random_maps(n);
    const affine<std::uint32_t> identity(1, 0);
    const auto expected = exclusive_by_definition(x, compose{}, identity);
    EXPECT_EQ(network::blelloch_scan(x, compose{}, identity), (cost{2 * (n - 1), 2 * lg}));
    EXPECT_TRUE(same_bits(x, expected));
  }
}

TEST(Networks, ReductionsHaveTheirKnownWorkAndSpan) {
  for (std::size_t lg = 3, n = 8; lg <= 10; ++lg, n *= 2) {
    const auto maps = random_maps(n);
    const auto total = std::accumulate(maps.begin() + 1, maps.end(), maps[0], compose{});
    std::vector copies(3, maps);
    EXPECT_EQ(network::interleaved_reduce(copies[0], compose{}), (cost{n - 1, lg}));
    EXPECT_EQ(network::recursive_doubling_reduce(copies[1], compose{}), (cost{n * lg - n + 1, lg}));
    EXPECT_EQ(network::butterfly_reduce(copies[2], compose{}), (cost{n * lg, lg}));
    EXPECT_EQ(copies[0][0], total);
    EXPECT_EQ(copies[1][0], total);
    EXPECT_THAT(copies[2], testing::Each(total));

    const auto fold = [](std::size_t count, std::size_t threads) {
      std::vector<unsigned> x = random_values<unsigned>(count);
      const unsigned sum = std::accumulate(x.begin(), x.end(), 0U);
      const cost spent = network::sequential_addressing_reduce(x, std::plus{}, threads);
      EXPECT_EQ(x[0], sum);
      return spent;
    };
    EXPECT_EQ(fold(n, n), (cost{n - 1, lg}));
    EXPECT_EQ(fold(n, n / 4), (cost{n - 1, 3 + lg - 2}));
    EXPECT_EQ(fold(n - 1, 5).operations, n - 2);
  }
}

TEST(Networks, RefuseSizesThatTheyCannotTake) {
  std::vector x{1, 2, 3};
  EXPECT_THAT([&] { network::blelloch_scan(x, std::plus{}, 0); }, refuses("3 items", "power of two"));
  EXPECT_THAT([&] { network::butterfly_reduce(x, std::plus{}); }, refuses("3 items", "power of two"));
  EXPECT_THAT([&] { network::hierarchical_scan(x, std::plus{}, 0); }, refuses("tile is 0"));
  EXPECT_THAT(x, testing::ElementsAre(1, 2, 3));
}

}  // namespace
}  // namespace test::networks_test

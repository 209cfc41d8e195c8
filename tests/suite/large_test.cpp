// Counts past 32 bits. These need up to 9 GiB. g++ compiles this file for the GPU too.

#include <cstddef>
#include <cstdint>
#include <ranges>

#include "support/backend.hpp"

namespace test::large_test {
namespace {

template <class Policy>
using Large = on_every_backend<Policy>;
#ifdef UPSWEEP_TEST_GPU
TYPED_TEST_SUITE(Large, policies, );
#else
TYPED_TEST_SUITE(Large, up::parallel_policy, );
#endif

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

TYPED_TEST(Large, SoftmaxPasses31Bits) {
  constexpr std::size_t n = std::size_t{3} << 30;
  const buffer<up::bfloat16> x(n);  // all the same
  const up::view rows(x.begin(), {3, n / 3});
  up::softmax(this->policy, rows, rows);
  EXPECT_THAT(x.get(n - 40, 40), testing::Each(0x1p-30F));
  const up::view columns(x.begin(), {1 << 15, n >> 15});
  up::softmax(this->policy, columns, columns, 0);
  EXPECT_THAT(x.get(n - 40, 40), testing::Each(0x1p-15F));
}

constexpr std::size_t past_32_bits = (std::size_t{1} << 32) + 40;

TYPED_TEST(Large, StridesPass32Bits) {
  constexpr std::size_t stride = (std::size_t{1} << 31) + 8;
  const buffer<std::uint8_t> x(past_32_bits);
  for (std::uint8_t row = 0; row < 3; ++row) x.assign({row, 1, 2}, row * stride);
  const up::view rows(x.begin(), {3, 3}, {stride, 1});
  up::inclusive_scan_along(this->policy, rows, rows, 1);
  up::inclusive_scan_along(this->policy, rows, rows, 0);
  EXPECT_THAT(x.get(stride, 3), testing::ElementsAre(1, 3, 7));
  EXPECT_THAT(x.get(2 * stride, 3), testing::ElementsAre(3, 6, 12));
}

TYPED_TEST(Large, SortsAndHistogramsPass32Bits) {
  constexpr std::size_t n = past_32_bits;
  const buffer<std::uint8_t> x(n);
  x.fill(1);
  x.assign({2}, 5);
  x.assign({0}, n - 1);
  const buffer<std::int64_t> counts(3);
  up::bincount(this->policy, x, counts);
  EXPECT_THAT(counts.get(), testing::ElementsAre(1, n - 2, 1));
  up::sort(this->policy, x, x);
  EXPECT_EQ(up::run_length_encode(this->policy, x, x, counts), 3U);
  EXPECT_THAT(x.get(0, 3), testing::ElementsAre(0, 1, 2));
  EXPECT_THAT(counts.get(), testing::ElementsAre(1, n - 2, 1));
}

TYPED_TEST(Large, IndicesPass32Bits) {
  const buffer<std::int8_t> x(past_32_bits);
  x.fill(0);
  x.assign({-5, -5}, past_32_bits - 2);
  EXPECT_THAT(up::indexed_minimum(this->policy, x), testing::FieldsAre(-5, past_32_bits - 2));
}

TYPED_TEST(Large, LinesAndSegmentsPass32Bits) {
  constexpr std::size_t n = past_32_bits;
  const buffer<std::uint8_t> x(n);
  x.fill(1);
  const buffer<std::uint64_t> totals(8);
  up::reduce_along(this->policy, up::view(x.begin(), {n / 8, 8}), totals, 0);
  EXPECT_THAT(totals.get(), testing::Each(n / 8));

  const buffer<std::uint64_t> offsets{0, 3, n - 5, n};
  up::segmented_reduce(this->policy, x, totals, up::by_offsets(offsets));
  EXPECT_THAT(totals.get(0, 3), testing::ElementsAre(3, n - 8, 5));

  x.fill(0);
  x.assign({3}, 1);
  x.assign({4}, n - 2);
  up::segmented_inclusive_scan(this->policy, x, x, up::by_flags(x));
  EXPECT_THAT(x.get(n - 3, 3), testing::ElementsAre(3, 4, 4));
}

#ifndef UPSWEEP_TEST_GPU
TYPED_TEST(Large, ACountingIteratorPasses32Bits) {
  const buffer<std::int64_t> out(3);
  const auto is_multiple = [](std::int64_t value) { return value % (1LL << 31) == 0; };
  EXPECT_EQ(up::copy_if(this->policy, std::views::iota(std::int64_t{0}, (std::int64_t{1} << 32) + 2), out,
                        is_multiple),
            3U);
  EXPECT_THAT(out.get(), testing::ElementsAre(0, 1LL << 31, 1LL << 32));
}
#endif

}  // namespace
}  // namespace test::large_test

// The ways in which threads share a job, against one thread's result. ThreadSanitizer watches these.

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <vector>

#include "support/backend.hpp"
#include "support/operators.hpp"

namespace test::threads_test {
namespace {

// More than 16 tiles, so that the tile states have a second tier.
constexpr std::size_t n = 700001;

/// job(policy, values) works in place, where a tile's writes lie closest to the reads of others.
template <class T = float, class Job>
void expect_as_on_one_thread(Job job) {
  if (up::detail::usable_threads(0) < 2) GTEST_SKIP() << "there is only one core";
  std::vector<T> alone = random_values<T>(n);
  std::vector<T> together = alone;
  job(up::par.threads(1), std::span(alone));
  job(up::par, std::span(together));
  EXPECT_TRUE(same_bits(together, alone));
}

TEST(Threads, ShareAScanAndAReduction) {
  expect_as_on_one_thread([](auto policy, auto x) {
    up::inclusive_scan(policy, x, x);
    up::exclusive_scan(policy, x, x, 0.5F);
    up::adjacent_difference(policy, x, x);
    x[0] = up::reduce(policy, x);
  });
}

TEST(Threads, ShareThoseOfAUsersOperator) {
  expect_as_on_one_thread<std::uint32_t>([](auto policy, auto x) {
    up::inclusive_scan(policy, x, x, fingerprint{});
    x[0] = up::reduce(policy, x, 1U, fingerprint{});
  });
}

TEST(Threads, ShareRowsAndColumns) {
  for (const std::size_t columns : {3U, 100U, 300000U}) {
    expect_as_on_one_thread([&](auto policy, auto x) {
      const up::view matrix(x.data(), {n / columns, columns});
      for (const int axis : {0, 1}) {
        up::inclusive_scan_along(policy, matrix, matrix, axis);
        std::vector<float> totals(axis == 0 ? columns : n / columns);
        up::reduce_along(policy, matrix, totals, axis);
        std::ranges::copy(totals, x.begin());
      }
    });
  }
}

TEST(Threads, ShareSegments) {
  std::vector<std::uint8_t> flags(n);
  std::vector<std::size_t> offsets;
  for (std::size_t i = 0; i < n / 2; i += 1 + i % 7) flags[i] = 1, offsets.push_back(i);
  offsets.push_back(n);
  expect_as_on_one_thread([&](auto policy, auto x) {
    std::vector<float> totals(offsets.size() - 1);
    up::segmented_inclusive_scan(policy, x, x, up::by_flags(flags));
    up::segmented_inclusive_scan(policy, x, x, up::by_offsets(offsets));
    up::segmented_reduce(policy, x, totals, up::by_offsets(offsets));
    std::ranges::copy(totals, x.begin());
  });
}

TEST(Threads, ShareACompaction) {
  expect_as_on_one_thread<std::uint32_t>([](auto policy, auto x) {
    const std::size_t kept = up::copy_if(policy, x, x, [](std::uint32_t value) { return value % 4 != 0; });
    std::vector<std::uint32_t> parted(kept);
    up::stable_partition(policy, x.first(kept), parted, [](std::uint32_t value) { return value % 3 == 0; });
    for (std::uint32_t& value : parted) value %= 2;
    std::vector<std::int64_t> lengths(kept);
    const std::size_t runs = up::run_length_encode(policy, parted, parted, lengths);
    for (std::size_t i = 0; i < n; ++i) x[i] = i < runs ? static_cast<std::uint32_t>(lengths[i]) : 0;
  });
}

TEST(Threads, ShareElementWiseSteps) {
  expect_as_on_one_thread([](auto policy, auto x) {
    up::softmax(policy, x, x);
    up::cdf(policy, x, x);
  });
}

TEST(Threads, ShareARecurrenceASortAndAHistogram) {
  const std::vector<float> decay(n, 0.75F);
  expect_as_on_one_thread([&](auto policy, auto x) {
    up::linear_recurrence(policy, decay, x, x);
    up::sort(policy, x, x);
    std::vector<std::int64_t> counts(100);
    up::histogram(policy, x, counts, up::even_bins{-500, 500});
    for (std::size_t bin = 0; bin < counts.size(); ++bin) x[bin] = static_cast<float>(counts[bin]);
  });
}

TEST(Threads, AllStopWhenOneThrows) {
  std::vector<int> x(n);
  x[n / 2] = 1;
  const auto picky = [](int a, int b) { return a + b == 0 ? 0 : throw std::domain_error("not zero"); };
  EXPECT_THROW(up::inclusive_scan(up::par, x, x, picky), std::domain_error);
}

}  // namespace
}  // namespace test::threads_test

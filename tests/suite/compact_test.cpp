// Compaction of the built-in types, against the standard library. g++ compiles this file for the GPU too.

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

#include "support/lines.hpp"

namespace test::compact_test {
namespace {

using testing::ElementsAre;

template <class Policy>
using Compact = on_every_backend<Policy>;
TYPED_TEST_SUITE(Compact, policies, );

/// So many in a hundred are set.
std::vector<std::uint8_t> random_mask(std::size_t count, unsigned percent) {
  std::mt19937 random(percent);
  std::vector<std::uint8_t> mask(count);
  for (std::uint8_t& flag : mask)
    flag = random() % 100 < percent ? static_cast<std::uint8_t>(1 + random() % 255) : 0;
  return mask;
}

template <class T, class Policy>
void check_mask(Policy policy, const std::vector<T>& x, unsigned percent, std::size_t shift = 0) {
  SCOPED_TRACE(testing::Message() << x.size() << " items, " << percent << "% kept");
  const std::size_t n = x.size();
  const std::vector<std::uint8_t> flags = random_mask(n, percent);
  std::vector<T> parted;
  std::vector<std::int64_t> indices;
  for (const bool wanted : {true, false}) {
    for (std::size_t i = 0; i < n; ++i) {
      if ((flags[i] != 0) == wanted) parted.push_back(x[i]);
      if (flags[i] != 0 && wanted) indices.push_back(static_cast<std::int64_t>(i));
    }
  }
  const std::size_t kept = indices.size();
  const buffer<T> memory(n + shift);
  memory.assign(x, shift);
  const auto in = memory.slice(shift, n);
  const buffer<std::uint8_t> mask(flags);
  const buffer<T> out(n + 20);
  ASSERT_EQ(up::copy_if(policy, in, out, mask), kept);
  ASSERT_TRUE(same_bits(out.get(0, kept), first_of(parted, kept)));
  ASSERT_TRUE(out.untouched(kept, n + 20 - kept));
  ASSERT_EQ(up::stable_partition(policy, in, out, mask), kept);
  ASSERT_TRUE(same_bits(out.get(0, n), parted));
  ASSERT_TRUE(out.untouched(n, 20));
  ASSERT_EQ(up::copy_if(policy, in, in, mask), kept);
  ASSERT_TRUE(same_bits(memory.get(shift, kept), first_of(parted, kept)));
  const buffer<std::int64_t> found(kept);
  ASSERT_EQ(up::flatnonzero(policy, mask, found), kept);
  ASSERT_TRUE(same_bits(found.get(), indices));
}

TYPED_TEST(Compact, AMaskKeepsItemsInOrder) {
  for (const std::size_t n : boundary_sizes(14)) check_mask(this->policy, random_values<float>(n), 50, n % 5);
  for (const unsigned percent : {0U, 1U, 50U, 100U})
    check_mask(this->policy, random_values<float>(700001), percent);
  check_mask(this->policy, random_values<std::uint16_t>(5000001), 70);
}

TYPED_TEST(Compact, ItemsMayHaveAnySize) {
  check_mask(this->policy, random_values<std::int8_t>(300001), 50, 3);
  check_mask(this->policy, random_values<double>(200001), 50, 1);
  const std::vector<double> parts = random_values<double>(70001);
  check_mask(this->policy, std::vector<std::complex<double>>(parts.begin(), parts.end()), 50);
}

template <class T, class Policy>
void check_runs(Policy policy, std::size_t n, unsigned percent) {
  std::vector<T> x;
  std::vector<T> values;
  std::vector<std::int64_t> lengths;
  for (const std::uint8_t flag : random_mask(n, percent)) {
    if (flag != 0 || x.empty()) values.push_back(static_cast<T>(values.size() % 3)), lengths.push_back(0);
    x.push_back(values.back());
    ++lengths.back();
  }
  const buffer<T> in(x);
  const buffer<T> out(values.size());
  const buffer<std::int64_t> found(values.size() + 1);
  ASSERT_EQ(up::run_length_encode(policy, in, out, found), values.size());
  ASSERT_TRUE(same_bits(out.get(), values));
  ASSERT_TRUE(same_bits(found.get(0, lengths.size()), lengths));
  ASSERT_TRUE(found.untouched(lengths.size(), 1));
  ASSERT_EQ(up::unique(policy, in, in), values.size());
  ASSERT_TRUE(same_bits(in.get(0, values.size()), values));
}

TYPED_TEST(Compact, RunsKeepTheirFirstItemAndTheirLength) {
  for (const std::size_t n : boundary_sizes(13)) check_runs<int>(this->policy, n, 30);
  for (const unsigned percent : {0U, 1U, 100U}) check_runs<float>(this->policy, 700001, percent);
  check_runs<std::uint8_t>(this->policy, 300001, 10);
  check_runs<double>(this->policy, 300001, 10);
}

TYPED_TEST(Compact, FloatsCompareAsNumbers) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const float infinity = std::numeric_limits<float>::infinity();
  const buffer<float> in{-0.0F, 0.0F, nan, nan, infinity, infinity, 1e-45F};
  const buffer<float> out(5);
  const buffer<std::int64_t> indices(5);
  EXPECT_EQ(up::unique(this->policy, in, out), 5U);
  EXPECT_TRUE(same_bits(out.get(), {-0.0F, nan, nan, infinity, 1e-45F}));
  EXPECT_EQ(up::flatnonzero(this->policy, in, indices), 5U);
  EXPECT_THAT(indices.get(), ElementsAre(2, 3, 4, 5, 6));
  EXPECT_EQ(up::flatnonzero(this->policy, buffer<int>{0, std::numeric_limits<int>::min()}, indices), 1U);
}

TYPED_TEST(Compact, TheCountCanStayWhereItIs) {
  const buffer<int> in{4, 4, 0, 9};
  const buffer<int> out(4);
  const buffer<std::uint64_t> counts(3);
  up::unique_into(this->policy, in, out, counts.begin());
  up::unique_into(this->policy, in.first(0), out, counts.begin() + 1);
  up::copy_if_into(this->policy, in, out, counts.begin() + 2, buffer<bool>{false, true, false, true});
  EXPECT_THAT(counts.get(), ElementsAre(3, 0, 2));
  EXPECT_THAT(out.get(0, 2), ElementsAre(4, 9));
}

TYPED_TEST(Compact, AShortOutputIsNeverOverrun) {
  const buffer<int> in(random_values<int>(300000));
  const buffer<int> out(300000);
  const buffer<std::int64_t> lengths(300000);
  const buffer<std::uint64_t> count(1);
  EXPECT_THAT([&] { up::run_length_encode(this->policy, in, out, lengths.first(70000)); },
              refuses("run_length_encode", "too few items for 300000"));
  const auto queued = [&](auto where) { up::unique_into(where, in, out.first(70000), count.begin()); };
  EXPECT_THAT([&] { with_data_checks(this->policy, queued); }, refuses("too few items for 300000"));
  EXPECT_TRUE(out.untouched(70000, 230000));
  EXPECT_TRUE(lengths.untouched(70000, 230000));
}

TYPED_TEST(Compact, RefusesBadArgumentsBeforeItWrites) {
  const buffer<int> x(10);
  const buffer<bool> mask(4);
  const auto where = this->policy;
  EXPECT_THAT([&] { up::copy_if(where, x.first(5), x.slice(5, 5), mask); },
              refuses("copy_if", "the mask has 4 items", "has 5"));
  EXPECT_THAT([&] { up::copy_if(where, x.first(4), x.slice(1, 4), mask); }, refuses("overlaps the input"));
  EXPECT_THAT([&] { up::stable_partition(where, x.first(4), x.first(4), mask); },
              refuses("overlaps the input"));
  EXPECT_THAT([&] { up::stable_partition(where, x.first(4), x.slice(4, 3), mask); },
              refuses("the output has 3 items"));
  EXPECT_THAT([&] { up::unique_into(where, x, x, nullptr); },
              refuses("unique_into", "the count is a null pointer"));
  EXPECT_TRUE(x.untouched(0, 10));
}

}  // namespace
}  // namespace test::compact_test

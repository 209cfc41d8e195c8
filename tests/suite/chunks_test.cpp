// The scanner and the reducer with built-ins. g++ compiles this file for the GPU too.

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "support/lines.hpp"

namespace test::chunks_test {
namespace {

using testing::ElementsAre;

template <class Policy>
using Chunks = on_every_backend<Policy>;
TYPED_TEST_SUITE(Chunks, policies, );

TYPED_TEST(Chunks, AnyCutsKeepTheBitsOfOneScan) { check_chunks(this->policy, float_sums(), 1500001); }

TYPED_TEST(Chunks, EachChunkMayHaveItsOwnType) {
  up::scanner<std::int64_t, up::plus, TypeParam> scanner(this->policy);
  const buffer<std::int64_t> out(4);
  scanner.feed(buffer<std::uint8_t>{200, 100}, out.slice(0, 2));
  auto moved = std::move(scanner);
  EXPECT_EQ(moved.feed(buffer<std::int32_t>{-1, 1 << 30}, out.slice(2, 2)), out.slice(2, 2).end());
  EXPECT_THAT(out.get(), ElementsAre(200, 300, 299, 299 + (1 << 30)));
}

TYPED_TEST(Chunks, ARefusedChunkChangesNothing) {
  up::scanner<int, up::minimum, TypeParam> scanner(this->policy);
  const buffer<int> in{8, 6, 7, 2};
  const buffer<int> out(4);
  EXPECT_THAT([&] { (void)scanner.total(); }, refuses("scanner", "no items", "init"));
  scanner.feed(in.first(2), out);
  scanner.feed(in.first(0), out.first(0));
  EXPECT_THAT([&] { scanner.feed(in, out.first(3)); }, refuses("scanner", "the output has 3 items"));
  EXPECT_THAT([&] { scanner.feed_exclusive(in, out); }, refuses("needs an init"));
  scanner.feed(in.slice(2, 2), out.slice(2, 2));
  EXPECT_THAT(out.get(), ElementsAre(8, 6, 6, 2));
  EXPECT_EQ(scanner.count(), 4U);
  EXPECT_EQ((up::reducer<float, up::multiplies, TypeParam>(this->policy).total()), 1);
}

}  // namespace
}  // namespace test::chunks_test

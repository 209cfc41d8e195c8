// The textbook kernels, against the standard library.

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "support/backend.hpp"
#include "support/operators.hpp"
#include "upsweep/textbook/reductions.cuh"
#include "upsweep/textbook/scans.cuh"

namespace test::textbook_test {
namespace {

namespace book = up::textbook;
using Textbook = backend_test;
using word = unsigned long long;

/// An affine map with its slope in the high half of a word.
struct compose_words {
  __host__ __device__ word operator()(word earlier, word later) const {
    const auto slope = static_cast<unsigned>(later >> 32);
    return word{slope * static_cast<unsigned>(earlier >> 32)} << 32 |
           (slope * static_cast<unsigned>(earlier) + static_cast<unsigned>(later));
  }
};

constexpr word unit_map = word{1} << 32;
constexpr std::size_t sizes[] = {0, 1, 2, 255, 512, 513, 4097, 512 * 512 + 1, 3000001};

std::vector<word> random_words(std::size_t count) {
  std::vector<word> x = random_values<word>(count);
  for (word& map : x) map |= unit_map;
  return x;
}

TEST_F(Textbook, EveryScanKeepsTheOrderOfItsOperands) {
  constexpr compose_words op;
  for (const std::size_t n : sizes) {
    std::vector<word> expected = random_words(n);
    const buffer<word> in(expected);
    std::partial_sum(expected.begin(), expected.end(), expected.begin(), op);
    const auto check_scan = [&](auto scan, auto... identity) {
      const buffer<word> out(n + 1);
      scan(up::gpu{}, in.begin(), n, out.begin(), op, identity...);
      EXPECT_TRUE(same_bits(out.get(0, n), expected));
      EXPECT_TRUE(out.untouched(n, 1));
    };
    if (n < 5000) check_scan(book::sequential_scan<word, compose_words>);
    check_scan(book::hillis_steele_scan<word, compose_words>);
    if (n <= 512) check_scan(book::blelloch_scan<book::banks::conflicting, word, compose_words>, unit_map);
    check_scan(book::hierarchical_scan<book::banks::conflicting, word, compose_words>, unit_map);
    check_scan(book::hierarchical_scan<book::banks::padded, word, compose_words>, unit_map);
    check_scan(book::look_back_scan<word, compose_words>, unit_map);
  }
}

TEST_F(Textbook, EveryReductionGivesTheTotal) {
  using enum book::tree;
  for (const std::size_t n : sizes) {
    const std::vector<word> x = random_words(n);
    const buffer<word> in(x);
    const buffer<word> out(7);
    const up::gpu where;
    book::multi_pass_reduce<interleaved>(where, in.begin(), n, out.begin(), compose_words{}, unit_map);
    book::multi_pass_reduce<recursive_doubling>(where, in.begin(), n, out.begin() + 1, compose_words{},
                                                unit_map);
    book::multi_pass_reduce<butterfly>(where, in.begin(), n, out.begin() + 2, compose_words{}, unit_map);
    book::multi_pass_reduce<sequential_addressing>(where, in.begin(), n, out.begin() + 3, up::plus{}, 0);
    book::multi_pass_reduce<unrolled_warp>(where, in.begin(), n, out.begin() + 4, up::plus{}, 0);
    book::multi_pass_reduce<unrolled_warp, 7>(where, in.begin(), n, out.begin() + 5, up::plus{}, 0);
    book::atomic_sum<unrolled_warp, 7>(where, in.begin(), n, out.begin() + 6);
    EXPECT_THAT(out.get(0, 3), testing::Each(std::accumulate(x.begin(), x.end(), unit_map, compose_words{})));
    EXPECT_THAT(out.get(3, 4), testing::Each(std::accumulate(x.begin(), x.end(), word{0})));
  }
}

TEST_F(Textbook, RefusesBadArgumentsBeforeItWrites) {
  const buffer<word> x(2000);
  const auto scan = book::blelloch_scan<book::banks::conflicting, word, compose_words>;
  EXPECT_THAT([&] { scan(up::gpu{}, x.begin(), 513, x.begin() + 1000, {}, unit_map); },
              refuses("513 items", "takes 512"));
  EXPECT_THAT([&] { book::sequential_scan(up::gpu{}, x.begin(), 1UL << 31, x.end(), compose_words{}); },
              refuses("2147483648 items", "limit"));
  EXPECT_THAT([&] { scan(up::gpu{}, x.begin(), 5, x.begin(), {}, unit_map); }, refuses("overlaps the input"));
  EXPECT_THAT([&] { scan(up::gpu{}, x.begin(), 5, nullptr, {}, unit_map); },
              refuses("the output is a null pointer"));
  EXPECT_TRUE(x.untouched(0, 2000));
}

}  // namespace
}  // namespace test::textbook_test

// Offsets, packing and COO to CSR. g++ compiles this file for the GPU too.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

#include "support/lines.hpp"

namespace test::sparse_test {
namespace {

using testing::ElementsAre;

template <class Policy>
using Sparse = on_every_backend<Policy>;
TYPED_TEST_SUITE(Sparse, policies, );

TYPED_TEST(Sparse, OffsetsWidenOrAreRefused) {
  const buffer<int> sizes{1 << 30, 1 << 30, 0, 5};
  const buffer<std::int64_t> wide(5);
  up::sizes_to_offsets(this->policy, sizes, wide);
  EXPECT_THAT(wide.get(), ElementsAre(0, 1L << 30, 1L << 31, 1L << 31, (1L << 31) + 5));
  const buffer<unsigned> narrow(5);
  with_data_checks(this->policy, [&](auto where) { up::sizes_to_offsets(where, sizes, narrow); });
  EXPECT_EQ(narrow.get().back(), (1U << 31) + 5);
  narrow.fill(1);
  up::sizes_to_offsets(this->policy, sizes.first(0), narrow.first(1));
  EXPECT_EQ(narrow.get()[0], 0U);

  const auto offsets = [&](const auto& given) {
    return [=, this] {
      with_data_checks(this->policy, [&](auto where) { up::sizes_to_offsets(where, given, buffer<int>(5)); });
    };
  };
  EXPECT_THAT(offsets(sizes), refuses("sizes[1]", "no longer fits"));
  EXPECT_THAT(offsets(buffer<std::int64_t>{1, 1, 1L << 32, 1}), refuses("sizes[2]", "no longer fits"));
  EXPECT_THAT(offsets(buffer<std::int8_t>{3, 0, 0, -1}), refuses("sizes[3] is negative"));
  EXPECT_THAT(offsets(buffer<int>{1}), refuses("sizes_to_offsets", "has 5 items, but needs 2"));
}

TYPED_TEST(Sparse, PiecesOfAnySizesArePackedInOrder) {
  std::mt19937 random(7);
  const std::vector<float> x = random_values<float>(200000);
  const buffer<float> in(x);
  for (int round = 0; round < 20; ++round) {
    const extents offsets = random_offsets(1 + round * round * 500, random);
    std::vector<int> starts;
    std::vector<unsigned> sizes;
    std::vector<float> expected;
    for (std::size_t i = 1; i < offsets.size(); ++i) {
      sizes.push_back(static_cast<unsigned>(offsets[i] - offsets[i - 1]));
      starts.push_back(static_cast<int>(random() % (x.size() - sizes.back() + 1)));
      expected.insert(expected.end(), x.begin() + starts.back(), x.begin() + starts.back() + sizes.back());
    }
    const buffer<float> out(expected.size() + 20);
    const buffer<std::int64_t> found(offsets.size());
    up::pack(this->policy, in, buffer<int>(starts), buffer<unsigned>(sizes), out, found);
    ASSERT_TRUE(same_bits(found.get(), offsets));
    ASSERT_TRUE(same_bits(out.get(0, expected.size()), expected));
    ASSERT_TRUE(out.untouched(expected.size(), 20));
  }
}

TYPED_TEST(Sparse, PackRefusesPiecesThatDoNotFit) {
  using triple = std::array<char, 3>;
  const buffer<triple> in{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
  const buffer<triple> out(3);
  const auto pack = [&](const buffer<int>& starts, const buffer<int>& sizes) {
    return [=, this] {
      with_data_checks(this->policy,
                       [&](auto where) { up::pack(where, in, starts, sizes, out, buffer<int>(3)); });
    };
  };
  EXPECT_THAT(pack({0, 2}, {1, 2}), refuses("starts[1] lies outside"));
  EXPECT_THAT(pack({-1, 0}, {0, 0}), refuses("starts[0] lies outside"));
  EXPECT_THAT(pack({0, 0}, {2, 2}), refuses("too few items for 4"));
  EXPECT_THAT(pack({0, 0}, {2, -2}), refuses("sizes[1] is negative"));
  EXPECT_TRUE(out.untouched(0, 3));
  pack({2, 0}, {1, 2})();
  EXPECT_THAT(out.get(), ElementsAre(triple{7, 8, 9}, triple{1, 2, 3}, triple{4, 5, 6}));
}

TYPED_TEST(Sparse, CsrKeepsEachRowsEntriesInOrder) {
  for (const auto& [entries, row_count] :
       {std::array{0U, 0U}, {0U, 3U}, {9U, 1U}, {3000U, 257U}, {200001U, 70000U}}) {
    std::vector<int> rows;
    std::vector<std::int64_t> columns;
    for (const unsigned draw : random_values<unsigned>(entries)) {
      rows.push_back(static_cast<int>(draw % 3 == 0 ? row_count / 2 : draw % row_count));
      columns.push_back(draw >> 30);
    }
    const std::vector<double> values = random_values<double>(entries);
    std::vector<std::size_t> order(entries);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return rows[i]; });
    std::vector<int> ends(row_count + 1);
    extents expected_indices;
    std::vector<double> expected_data;
    for (const std::size_t i : order)
      ++ends.data()[rows[i] + 1], expected_indices.push_back(columns[i]), expected_data.push_back(values[i]);
    std::partial_sum(ends.begin(), ends.end(), ends.begin());

    const buffer<int> indptr(ends.size());
    const buffer<std::int64_t> indices(entries);
    const buffer<double> data(entries);
    up::coo_to_csr(this->policy, buffer<int>(rows), buffer<std::int64_t>(columns), buffer<double>(values), 4,
                   indptr, indices, data);
    EXPECT_TRUE(same_bits(indptr.get(), ends));
    EXPECT_TRUE(same_bits(indices.get(), expected_indices));
    EXPECT_TRUE(same_bits(data.get(), expected_data));
  }
}

TYPED_TEST(Sparse, CsrRefusesEntriesOutsideTheMatrix) {
  const buffer<int> out(7);
  const auto convert = [&](const buffer<int>& rows, const buffer<int>& columns) {
    return [=, this] {
      with_data_checks(this->policy, [&](auto where) {
        up::coo_to_csr(where, rows, columns, rows, 5, out.first(3), out.slice(3, 2), out.slice(5, 2));
      });
    };
  };
  EXPECT_THAT(convert({0, 2}, {0, 0}), refuses("rows[1] lies outside"));
  EXPECT_THAT(convert({-1, 0}, {0, 0}), refuses("rows[0] lies outside"));
  EXPECT_THAT(convert({0, 1}, {4, 5}), refuses("columns[1] lies outside"));
  EXPECT_THAT(convert({0, 1}, {4}), refuses("coo_to_csr", "columns has 1 items, but needs 2"));
  EXPECT_TRUE(out.untouched(3, 4));
}

}  // namespace
}  // namespace test::sparse_test

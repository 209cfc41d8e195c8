// The built-ins across ranks. g++ compiles this file for the GPU too.

#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "mpi/shards.hpp"

namespace test::sharded_builtin_test {
namespace {

template <class Local>
using Sharded = on_every_rank<Local>;
TYPED_TEST_SUITE(Sharded, policies, );

TYPED_TEST(Sharded, FloatSumsFollowTheDefinitionHoweverTheyAreCut) {
  for (const std::size_t n : whole_sizes)
    check_sharded(this->policy, random_values<float>(n), std::plus<>{}, 0.5F);
  check_sharded(this->policy, random_values<double>(200'003), std::plus<>{}, 0.5);
}

TYPED_TEST(Sharded, SmallIntegersWrapAndKeepTheirSigns) {
  const auto x = random_values<std::int8_t>(5000);
  check_sharded(this->policy, x, std::plus<>{}, std::int8_t{3});
  check_sharded(this->policy, first_of(x, 20), up::maximum{}, std::int8_t{-100});
}

TYPED_TEST(Sharded, AnEmptyRankNeedsNoIdentity) {
  if (ranks() != 3) return;
  const std::vector<std::vector<int>> shards{{8, 6}, {}, {7, 2}};
  const std::vector<std::vector<int>> expected{{8, 6}, {}, {6, 2}};
  const buffer<int> own(shards[static_cast<std::size_t>(rank())]);
  EXPECT_EQ(up::reduce(this->policy, own, up::no_init, up::minimum{}), 2);
  up::inclusive_scan(this->policy, own, own, up::minimum{});
  EXPECT_EQ(own.get(), expected[static_cast<std::size_t>(rank())]);
}

TYPED_TEST(Sharded, AnEmptyRankAddsNoZero) {
  const buffer<float> own(std::vector<float>(rank() + 1 == ranks() ? 3 : 0, -0.0F));
  EXPECT_TRUE(std::signbit(up::reduce(this->policy, own)));
  EXPECT_TRUE(same_bits<float>({up::reduce(this->policy, own.begin(), own.begin())}, {0.0F}));
  EXPECT_THAT([&] { up::reduce(this->policy, own.first(0), up::no_init, up::minimum{}); },
              refuses("no items"));
}

/// For what only the library defines. call(policy, in, out) runs on the whole array and on the shards.
template <class Out, class In>
void check_against_one_process(const auto& policy, const std::vector<In>& x, auto call) {
  const buffer<Out> whole(x.size());
  call(policy.local(), buffer<In>(x), whole);
  for_each_cut(x.size(), [&](cut own) {
    const buffer<Out> out(own.size());
    call(policy, buffer<In>(own.of(x)), out);
    EXPECT_TRUE(same_bits(out.get(), whole.get(own.first, own.size())));
  });
}

TYPED_TEST(Sharded, OtherOperatorsAndWideningsMatchOneProcess) {
  const auto scan_with = [](auto op) {
    return
        [op](const auto& where, const auto& in, const auto& out) { up::inclusive_scan(where, in, out, op); };
  };
  const auto x = random_values<float>(70'001);
  std::vector<std::complex<float>> turns;
  std::vector<up::bfloat16> halves;
  std::vector<float> logarithms;
  for (const float value : x) {
    turns.push_back(std::polar(1.0F, value));
    halves.emplace_back(value);
    logarithms.push_back(std::sin(value));
  }
  check_against_one_process<float>(this->policy, logarithms, scan_with(up::log_add_exp{}));
  check_against_one_process<std::complex<float>>(this->policy, turns, scan_with(up::multiplies{}));
  check_against_one_process<up::bfloat16>(this->policy, halves, scan_with(up::plus{}));
  check_against_one_process<std::uint64_t>(this->policy, random_values<std::uint8_t>(5000),
                                           scan_with(up::plus{}));
}

TYPED_TEST(Sharded, ADotProductFollowsTheDefinition) {
  const auto a = random_values<float>(5000);
  const auto b = random_values<float>(5000, 2);
  std::vector<float> products(a.size());
  std::ranges::transform(a, b, products.begin(), std::multiplies<>{});
  const float expected = inclusive_by_definition<float>(products, std::plus<>{}, 1.0F).back();
  for_each_cut(a.size(), [&](cut own) {
    EXPECT_EQ(up::transform_reduce(this->policy, buffer<float>(own.of(a)), buffer<float>(own.of(b)), 1.0F),
              expected);
  });
}

TYPED_TEST(Sharded, SegmentsCrossBorders) {
  for (const std::size_t n : {0U, 1U, 9U, 100U, 200'003U}) {
    for (const std::size_t spacing : {std::size_t{1}, std::size_t{5}, n / 4 + 1, 1000 * n + 1})
      check_sharded_segments<std::uint8_t>(this->policy, random_values<float>(n), spacing, std::plus<>{},
                                           0.5F);
  }
  check_sharded_segments<float>(this->policy, random_values<double>(5000), 900, std::plus<>{}, 0.5);
}

TYPED_TEST(Sharded, TheLastHeadIsFoundFarBehindManyOthers) {
  constexpr std::size_t size = 100'000;
  constexpr std::size_t heads = 30'000;
  std::vector<std::uint8_t> flags(size);
  if (rank() == 0) std::fill_n(flags.begin(), heads, 1);
  const buffer<int> ones(std::vector<int>(size, 1));
  up::segmented_inclusive_scan(this->policy, ones, ones, up::by_flags(buffer<std::uint8_t>(flags)));
  EXPECT_EQ(ones.get().back(), (rank() + 1) * int{size} - int{heads} + 1);
}

template <class T>
void check_recurrence(const auto& policy, std::size_t n) {
  std::vector<T> a;
  std::vector<T> b;
  for (const double value : random_values<double>(n)) {
    if constexpr (std::is_floating_point_v<T>) {
      a.push_back(static_cast<T>(1 - std::sin(value) / 4096));
    } else {
      a.push_back(T(std::polar(1.0, value)));
    }
    b.push_back(T(static_cast<decltype(std::abs(T{}))>(value)));
  }
  const auto check = [&](auto initial) {
    std::vector<T> whole(n);
    up::linear_recurrence(a, b, whole, -1, initial);
    for_each_cut(n, [&](cut own) {
      const buffer<T> h(own.of(b));
      up::linear_recurrence(policy, buffer<T>(own.of(a)), h, h, -1, initial);
      EXPECT_TRUE(same_bits(h.get(), own.of(whole)));
    });
  };
  check(up::no_init);
  check(T(0.5));
}

TYPED_TEST(Sharded, RecurrencesMatchOneProcess) {
  for (const std::size_t n : whole_sizes) check_recurrence<float>(this->policy, n);
  check_recurrence<double>(this->policy, 200'003);
  check_recurrence<std::complex<float>>(this->policy, 70'001);
  check_recurrence<std::complex<double>>(this->policy, 5000);
}

TYPED_TEST(Sharded, ACompactionLearnsItsPlace) {
  const auto x = random_values<std::uint32_t>(5000);
  std::vector<std::uint8_t> mask;
  std::vector<std::uint32_t> kept;
  for (const std::uint32_t value : x) {
    if (mask.emplace_back(value % 3 == 0) != 0) kept.push_back(value);
  }
  for_each_cut(x.size(), [&](cut own) {
    const buffer<std::uint32_t> values(own.of(x));
    const up::shard_place place =
        up::copy_if(this->policy, values, values, buffer<std::uint8_t>(own.of(mask)));
    EXPECT_EQ(place.total, kept.size());
    EXPECT_EQ(place.offset, std::ranges::count(first_of(mask, own.first), 1));
    EXPECT_EQ(values.get(0, place.size), (cut{place.offset, place.offset + place.size}.of(kept)));
  });
}

TYPED_TEST(Sharded, PlacesCountIn64Bits) {
  constexpr std::uint64_t size = std::uint64_t{3} << 40;
  const up::shard_place place = up::place_of_shard(this->policy, size);
  EXPECT_EQ(place.offset, size * static_cast<std::uint64_t>(rank()));
  EXPECT_EQ(place.size, size);
  EXPECT_EQ(place.total, size * static_cast<std::uint64_t>(ranks()));
}

TYPED_TEST(Sharded, ABadArgumentOnOneRankThrowsOnAllBeforeAnyWrites) {
  const buffer<float> in(std::vector<float>(10, 1));
  const buffer<std::uint8_t> flags(std::vector<std::uint8_t>(10, 1));
  const buffer<float> out(10);
  for (int culprit = 0; culprit < ranks(); ++culprit) {
    const auto room = out.first(rank() == culprit ? 9 : 10);
    const std::string where = rank() == culprit ? ": " : ": on rank " + std::to_string(culprit) + ", ";
    EXPECT_THAT([&] { up::inclusive_scan(this->policy, in, room); },
                refuses("upsweep::inclusive_scan" + where + "the output has 9 items"));
    EXPECT_THAT([&] { up::segmented_inclusive_scan(this->policy, in, room, up::by_flags(flags)); },
                refuses(where + "the output has 9 items"));
    EXPECT_THAT([&] { up::linear_recurrence(this->policy, in, in, room); },
                refuses(where + "h has shape (9"));
    EXPECT_THAT(
        [&] {
          up::linear_recurrence(this->policy, in, in, out, rank() == culprit ? up::axis(0).reversed() : 0);
        },
        refuses(where + "the axis is reversed"));
    EXPECT_THAT([&] { up::reduce(this->policy, in.begin() + (rank() == culprit ? 1 : 0), in.begin()); },
                refuses(where + "last is 1 items before first"));
    EXPECT_TRUE(out.untouched(0, 10));
    EXPECT_THAT([&] { up::copy_if(this->policy, in, buffer<float>(room.size()), flags); },
                refuses(where + "the output has too few"));
  }
  EXPECT_EQ(up::reduce(this->policy, in), static_cast<float>(10 * ranks()));
}

TYPED_TEST(Sharded, RanksThatDisagreeAreRefused) {
  if (ranks() == 1) return;
  const bool is_odd_one = rank() == ranks() - 1;
  const std::string odd_one = "rank " + std::to_string(ranks() - 1);
  const buffer<float> floats{1, 2};
  const buffer<int> integers{1, 2};
  const auto either = [&](auto odd_call) {
    return [&, odd_call] { is_odd_one ? void(odd_call()) : void(up::reduce(this->policy, floats, 0.0F)); };
  };
  EXPECT_THAT(either([&] { up::reduce(this->policy, floats, 1.0F); }),
              refuses(odd_one + " has another init"));
  EXPECT_THAT(either([&] { up::reduce(this->policy, integers, 0); }), refuses(odd_one + " differs"));
  EXPECT_THAT(either([&] { up::reduce(this->policy, floats, 0.0F, up::maximum{}); }),
              refuses(odd_one + " differs"));
  EXPECT_THAT(either([&] { up::exclusive_scan(this->policy, floats, floats, 0.0F); }),
              refuses(odd_one + " differs"));
  EXPECT_THAT(floats.get(), testing::ElementsAre(1, 2));
}

/// Calls check(items, rows, columns) for some whole matrices. Their rows travel whole, or else the ranks
/// share the columns. Two have blocks just as large as try_sum_small_tile takes.
void for_each_matrix(auto check) {
  for (const auto [rows, columns] :
       {std::array<std::size_t, 2>{1001, 3}, {20'000, 2}, {37, 100}, {40, 1024}, {13, 5001}}) {
    SCOPED_TRACE(testing::Message() << columns << " columns");
    check(random_values<float>(rows * columns), rows, columns);
  }
}

TYPED_TEST(Sharded, EachColumnFollowsTheDefinition) {
  for_each_matrix([&](const std::vector<float>& x, std::size_t rows, std::size_t columns) {
    std::vector<float> prefixes(columns + x.size(), 0.5F);
    for (std::size_t j = 0; j < columns; ++j) {
      std::vector<float> line(rows);
      for (std::size_t i = 0; i < rows; ++i) line[i] = x[i * columns + j];
      line = inclusive_by_definition<float>(line, std::plus<>{}, 0.5F);
      for (std::size_t i = 0; i < rows; ++i) prefixes[(i + 1) * columns + j] = line[i];
    }
    for_each_cut(rows, [&](cut own) {
      const auto rows_of = [&](const auto& whole, std::size_t first, std::size_t last) {
        return cut{first * columns, last * columns}.of(whole);
      };
      const buffer<float> items(rows_of(x, own.first, own.last));
      const buffer<float> results(own.size() * columns);
      const buffer<float> totals(columns);
      const up::view in(items.begin(), {own.size(), columns});
      up::reduce_along(this->policy, in, totals, 0, 0.5F);
      EXPECT_TRUE(same_bits(totals.get(), rows_of(prefixes, rows, rows + 1)));
      up::inclusive_scan_along(this->policy, in, up::view(results.begin(), in.shape()), 0, std::plus<>{},
                               0.5F);
      EXPECT_TRUE(same_bits(results.get(), rows_of(prefixes, own.first + 1, own.last + 1)));
      up::exclusive_scan_along(this->policy, in, in, 0, 0.5F);
      EXPECT_TRUE(same_bits(items.get(), rows_of(prefixes, own.first, own.last)));
    });
  });
}

TYPED_TEST(Sharded, RecurrencesOfColumnsMatchOneProcess) {
  for_each_matrix([&](const std::vector<float>& x, std::size_t rows, std::size_t columns) {
    const float decay = 0.99F;
    std::vector<float> whole(x.size());
    up::linear_recurrence(up::view(&decay, {rows, columns}, {0, 0}), up::view(x.data(), {rows, columns}),
                          up::view(whole.data(), {rows, columns}), 0, 0.5F);
    for_each_cut(rows, [&](cut own) {
      const cut items{own.first * columns, own.last * columns};
      const buffer<float> a{decay};
      const buffer<float> b(items.of(x));
      const up::view h(b.begin(), {own.size(), columns});
      up::linear_recurrence(this->policy, up::view(a.begin(), h.shape(), {0, 0}), h, h, 0, 0.5F);
      EXPECT_TRUE(same_bits(b.get(), items.of(whole)));
    });
  });
}

TYPED_TEST(Sharded, AShardedAxisHasItsLimits) {
  const buffer<float> x(std::vector<float>(8, 1));
  const up::view cube(x.begin(), {2, 2, 2});
  EXPECT_THAT([&] { up::inclusive_scan_along(this->policy, cube, cube, 1); },
              refuses("one stride must walk"));
  EXPECT_THAT([&] { up::inclusive_scan_along(this->policy, cube, cube, up::axis(0).reversed()); },
              refuses("reversed"));
  EXPECT_THAT([&] { up::inclusive_scan_along(this->policy, cube, cube, up::axis(0).sequential()); },
              refuses("sequential"));
  if (ranks() == 1) return;
  const up::view odd(x.begin(), {2, rank() == 1 ? 3 : 4});
  EXPECT_THAT([&] { up::inclusive_scan_along(this->policy, odd, odd, 0); },
              refuses("rank 1 differs from rank 0 in the shape"));
}

TYPED_TEST(Sharded, ARecurrenceIsOneSequence) {
  const buffer<float> x{1, 2, 3, 4};
  const buffer<int> offsets{0, 4};
  EXPECT_THAT([&] { up::linear_recurrence(this->policy, x, x, x, 0, buffer<float>{1}); },
              refuses("is an array"));
  EXPECT_THAT([&] { up::linear_recurrence(this->policy, x, x, x, 0, 0.0F, up::by_offsets(offsets)); },
              refuses("offsets"));
}

}  // namespace
}  // namespace test::sharded_builtin_test

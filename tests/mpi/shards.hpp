// Every rank makes the whole array and the same cuts from one seed, and passes only its own shard. The tests
// never ASSERT, since a rank that left early would strand the others.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <random>
#include <vector>

#include "support/backend.hpp"
#include "upsweep/mpi.hpp"

namespace test {

inline int ask(auto query) {
  int answer = 0;
  query(MPI_COMM_WORLD, &answer);
  return answer;
}

inline int rank() { return ask(MPI_Comm_rank); }
inline int ranks() { return ask(MPI_Comm_size); }

template <class Local>
struct on_every_rank : backend_test {
  up::distributed<Local> policy{MPI_COMM_WORLD};
};

struct cut {
  template <class T>
  [[nodiscard]] std::vector<T> of(const std::vector<T>& whole) const {
    return {whole.begin() + static_cast<std::ptrdiff_t>(first),
            whole.begin() + static_cast<std::ptrdiff_t>(last)};
  }

  [[nodiscard]] std::size_t size() const { return last - first; }

  std::size_t first;
  std::size_t last;
};

/// Borders fall anywhere, on or beside a multiple of a power of two, or at an end, which leaves ranks empty.
inline cut random_cut(std::size_t size, std::mt19937_64& random) {
  std::vector<std::size_t> borders{0, size};
  for (int i = 1; i < ranks(); ++i) {
    std::size_t border = random() % (size + 1);
    switch (random() % 6) {
      case 0:
        border = borders[random() % borders.size()];
        break;
      case 1:
        border &= ~std::size_t{0} << random() % 18;
        break;
      case 2:
        border = std::min(size, (border & ~std::size_t{0} << random() % 18) + 1);
        break;
      default:
        break;
    }
    borders.push_back(border);
  }
  std::ranges::sort(borders);
  const auto own = static_cast<std::size_t>(rank());
  return {borders[own], borders[own + 1]};
}

/// Calls check(cut, random) for several cuts of each size.
inline void for_each_cut(std::size_t size, auto check, int cuts = 4) {
  std::mt19937_64 random(size);
  for (int i = 0; i < cuts; ++i) {
    const cut own = random_cut(size, random);
    SCOPED_TRACE(testing::Message() << "rank " << rank() << " has [" << own.first << ", " << own.last
                                    << ") of " << size);
    check(own);
  }
}

inline constexpr auto whole_sizes = std::to_array<std::size_t>({0, 1, 2, 3, 7, 8, 100, 1024, 5000, 300'001});

/// Both scans and the reduction, against the definition under `reference`.
template <class T, class Op, class Reference = Op>
void check_sharded(const auto& policy, const std::vector<T>& x, Op op, T init, Reference reference = {}) {
  const auto inclusive = inclusive_by_definition(x, reference);
  auto prefixes = inclusive_by_definition<T>(x, reference, init);
  prefixes.insert(prefixes.begin(), init);
  for_each_cut(x.size(), [&](cut own) {
    const buffer<T> in(own.of(x));
    const buffer<T> out(own.size() + 20);
    EXPECT_EQ(up::inclusive_scan(policy, in.begin(), in.end(), out.begin(), op), out.begin() + own.size());
    EXPECT_TRUE(same_bits(out.get(0, own.size()), own.of(inclusive)));
    EXPECT_TRUE(out.untouched(own.size(), 20));
    EXPECT_TRUE(same_bits<T>({up::reduce(policy, in, init, op)}, {prefixes.back()}));
    if (!x.empty()) {
      EXPECT_TRUE(same_bits<T>({up::reduce(policy, in, up::no_init, op)}, {inclusive.back()}));
    }
    up::exclusive_scan(policy, in, in, init, op);
    EXPECT_TRUE(same_bits(in.get(), own.of(prefixes)));
  });
}

/// One item in `spacing`, on average, starts a segment.
template <class Flag, class T, class Op, class Reference = Op>
void check_sharded_segments(const auto& policy, const std::vector<T>& x, std::size_t spacing, Op op, T init,
                            Reference reference = {}) {
  std::vector<Flag> flags;
  for (const std::uint64_t bits : random_values<std::uint64_t>(x.size(), spacing))
    flags.push_back(static_cast<Flag>(bits % spacing == 0 ? 1 + bits % 7 : 0));
  std::vector<T> inclusive;
  std::vector<T> exclusive;
  for (std::size_t first = 0, last = 1; first < x.size(); ++last) {
    if (last != x.size() && flags[last] == 0) continue;
    const std::vector<T> segment = cut{std::exchange(first, last), last}.of(x);
    std::ranges::copy(inclusive_by_definition(segment, reference), std::back_inserter(inclusive));
    std::ranges::copy(exclusive_by_definition(segment, reference, init), std::back_inserter(exclusive));
  }
  for_each_cut(x.size(), [&](cut own) {
    const buffer<T> in(own.of(x));
    const buffer<Flag> heads(own.of(flags));
    const buffer<T> out(own.size());
    up::segmented_inclusive_scan(policy, in, out, up::by_flags(heads), op);
    EXPECT_TRUE(same_bits(out.get(), own.of(inclusive))) << "spacing " << spacing;
    up::segmented_exclusive_scan(policy, in, in, up::by_flags(heads), init, op);
    EXPECT_TRUE(same_bits(in.get(), own.of(exclusive))) << "spacing " << spacing;
  });
}

}  // namespace test

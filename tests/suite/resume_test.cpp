// The engines resume from any index, given the frontier there. For the GPU, nvcc compiles this file.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <utility>
#include <vector>

#include "support/backend.hpp"
#include "support/operators.hpp"

namespace test::resume_test {
namespace {

namespace detail = up::detail;

/// Scans consecutive pieces in place, after 2^level-item blocks of the given totals.
template <class T, class Op>
class piecewise_scan {
 public:
  explicit piecewise_scan(const std::vector<std::pair<int, T>>& blocks) {
    for (const auto& [level, total] : blocks) {
#ifdef UPSWEEP_TEST_GPU
      earlier_.assign({total}, static_cast<std::size_t>(level));
      start_ += std::uint64_t{1} << level;
#else
      state_.push(total, level, op_);
#endif
    }
  }

  /// Without `scans`, only the frontier advances.
  void feed(std::span<T> piece, bool scans) {
    const auto what = scans ? detail::emit::inclusive : detail::emit::total;
#ifdef UPSWEEP_TEST_GPU
    const detail::scan_store<detail::iterator_output<T*, T>> store{{scans ? piece.data() : total_.begin()},
                                                                   what};
    detail::launch_scan("feed", up::gpu{}, piece.size(), detail::iterator_load<T*>{piece.data()}, op_, store,
                        nullptr, {start_, earlier_.begin(), later_.begin()});
    start_ += piece.size();
    std::swap(earlier_, later_);
#else
    if constexpr (detail::builtin<Op, T>) {
      const detail::any_output items{piece.data(), detail::dtype_of<T>};
      execute(detail::cpu_call{"feed", 0}, detail::frontier_job{detail::opcode_of<Op>,
                                                                what,
                                                                items.type,
                                                                piece.size(),
                                                                {{items.data, items.type}},
                                                                {items},
                                                                &state_});
    } else {
      detail::source<T*, T*> input{piece.data(), piece.data() + piece.size()};
      const detail::source_load<T, decltype(input)> load{&input};
      scans ? detail::threaded_scan<false>("feed", 0, piece.size(), load,
                                           detail::iterator_store<T*>{piece.data()}, op_, state_)
            : detail::threaded_reduce("feed", 0, piece.size(), load, op_, state_);
    }
#endif
  }

 private:
  Op op_;
#ifdef UPSWEEP_TEST_GPU
  std::uint64_t start_ = 0;
  buffer<T> earlier_ = buffer<T>(64);
  buffer<T> later_ = buffer<T>(64);
  buffer<T> total_ = buffer<T>(1);
#else
  detail::frontier<T> state_;
#endif
};

using Resume = backend_test;

template <class T, class Op>
void check_random_cuts() {
  const std::vector<T> x = random_values<T>(9000001);
  const std::vector<T> expected = inclusive_by_definition(x, Op{});
  const buffer<T> values(x);
  piecewise_scan<T, Op> scanner({});
  std::mt19937 random(5);
  for (std::size_t at = 0; at < x.size();) {
    std::size_t count = std::min<std::size_t>(x.size() - at, random() % (1U << (random() % 21)));
    if (random() % 4 == 0 && (at + count) % 8192 < count)
      count -= (at + count) % 8192;  // ends on a tile's edge
    const bool scans = at == 0 || random() % 4 != 0;
    scanner.feed(values.slice(at, count), scans);
    if (scans) {
      ASSERT_TRUE(same_bits(values.get(at, count), std::vector<T>(&expected[at], &expected[at] + count)))
          << "from " << at;
    }
    at += count;
  }
}

TEST_F(Resume, RandomCutsKeepTheBitsOfABuiltin) { check_random_cuts<float, up::plus>(); }
TEST_F(Resume, RandomCutsKeepTheTreeOfAnyOperator) { check_random_cuts<std::uint32_t, fingerprint>(); }

TEST_F(Resume, APieceMayStraddleAFarPowerOfTwo) {
  // The start is 2^45 - 2^19, so the first 2^19 items complete a block of every level up to 45.
  constexpr std::size_t half = 1 << 19;
  const fingerprint op;
  const std::vector<std::uint32_t> x = random_values<std::uint32_t>(2 * half - 1);
  std::vector<std::pair<int, std::uint32_t>> blocks;
  for (int level = 44; level >= 19; --level) blocks.emplace_back(level, 1000 + level);

  std::uint32_t before = blocks[0].second;
  for (std::size_t i = 1; i < blocks.size(); ++i) before = op(before, blocks[i].second);
  std::uint32_t whole = inclusive_by_definition(first_of(x, half), op).back();
  for (std::size_t i = blocks.size(); i-- > 0;) whole = op(blocks[i].second, whole);
  std::vector<std::uint32_t> expected =
      inclusive_by_definition<std::uint32_t>(first_of(x, half - 1), op, before);
  expected.push_back(whole);
  std::ranges::copy(inclusive_by_definition<std::uint32_t>({x.begin() + half, x.end()}, op, whole),
                    std::back_inserter(expected));

  const buffer<std::uint32_t> values(x);
  piecewise_scan<std::uint32_t, fingerprint>(blocks).feed(values.first(x.size()), true);
  EXPECT_TRUE(same_bits(values.get(), expected));
}

}  // namespace
}  // namespace test::resume_test

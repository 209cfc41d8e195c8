// The collectives, inside kernels such as a user would write.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "support/backend.hpp"
#include "support/operators.hpp"
#include "upsweep/cooperative_groups.cuh"

namespace test::collectives_test {
namespace {

namespace cg = cooperative_groups;
using testing::Each;
using Collectives = backend_test;

// Each way to get a scope says how many threads a block and a group have.
template <unsigned Threads, unsigned Size = Threads>
struct by_partition {
  static constexpr unsigned threads = Threads;
  static constexpr unsigned size = Size;

  __device__ static auto scope(auto& memory) {
    if constexpr (Size == Threads) {
      return up::block(memory);
    } else {
      return up::partition<Size>(memory);
    }
  }
};

template <unsigned Size>
struct by_tile {
  static constexpr unsigned threads = 128;
  static constexpr unsigned size = Size;

  __device__ static auto scope(auto& memory) {
    __shared__ cg::block_tile_memory<threads> barriers;  // needed before sm_80
    return up::scope_of(cg::tiled_partition<Size>(cg::this_thread_block(barriers)), memory);
  }
};

template <class T>
struct results {
  T* inclusive;
  T* exclusive;
  T* totals;  // four a thread
};

/// Every group takes the same items. With `IsCounted`, group g takes only the first g + 1.
template <class Way, unsigned N, bool IsCounted, class T, class Op>
__global__ void __launch_bounds__(Way::threads) scan_groups(const T* in, T init, Op op, results<T> out) {
  __shared__ up::block_memory<Way::threads, T> memory;
  auto scope = Way::scope(memory);
  const unsigned thread = cg::this_grid().thread_rank();
  up::detail::items<T, N> own;
  for (unsigned i = 0; i < N; ++i) own[i] = in[scope.rank() * N + i];
  const auto run = [&](const auto& items) {
    T* const totals = out.totals + 4 * thread;
    totals[0] = scope.inclusive_scan(items, reinterpret_cast<T(*)[N]>(out.inclusive)[thread], op);
    totals[1] = scope.reduce(items, op);
    totals[2] = scope.exclusive_scan(items, reinterpret_cast<T(*)[N]>(out.exclusive)[thread], init, op);
    totals[3] = scope.reduce(items, op, init);
  };
  if constexpr (IsCounted) {
    run(up::leading{own.values, std::size_t{thread} / Way::size + 1});
  } else {
    run(own.values);
  }
}

template <class Way, unsigned N, bool IsCounted, class T, class Op, class Reference>
void check_groups(const std::vector<T>& x, T init, Op op, Reference reference) {
  constexpr std::size_t tile = Way::size * N;
  constexpr unsigned blocks = IsCounted ? tile * Way::size / Way::threads + 1 : 1;
  constexpr std::size_t threads = blocks * Way::threads;
  SCOPED_TRACE(testing::Message() << Way::size << " of " << Way::threads << " threads with " << N
                                  << " items");
  const buffer<T> inclusive(threads * N);
  const buffer<T> exclusive(threads * N);
  const buffer<T> totals(4 * threads);
  const dim3 shape = Way::threads % 12 == 0 ? dim3(Way::threads / 6, 3, 2) : dim3(Way::threads);
  const buffer<T> in(first_of(x, tile));
  scan_groups<Way, N, IsCounted><<<blocks, shape>>>(
      in.begin(), init, op, results<T>{inclusive.begin(), exclusive.begin(), totals.begin()});
  check(cudaGetLastError());

  const std::vector<T> plain = inclusive_by_definition(first_of(x, tile), reference);
  std::vector<T> with_init = inclusive_by_definition<T>(first_of(x, tile), reference, init);
  with_init.insert(with_init.begin(), init);
  std::vector<T> inclusives = buffer<T>(threads * N).get();
  std::vector<T> exclusives = inclusives;
  std::vector<T> all_totals;
  for (std::size_t group = 0; group < threads / Way::size; ++group) {
    const std::size_t count = IsCounted ? std::min(group + 1, tile) : tile;
    std::copy_n(plain.data(), count, inclusives.data() + group * tile);
    std::copy_n(with_init.data(), count, exclusives.data() + group * tile);
    for (unsigned rank = 0; rank < Way::size; ++rank)
      all_totals.insert(all_totals.end(),
                        {plain[count - 1], plain[count - 1], with_init[count], with_init[count]});
  }
  EXPECT_TRUE(same_bits(inclusive.get(), inclusives));
  EXPECT_TRUE(same_bits(exclusive.get(), exclusives));
  EXPECT_TRUE(same_bits(totals.get(), all_totals));
}

template <class Way, unsigned N, class T, class Op, class Reference = Op>
void check_way(const std::vector<T>& x, T init, Op op, Reference reference = {}) {
  check_groups<Way, N, false>(x, init, op, reference);
  check_groups<Way, N, true>(x, init, op, reference);
}

/// An operator of the user's, a built-in that needs the order, and one that does not.
template <class Way, unsigned N>
void check_three_kinds() {
  check_way<Way, N>(random_values<std::uint32_t>(2048), 7U, fingerprint{});
  check_way<Way, N>(random_values<float>(2048), 0.3F, up::plus{}, std::plus<>{});
  check_way<Way, N>(random_values<std::uint32_t>(2048), 7U, up::plus{}, std::plus<>{});
}

TEST_F(Collectives, WarpsAndGroupsOfLanesFollowTheCanonicalOrder) {
  check_three_kinds<by_partition<64, 32>, 1>();
  check_three_kinds<by_partition<96, 8>, 4>();
  check_way<by_partition<32, 1>, 2>(random_values<std::uint32_t>(2), 7U, fingerprint{});
}

TEST_F(Collectives, BlocksOfAnySizeAndShapeFollowTheCanonicalOrder) {
  check_three_kinds<by_partition<256>, 4>();
  check_three_kinds<by_partition<1000>, 1>();
  const std::vector<std::uint32_t> x = random_values<std::uint32_t>(1024);
  check_way<by_partition<1024>, 1>(x, 7U, fingerprint{});
  check_way<by_partition<480>, 2>(x, 7U, fingerprint{});
  check_way<by_partition<12>, 2>(x, 7U, fingerprint{});
}

TEST_F(Collectives, GroupsOfWarpsHaveTheirOwnResults) {
  check_three_kinds<by_partition<192, 64>, 2>();
  const std::vector<std::uint32_t> x = random_values<std::uint32_t>(128);
  check_way<by_partition<288, 96>, 1>(x, 7U, fingerprint{});
  check_way<by_tile<16>, 1>(x, 7U, fingerprint{});
}

TEST_F(Collectives, ATileOfWarpsHasItsOwnBarrier) {
  check_way<by_tile<64>, 1>(random_values<std::uint32_t>(128), 7U, fingerprint{});
}

TEST_F(Collectives, AnyTypeWillDoAndTheOperatorMeetsOnlyRealNeighbours) {
  check_way<by_partition<64>, 2>(random_maps<std::uint8_t>(128), affine<std::uint8_t>(3, 1), compose{});
  std::vector<bytes<70>> large(64);
  for (std::size_t i = 0; const std::uint8_t byte : random_values<std::uint8_t>(64 * 70))
    large[i / 70].byte[i % 70] = byte, ++i;
  check_groups<by_partition<64>, 1, true>(large, large[9], add_and_keep_last{}, add_and_keep_last{});

  check_way<by_partition<100>, 2>(random_maps<std::uint64_t>(200), affine<std::uint64_t>(3, 1), compose{});
  check_way<by_partition<1024>, 1>(random_values<double>(1024), 0.3, up::plus{}, std::plus<>{});

  const buffer<int> flags{0, 0};
  const auto join = [](interval a, interval b) { return interval{a.first, b.last}; };
  check_way<by_partition<200>, 4>(unit_intervals(800), interval{-1, 0}, join_neighbours{flags.begin()}, join);
  EXPECT_THAT(flags.get(), testing::ElementsAre(1, 0));
}

template <unsigned Threads, class T, class Op>
__global__ void scan_in_tiles(const T* in, int count, T init, Op op, results<T> out) {
  __shared__ up::block_memory<Threads, T> memory;
  auto scope = up::scope_of(cg::this_thread_block(), memory);
  up::carry<T, Op> inclusive;
  up::carry<T, Op> exclusive(init);
  up::carry<T, Op> total(init);
  for (int first = 0; first < count; first += 2 * Threads) {
    const unsigned pair = first / 2 + scope.rank();
    const up::leading own{reinterpret_cast<const T(*)[2]>(in)[pair], count - first};
    scope.inclusive_scan(own, reinterpret_cast<T(*)[2]>(out.inclusive)[pair], op, inclusive);
    scope.exclusive_scan(own, reinterpret_cast<T(*)[2]>(out.exclusive)[pair], exclusive, op);
    scope.reduce(own, op, total);
  }
  out.totals[scope.rank()] = total.total();
}

template <unsigned Threads, class Op>
void check_carry(Op op) {
  for (const std::size_t n : {1U, 2 * Threads, 14 * Threads, 16 * Threads, 46 * Threads + 27}) {
    const std::vector<std::uint32_t> x = random_values<std::uint32_t>(n);
    const buffer<std::uint32_t> in(x);
    const buffer<std::uint32_t> inclusive(n);
    const buffer<std::uint32_t> exclusive(n);
    const buffer<std::uint32_t> totals(Threads);
    scan_in_tiles<Threads>
        <<<1, Threads>>>(in.begin(), static_cast<int>(n), 7U, op,
                         results<std::uint32_t>{inclusive.begin(), exclusive.begin(), totals.begin()});
    EXPECT_TRUE(same_bits(inclusive.get(), inclusive_by_definition(x, op)));
    EXPECT_TRUE(same_bits(exclusive.get(), exclusive_by_definition(x, op, 7U)));
    EXPECT_THAT(totals.get(), Each(inclusive_by_definition<std::uint32_t>(x, op, 7U).back()));
  }
}

TEST_F(Collectives, ACarryMakesOneScanOfALoop) {
  check_carry<16>(fingerprint{});
  check_carry<32>(fingerprint{});
  check_carry<512>(fingerprint{});
  check_carry<128>(std::plus<>{});
}

__global__ void describe(const float* values, const std::uint32_t* words, float* extremes,
                         std::uint32_t* prints) {
  __shared__ up::block_memory<128, float, float, std::uint32_t> memory;
  up::block block(memory);
  const unsigned i = blockIdx.x * 128 + threadIdx.x;
  extremes[2 * i] = extremes[2 * i + 1] = values[i];
  prints[i] = words[threadIdx.x];
  block.reduce_each(up::operand{extremes[2 * i], up::minimum{}}, up::operand{prints[i], fingerprint{}},
                    up::operand{extremes[2 * i + 1], up::maximum{}});
}

TEST_F(Collectives, EachOperandHasItsOwnOperator) {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  std::vector<float> values = random_values<float>(128);
  const auto [low, high] = std::ranges::minmax(values);
  values.resize(4 * 128);
  values[128 + 70] = -0.0F, values[256 + 5] = nan, values[384 + 127] = -nan;
  const std::vector<std::uint32_t> words = random_values<std::uint32_t>(128);
  const buffer<float> extremes(2 * values.size());
  const buffer<std::uint32_t> prints(values.size());
  const buffer<float> in(values);
  const buffer<std::uint32_t> in_words(words);
  describe<<<4, 128>>>(in.begin(), in_words.begin(), extremes.begin(), prints.begin());
  std::vector<float> expected;
  for (const auto& pair : {std::vector{low, high}, {-0.0F, 0.0F}, {nan, nan}, {nan, nan}}) {
    for (int i = 0; i < 128; ++i) expected.insert(expected.end(), pair.begin(), pair.end());
  }
  EXPECT_TRUE(same_bits(extremes.get(), expected));
  EXPECT_THAT(prints.get(), Each(inclusive_by_definition(words, fingerprint{}).back()));
}

struct keep_later {
  template <class T>
  __device__ T operator()(const T& /*earlier*/, const T& later) const {
    return later;
  }
};

/// A sum in halves would lose the ones. The second half of one pair is a NaN.
template <class Half, class Pair>
__global__ void reduce_halves(float* out) {
  __shared__ up::block_memory<1024, Pair> memory;
  up::block block(memory);
  const Half x = threadIdx.x == 0 ? 4096.0F : threadIdx.x == 1023 ? -30.0F : 1.0F;
  const Pair pair{x, threadIdx.x == 9 ? Half(NAN) : x};
  const Pair least = block.reduce(pair, up::minimum{});
  const Pair greatest = block.reduce(pair, up::maximum{});
  const Half found[] = {
      block.reduce(x), block.reduce(pair).x, block.reduce(x, up::maximum{}),    least.x, least.y,
      greatest.x,      greatest.y,           block.reduce(pair, keep_later{}).y};
  for (int i = 0; i < 8; ++i) out[i] = found[i];
}

TEST_F(Collectives, HalvesSumInFloatAndTheirNansWin) {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  const std::vector<float> expected{5088, 5088, 4096, -30, nan, 4096, nan, -30};
  const buffer<float> out(8);
  reduce_halves<__half, __half2><<<1, 1024>>>(out.begin());
  EXPECT_TRUE(same_bits(out.get(), expected));
  out.fill(0);
  reduce_halves<__nv_bfloat16, __nv_bfloat162><<<1, 1024>>>(out.begin());
  EXPECT_TRUE(same_bits(out.get(), expected));
}

__global__ void sum_in_other_types(float* out) {
  up::warp<> warp;
  out[0] = warp.reduce(1.75F, std::plus<int>{});
  out[1] = static_cast<float>(warp.reduce(100, std::plus<std::uint8_t>{}));
  out[2] = warp.reduce(1.75F, std::plus<>{});
}

TEST_F(Collectives, AStandardFunctorComputesInItsOwnType) {
  const buffer<float> out(3);
  sum_in_other_types<<<1, 32>>>(out.begin());
  EXPECT_THAT(out.get(), testing::ElementsAre(32, 3200 % 256, 56));
}

__global__ void scan_every_third(const std::uint32_t* in, std::uint32_t* out) {
  const unsigned lane = threadIdx.x;
  const cg::coalesced_group thirds =
      cg::binary_partition(cg::tiled_partition<32>(cg::this_thread_block()), lane % 3 == 0);
  if (lane % 3 == 0)
    out[11] = up::scope_of(thirds).inclusive_scan(in[lane / 3], out[lane / 3], fingerprint{});
}

TEST_F(Collectives, ACoalescedGroupIsAScope) {
  const std::vector<std::uint32_t> x = random_values<std::uint32_t>(11);
  const buffer<std::uint32_t> in(x);
  const buffer<std::uint32_t> out(12);
  scan_every_third<<<1, 32>>>(in.begin(), out.begin());
  std::vector<std::uint32_t> expected = inclusive_by_definition(x, fingerprint{});
  expected.push_back(expected.back());
  EXPECT_TRUE(same_bits(out.get(), expected));
}

using grid_memory = up::block_memory<64, std::uint32_t>;

__global__ void reduce_grid(const std::uint32_t* in, int count, void* scratch, std::uint32_t* totals) {
  __shared__ grid_memory memory;
  auto grid = up::scope_of(cg::this_grid(), memory, scratch);
  const unsigned rank = cg::this_grid().thread_rank();
  const std::uint32_t own[] = {in[2 * rank], in[2 * rank + 1]};
  totals[rank] = grid.reduce(own, fingerprint{}) ^ grid.reduce(up::leading{own, count}, fingerprint{}, 7U);
}

TEST_F(Collectives, AGridReducesInTheCanonicalOrder) {
  constexpr unsigned blocks = 203;
  const std::vector<std::uint32_t> x = random_values<std::uint32_t>(blocks * 128);
  const std::uint32_t whole = inclusive_by_definition(x, fingerprint{}).back();
  const std::vector<std::uint32_t> before = exclusive_by_definition(x, fingerprint{}, 7U);
  const buffer<std::uint32_t> in(x);
  const buffer<std::uint32_t> totals(blocks * 64);
  const buffer<std::byte> scratch(up::grid_scratch_bytes<grid_memory>(blocks));
  for (int count : {0, 5, 128, 64 * 128, 150 * 128 + 77}) {
    void* pointers[] = {in.begin(), scratch.begin(), totals.begin()};
    void* arguments[] = {&pointers[0], &count, &pointers[1], &pointers[2]};
    check(cudaLaunchCooperativeKernel(reduce_grid, blocks, 64, arguments));
    EXPECT_THAT(totals.get(), Each(whole ^ before.data()[count])) << count;
  }
}

}  // namespace
}  // namespace test::collectives_test

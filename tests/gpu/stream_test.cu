// The GPU back end among streams, graphs, allocators and bad pointers.

#include <cuda_runtime.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <numeric>
#include <random>
#include <vector>

#include "support/backend.hpp"
#include "support/stream.hpp"

namespace test::stream_test {
namespace {

using Gpu = backend_test;

__global__ void spin_until(const volatile int* released, long long most_cycles) {
  const long long start = clock64();
  while (threadIdx.x == 0 && *released == 0 && clock64() - start < most_cycles) __nanosleep(100000);
  __syncthreads();
}

/// A kernel that runs on a stream of its own while this lives, but for about `seconds` at most.
class long_kernel {
 public:
  long_kernel(unsigned blocks, double seconds) {
    check(cudaMallocHost(&released_, sizeof(int)));
    *released_ = 0;
    spin_until<<<blocks, 512, 0, own.get()>>>(released_, static_cast<long long>(seconds * 2e9));
  }
  long_kernel(const long_kernel&) = delete;
  long_kernel& operator=(const long_kernel&) = delete;
  ~long_kernel() {
    std::atomic_ref(*released_).store(1);
    (void)cudaFreeHost(released_);
  }

  [[nodiscard]] bool running() const { return cudaStreamQuery(own.get()) == cudaErrorNotReady; }

  stream own;

 private:
  int* released_ = nullptr;
};

std::vector<float> harmonic(std::size_t count) {
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = 1.0F / static_cast<float>(1 + i % 97);
  return values;
}

TEST_F(Gpu, EightStreamsBesideALongKernelRepeatTheSameBits) {
  constexpr std::size_t n = 1 << 20;
  constexpr std::size_t runs = 104;
  const std::vector<float> expected = inclusive_by_definition(harmonic(n), std::plus<>{});
  const buffer<float> in(harmonic(n));
  const buffer<float> out(runs * n);
  const std::vector<stream> streams(8);
  const auto scan_runs = [&](std::size_t first, std::size_t last) {
    for (std::size_t run = first; run < last; ++run)
      up::inclusive_scan(streams[run % 8].policy(), in, out.slice(run * n, n));
    for (const stream& each : streams) each.wait();
  };
  scan_runs(0, runs / 2);
  {
    const long_kernel busy(100, 0.2);
    scan_runs(runs / 2, runs);
  }
  for (std::size_t run = 0; run < runs; ++run) ASSERT_TRUE(same_bits(out.get(run * n, n), expected));
}

struct verdict {
  unsigned long long right;
  unsigned long long wrong;
};

/// Checks `count` items and the poison after them, and leaves poison again.
__global__ void check_and_poison(unsigned* out, const unsigned* expected, unsigned count, verdict* found) {
  constexpr unsigned poison = 0x01010101U * buffer<float>::poison;
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const bool is_wrong = out[i] != (i < count ? expected[i] : poison);
  out[i] = poison;
  if (is_wrong) atomicAdd(&found->wrong, 1);
  const auto right = static_cast<unsigned>(__syncthreads_count(i < count && !is_wrong ? 1 : 0));
  if (threadIdx.x == 0) atomicAdd(&found->right, right);
}

TEST_F(Gpu, AHundredThousandScansOnEightStreamsAreAllRight) {
  constexpr unsigned most_bits = 24;
  constexpr unsigned threads = 1024;
  const std::vector<float> x = random_values<float>(1U << most_bits);
  const buffer<float> in(x);
  const buffer<float> expected(inclusive_by_definition(x, std::plus<>{}));
  const auto soak = [&](unsigned seed) {
    const stream own;
    const buffer<float> out(x.size() + 2 * threads);
    const buffer<verdict> found{{0, 0}};
    std::minstd_rand random(seed);
    unsigned long long items = 0;
    for (int call = 0; call < 100000 / 8; ++call) {
      const auto most = 2U << random() % most_bits;
      const auto count = static_cast<unsigned>(random() % most);
      const std::span target = out.slice(random() % 16, count);
      up::inclusive_scan(own.policy(), in.first(count), target);
      check_and_poison<<<count / threads + 1, threads, 0, own.get()>>>(
          reinterpret_cast<unsigned*>(target.data()), reinterpret_cast<unsigned*>(expected.begin()), count,
          found.begin());
      items += count;
    }
    EXPECT_THAT(found.get()[0], testing::FieldsAre(items, 0));
  };
  std::vector<std::future<void>> callers;
  for (unsigned seed = 1; seed <= 8; ++seed) callers.push_back(std::async(std::launch::async, soak, seed));
  for (auto& caller : callers) caller.get();
}

TEST_F(Gpu, ACallWaitsForNoOtherStream) {
  const buffer<int> x(std::vector<int>(100000, 1));
  const buffer<int> y(100000);
  const stream own;
  up::inclusive_scan(own.policy(), x, y);  // CUDA may synchronise when it first loads a kernel
  const long_kernel busy(1, 5);
  up::inclusive_scan(busy.own.policy(), x, y);  // returns at once, and its scratch stays in use
  EXPECT_EQ(up::reduce(own.policy(), x), 100000);
  EXPECT_TRUE(busy.running());
}

TEST_F(Gpu, BackToBackCallsSeeEachOthersResults) {
  for (const std::size_t n : {1000U, 100000U, 3000000U, 10000000U}) {
    std::vector<std::uint32_t> expected = random_values<std::uint32_t>(n);
    const buffer<std::uint32_t> x(expected);
    const stream own;
    for (int round = 0; round < 20; ++round) up::inclusive_scan(own.policy(), x, x);
    for (int round = 0; round < 20; ++round)
      std::inclusive_scan(expected.begin(), expected.end(), expected.begin());
    EXPECT_TRUE(same_bits(x.get(), expected));
  }
}

TEST_F(Gpu, AKernelThatStartsEarlyWaitsForTheLastTileOfAScan) {
  constexpr std::size_t n = 1 << 24;
  constexpr std::size_t tail = 4096;
  const buffer<std::int64_t> ones(std::vector<std::int64_t>(n, 1));
  const buffer<std::int64_t> sums(n);
  const std::span last = sums.slice(n - tail, tail);  // 1 to 4096, once the scan has ended
  const buffer<std::int64_t> out(tail);
  const buffer<std::uint8_t> all(std::vector<std::uint8_t>(tail, 1));
  const buffer<std::uint64_t> found(1);
  const stream own;
  const up::gpu policy = own.policy();
  const auto result_after_scan = [&](std::size_t index, const auto& call) {
    std::vector<std::int64_t> seen;
    for (int round = 0; round < 20; ++round) {
      sums.fill(0);
      up::inclusive_scan(policy, ones, sums, up::plus{}, -std::int64_t{n - tail});
      call();
      seen.push_back(out.get(index, 1)[0]);
    }
    return seen;
  };
  using testing::Each;
  EXPECT_THAT(result_after_scan(tail - 1, [&] { up::inclusive_scan(policy, last, out); }),
              Each(tail * (tail + 1) / 2));
  EXPECT_THAT(
      result_after_scan(
          1023, [&] { up::copy_if_into(policy, last.last(1024), out, found.begin(), all.first(1024)); }),
      Each(tail));
  const up::view pairs(last.data(), {tail / 2, 2});
  EXPECT_THAT(
      result_after_scan(tail / 2 - 1, [&] { up::reduce_along(policy, pairs, out.first(tail / 2), 1); }),
      Each(2 * tail - 1));
  EXPECT_THAT(
      result_after_scan(tail - 2,
                        [&] { up::segmented_reduce(policy, ones.first(tail), out, up::by_offsets(last)); }),
      Each(1));
}

TEST_F(Gpu, AGraphReplays) {
  constexpr int n = 3 * 8192;
  const buffer<int> in(n);
  const buffer<int> out(n + 1);
  const stream own;
  const buffer<int> sorted(n);
  const buffer<std::int64_t> counts(6);
  const buffer<std::uint64_t> found(1);
  const buffer<float> ones(std::vector<float>(n, 1));
  const buffer<float> states(n);
  auto chunks = up::make_reducer<int>(own.policy());
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check(cudaStreamBeginCapture(own.get(), cudaStreamCaptureModeGlobal));
  up::inclusive_scan(own.policy(), in, out);
  up::reduce_into(own.policy(), in, out.begin() + n);
  EXPECT_THAT([&] { up::reduce(own.policy(), in); },
              refuses("upsweep::reduce", "being captured", "reduce_into"));
  EXPECT_THAT([&] { chunks.feed(in); }, refuses("upsweep::reducer", "being captured"));
  up::sort(own.policy(), in, sorted);
  up::bincount(own.policy(), sorted, counts);
  up::unique_into(own.policy(), out.first(n), sorted, found.begin());
  up::linear_recurrence(own.policy(), ones, ones, states);
  check(cudaStreamEndCapture(own.get(), &graph));
  check(cudaGraphInstantiate(&replay, graph));
  for (const int value : {1, 2, 5}) {
    in.assign(std::vector<int>(n, value));
    check(cudaGraphLaunch(replay, own.get()));
    EXPECT_THAT(out.get(n - 1, 2), testing::Each(value * n));
    EXPECT_EQ(counts.get().data()[value], n);
    EXPECT_EQ(sorted.get().back(), value * n);
    EXPECT_EQ(states.get().back(), n);
  }
  check(cudaGraphExecDestroy(replay));
  check(cudaGraphDestroy(graph));
}

TEST_F(Gpu, ThreadsMayAskOneKernelForDifferentSharedMemory) {
  const buffer<int> zeros(std::vector<int>(1000, 0));
  const auto count = [&](std::size_t bins) {
    const stream own;
    const buffer<std::int64_t> counts(bins);
    for (int call = 0; call < 3000; ++call) up::bincount(own.policy(), zeros, counts);
    return counts.get().front();
  };
  auto other = std::async(std::launch::async, count, 13000);
  EXPECT_EQ(count(16000), 1000);
  EXPECT_EQ(other.get(), 1000);
}

TEST_F(Gpu, RefusesHostMemoryThatItCannotReach) {
  int pageable = 0;
  check(cudaDeviceGetAttribute(&pageable, cudaDevAttrPageableMemoryAccess, 0));
  if (pageable != 0) GTEST_SKIP() << "this GPU reaches all host memory";
  std::vector<float> host(100, 1);
  const buffer<float> device(100);
  EXPECT_THAT([&] { up::inclusive_scan(up::gpu{}, host, device); },
              refuses("upsweep::inclusive_scan", "the input", "host memory"));
  EXPECT_THAT([&] { up::inclusive_scan(up::gpu{}, device, host); }, refuses("the output", "host memory"));
  EXPECT_THAT([&] { up::transform_reduce(up::gpu{}, device, host, 0.0F); },
              refuses("the second input", "host memory"));
  EXPECT_TRUE(device.untouched(0, 100));
  EXPECT_THAT(host, testing::Each(1));
}

TEST_F(Gpu, PinnedAndManagedMemoryWork) {
  constexpr int n = 100000;
  int* pinned = nullptr;
  int* managed = nullptr;
  check(cudaMallocHost(&pinned, n * sizeof(int)));
  check(cudaMallocManaged(&managed, n * sizeof(int)));
  std::fill_n(pinned, n, 1);
  up::inclusive_scan(up::gpu{}, pinned, pinned + n, managed);
  EXPECT_EQ(up::reduce(up::gpu{}, managed, managed + n, 0LL), 1LL * n * (n + 1) / 2);
  check(cudaFreeHost(pinned));
  check(cudaFree(managed));
}

/// Hands out one block of stale bytes, while it has any.
struct one_block_allocator : up::gpu_allocator {
  void* allocate(std::size_t bytes, up::gpu_stream /*stream*/) override {
    if (bytes > available) return nullptr;
    ++outstanding;
    return block.begin();
  }
  void deallocate(void* /*block*/, std::size_t /*bytes*/, up::gpu_stream /*stream*/) noexcept override {
    --outstanding;
  }

  std::size_t available = 1 << 16;
  int outstanding = 0;
  buffer<std::byte> block = buffer<std::byte>(available);
};

TEST_F(Gpu, ScratchComesFromTheCallersAllocator) {
  const buffer<int> in(std::vector<int>(1000000, 1));
  const buffer<int> out(1000000);
  one_block_allocator allocator;
  allocator.available = 0;
  EXPECT_THAT([&] { up::inclusive_scan(up::gpu{}.allocator(allocator), in, out); },
              refuses<up::out_of_memory>("upsweep::inclusive_scan", "no memory for"));
  EXPECT_TRUE(out.untouched(0, 1000000));

  allocator.available = 1 << 16;
  up::inclusive_scan(up::gpu{}.allocator(allocator), in, out);
  EXPECT_EQ(out.get().back(), 1000000);
  EXPECT_FALSE(allocator.block.untouched(0, 8));
  EXPECT_EQ(allocator.outstanding, 0);
}

/// Lets the next kernel start at once, and reads `from` a millisecond later.
__global__ void copy_late(const volatile std::byte* from, std::byte* to) {
  up::detail::ptx::launch_dependents();
  for (const long long start = clock64(); clock64() - start < 2000000;) __nanosleep(10000);
  to[threadIdx.x] = from[threadIdx.x];
}

TEST_F(Gpu, ScratchIsLeftAloneUntilItsLastUserEnds) {
  const buffer<int> x(std::vector<int>(1000000, 0));
  const buffer<std::byte> seen(64);
  one_block_allocator allocator;
  const stream own;
  for (int round = 0; round < 2; ++round) {  // CUDA may synchronise when it first loads a kernel
    allocator.block.fill(0x5A);
    copy_late<<<1, 64, 0, own.get()>>>(allocator.block.begin(), seen.begin());
    up::inclusive_scan(own.policy().allocator(allocator), x, x);
    EXPECT_THAT(seen.get(), testing::Each(std::byte{0x5A}));
  }
}

TEST_F(Gpu, AnExhaustedPoolIsOutOfMemory) {
  EXPECT_THAT([] { const up::detail::gpu_scratch petabyte("reduce", up::gpu{}, std::size_t{1} << 50); },
              refuses<up::out_of_memory>("upsweep::reduce", "no memory for 1125899906842624 bytes"));
  EXPECT_EQ(up::reduce(up::gpu{}, buffer<int>{1, 2}), 3);
}

TEST_F(Gpu, ItWorksWithoutMemoryPools) {
  const buffer<int> x(std::vector<int>(1000000, 1));
  const buffer<int> out(1000000);
  const stream own;
  one_block_allocator allocator;
  up::detail::use_memory_pools(false);
  EXPECT_NO_THROW({
    up::inclusive_scan(own.policy(), x, out);
    up::sort(own.policy(), out, up::sort_order{.descending = true});
    EXPECT_EQ(up::reduce(own.policy().allocator(allocator), x), 1000000);
  });
  up::detail::use_memory_pools(true);
  EXPECT_EQ(out.get().front(), 1000000);
}

TEST_F(Gpu, AThreadsFirstCallNeedsNoContext) {
  const buffer<int> x{1, 2, 3};
  EXPECT_EQ(std::async(std::launch::async, [&] { return up::reduce(up::gpu{}, x); }).get(), 6);
}

int product_by_lambda(const buffer<int>& x) {
  return up::transform_reduce(
      up::gpu{}, x.begin(), x.end(), 1, [] __device__(int a, int b) { return a * b; },
      [] __device__(int a) -> int { return a + 1; });
}

TEST_F(Gpu, LambdasWork) { EXPECT_EQ(product_by_lambda({1, 2, 3}), 24); }

}  // namespace
}  // namespace test::stream_test

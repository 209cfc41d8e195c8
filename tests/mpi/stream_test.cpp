// Ranks on the GPU among streams, graphs and bad pointers.

#include "support/stream.hpp"

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include "mpi/shards.hpp"

namespace test::sharded_stream_test {
namespace {

using ShardedOnGpu = backend_test;

TEST_F(ShardedOnGpu, ACallFollowsTheWorkOnItsStream) {
  const auto x = random_values<float>(300'001);
  const auto expected = inclusive_by_definition(x, std::plus<>{});
  const stream side;
  for_each_cut(x.size(), [&](cut own) {
    const buffer<float> values(own.of(x));
    const buffer<float> late(own.size());
    const auto delay = [](void* /*unused*/) { std::this_thread::sleep_for(std::chrono::milliseconds(30)); };
    check(cudaLaunchHostFunc(side.get(), delay, nullptr));
    check(cudaMemcpyAsync(late.begin(), values.begin(), own.size() * sizeof(float), cudaMemcpyDefault,
                          side.get()));
    up::inclusive_scan(up::distributed{MPI_COMM_WORLD, side.policy()}, late, late);
    EXPECT_TRUE(same_bits(late.get(), own.of(expected)));
  });
}

TEST_F(ShardedOnGpu, ACaptureOnOneRankThrowsOnAll) {
  const buffer<float> x{1, 2};
  const buffer<float> y(2);
  const buffer<std::uint8_t> flags{0, 1};
  const stream side;
  const up::distributed policy{MPI_COMM_WORLD, side.policy()};
  const auto refused = refuses("being captured", "the ranks cannot wait");
  if (rank() == 0) check(cudaStreamBeginCapture(side.get(), cudaStreamCaptureModeGlobal));
  EXPECT_THAT([&] { up::inclusive_scan(policy, x, y); }, refused);
  EXPECT_THAT([&] { up::segmented_inclusive_scan(policy, x, y, up::by_flags(flags)); }, refused);
  EXPECT_THAT([&] { up::linear_recurrence(policy, x, x, y); }, refused);
  EXPECT_THAT([&] { up::copy_if(policy, x, y, flags); }, refused);
  if (rank() == 0) {
    cudaGraph_t graph = nullptr;
    check(cudaStreamEndCapture(side.get(), &graph));
    check(cudaGraphDestroy(graph));
  }
}

TEST_F(ShardedOnGpu, ANullInputOnOneRankThrowsOnAll) {
  const buffer<float> x{1, 2};
  const float* const first = rank() == 0 ? nullptr : x.begin();
  EXPECT_THAT([&] { up::reduce(up::distributed{MPI_COMM_WORLD, up::gpu{}}, std::span(first, 2)); },
              refuses("the input"));
}

}  // namespace
}  // namespace test::sharded_stream_test

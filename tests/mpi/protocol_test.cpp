// What goes between the ranks, and what becomes of failures in the middle of a call.

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <execution>
#include <ranges>
#include <stdexcept>
#include <vector>

#include "mpi/shards.hpp"
#include "support/operators.hpp"

namespace {

std::vector<int> message_sizes;

void record(int count, MPI_Datatype type) {
  MPI_Type_size(type, &message_sizes.emplace_back());
  message_sizes.back() *= count;
}

}  // namespace

// MPI's profiling interface lets a program stand between the library and MPI.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each implementation has its own
int MPI_Exscan(const void* own, void* received, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  record(count, type);
  return PMPI_Exscan(own, received, count, type, op, comm);
}

int MPI_Allreduce(const void* own, void* received, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  record(count, type);
  return PMPI_Allreduce(own, received, count, type, op, comm);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace test::sharded_protocol_test {
namespace {

using testing::ElementsAre;

up::distributed<> world() { return up::distributed{MPI_COMM_WORLD}; }

TEST(Protocol, ACallHasFourCollectivesWhoseSizesIgnoreTheRanks) {
  constexpr int bits = 17;
  for_each_cut((std::size_t{1} << bits) - 1, [&](cut own) {
    std::vector<float> x(own.size());
    message_sizes.clear();
    up::inclusive_scan(world(), x, x);
    EXPECT_THAT(message_sizes, ElementsAre(40, 16, 24 + 2 * bits * 4, 40));
    message_sizes.clear();
    up::reduce(world(), x);
    EXPECT_THAT(message_sizes, ElementsAre(40, 16, 24 + 2 * bits * 4, 40));
  });
}

TEST(Protocol, TheOperatorMeetsOnlyRealNeighbours) {
  for (const std::size_t n : whole_sizes) {
    const auto x = unit_intervals(n);
    for_each_cut(n, [&](cut own) {
      std::array<int, 2> flags{};
      auto shard = own.of(x);
      up::inclusive_scan(world(), shard, shard, join_neighbours{flags.data()});
      EXPECT_EQ(flags[1], 0);
      if (!shard.empty()) {
        EXPECT_EQ(shard.back(), (interval{0, static_cast<std::int32_t>(own.last)}));
      }
    });
  }
}

TEST(Protocol, AnyRandomAccessRangeAndAStandardPolicyServe) {
  const auto x = random_maps(5000);  // which have no default constructor
  const auto expected = inclusive_by_definition(x, compose{});
  for_each_cut(x.size(), [&](cut own) {
    const auto shard = own.of(x);
    const std::deque in(shard.begin(), shard.end());
    std::vector<affine<std::uint32_t>> out;
    up::inclusive_scan(up::distributed{MPI_COMM_WORLD, std::execution::par}, in.begin(), in.end(),
                       std::back_inserter(out), compose{});
    EXPECT_EQ(out, own.of(expected));
  });
}

TEST(Protocol, TheOrderIsThatOfTheCommunicator) {
  MPI_Comm backwards = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank() % 2, -rank(), &backwards);
  std::array one{1};
  up::inclusive_scan(up::distributed{backwards}, one, one);
  EXPECT_EQ(one[0], (ranks() - 1 - rank()) / 2 + 1);
  MPI_Comm_free(&backwards);
}

// The calls fall in the summing up, in MPI's merges, and in the last pass.
TEST(Protocol, AnOperatorThatThrowsAtAnyCallThrowsOnEveryRank) {
  for (int culprit = 0; culprit < ranks(); ++culprit) {
    for (int fatal = 1, threw = 1; threw != 0; ++fatal) {
      for (const bool reduces : {false, true}) {
        int calls = 0;
        const auto op = [&](int a, int b) {
          if (rank() == culprit && ++calls == fatal) throw std::domain_error("no sum today");
          return a + b;
        };
        std::vector<int> x(3, 1);
        std::string message;
        try {
          reduces ? void(up::reduce(world(), x, 0, op)) : void(up::inclusive_scan(world(), x, x, op));
        } catch (const std::exception& error) {
          message = error.what();
        }
        int has_thrown = calls >= fatal ? 1 : 0;
        MPI_Bcast(&has_thrown, 1, MPI_INT, culprit, MPI_COMM_WORLD);
        EXPECT_EQ(message.ends_with("no sum today"), has_thrown != 0)
            << "call " << fatal << " on rank " << culprit;
        threw = reduces ? threw | has_thrown : has_thrown;
      }
    }
  }
}

TEST(Protocol, AnExceptionKeepsItsKindOnTheOtherRanks) {
  std::vector<int> x{1, 2};
  const auto throwing = [&](auto error) {
    return [&x, error] {
      up::reduce(world(), x, 0, [&](int a, int b) { return rank() == 0 ? throw error : a + b; });
    };
  };
  EXPECT_THAT(throwing(up::out_of_memory("none left")), refuses<up::out_of_memory>("none left"));
  EXPECT_THAT(throwing(up::gpu_error("none here")), refuses<up::gpu_error>("none here"));
  EXPECT_ANY_THROW(throwing(7)());
}

TEST(Protocol, AccumulatorsAreComparedUnderAnyOperator) {
  if (ranks() == 1) return;
  const auto sum = [](auto one) {
    up::reduce(world(), std::array{one}, up::no_init, [](auto a, auto b) { return a + b; });
  };
  EXPECT_THAT([&] { rank() == 1 ? sum(1.0F) : sum(1); }, refuses("rank 1 differs"));
}

TEST(Protocol, AnIntercommunicatorIsRefused) {
  if (ranks() == 1) return;
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm bridge = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank() % 2, 0, &half);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank() % 2, 0, &bridge);
  EXPECT_THAT([&] { up::place_of_shard(up::distributed{bridge}, 1); }, refuses("intercommunicator"));
  MPI_Comm_free(&bridge);
  MPI_Comm_free(&half);
}

TEST(Protocol, ANullCommunicatorIsRefused) {
  std::vector<int> x{1};
  EXPECT_THAT([&] { up::reduce(up::distributed{MPI_COMM_NULL}, x); }, refuses("MPI_COMM_NULL"));
}

}  // namespace
}  // namespace test::sharded_protocol_test

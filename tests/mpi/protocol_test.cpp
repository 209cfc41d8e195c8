// What goes between the ranks, and what becomes of failures in the middle of a call.

#include <mpi.h>

#include <bit>
#include <cfenv>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <execution>
#include <new>
#include <numeric>
#include <ranges>
#include <stdexcept>
#include <vector>

#include "mpi/shards.hpp"
#include "support/operators.hpp"

namespace {

std::vector<int> message_sizes;  // of what this rank has sent in each exchange
int communicators = 0;           // that were split off, less those that were freed
int scratch_until_failure = 0;   // 0 for never

}  // namespace

// MPI's profiling interface lets a program stand between the library and MPI.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each implementation has its own
int MPI_Sendrecv(const void* sent, int bytes, MPI_Datatype type, int to, int tag, void* received, int room,
                 MPI_Datatype received_type, int from, int received_tag, MPI_Comm comm, MPI_Status* status) {
  message_sizes.push_back(bytes);
  return PMPI_Sendrecv(sent, bytes, type, to, tag, received, room, received_type, from, received_tag, comm,
                       status);
}

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm* part) {
  ++communicators;
  return PMPI_Comm_split(comm, color, key, part);
}

int MPI_Comm_free(MPI_Comm* comm) {
  --communicators;
  return PMPI_Comm_free(comm);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// The library's scratch memory on the host comes from here.
// NOLINTNEXTLINE(cert-dcl54-cpp,misc-new-delete-overloads): the usual operator delete[] frees it
void* operator new[](std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  if (scratch_until_failure == 0) return ::operator new[](bytes);
  return --scratch_until_failure == 0 ? nullptr : ::operator new[](bytes);
}

namespace test::sharded_protocol_test {
namespace {

using testing::ElementsAre;

up::distributed<> world() { return up::distributed{MPI_COMM_WORLD}; }

std::vector<int> messages_of(auto call) {
  message_sizes.clear();
  call();
  return message_sizes;
}

/// The exchanges of the busiest rank.
int steps_of(auto call) {
  auto steps = static_cast<int>(messages_of(call).size());
  MPI_Allreduce(MPI_IN_PLACE, &steps, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  return steps;
}

/// Those of one all-reduce. Ranks beyond a power of two join in before it, and are told after it.
int all_reduce_steps() {
  const auto count = static_cast<unsigned>(ranks());
  return std::countr_zero(std::bit_floor(count)) + (std::has_single_bit(count) ? 0 : 2);
}

TEST(Protocol, AReductionWithTheCutsOfTheLastIsOneCollective) {
  if (ranks() == 1) return;
  const std::vector<double> x(static_cast<std::size_t>(16 * (54'321 + 1000 * rank())));
  std::vector<double> totals(16);
  const auto sum = [&] { up::reduce(world(), x); };
  const auto dot = [&] { up::transform_reduce(world(), x, x, 0.0); };
  const auto sum_rows = [&] {
    up::reduce_along(world(), up::view(x.data(), {x.size() / 16, 16}), totals, 0);
  };
  EXPECT_GT(steps_of(sum), 2 * all_reduce_steps());
  EXPECT_EQ(steps_of(sum), all_reduce_steps());
  EXPECT_EQ(steps_of(dot), all_reduce_steps());
  sum_rows();
  EXPECT_EQ(steps_of(sum_rows), all_reduce_steps());
  // An operator of the user's may throw in the last merge, on one rank alone.
  EXPECT_EQ(steps_of([&] { up::reduce(world(), x, 0.0, [](double a, double b) { return a + b; }); }),
            2 * all_reduce_steps());
}

TEST(Protocol, SoIsTheFirstOfEqualShardsOrWithAnExactOperator) {
  EXPECT_EQ(steps_of([] { up::reduce(world(), std::vector<float>(4321)); }), all_reduce_steps());
  for_each_cut(100'003, [&](cut own) {
    EXPECT_EQ(steps_of([&] { up::reduce(world(), std::vector<int>(own.size())); }), all_reduce_steps());
  });
}

TEST(Protocol, AMessageIsOnlyAsLongAsItsContents) {
  if (ranks() != 2) return;
  constexpr int census = 56;
  constexpr int header = 32;
  const auto from_first = [](int bytes) { return rank() == 0 ? bytes : 0; };
  std::vector<float> x(rank() == 0 ? 65'536 + 8 + 1 : 7);  // each has three blocks
  const auto scan = [&] { up::inclusive_scan(world(), x, x); };
  const int summary = from_first(header + 3 * 4);
  EXPECT_THAT(messages_of(scan), ElementsAre(census + header, from_first(16), summary, census));
  EXPECT_THAT(messages_of(scan), ElementsAre(census + header, summary, census));
  EXPECT_THAT(messages_of([&] { up::reduce(world(), x); }), ElementsAre(census + header + 3 * 4));
}

TEST(Protocol, TheProgramsOwnMessagesAreLeftAlone) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  const int own = rank();
  int got = -1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
  EXPECT_EQ(up::reduce(up::distributed{comm}, std::array{1}), ranks());
  MPI_Send(&own, 1, MPI_INT, own, 0, comm);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(got, own);
  MPI_Comm_free(&comm);
}

TEST(Protocol, OurDuplicateIsMadeOnceWithoutAttributesAndFreedWithTheOriginal) {
  int key = MPI_KEYVAL_INVALID;
  int freed = 0;
  const auto count = [](MPI_Comm, int, void* counter, void*) {
    return ++*static_cast<int*>(counter), MPI_SUCCESS;
  };
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, count, &key, nullptr);
  MPI_Comm comm = MPI_COMM_NULL;
  const int before = communicators;
  MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comm);
  MPI_Comm_set_attr(comm, key, &freed);
  for (int call = 0; call < 3; ++call) up::place_of_shard(up::distributed{comm}, 1);
  EXPECT_EQ(communicators, before + 2);
  MPI_Comm_free(&comm);
  MPI_Comm_free_keyval(&key);
  EXPECT_EQ(communicators, before);
  EXPECT_EQ(freed, 1);
}

TEST(Protocol, LongRowsCostTwoRowsOfMessages) {
  constexpr std::size_t columns = 1'000'003;
  const float one = 1;
  std::vector<float> totals(columns);
  const auto sizes = messages_of(
      [&] { up::reduce_along(world(), up::view(&one, {4, std::int64_t{columns}}, {0, 0}), totals, 0); });
  EXPECT_EQ(std::ranges::count(totals, static_cast<float>(4 * ranks())), columns);
  EXPECT_LT(std::reduce(sizes.begin(), sizes.end()), 2.1 * columns * sizeof(float));
  EXPECT_THAT(sizes, testing::Each(testing::Le(1.1 * (1 << 20))));
}

TEST(Protocol, ALackOfMemoryAtAnyPointThrowsOnEveryRank) {
  for (const int columns : {3, 3000}) {
    std::vector<float> items(static_cast<std::size_t>(3 * columns), 1);
    const up::view x(items.data(), {3, columns});
    for (int fatal = 1, has_failed = 1; has_failed != 0; ++fatal) {
      scratch_until_failure = rank() == ranks() - 1 ? fatal : 0;
      bool has_thrown = false;
      try {
        up::inclusive_scan_along(world(), x, x, 0, up::multiplies{});
      } catch (const up::out_of_memory&) {
        has_thrown = true;
      }
      has_failed = std::exchange(scratch_until_failure, 0) == 0 ? 1 : 0;
      MPI_Bcast(&has_failed, 1, MPI_INT, ranks() - 1, MPI_COMM_WORLD);
      EXPECT_EQ(has_thrown, has_failed != 0) << "allocation " << fatal << " for " << columns << " columns";
    }
  }
}

TEST(Protocol, TheRoundingModeChangesNoSum) {
  const auto x = random_values<float>(12'345);
  const auto expected = inclusive_by_definition(x, std::plus<>{});
  for_each_cut(x.size(), [&](cut own) {
    auto shard = own.of(x);
    std::fesetround(FE_UPWARD);
    const float total = up::reduce(world(), shard);
    up::inclusive_scan(world(), shard, shard);
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(total, expected.back());
    EXPECT_EQ(shard, own.of(expected));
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

// The calls fall in the summing up, in the merges, and in the last pass.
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

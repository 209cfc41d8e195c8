// The distributed scan beside the usual recipe: a local reduction, MPI_Exscan, and a local scan.

#include "upsweep/mpi.hpp"

#include <mpi.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "cpu_timing.hpp"

namespace up = upsweep;

namespace {

int own_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

/// The median microseconds from a barrier until the slowest rank is done. The contenders take turns.
std::vector<double> race_together(const std::vector<std::function<void()>>& contenders, int rounds) {
  std::vector<std::vector<double>> samples(contenders.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      MPI_Barrier(MPI_COMM_WORLD);
      const double start = MPI_Wtime();
      contenders[i]();
      double time = (MPI_Wtime() - start) * 1e6;
      MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
      samples[i].push_back(time);
    }
  }
  std::vector<double> medians(contenders.size());
  std::ranges::transform(samples, medians.begin(), bench::median);
  return medians;
}

float sum_of_lower_ranks(float own) {
  float before = 0;
  MPI_Exscan(&own, &before, 1, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  return own_rank() == 0 ? 0 : before;
}

std::vector<double> measure(std::size_t size) {
  const auto x = bench::random_values<float>(size);
  std::vector<float> y(size);
  std::vector<std::uint8_t> flags(size);
  std::ranges::transform(x, flags.begin(), [](float value) { return value < 0.001F; });
  const up::distributed everywhere{MPI_COMM_WORLD};
  std::vector<double> times =
      race_together({[&] { up::inclusive_scan(everywhere, x, y); },
                     [&] { up::inclusive_scan(x, y, up::plus{}, sum_of_lower_ranks(up::reduce(x))); },
                     [&] {
                       std::inclusive_scan(x.begin(), x.end(), y.begin(), std::plus<>{},
                                           sum_of_lower_ranks(std::reduce(x.begin(), x.end())));
                     },
                     [&] { up::reduce(everywhere, x); },
                     [&] { up::segmented_inclusive_scan(everywhere, x, y, up::by_flags(flags)); },
                     [&] { up::linear_recurrence(everywhere, x, x, y); },
                     [&] { up::transform_reduce(everywhere, x, y, 0.0F); },
                     [&] {
                       float dot = std::inner_product(x.begin(), x.end(), y.begin(), 0.0F);
                       MPI_Allreduce(MPI_IN_PLACE, &dot, 1, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
                     }},
                    size < 1U << 20 ? 1001 : 15);
  times.back() = times[times.size() - 2] / times.back();
  times.insert(times.begin() + 3, {times[0] / times[1], times[0] / times[2]});
  return times;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (bench::selection(argc, argv).has("mpi")) {
    const std::vector<std::pair<std::string, std::size_t>> shards{{"2^4", 1U << 4},
                                                                  {"3000", 3000},
                                                                  {"2^16", 1U << 16},
                                                                  {"2^26", 1U << 26},
                                                                  {"2^26 - 12345", (1U << 26) - 12345}};
    std::optional<bench::table> table;
    if (own_rank() == 0) {
      table.emplace("Floats on each rank, under seq; microseconds",
                    std::vector<std::string>{"scan", "recipe", "numeric", "/ recipe", "/ numeric", "reduce",
                                             "by flags", "recurrence", "dot", "/ plain"});
    }
    for (const auto& [label, size] : shards) {
      const std::vector<double> times = measure(size);
      if (table) table->row(label, times);
    }
  }
  MPI_Finalize();
}

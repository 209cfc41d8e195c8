// Calls across ranks beside the usual recipes: a local sum and MPI_Allreduce, or for a scan a local sum,
// MPI_Exscan and a local scan. Its sections are "mpi" for all, or "mpi-sums", "mpi-rows" and "mpi-scans".

#include "upsweep/mpi.hpp"

#include <mpi.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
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

/// The median microseconds of a call on so many items, on the slowest rank. The contenders take turns.
std::vector<double> race_together(const std::vector<std::function<void()>>& contenders, std::size_t items) {
  const int rounds = items < 1U << 20 ? 41 : 9;
  const std::size_t repeats = std::clamp<std::size_t>((1U << 21) / items, 1, 100);
  std::vector<std::vector<double>> samples(contenders.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      MPI_Barrier(MPI_COMM_WORLD);
      const double start = MPI_Wtime();
      for (std::size_t k = 0; k < repeats; ++k) contenders[i]();
      double time = (MPI_Wtime() - start) * 1e6 / static_cast<double>(repeats);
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

void add_up(std::span<float> own) {
  MPI_Allreduce(MPI_IN_PLACE, own.data(), static_cast<int>(own.size()), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

void add_up(float own) { add_up({&own, 1}); }

struct shard_shape {
  std::string label;
  std::size_t rows;
  std::size_t columns = 1;
};

std::vector<double> measure_sums(const shard_shape& shape) {
  const auto x = bench::random_values<float>(shape.rows);
  const std::vector<float> y(x.rbegin(), x.rend());
  const up::distributed everywhere{MPI_COMM_WORLD};
  const auto t = race_together({[&] { up::reduce(everywhere, x); }, [&] { add_up(up::reduce(x)); },
                                [&] { add_up(std::reduce(x.begin(), x.end())); },
                                [&] { up::transform_reduce(everywhere, x, y, 0.0F); },
                                [&] { add_up(up::transform_reduce(x, y, 0.0F)); },
                                [&] { add_up(std::transform_reduce(x.begin(), x.end(), y.begin(), 0.0F)); }},
                               x.size());
  return {t[0], t[1], t[0] / t[1], t[0] / t[2], t[3], t[4], t[3] / t[4], t[3] / t[5]};
}

std::vector<double> measure_rows(const shard_shape& shape) {
  const auto items = bench::random_values<float>(shape.rows * shape.columns);
  std::vector<float> results(items.size());
  std::vector<float> totals(shape.columns);
  const up::view x(items.data(), {shape.rows, shape.columns});
  const up::view y(results.data(), {shape.rows, shape.columns});
  const up::distributed everywhere{MPI_COMM_WORLD};
  const auto reduce_by_recipe = [&] {
    up::reduce_along(x, totals, 0);
    add_up(totals);
  };
  const auto scan_by_recipe = [&] {  // but for adding what the lower ranks send
    up::reduce_along(x, totals, 0);
    MPI_Exscan(MPI_IN_PLACE, totals.data(), static_cast<int>(totals.size()), MPI_FLOAT, MPI_SUM,
               MPI_COMM_WORLD);
    up::inclusive_scan_along(x, y, 0);
  };
  const auto t = race_together({[&] { up::reduce_along(everywhere, x, totals, 0); }, reduce_by_recipe,
                                [&] { up::inclusive_scan_along(everywhere, x, y, 0); }, scan_by_recipe,
                                [&] { up::inclusive_scan_along(everywhere, x, y, 0, up::maximum{}); },
                                [&] { up::linear_recurrence(everywhere, x, x, y, 0); }},
                               items.size());
  return {t[0], t[1], t[0] / t[1], t[2], t[3], t[2] / t[3], t[4], t[5]};
}

std::vector<double> measure_scans(const shard_shape& shape) {
  const auto x = bench::random_values<float>(shape.rows);
  std::vector<float> y(x.size());
  std::vector<std::uint8_t> flags(x.size());
  std::ranges::transform(x, flags.begin(), [](float value) { return value < 0.001F; });
  const up::distributed everywhere{MPI_COMM_WORLD};
  const auto t =
      race_together({[&] { up::inclusive_scan(everywhere, x, y); },
                     [&] { up::inclusive_scan(x, y, up::plus{}, sum_of_lower_ranks(up::reduce(x))); },
                     [&] {
                       std::inclusive_scan(x.begin(), x.end(), y.begin(), std::plus<>{},
                                           sum_of_lower_ranks(std::reduce(x.begin(), x.end())));
                     },
                     [&] { up::segmented_inclusive_scan(everywhere, x, y, up::by_flags(flags)); },
                     [&] { up::linear_recurrence(everywhere, x, x, y); }},
                    x.size());
  return {t[0], t[1], t[2], t[0] / t[1], t[0] / t[2], t[3], t[4]};
}

void report(const std::string& title, const std::vector<std::string>& columns, auto measure,
            const std::vector<shard_shape>& shapes) {
  std::optional<bench::table> table;
  if (own_rank() == 0) table.emplace(title + " on each rank, under seq; microseconds", columns);
  for (const shard_shape& shape : shapes) {
    const std::vector<double> times = measure(shape);
    if (table) table->row(shape.label, times);
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const auto starts = [sections = bench::selection(argc, argv)](const char* name) {
    const bool is_chosen = sections.has("mpi") || sections.has(name);
    if (is_chosen && own_rank() == 0) bench::print_heading(name);
    return is_chosen;
  };
  if (starts("mpi-sums")) {
    report(
        "Sums of floats",
        {"reduce", "recipe", "/ recipe", "/ numeric", "dot", "dot's recipe", "dot / recipe", "dot / numeric"},
        measure_sums,
        {{"10^3", 1000},
         {"10^4", 10'000},
         {"12345", 12'345},
         {"2^14", 1U << 14},
         {"33333", 33'333},
         {"10^5", 100'000},
         {"10^6", 1'000'000},
         {"10^7", 10'000'000}});
  }
  if (starts("mpi-rows")) {
    report(
        "Rows of floats",
        {"reduce", "recipe", "/ recipe", "scan", "scan's recipe", "scan / recipe", "max scan", "recurrence"},
        measure_rows,
        {{"(10^4, 4)", 10'000, 4},
         {"(10^4, 32)", 10'000, 32},
         {"(10^6, 8)", 1'000'000, 8},
         {"(777, 130)", 777, 130},
         {"(1000, 1000)", 1000, 1000},
         {"(50, 2000)", 50, 2000},
         {"(32, 10^4)", 32, 10'000},
         {"(8, 10^5)", 8, 100'000},
         {"(1, 10^7)", 1, 10'000'000},
         {"(4, 4 10^6)", 4, 4'000'000},
         {"(7, 4 10^6)", 7, 4'000'000}});
  }
  if (starts("mpi-scans")) {
    report("Scans of floats",
           {"scan", "recipe", "numeric", "/ recipe", "/ numeric", "by flags", "recurrence"}, measure_scans,
           {{"2^4", 1U << 4},
            {"3000", 3000},
            {"2^16", 1U << 16},
            {"2^26", 1U << 26},
            {"2^26 - 12345", (1U << 26) - 12345}});
  }
  MPI_Finalize();
}

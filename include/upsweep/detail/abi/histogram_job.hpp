// Histograms, their quantiles, and equalisation. The arrays are in C order.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

/// Of a histogram, and so the rows of a sparse matrix. A kernel keeps a flag in the top bit of a bin's
/// number.
inline constexpr std::int64_t most_bins = (std::int64_t{1} << 31) - 1;

/// Bins by their edges, or if those are absent, evenly spaced from `low` to `high`. To give both promises
/// that each edge is that near its even place: the values' epsilon times twice the larger magnitude of the
/// two.
struct bin_layout {
  any_array edges{};
  double low = 0;
  double high = 0;
};

struct histogram_job {
  any_array values;
  any_array counts;
  bin_layout bins;
};

struct bincount_job {
  any_array values;
  any_array counts;
};

/// Writes each value's bin as a std::uint32_t or a std::int32_t, or `count` if it has none.
struct bin_labels_job {
  any_array values;
  any_array labels;
  bin_layout bins;
  std::int64_t count;
};

/// The weights of each bin are summed as a group is.
struct weighted_histogram_job {
  any_array values;
  any_array weights;
  any_array sums;
  bin_layout bins;
  dtype accumulator;
};

struct quantiles_job {
  any_array counts;
  bin_layout bins;
  any_array fractions;
  any_array out;
};

struct equalize_job {
  any_array image;
  any_array out;
};

UPSWEEP_API void execute(const call_site& where, const histogram_job& job);
UPSWEEP_API void execute(const call_site& where, const bincount_job& job);
UPSWEEP_API void execute(const call_site& where, const bin_labels_job& job);
UPSWEEP_API void execute(const call_site& where, const weighted_histogram_job& job);
UPSWEEP_API void execute(const call_site& where, const quantiles_job& job);
UPSWEEP_API void execute(const call_site& where, const equalize_job& job);

}  // namespace upsweep::detail

// The algorithms that are a few passes of scans, sorts and element-wise steps. Both back ends compile the
// same recipe for each, from src/recipes.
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
  dense_array edges{};
  double low = 0;
  double high = 0;
};

struct histogram_job {
  dense_array values;
  dense_array counts;
  bin_layout bins;
};

struct bincount_job {
  dense_array values;
  dense_array counts;
};

struct quantiles_job {
  dense_array counts;
  bin_layout bins;
  dense_array fractions;
  dense_array out;
};

struct equalize_job {
  dense_array image;
  dense_array out;
};

struct cdf_job {
  dense_array weights;
  dense_array out;
  dense_axis shape;
  bool normalizes;
};

struct offsets_job {
  dense_array sizes;
  dense_array offsets;
};

struct pack_job {
  dense_array items;
  dense_array starts;
  offsets_job places;
  dense_array out;
};

struct csr_job {
  dense_array rows;
  dense_array columns;
  dense_array values;
  std::int64_t column_count;
  dense_array indptr;
  dense_array indices;
  dense_array data;
};

/// For the jobs above. Each checks the sizes and the overlaps of its arrays first. They have no constraint,
/// since compilers differ on whether one is part of the symbol's name.
template <class Job>
UPSWEEP_API void execute(const cpu_call& call, const Job& job);

template <class Job>
UPSWEEP_API void execute(const gpu_call& call, const Job& job);

}  // namespace upsweep::detail

// Checks a histogram, its quantiles, or an equalisation.

#include <cmath>

#include "algorithms/histogram/histogram_plan.hpp"
#include "algorithms/scan/kernel_fold.hpp"
#include "runtime/dispatch.hpp"

namespace upsweep::detail {

void require_bins(const char* function, std::int64_t count, const char* what) {
  if (count > most_bins)
    fail(function, "there are %lld %s, but the limit is 2^31 - 1", static_cast<long long>(count), what);
}

namespace {

/// Widens an empty range as NumPy does.
bin_layout checked(const char* function, bin_layout bins, const any_array& counts) {
  require_bins(function, counts.size);
  if (counts.size == 0) fail(function, "%s is empty, but there must be a bin", counts.name);
  if (bins.edges.name != nullptr) {
    require_size(function, bins.edges, counts.size + 1);
  } else if (!(bins.low <= bins.high) || !std::isfinite(bins.high - bins.low)) {
    fail(function, "the bins go from %g to %g, but that must be a finite range", bins.low, bins.high);
  } else if (bins.low == bins.high) {
    bins = {.low = bins.low - 0.5, .high = bins.high + 0.5};
  }
  return bins;
}

}  // namespace

void execute(const call_site& where, const histogram_job& job) {
  const bin_layout bins = checked(where.function, job.bins, job.counts);
  require_dense(where, {job.values, job.counts, bins.edges});
  require_all_apart(where.function, {job.counts}, {job.values, bins.edges});
  dispatch(where, histogram_job{job.values, job.counts, bins});
}

void execute(const call_site& where, const bincount_job& job) {
  require_bins(where.function, job.counts.size);
  require_dense(where, {job.values, job.counts});
  require_apart(where.function, job.counts, job.values);
  dispatch(where, bincount_plan{job, fault::value_outside});
}

void execute(const call_site& where, const bin_labels_job& job) {
  const bin_layout bins = checked(where.function, job.bins, {.name = "the histogram", .size = job.count});
  require_size(where.function, job.labels, job.values.size);
  require_dense(where, {job.values, job.labels, bins.edges});
  require_all_apart(where.function, {job.labels}, {job.values, bins.edges});
  dispatch(where, bin_labels_job{job.values, job.labels, bins, job.count});
}

void execute(const call_site& where, const weighted_histogram_job& job) {
  const bin_layout bins = checked(where.function, job.bins, job.sums);
  require_shape(where.function, job.weights, job.values.shape());
  require_readable(where.function, job.weights, job.accumulator);
  require_dense(where, {job.values, job.weights, job.sums, bins.edges});
  require_all_apart(where.function, {job.sums}, {job.values, job.weights, bins.edges});
  const kernel_fold sum(where.function, {opcode_of<plus>, job.accumulator}, false);

  // One more group has the values outside all bins.
  const group_plan sums{.in = job.weights,
                        .out = job.sums,
                        .shape = {1, job.values.size, 1},
                        .what = emit::total,
                        .is_reversed = false,
                        .groups = {.size = job.sums.size + 1},
                        .folded = job.sums.size,
                        .op = sum.op,
                        .accumulator = sum.accumulator,
                        .start = sum.start()};
  dispatch(where, weighted_histogram_plan{job.values, bins, sums});
}

void execute(const call_site& where, const quantiles_job& job) {
  const bin_layout bins = checked(where.function, job.bins, job.counts);
  require_size(where.function, job.out, job.fractions.size);
  require_dense(where, {job.counts, bins.edges, job.fractions, job.out});
  require_same_or_apart(where.function, job.out, job.fractions);
  require_all_apart(where.function, {job.out}, {job.counts, bins.edges});
  dispatch(where, quantiles_job{job.counts, bins, job.fractions, job.out});
}

void execute(const call_site& where, const equalize_job& job) {
  require_shape(where.function, job.out, job.image.shape());
  require_dense(where, {job.image, job.out});
  require_same_or_apart(where.function, job.out, job.image);
  dispatch(where, job);
}

}  // namespace upsweep::detail

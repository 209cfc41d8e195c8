// Histograms whose arguments have been checked. Most of their jobs need no other plan.
#pragma once

#include <cstdint>

#include "algorithms/groups/group_plan.hpp"
#include "upsweep/detail/abi/histogram_job.hpp"

namespace upsweep::detail {

/// A value that has no count is a fault of that kind.
struct bincount_plan : bincount_job {
  fault kind;
};

struct weighted_histogram_plan {
  any_array values;
  bin_layout bins;
  group_plan sums;  // which lacks its labels
};

/// Throws std::invalid_argument past the limit.
void require_bins(const char* function, std::int64_t count, const char* what = "bins");

void perform(const cpu_call& call, const histogram_job& job);
void perform(const gpu_call& call, const histogram_job& job);
void perform(const cpu_call& call, const bincount_plan& job);
void perform(const gpu_call& call, const bincount_plan& job);
void perform(const cpu_call& call, const bin_labels_job& job);
void perform(const gpu_call& call, const bin_labels_job& job);
void perform(const cpu_call& call, const weighted_histogram_plan& job);
void perform(const gpu_call& call, const weighted_histogram_plan& job);
void perform(const cpu_call& call, const quantiles_job& job);
void perform(const gpu_call& call, const quantiles_job& job);
void perform(const cpu_call& call, const equalize_job& job);
void perform(const gpu_call& call, const equalize_job& job);

}  // namespace upsweep::detail

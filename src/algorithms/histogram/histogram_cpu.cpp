// Compiles the recipes for histograms for the CPU.

#include "algorithms/histogram/count_bins_cpu.hpp"
#include "algorithms/histogram/histogram_recipe.hpp"

namespace upsweep::detail {

void perform(const cpu_call& call, const histogram_job& job) {
  cpu_executor on(call);
  follow(on, job);
}

void perform(const cpu_call& call, const bincount_plan& job) {
  cpu_executor on(call);
  follow(on, job);
}

void perform(const cpu_call& call, const bin_labels_job& job) {
  cpu_executor on(call);
  follow(on, job);
}

void perform(const cpu_call& call, const weighted_histogram_plan& job) {
  cpu_executor on(call);
  follow(on, job);
}

void perform(const cpu_call& call, const quantiles_job& job) {
  cpu_executor on(call);
  follow(on, job);
}

void perform(const cpu_call& call, const equalize_job& job) {
  cpu_executor on(call);
  follow(on, job);
}

}  // namespace upsweep::detail

// Compiles the recipes for histograms for the GPU.

#include "algorithms/histogram/count_bins_gpu.cuh"
#include "algorithms/histogram/histogram_recipe.hpp"

namespace upsweep::detail {

void perform(const gpu_call& call, const histogram_job& job) {
  gpu_executor on(call);
  follow(on, job);
}

void perform(const gpu_call& call, const bincount_plan& job) {
  gpu_executor on(call);
  follow(on, job);
}

void perform(const gpu_call& call, const bin_labels_job& job) {
  gpu_executor on(call);
  follow(on, job);
}

void perform(const gpu_call& call, const weighted_histogram_plan& job) {
  gpu_executor on(call);
  follow(on, job);
}

void perform(const gpu_call& call, const quantiles_job& job) {
  gpu_executor on(call);
  follow(on, job);
}

void perform(const gpu_call& call, const equalize_job& job) {
  gpu_executor on(call);
  follow(on, job);
}

}  // namespace upsweep::detail

// Compiles the recipes for the GPU.

#include "algorithms/cdf/cdf_recipe.hpp"
#include "algorithms/histogram/histogram_recipe.hpp"
#include "algorithms/sparse/sparse_recipe.hpp"
#include "gpu/gpu_executor.cuh"
#include "recipes/list.hpp"

namespace upsweep::detail {

template <class Job>
void execute(const gpu_call& call, const Job& job) {
  gpu_executor on(call);
  follow(on, job);
}

UPSWEEP_INSTANTIATE_RECIPES(gpu_call);

}  // namespace upsweep::detail

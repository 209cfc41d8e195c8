// Compiles the recipe for cdf for the GPU.

#include "algorithms/cdf/cdf_recipe.hpp"
#include "gpu/gpu_executor.cuh"

namespace upsweep::detail {

void perform(const gpu_call& call, const cdf_plan& job) {
  gpu_executor on(call);
  follow(on, job);
}

}  // namespace upsweep::detail

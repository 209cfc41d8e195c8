// Compiles the recipes for the GPU.

#include "cuda/executor.cuh"
#include "recipes/cdf.hpp"
#include "recipes/histogram.hpp"
#include "recipes/list.hpp"
#include "recipes/sparse.hpp"

namespace upsweep::detail {

template <class Job>
void execute(const gpu_call& call, const Job& job) {
  gpu_executor on(call);
  follow(on, job);
}

UPSWEEP_INSTANTIATE_RECIPES(gpu_call);

}  // namespace upsweep::detail

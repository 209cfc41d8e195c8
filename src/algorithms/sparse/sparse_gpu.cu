// Compiles the recipes for offsets for the GPU.

#include "algorithms/sparse/sparse_recipe.hpp"
#include "gpu/gpu_executor.cuh"

namespace upsweep::detail {

void perform(const gpu_call& call, const offsets_job& job) {
  gpu_executor on(call);
  follow(on, job);
}

void perform(const gpu_call& call, const pack_job& job) {
  gpu_executor on(call);
  follow(on, job);
}

void perform(const gpu_call& call, const expand_job& job) {
  gpu_executor on(call);
  follow(on, job);
}

void perform(const gpu_call& call, const csr_job& job) {
  gpu_executor on(call);
  follow(on, job);
}

}  // namespace upsweep::detail

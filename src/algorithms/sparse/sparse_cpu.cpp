// Compiles the recipes for offsets for the CPU.

#include "algorithms/sparse/sparse_recipe.hpp"
#include "simd/cpu_executor.hpp"

namespace upsweep::detail {

void perform(const cpu_call& call, const offsets_job& job) {
  cpu_executor on(call);
  follow(on, job);
}

void perform(const cpu_call& call, const pack_job& job) {
  cpu_executor on(call);
  follow(on, job);
}

void perform(const cpu_call& call, const expand_job& job) {
  cpu_executor on(call);
  follow(on, job);
}

void perform(const cpu_call& call, const csr_job& job) {
  cpu_executor on(call);
  follow(on, job);
}

}  // namespace upsweep::detail

// Compiles the recipes for the CPU.

#include "algorithms/cdf/cdf_recipe.hpp"
#include "algorithms/histogram/histogram_recipe.hpp"
#include "algorithms/sparse/sparse_recipe.hpp"
#include "recipes/list.hpp"
#include "simd/cpu_executor.hpp"

namespace upsweep::detail {

template <class Job>
void execute(const cpu_call& call, const Job& job) {
  cpu_executor on(call);
  follow(on, job);
}

UPSWEEP_INSTANTIATE_RECIPES(cpu_call);

}  // namespace upsweep::detail

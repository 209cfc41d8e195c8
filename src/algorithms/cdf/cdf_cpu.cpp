// Compiles the recipe for cdf for the CPU.

#include "algorithms/cdf/cdf_recipe.hpp"
#include "simd/cpu_executor.hpp"

namespace upsweep::detail {

void perform(const cpu_call& call, const cdf_plan& job) {
  cpu_executor on(call);
  follow(on, job);
}

}  // namespace upsweep::detail

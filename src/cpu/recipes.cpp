// Compiles the recipes for the CPU.

#include "cpu/executor.hpp"
#include "recipes/cdf.hpp"
#include "recipes/histogram.hpp"
#include "recipes/list.hpp"
#include "recipes/sparse.hpp"

namespace upsweep::detail {

template <class Job>
void execute(const cpu_call& call, const Job& job) {
  cpu_executor on(call);
  follow(on, job);
}

UPSWEEP_INSTANTIATE_RECIPES(cpu_call);

}  // namespace upsweep::detail

// A cdf on the GPU: a kernel of its own for float and double weights, and the recipe for the others.

#include <cstddef>
#include <optional>

#include "algorithms/cdf/cdf_kernel.cuh"
#include "algorithms/cdf/cdf_recipe.hpp"
#include "gpu/gpu_executor.cuh"
#include "upsweep/detail/abi/data_check.hpp"

namespace upsweep::detail {
namespace {

/// Queues the job if the weights are of the output's type, and says whether it did.
template <class T>
bool try_cdf_kernel(const gpu_call& call, const cdf_plan& job) {
  if (job.weights.type != dtype_of<T> || job.out.type != dtype_of<T>) return false;
  constexpr auto kernel = cdf_kernel<T>;
  const gpu_device device = current_gpu(call.function);
  std::optional<axis_plan> plan =
      plan_axis({call.function, dense_lines(job.shape), emit::inclusive},
                {.accumulator = dtype_of<T>, .input = job.weights.input(), .output = job.out.output()},
                device, {sizeof(T), sizeof(T), sizeof(T), sizeof(T), true});
  if (!plan || !axis_scratch<T>::can_hold(*plan)) return false;

  const bool takes_two_passes = job.normalizes && plan->looks_back();
  const gpu_scratch totals(
      call.function, call.policy,
      takes_two_passes ? std::size_t{plan->abreast} * plan->shapes[0].lines * sizeof(T) : 0);
  const axis_scratch<T> scratch(call.function, call.policy, device, *plan, 2);
  cdf_pass<T> pass{.tickets = scratch.tickets(),
                   .sums = scratch.board(0),
                   .maxima = scratch.template board<unsigned_like_t<T>>(1),
                   .totals = static_cast<T*>(totals.data()),
                   .status = call.policy.status(),
                   .normalizes = job.normalizes,
                   .writes = !takes_two_passes,
                   .hopper = device.hopper && built_for_hopper<kernel>(call.function, device)};
  const auto run = [&] {
    launch(call.function, call.policy, kernel, plan->blocks, plan->shared_bytes, pass.hopper, *plan, pass);
  };
  run();
  if (takes_two_passes) {
    data_check::end(call.policy);
    pass.status = nullptr;
    pass.tickets = nullptr;
    pass.writes = true;
    plan->prefetch_tiles = 0;
    run();
  }
  return true;
}

}  // namespace

void perform(const gpu_call& call, const cdf_plan& job) {
  if (try_cdf_kernel<float>(call, job) || try_cdf_kernel<double>(call, job)) return;
  gpu_executor on(call);
  follow(on, job);
}

}  // namespace upsweep::detail

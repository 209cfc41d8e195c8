// The last step of every execute(): from a job that has been checked to a back end.
#pragma once

#include "arrays/array_checks.hpp"
#include "upsweep/detail/abi/gpu_runtime.hpp"

namespace upsweep::detail {

/// Calls work(call), or throws gpu_error. A build without CUDA never compiles a generic `work`, so no
/// algorithm needs a stub for it.
template <class Work>
void on_gpu(const gpu_call& call, [[maybe_unused]] Work work) {
  current_gpu(call.function);
  if constexpr (UPSWEEP_HAS_CUDA) work(call);
}

/// Calls work(cpu_call) or work(gpu_call).
template <class Work>
void on_back_end(const call_site& where, Work work) {
  if (where.only_checks) return;
  if (!where.is_gpu) return work(where.on_cpu());
  if (where.policy.status() != nullptr) require_reachable(where, "the status word", where.policy.status());
  on_gpu(where.on_gpu(), work);
}

/// Each algorithm has a perform(call, plan) for either kind of call. A job with no work ends
/// here, once it is known that its back end exists.
template <class Plan>
void dispatch(const call_site& where, const Plan& plan, bool has_work = true) {
  on_back_end(where, [&](const auto& call) {
    if (has_work) perform(call, plan);
  });
}

}  // namespace upsweep::detail

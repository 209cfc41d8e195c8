// The frame around every function of upsweep.h: no exception leaves it, and ranks fail together.
#pragma once

#include <functional>

#include "c/c_arguments.hpp"
#include "upsweep/detail/abi/shards.hpp"

namespace upsweep::detail::c {

/// Where a function of C runs.
struct call {
  /// Executes a job, on this rank's shard if there are ranks.
  void run(const auto& job) const { ranks != nullptr ? execute(where, job, *ranks) : execute(where, job); }

  /// For a function that has no form across ranks.
  void require_no_ranks() const {
    if (ranks != nullptr) fail(function, "the policy has ranks, but this function has no form across ranks");
  }

  const char* function;
  call_site where;
  collective_call* ranks;  // null for none
};

/// In a handler: makes the exception this thread's last error, and returns its status.
upsweep_status status_of_exception(const char* function) noexcept;

/// Calls `body` on every one of the ranks, as collective_call::run does.
void on_every_rank(const char* function, const upsweep_ranks& ranks,
                   const std::function<void(collective_call&)>& body);

/// Calls body(call).
template <class Body>
upsweep_status guarded(const char* function, const upsweep_policy* given, Body body) noexcept {
  static constexpr upsweep_policy calling_thread{};
  const upsweep_policy& policy = given != nullptr ? *given : calling_thread;
  const auto run = [&](collective_call* ranks) { body(call{function, site_of(function, policy), ranks}); };
  try {
    require_unused(function, "policy", policy.reserved);  // before its ranks are trusted
    if (policy.ranks == nullptr) {
      run(nullptr);
    } else {
      on_every_rank(function, *policy.ranks, [&](collective_call& ranks) { run(&ranks); });
    }
    return UPSWEEP_OK;
  } catch (...) {
    return status_of_exception(function);
  }
}

}  // namespace upsweep::detail::c

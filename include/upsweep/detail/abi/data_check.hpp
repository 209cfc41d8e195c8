// Lets a caller throw a GPU call's errors in the data while the rest of that call still runs. The host then
// prepares its next call meanwhile, and the GPU does not idle between the two.
#pragma once

#include "upsweep/detail/abi/gpu_runtime.hpp"

struct CUevent_st;

namespace upsweep::detail {

/// A status word for one call by this thread.
class UPSWEEP_API data_check {
 public:
  data_check(const char* function, const gpu& policy);
  data_check(const data_check&) = delete;
  data_check& operator=(const data_check&) = delete;
  ~data_check();  // NOLINT(performance-trivially-destructible): only without CUDA

  /// The policy to make the call with.
  [[nodiscard]] gpu policy() const { return policy_.status(static_cast<gpu_status*>(word_.data())); }

  /// By the call: nothing that it queues from here on records a fault. It does nothing for a user's own word.
  static void end(const gpu& policy);

  /// Waits for that point, or for the whole call if it has marked none. Copies under the policy that this
  /// returns wait for nothing more.
  static gpu wait(const gpu& policy);

  /// Waits likewise, and throws std::invalid_argument if the word shows a fault.
  void report_faults() const;

 private:
  const char* function_;
  gpu policy_;
  gpu_scratch word_;
  CUevent_st* ended_ = nullptr;
  data_check* outer_ = nullptr;  // an allocator may run code that makes another call
};

}  // namespace upsweep::detail

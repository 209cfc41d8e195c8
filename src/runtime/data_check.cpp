#include "upsweep/detail/abi/data_check.hpp"

#include <cuda_runtime_api.h>

#include <cstdint>
#include <utility>

#include "runtime/devices.hpp"
#include "upsweep/detail/cuda/check.cuh"

namespace upsweep::detail {
namespace {

thread_local data_check* innermost = nullptr;

}  // namespace

data_check::data_check(const char* function, const gpu& policy)
    : function_(function), policy_(policy), word_(function, policy, sizeof(gpu_status)) {
  word_.clear();
  outer_ = std::exchange(innermost, this);
}

data_check::~data_check() {
  innermost = outer_;
  if (ended_ != nullptr) (void)cudaEventDestroy(ended_);
}

void data_check::end(const gpu& policy) {
  if (innermost == nullptr || innermost->word_.data() != policy.status()) return;
  data_check& own = *innermost;
  if (own.ended_ == nullptr)
    check_cuda(own.function_, "create an event",
               cudaEventCreateWithFlags(&own.ended_, cudaEventDisableTiming));
  check_cuda(own.function_, "record an event", cudaEventRecord(own.ended_, policy.stream()));
}

gpu data_check::wait(const gpu& policy) {
  if (innermost == nullptr || innermost->word_.data() != policy.status() || innermost->ended_ == nullptr)
    return policy;
  check_cuda(innermost->function_, "wait for the stream", cudaEventSynchronize(innermost->ended_));
  return gpu(side_stream(innermost->function_));
}

void data_check::report_faults() const {
  std::uint64_t word = 0;
  copy_and_wait(function_, wait(policy()), &word, word_.data(), sizeof(word));
  if (word != 0) report(function_, word);
}

}  // namespace upsweep::detail

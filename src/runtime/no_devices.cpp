// The GPU runtime of a build without CUDA. Programs link either way, and learn why at run time.

#include <cstddef>

#include "upsweep/detail/abi/data_check.hpp"
#include "upsweep/detail/abi/gpu_runtime.hpp"
#include "upsweep/error.hpp"

namespace upsweep {
namespace detail {
namespace {

[[noreturn]] void absent(const char* function) {
  fail<gpu_error>(function, "could not find a GPU: this build of upsweep has no CUDA back end");
}

}  // namespace

gpu_device current_gpu(const char* function) { absent(function); }
int exchange_current_gpu(const char* function, int /*index*/) { absent(function); }
bool is_capturing(const char* function, const gpu& /*policy*/) { absent(function); }
void require_kernels(const char* function) { absent(function); }
void use_hopper_features(bool /*enabled*/) {}
void use_memory_pools(bool /*enabled*/) {}
void use_shared_bytes(unsigned /*most*/) {}
void require_gpu_access(const char* function, const char* /*argument*/, const void* /*address*/) {
  absent(function);
}
void require_no_capture(const char* function, const gpu& /*policy*/, const char* /*consequence*/) {
  absent(function);
}

gpu_scratch::gpu_scratch(const char* function, const gpu& policy, std::size_t bytes)
    : function_(function), policy_(policy), bytes_(bytes) {
  (void)is_pooled_;
  absent(function);
}

gpu_scratch::~gpu_scratch() = default;

void gpu_scratch::clear() const { absent(function_); }

data_check::data_check(const char* function, const gpu& policy)
    : function_(function), policy_(policy), word_(function, policy, 0) {
  (void)ended_, (void)outer_;
}

data_check::~data_check() = default;

gpu data_check::wait(const gpu& policy) { return policy; }
void data_check::report_faults() const { absent(function_); }

void copy_and_wait(const char* function, const gpu& /*policy*/, void* /*to*/, const void* /*from*/,
                   std::size_t /*bytes*/) {
  absent(function);
}

}  // namespace detail

void synchronize(const gpu& /*policy*/) { detail::absent("synchronize"); }
bool gpu_available() noexcept { return false; }

}  // namespace upsweep

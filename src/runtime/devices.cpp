// What the library keeps for each GPU: its description and its pool of scratch memory.

#include "runtime/devices.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "runtime/any_kernel.hpp"
#include "upsweep/detail/abi/gpu_runtime.hpp"
#include "upsweep/detail/cuda/check.cuh"
#include "upsweep/error.hpp"

namespace upsweep {
namespace detail {
namespace {

constexpr int oldest_architecture = 75;
constexpr std::uint64_t pool_keeps_bytes = std::uint64_t{64} << 20;

std::atomic<bool> hopper_features = true;
std::atomic<bool> memory_pools = true;
std::atomic<unsigned> most_shared_bytes = ~0U;

struct device_state {
  std::once_flag opened;
  gpu_device description{};
  bool reads_pageable_memory = false;
  cudaMemPool_t pool = nullptr;  // null if the GPU has none, as a virtual one may not
  std::once_flag made_side_stream;
  cudaStream_t side_stream = nullptr;
};

// The first call may come while a graph is being captured, when CUDA forbids creating a pool.
class relaxed_capture {
 public:
  relaxed_capture() { (void)cudaThreadExchangeStreamCaptureMode(&mode_); }
  relaxed_capture(const relaxed_capture&) = delete;
  relaxed_capture& operator=(const relaxed_capture&) = delete;
  ~relaxed_capture() { (void)cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

cudaMemPool_t create_pool(const char* function, int device) {
  const relaxed_capture relaxed;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {.type = cudaMemLocationTypeDevice, .id = device};
  cudaMemPool_t pool = nullptr;
  check_cuda(function, "create a memory pool", cudaMemPoolCreate(&pool, &properties));

  // By default a pool gives its memory back at every synchronisation, and may make one stream wait
  // for another in order to reuse a block.
  std::uint64_t keep = pool_keeps_bytes;
  int may_wait = 0;
  check_cuda(function, "set up a memory pool",
             cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
  check_cuda(function, "set up a memory pool",
             cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &may_wait));
  return pool;
}

void open(const char* function, int index, device_state& state) {
  const auto query = [&](cudaDeviceAttr attribute) {
    int value = 0;
    check_cuda(function, "query the GPU", cudaDeviceGetAttribute(&value, attribute, index));
    return value;
  };
  const int architecture =
      10 * query(cudaDevAttrComputeCapabilityMajor) + query(cudaDevAttrComputeCapabilityMinor);
  if (architecture < oldest_architecture) {
    fail<gpu_error>(function, "GPU %d is sm_%d, but sm_%d or newer is needed", index, architecture,
                    oldest_architecture);
  }
  state.description = {.index = index,
                       .multiprocessors = static_cast<unsigned>(query(cudaDevAttrMultiProcessorCount)),
                       .shared_bytes = static_cast<unsigned>(query(cudaDevAttrMaxSharedMemoryPerBlockOptin)),
                       .hopper = architecture >= 90};
  state.reads_pageable_memory = query(cudaDevAttrPageableMemoryAccess) != 0;
  if (query(cudaDevAttrMemoryPoolsSupported) != 0) state.pool = create_pool(function, index);
}

device_state& current_state(const char* function) {
  int index = 0;
  check_cuda(function, "find a GPU", cudaGetDevice(&index));
  // Never destroyed, so that static destructors may still call us.
  static auto& states = *[&] {
    int count = 0;
    check_cuda(function, "find a GPU", cudaGetDeviceCount(&count));
    return new std::vector<device_state>(static_cast<std::size_t>(count));
  }();
  device_state& state = states[static_cast<std::size_t>(index)];
  std::call_once(state.opened, open, function, index, state);
  return state;
}

}  // namespace

gpu_device current_gpu(const char* function) {
  gpu_device device = current_state(function).description;
  device.hopper = device.hopper && hopper_features.load(std::memory_order_relaxed);
  device.shared_bytes = std::min(device.shared_bytes, most_shared_bytes.load(std::memory_order_relaxed));
  return device;
}

gpu_stream side_stream(const char* function) {
  device_state& state = current_state(function);
  std::call_once(state.made_side_stream, [&] {
    check_cuda(function, "create a stream",
               cudaStreamCreateWithFlags(&state.side_stream, cudaStreamNonBlocking));
  });
  return state.side_stream;
}

int exchange_current_gpu(const char* function, int index) {
  int previous = 0;
  check_cuda(function, "find a GPU", cudaGetDevice(&previous));
  if (previous != index) check_cuda(function, "select a GPU", cudaSetDevice(index));
  return previous;
}

void require_kernels(const char* function) {
  (void)current_state(function);
  const relaxed_capture relaxed;
  cudaFuncAttributes attributes{};
  check_cuda(function, "load the kernels, which were built for other GPUs or need a newer driver",
             cudaFuncGetAttributes(&attributes, any_kernel()));
}

void use_hopper_features(bool enabled) { hopper_features = enabled; }
void use_memory_pools(bool enabled) { memory_pools = enabled; }
void use_shared_bytes(unsigned most) { most_shared_bytes = most; }

void require_gpu_access(const char* function, const char* argument, const void* address) {
  const device_state& state = current_state(function);
  if (address == nullptr) fail(function, "%s is a null pointer", argument);
  cudaPointerAttributes attributes{};
  check_cuda(function, "look up a pointer", cudaPointerGetAttributes(&attributes, address));
  if (attributes.type == cudaMemoryTypeUnregistered) {
    if (state.reads_pageable_memory) return;
    fail(function, "%s (%p) is host memory that the GPU cannot reach; use cudaMalloc, or a CPU policy",
         argument, address);
  }
  if (attributes.devicePointer == nullptr) {
    // A new thread has no context to reach it from until it makes a call that needs one, such as this.
    const relaxed_capture relaxed;
    check_cuda(function, "use the GPU from this thread", cudaFree(nullptr));
    check_cuda(function, "look up a pointer", cudaPointerGetAttributes(&attributes, address));
  }
  if (attributes.devicePointer == nullptr) {
    fail(function, "%s (%p) belongs to GPU %d, which the current GPU %d cannot reach", argument, address,
         attributes.device, state.description.index);
  }
}

bool is_capturing(const char* function, const gpu& policy) {
  (void)current_state(function);
  cudaStreamCaptureStatus status{};
  check_cuda(function, "query the stream", cudaStreamIsCapturing(policy.stream(), &status));
  return status != cudaStreamCaptureStatusNone;
}

void require_no_capture(const char* function, const gpu& policy, const char* consequence) {
  if (is_capturing(function, policy)) {
    fail(function, "stream %p is being captured, so %s", static_cast<void*>(policy.stream()), consequence);
  }
}

gpu_scratch::gpu_scratch(const char* function, const gpu& policy, std::size_t bytes)
    : function_(function), policy_(policy), bytes_(bytes) {
  if (bytes == 0) return;
  if (policy.allocator() != nullptr) {
    data_ = policy.allocator()->allocate(bytes, policy.stream());
    if (data_ == nullptr)
      fail<out_of_memory>(function, "the allocator has no memory for %zu bytes of GPU scratch", bytes);
    return;
  }
  auto* const pool = memory_pools ? current_state(function).pool : nullptr;
  is_pooled_ = pool != nullptr;
  if (!is_pooled_)
    require_no_capture(function, policy, "a GPU without memory pools needs an allocator in the policy");
  const cudaError_t status =
      is_pooled_ ? cudaMallocFromPoolAsync(&data_, bytes, pool, policy.stream()) : cudaMalloc(&data_, bytes);
  if (status == cudaErrorMemoryAllocation) {
    (void)cudaGetLastError();
    fail<out_of_memory>(function, "the GPU has no memory for %zu bytes of scratch", bytes);
  }
  check_cuda(function, "allocate scratch memory", status);
}

gpu_scratch::~gpu_scratch() {
  if (data_ == nullptr) return;
  if (policy_.allocator() != nullptr) {
    policy_.allocator()->deallocate(data_, bytes_, policy_.stream());
  } else if (is_pooled_) {
    (void)cudaFreeAsync(data_, policy_.stream());
  } else {
    (void)cudaStreamSynchronize(policy_.stream());
    (void)cudaFree(data_);
  }
}

void gpu_scratch::clear() const {
  check_cuda(function_, "clear memory", cudaMemsetAsync(data_, 0, bytes_, policy_.stream()));
}

void copy_and_wait(const char* function, const gpu& policy, void* to, const void* from, std::size_t bytes) {
  check_cuda(function, "copy to or from the host",
             cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, policy.stream()));
  check_cuda(function, "wait for the stream", cudaStreamSynchronize(policy.stream()));
}

}  // namespace detail

void synchronize(const gpu& policy) {
  constexpr const char* function = "synchronize";
  detail::require_no_capture(function, policy);
  gpu_status seen;
  if (policy.status() == nullptr) {
    detail::check_cuda(function, "wait for the stream", cudaStreamSynchronize(policy.stream()));
    return;
  }
  detail::require_gpu_access(function, "the status word", policy.status());
  detail::copy_and_wait(function, policy, &seen, policy.status(), sizeof(seen));
  if (seen.ok()) return;
  detail::check_cuda(function, "clear the status word",
                     cudaMemsetAsync(policy.status(), 0, sizeof(seen), policy.stream()));
  detail::check_cuda(function, "clear the status word", cudaStreamSynchronize(policy.stream()));
  seen.check();
}

bool gpu_available() noexcept {
  try {
    detail::require_kernels("gpu_available");
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace upsweep

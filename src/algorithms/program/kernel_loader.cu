#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <mutex>
#include <string>
#include <unordered_map>

#include "algorithms/program/kernel_loader.hpp"
#include "upsweep/detail/cuda/check.cuh"

namespace upsweep::detail {
namespace {

/// The library must load where there is no driver, so it is not linked to one. By now the runtime has loaded
/// it.
template <class Function>
Function* driver_function(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  return reinterpret_cast<Function*>(dlsym(driver, name));
}

#define UPSWEEP_DRIVER(name)                                           \
  [] {                                                                 \
    static auto* const found = driver_function<decltype(name)>(#name); \
    return found;                                                      \
  }()

void check_driver(const char* function, const char* action, CUresult status) {
  if (status == CUDA_SUCCESS) return;
  const char* cause = "an unknown error";
  UPSWEEP_DRIVER(cuGetErrorString)(status, &cause);
  fail<gpu_error>(function, "could not %s: %s", action, cause);
}

int architecture_of(const char* function, const gpu_device& device) {
  const auto query = [&](cudaDeviceAttr attribute) {
    int value = 0;
    check_cuda(function, "query the GPU", cudaDeviceGetAttribute(&value, attribute, device.index));
    return value;
  };
  return 10 * query(cudaDevAttrComputeCapabilityMajor) + query(cudaDevAttrComputeCapabilityMinor);
}

CUfunction load_program(const char* function, const gpu_device& device, const program_job& job,
                        std::string_view tiling) {
  CUmodule module = nullptr;
  const auto load = [&](bool afresh) {
    const std::string cubin =
        job.compile(function, job.code, tiling, architecture_of(function, device), afresh);
    return UPSWEEP_DRIVER(cuModuleLoadData)(&module, cubin.data());
  };
  // The cache may have it from another NVRTC, which is too new for this driver.
  if (load(false) != CUDA_SUCCESS) check_driver(function, "load the operator's kernel", load(true));

  CUfunction kernel = nullptr;
  int static_bytes = 0;
  check_driver(function, "find the operator's kernel",
               UPSWEEP_DRIVER(cuModuleGetFunction)(&kernel, module, "program_kernel"));
  check_driver(
      function, "query the operator's kernel",
      UPSWEEP_DRIVER(cuFuncGetAttribute)(&static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel));
  check_driver(function, "reserve shared memory",
               UPSWEEP_DRIVER(cuFuncSetAttribute)(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                                  static_cast<int>(device.shared_bytes) - static_bytes));
  return kernel;
}

}  // namespace

program_kernel::program_kernel(const char* function, const gpu_device& device, const program_job& job,
                               std::string_view tiling)
    : function_(function) {
  // The driver acts on the thread's context, and a new thread has none.
  check_cuda(function, "select a GPU", cudaSetDevice(device.index));

  static std::mutex mutex;
  static auto& loaded = *new std::unordered_map<std::string, CUfunction>;  // never destroyed
  std::string key = std::to_string(device.index);
  key.append(tiling).append(reinterpret_cast<const char*>(job.code.data()), job.code.size());
  std::unique_lock lock(mutex);
  auto found = loaded.find(key);
  if (found == loaded.end()) {
    lock.unlock();  // the compiler takes a while, and Python's lock
    CUfunction fresh = load_program(function, device, job, tiling);
    lock.lock();
    found = loaded.emplace(std::move(key), fresh).first;
  }
  kernel_ = found->second;
}

void program_kernel::launch(const gpu& policy, unsigned blocks, unsigned threads, unsigned shared_bytes,
                            void* argument) const {
  check_driver(function_, "launch a kernel",
               UPSWEEP_DRIVER(cuLaunchKernel)(kernel_, blocks, 1, 1, threads, 1, 1, shared_bytes,
                                              policy.stream(), &argument, nullptr));
}

#undef UPSWEEP_DRIVER

}  // namespace upsweep::detail

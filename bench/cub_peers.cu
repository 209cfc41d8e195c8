// Compiled once for each release of CUB, with RELEASE as the name of the function to define.

#include <cstddef>
#include <cstdint>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/version.cuh>
#include <type_traits>

#include "cub_peers.hpp"
#include "cub_scratch.cuh"

#if CUB_VERSION >= 300500
#include <cub/device/device_segmented_scan.cuh>
#include <cuda/execution>
#include <cuda/memory_resource>
#endif

#pragma nv_diag_suppress 177  // a memory resource has members that only a concept looks at

namespace bench {
namespace {

template <class T>
void scan(const T* in, T* out, std::size_t count, cudaStream_t stream) {
  std::size_t bytes = scratch_bytes;
  check_cub(cub::DeviceScan::InclusiveSum(scratch(), bytes, in, out, static_cast<int>(count), stream));
}

template <class T>
void reduce(const T* in, T* out, std::size_t count, cudaStream_t stream) {
  std::size_t bytes = scratch_bytes;
  check_cub(cub::DeviceReduce::Sum(scratch(), bytes, in, out, static_cast<int>(count), stream));
}

void reduce_segments(const float* in, float* out, const std::int64_t* offsets, std::size_t segments,
                     cudaStream_t stream) {
  std::size_t bytes = scratch_bytes;
  check_cub(cub::DeviceSegmentedReduce::Sum(scratch(), bytes, in, out, static_cast<int>(segments), offsets,
                                            offsets + 1, stream));
}

void scan_by_key(const float* in, float* out, const std::int32_t* keys, std::size_t count,
                 cudaStream_t stream) {
  std::size_t bytes = scratch_bytes;
  check_cub(cub::DeviceScan::InclusiveSumByKey(scratch(), bytes, keys, in, out, static_cast<int>(count),
                                               cuda::std::equal_to<>{}, stream));
}

#if CUB_VERSION >= 300500
void scan_segments(const float* in, float* out, const std::int64_t* offsets, std::size_t segments,
                   cudaStream_t stream) {
  std::size_t bytes = scratch_bytes;
  check_cub(cub::DeviceSegmentedScan::InclusiveSegmentedSum(scratch(), bytes, in, out, offsets, offsets + 1,
                                                            static_cast<std::int64_t>(segments), stream));
}

struct fixed_resource {
  static void* allocate_sync(std::size_t /*bytes*/, std::size_t /*alignment*/ = 0) { return scratch(); }
  static void* allocate(cuda::stream_ref /*stream*/, std::size_t /*bytes*/, std::size_t /*alignment*/ = 0) {
    return scratch();
  }
  static void deallocate_sync(void* /*block*/, std::size_t /*bytes*/, std::size_t /*alignment*/ = 0) {}
  static void deallocate(cuda::stream_ref /*stream*/, void* /*block*/, std::size_t /*bytes*/,
                         std::size_t /*alignment*/ = 0) {}
  bool operator==(const fixed_resource& /*other*/) const { return true; }
  friend constexpr void get_property(const fixed_resource& /*self*/,
                                     cuda::mr::device_accessible /*property*/) {}
};

template <class T>
void run_to_run_scan(const T* in, T* out, std::size_t count, cudaStream_t stream) {
  const cuda::std::execution::env environment{
      cuda::execution::require(cuda::execution::determinism::run_to_run), cuda::stream_ref{stream},
      cuda::std::execution::prop{cuda::mr::get_memory_resource, fixed_resource{}}};
  check_cub(cub::DeviceScan::InclusiveSum(in, out, static_cast<int>(count), environment));
}
#endif

}  // namespace

template <class T>
cub_peers<T> RELEASE() {
  cub_peers<T> peers{.version = CUB_VERSION, .scan = scan<T>, .reduce = reduce<T>};
  peers.segments.reduce = reduce_segments;
  peers.segments.scan_by_key = scan_by_key;
#if CUB_VERSION >= 300500
  peers.segments.scan = scan_segments;
  if constexpr (std::is_floating_point_v<T>) peers.run_to_run_scan = run_to_run_scan<T>;
#endif
  return peers;
}

template cub_peers<float> RELEASE();
template cub_peers<double> RELEASE();
template cub_peers<std::int32_t> RELEASE();
template cub_peers<std::int64_t> RELEASE();

}  // namespace bench

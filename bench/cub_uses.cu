// Compiled once for each release of CUB, as cub_peers.cu is.

#include <cstddef>
#include <cstdint>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>

#include "cub_peers.hpp"
#include "cub_scratch.cuh"

#define JOINED(a, b) a##b
#define USES_OF(release) JOINED(release, _uses)

namespace bench {
namespace {

struct below_half {
  __device__ bool operator()(float value) const { return value < 0.5F; }
};

void select(const float* in, float* out, std::uint64_t* found, std::size_t count, const std::uint8_t* mask,
            cudaStream_t stream) {
  std::size_t bytes = scratch_bytes;
  const auto items = static_cast<int>(count);
  check_cub(mask != nullptr
                ? cub::DeviceSelect::Flagged(scratch(), bytes, in, mask, out, found, items, stream)
                : cub::DeviceSelect::If(scratch(), bytes, in, out, found, items, below_half{}, stream));
}

void sort(const std::uint32_t* keys, std::uint32_t* sorted_keys, const std::uint32_t* values,
          std::uint32_t* sorted_values, std::size_t count, cudaStream_t stream) {
  std::size_t bytes = scratch_bytes;
  const auto items = static_cast<int>(count);
  check_cub(values != nullptr
                ? cub::DeviceRadixSort::SortPairs(scratch(), bytes, keys, sorted_keys, values, sorted_values,
                                                  items, 0, 32, stream)
                : cub::DeviceRadixSort::SortKeys(scratch(), bytes, keys, sorted_keys, items, 0, 32, stream));
}

void histogram(const float* in, int* counts, std::size_t count, cudaStream_t stream) {
  std::size_t bytes = scratch_bytes;
  check_cub(cub::DeviceHistogram::HistogramEven(scratch(), bytes, in, counts, 257, 0.0F, 1.0F,
                                                static_cast<int>(count), stream));
}

}  // namespace

cub_use_peers USES_OF(RELEASE)() { return {select, sort, histogram}; }

}  // namespace bench

// Reads an array at the speed of memory, in no particular order.
#pragma once

#include <cstdint>
#include <cstring>

#include "upsweep/detail/collective/registers.cuh"
#include "upsweep/detail/cuda/gpu_tuning.cuh"

namespace upsweep::detail {

/// Calls visit(item, index) for the share of one of `threads` threads.
template <class T, class Visit>
UPSWEEP_DEVICE void stream_items(const T* array, std::int64_t count, unsigned thread, unsigned threads,
                                 Visit visit) {
  constexpr unsigned each = gpu_tuning::vector_bytes / sizeof(T);
  constexpr unsigned batch = sizeof(T) >= 4 ? 4 : 1;  // loads in flight
  const auto head =
      min(count, static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(array) / sizeof(T) % each));
  const std::int64_t size = (count - head) / each;
  if (const std::int64_t i = thread < head ? thread : thread + size * each; i < count) visit(array[i], i);

  const auto* vectors = reinterpret_cast<const uint4*>(array + head);
#pragma unroll 1
  for (std::int64_t first = thread; first < size; first += std::int64_t{batch} * threads) {
    items<uint4, batch> held;
#pragma unroll
    for (unsigned k = 0; k < batch; ++k) held[k] = vectors[min(first + k * threads, size - 1)];
#pragma unroll
    for (unsigned k = 0; k < batch; ++k) {
      if (first + k * threads >= size) return;
      items<T, each> values;
      memcpy(static_cast<void*>(&values), &held[k], sizeof(values));
#pragma unroll
      for (unsigned i = 0; i < each; ++i) visit(values[i], head + (first + k * threads) * each + i);
    }
  }
}

}  // namespace upsweep::detail

// Counts values by bin: each block in shared memory if the bins fit there, and else all in global memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "algorithms/histogram/binners.hpp"
#include "gpu/gpu_executor.cuh"
#include "gpu/stream_items.cuh"
#include "upsweep/detail/cuda/segment_marks.cuh"

namespace upsweep::detail {

template <bool IsShared, class Binner>
__global__ void __launch_bounds__(gpu_tuning::histogram_threads, 2)
    histogram_kernel(const typename Binner::element* values, std::int64_t size, const Binner binner,
                     unsigned long long* counts, gpu_status* status) {
  extern __shared__ unsigned tallies[];  // one more than there are bins
  const auto for_each_bin = [&](auto visit) {
    repeat_search<Binner> search(binner);
    stream_items(values, size, blockIdx.x * blockDim.x + threadIdx.x, gridDim.x * blockDim.x,
                 [&](auto value, [[maybe_unused]] std::int64_t index) {
                   unsigned bin = binner.guess(value);
                   if (bin >= unsure) {
                     bin = search(binner, value, bin ^ unsure);
                     if constexpr (Binner::refuses_others) record_fault(status, binner.kind, index);
                   }
                   visit(bin);
                 });
  };
  const auto add = [&](unsigned bin, unsigned count) {
    if (count != 0 && bin != binner.bins) atomicAdd(counts + bin, count);
  };
  if constexpr (IsShared) {
    for (unsigned bin = threadIdx.x; bin < binner.bins; bin += blockDim.x) tallies[bin] = 0;
    __syncthreads();
    for_each_bin([&](unsigned bin) { atomicAdd(tallies + bin, 1U); });
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < binner.bins; bin += blockDim.x) add(bin, tallies[bin]);
  } else {
    // A run of one bin is added at once, or equal values would queue for a single address.
    twin<unsigned> run{};
    for_each_bin([&](unsigned bin) {
      if (bin != run.first) add(run.first, run.second), run = {bin, 0};
      ++run.second;
    });
    add(run.first, run.second);
  }
}

template <class Binner>
void count_bins(const gpu_executor& on, const any_array& array, const Binner& binner, std::uint64_t* counts) {
  const gpu_call& call = on.call();
  const gpu_device device = current_gpu(call.function);
  const auto* const values = array.as<const typename Binner::element>();
  const std::int64_t size = array.size;
  constexpr unsigned threads = gpu_tuning::histogram_threads;
  if (binner.bins != 0)
    check_cuda(call.function, "clear the counts",
               cudaMemsetAsync(counts, 0, binner.bins * sizeof(*counts), call.policy.stream()));
  if (size == 0) return;
  const std::size_t shared_bytes = (std::size_t{binner.bins} + 1) * sizeof(unsigned);
  const bool is_shared = shared_bytes <= device.shared_bytes;
  // A block must be worth adding up its tallies, and too small for them to overflow.
  const std::int64_t worth = size / std::max<std::int64_t>(16 * threads, is_shared ? binner.bins : 0) + 1;
  const auto blocks =
      static_cast<unsigned>(std::max(std::min<std::int64_t>(worth, 2 * device.multiprocessors), size >> 30));
  launch(call.function, call.policy,
         is_shared ? histogram_kernel<true, Binner> : histogram_kernel<false, Binner>, {blocks, threads},
         is_shared ? shared_bytes : 0, false, values, size, binner,
         reinterpret_cast<unsigned long long*>(counts), call.policy.status());
}

}  // namespace upsweep::detail

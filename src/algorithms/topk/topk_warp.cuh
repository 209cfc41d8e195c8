// Top-k for a k of up to 32, in a warp's registers.
#pragma once

#include <cstdint>

#include "algorithms/topk/topk_lines.cuh"
#include "upsweep/detail/cuda/gpu_tuning.cuh"

namespace upsweep::detail {

/// A warp takes a line, and its lanes hold the least candidates so far, in order. An item that beats the k-th
/// is inserted. On random data that happens about k (1 + ln(n / k)) times.
template <class Word>
__global__ void __launch_bounds__(gpu_tuning::block_threads)
    warp_topk_kernel(const ranked_lines<Word> lines) {
  const std::int64_t line = std::int64_t{blockIdx.x} * gpu_tuning::block_warps + warp_index();
  if (line >= lines.lines) return;
  const line_starts starts = lines.starts_of(line);
  const auto length = static_cast<Word>(lines.length);
  const auto k = static_cast<unsigned>(lines.k);

  candidate<Word> own = no_candidate<Word>;
  candidate<Word> kth = no_candidate<Word>;
  for (Word first = 0; first < length; first += warp_size * gpu_tuning::topk_thread_items) {
    thread_batch<candidate<Word>> batch;
    lines.load(starts, first + lane_index(), warp_size, length, batch);
#pragma unroll
    for (candidate<Word> item : batch) {
      // The best goes first, so that at most k of the 32 enter, even in a line that ascends.
      while (lanes_where(item < kth) != 0) {
        const Word best = warp<>{}.reduce(rank_of<Word>(item), minimum{});
        const unsigned from = first_lane_of(lanes_where(item < kth && rank_of<Word>(item) == best));
        const candidate<Word> entering = shuffle(item, from);
        const candidate<Word> before = shuffle(own, lane_index() - 1);
        if (entering < own) own = lane_index() != 0 && entering < before ? before : entering;
        if (lane_index() == from) item = no_candidate<Word>;
        kth = shuffle(own, k - 1);
      }
    }
  }
  if (lane_index() < k) lines.store(starts, lane_index(), index_of<Word>(own));
}

}  // namespace upsweep::detail

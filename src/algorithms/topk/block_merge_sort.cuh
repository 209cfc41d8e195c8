// Sorts the few thousand winners of a top-k in shared memory.
#pragma once

#include "upsweep/detail/collective/registers.cuh"

namespace upsweep::detail {

inline constexpr unsigned merged_by_a_thread = 4;

/// How many of the first `count` items of the merge of two runs come from the first run.
template <class Key>
UPSWEEP_DEVICE unsigned merge_path(const Key* first, const Key* second, unsigned run, unsigned count) {
  unsigned low = count - min(count, run);
  for (unsigned high = min(count, run); low < high;) {
    const unsigned middle = (low + high) / 2;
    if (first[middle] <= second[count - 1 - middle]) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/// A thread's items of that merge, from the `count`-th on. No key is above `greatest`.
template <class Key>
UPSWEEP_DEVICE void merge_runs(const Key* first, unsigned run, unsigned count, Key greatest,
                               Key (&own)[merged_by_a_thread]) {
  const Key* const second = first + run;
  unsigned i = merge_path(first, second, run, count);
  unsigned j = count - i;
#pragma unroll
  for (Key& key : own) {
    const Key a = i < run ? first[i] : greatest;
    const Key b = j < run ? second[j] : greatest;
    key = a <= b ? a : b;
    a <= b ? ++i : ++j;
  }
}

/// Sorts `count` keys into `padded` places: a power of two, from merged_by_a_thread to that many for each
/// thread.
template <class Key>
UPSWEEP_DEVICE void block_merge_sort(Key* keys, unsigned count, unsigned padded, Key greatest) {
  const unsigned first = threadIdx.x * merged_by_a_thread;
  Key own[merged_by_a_thread];
#pragma unroll
  for (unsigned i = 0; i < merged_by_a_thread; ++i) {
    own[i] = first + i < count ? keys[first + i] : greatest;
#pragma unroll
    for (unsigned j = i; j != 0; --j) {
      const Key a = own[j - 1];
      const Key b = own[j];
      own[j - 1] = a <= b ? a : b;
      own[j] = a <= b ? b : a;
    }
  }
  for (unsigned run = merged_by_a_thread;; run *= 2) {
    if (first < padded) {
#pragma unroll
      for (unsigned i = 0; i < merged_by_a_thread; ++i) keys[first + i] = own[i];
    }
    __syncthreads();
    if (run == padded) return;
    const unsigned within = first & (2 * run - 1);
    if (first < padded) merge_runs(keys + (first - within), run, within, greatest, own);
    __syncthreads();
  }
}

}  // namespace upsweep::detail

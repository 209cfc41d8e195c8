// What the kernels share that give each row to a group of threads. The group reads its row twice, and the
// second time finds it in the cache. That leaves registers for more rows, and lets each pass take the layout
// that suits it.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "recipes/steps.hpp"
#include "upsweep/collectives.cuh"
#include "upsweep/detail/cuda/launch.cuh"
#include "upsweep/detail/cuda/stager.cuh"

namespace upsweep::detail {

template <unsigned Size>
struct row_group {
  static constexpr unsigned threads = Size > gpu_tuning::block_threads ? Size : gpu_tuning::block_threads;
  static constexpr unsigned resident = gpu_tuning::row_threads / threads;

  UPSWEEP_DEVICE static std::int64_t row() {
    return std::int64_t{blockIdx.x} * (threads / Size) + threadIdx.x / Size;
  }

  static grid_shape grid(std::int64_t rows) {
    return {static_cast<unsigned>((rows - 1) / (threads / Size) + 1), threads};
  }
};

/// Calls f(std::integral_constant) with the size of group for rows of that length: one that takes them in
/// two tiles. A lone lane takes only one, since its writes would be scattered.
template <unsigned Size, unsigned... Larger, class F>
void visit_group_size(std::int64_t length, F f) {
  if constexpr (sizeof...(Larger) != 0) {
    if (length > std::int64_t{Size == 1 ? 1 : 2} * Size * gpu_tuning::row_items)
      return visit_group_size<Larger...>(length, f);
  }
  f(std::integral_constant<unsigned, Size>{});
}

template <class F>
void with_group_size(std::int64_t length, F f) {
  visit_group_size<1, 4, 16, 32, 128, 256, 512, 1024>(length, f);
}

inline constexpr std::int64_t longest_grouped_row = 2 * 1024 * gpu_tuning::row_items;

inline bool suits_row_groups(std::int64_t rows, std::int64_t length) {
  return length != 0 && length <= longest_grouped_row && rows >> 31 == 0;
}

template <std::size_t Bytes>
using widest_vector = vector_of<std::min<std::size_t>(Bytes, gpu_tuning::vector_bytes)>;

template <class Vector>
UPSWEEP_DEVICE bool is_aligned_for(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % sizeof(Vector) == 0;
}

template <unsigned N, class Element>
UPSWEEP_DEVICE items<float, N> read_vectors(const Element* aligned) {
  using vector = widest_vector<N * sizeof(Element)>;
  items<vector, N * sizeof(Element) / sizeof(vector)> vectors;
#pragma unroll
  for (unsigned k = 0; k < sizeof(vectors) / sizeof(vector); ++k)
    vectors[k] = reinterpret_cast<const vector*>(aligned)[k];
  items<Element, N> stored;
  memcpy(static_cast<void*>(&stored), &vectors, sizeof(stored));
  items<float, N> values;
#pragma unroll
  for (unsigned i = 0; i < N; ++i) values[i] = convert<float>(stored[i]);
  return values;
}

/// row[first], row[first + 1], ... as floats, with zeros for those outside [0, length).
template <unsigned N, class Element>
UPSWEEP_DEVICE items<float, N> read_run(const Element* row, int first, int length) {
  if (first >= 0 && first + int{N} <= length &&
      is_aligned_for<widest_vector<N * sizeof(Element)>>(row + first))
    return read_vectors<N>(row + first);
  items<float, N> values;
#pragma unroll
  for (int i = 0; i < int{N}; ++i)
    values[i] = static_cast<unsigned>(first + i) < length ? convert<float>(row[first + i]) : 0;
  return values;
}

/// The inverse, for at most one vector.
template <class Element, unsigned N>
UPSWEEP_DEVICE void write_run(Element* row, int first, int length, const items<Element, N>& values) {
  using vector = widest_vector<sizeof(values)>;
  if (first >= 0 && first + int{N} <= length && is_aligned_for<vector>(row + first)) {
    vector bits;
    memcpy(&bits, &values, sizeof(bits));
    ptx::store_streaming(reinterpret_cast<vector*>(row + first), bits);
  } else {
#pragma unroll
    for (int i = 0; i < int{N}; ++i) {
      if (static_cast<unsigned>(first + i) < length) row[first + i] = values[i];
    }
  }
}

/// Calls visit(first, values) for this thread's share of a row, in runs of N that start at `start`. The loads
/// of a batch of runs are in flight together.
template <unsigned Size, unsigned N, class Element, class Visit>
UPSWEEP_DEVICE void for_each_run(const Element* row, int start, int length, Visit visit) {
  constexpr int batch = gpu_tuning::row_items / N;
  constexpr int stride = Size * N;
#pragma unroll 1
  for (int first = start + static_cast<int>(threadIdx.x % Size * N); first < length;
       first += batch * stride) {
    const bool is_aligned = is_aligned_for<widest_vector<N * sizeof(Element)>>(row + first);
    const auto is_plain = [&](int at) { return is_aligned && at >= 0 && at + int{N} <= length; };
    items<items<float, N>, batch> held;
#pragma unroll
    for (int k = 0, at = first; k < batch; ++k, at += stride) {
      if (is_plain(at)) held[k] = read_vectors<N>(row + at);
    }
#pragma unroll
    for (int k = 0, at = first; k < batch; ++k, at += stride) {
      if (is_plain(at)) visit(at, held[k]);
    }
    if (is_plain(first) && is_plain(first + (batch - 1) * stride)) continue;
#pragma unroll 1
    for (int at = first; at < min(length, first + batch * stride); at += stride) {
      if (!is_plain(at)) visit(at, read_run<N>(row, at, length));
    }
  }
}

/// Zero or less: where runs of N must start to be aligned.
template <unsigned N, class Element>
UPSWEEP_DEVICE int aligned_start(const Element* row) {
  return -static_cast<int>(reinterpret_cast<std::uintptr_t>(row) / sizeof(Element) % N);
}

}  // namespace upsweep::detail

#include "cpu_peers.hpp"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_scan.h>
#include <oneapi/tbb/partitioner.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <execution>
#include <functional>
#include <numeric>

#ifndef HWY_COMPILE_ONLY_STATIC
#define HWY_COMPILE_ONLY_STATIC
#endif
#include "hwy/cache_control.h"
#include "hwy/contrib/sort/vqsort.h"
#include "hwy/highway.h"

namespace bench {
namespace {

using range = tbb::blocked_range<std::size_t>;

template <class Copy>
void on_all_cores(const void* in, void* out, std::size_t bytes, Copy copy) {
  const auto part = [&](const range& r) {
    copy(static_cast<const std::uint8_t*>(in) + r.begin(), static_cast<std::uint8_t*>(out) + r.begin(),
         r.size());
  };
  tbb::parallel_for(range(0, bytes, 1 << 18), part, tbb::static_partitioner{});
}

}  // namespace

template <class T>
void cpu_peers<T>::std_scan(const T* in, T* out, std::size_t n) {
  std::inclusive_scan(in, in + n, out);
}

template <class T>
void cpu_peers<T>::std_parallel_scan(const T* in, T* out, std::size_t n) {
  std::inclusive_scan(std::execution::par_unseq, in, in + n, out);
}

template <class T>
void cpu_peers<T>::tbb_scan(const T* in, T* out, std::size_t n) {
  const auto body = [&](const range& r, T sum, bool is_final) {
    if (!is_final) return std::reduce(std::execution::unseq, in + r.begin(), in + r.end(), sum);
    for (std::size_t i = r.begin(); i < r.end(); ++i) out[i] = sum += in[i];
    return sum;
  };
  tbb::parallel_scan(range(0, n, 1 << 13), T{}, body, std::plus<>{});
}

template <class T>
void cpu_peers<T>::openmp_simd_scan(const T* in, T* out, std::size_t n) {
  T sum = 0;
#pragma omp simd reduction(inscan, + : sum)
  for (std::size_t i = 0; i < n; ++i) {
    sum += in[i];
#pragma omp scan inclusive(sum)
    out[i] = sum;
  }
}

template <class T>
void cpu_peers<T>::openmp_parallel_scan(const T* in, T* out, std::size_t n) {
  T sum = 0;
#pragma omp parallel for simd reduction(inscan, + : sum)
  for (std::size_t i = 0; i < n; ++i) {
    sum += in[i];
#pragma omp scan inclusive(sum)
    out[i] = sum;
  }
}

template <class T>
T cpu_peers<T>::std_parallel_reduce(const T* in, std::size_t n) {
  return std::reduce(std::execution::par_unseq, in, in + n);
}

template struct cpu_peers<float>;
template struct cpu_peers<double>;
template struct cpu_peers<std::int32_t>;
template struct cpu_peers<std::int64_t>;

void std_parallel_copy_odd(const std::uint32_t* in, std::uint32_t* out, std::size_t n) {
  std::copy_if(std::execution::par, in, in + n, out, [](std::uint32_t key) { return key % 2 != 0; });
}

void branch_free_copy_odd(const std::uint32_t* in, std::uint32_t* out, std::size_t n) {
  for (std::size_t i = 0; i < n; ++i) {
    const std::uint32_t key = in[i];
    *out = key;
    out += key % 2;
  }
}

template <class T>
void vqsort(T* keys, std::size_t n) {
  hwy::Sorter()(keys, n, hwy::SortAscending());
}

template void vqsort(std::uint32_t*, std::size_t);
template void vqsort(float*, std::size_t);
template void vqsort(double*, std::size_t);

void plain_recurrence(const float* a, const float* b, float* h, std::size_t n) {
  float state = 0;
  for (std::size_t i = 0; i < n; ++i) h[i] = state = a[i] * state + b[i];
}

double plain_dot(const double* x, const double* y, std::size_t n) {
  double sum = 0;
  for (std::size_t i = 0; i < n; ++i) sum += x[i] * y[i];
  return sum;
}

double openmp_dot(const double* x, const double* y, std::size_t n) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::size_t i = 0; i < n; ++i) sum += x[i] * y[i];
  return sum;
}

void plain_row_sums(const double* terms, const std::int64_t* offsets, double* sums, std::size_t rows) {
  for (std::size_t row = 0; row < rows; ++row)
    sums[row] = std::accumulate(terms + offsets[row], terms + offsets[row + 1], 0.0);
}

void parallel_copy(const void* in, void* out, std::size_t bytes) {
  on_all_cores(in, out, bytes, [](const std::uint8_t* from, std::uint8_t* to, std::size_t size) {
    std::memcpy(to, from, size);
  });
}

void streaming_copy(const void* in, void* out, std::size_t bytes) {
  on_all_cores(in, out, bytes, [](const std::uint8_t* from, std::uint8_t* to, std::size_t size) {
    namespace hn = hwy::HWY_NAMESPACE;
    const hn::ScalableTag<std::uint8_t> d;
    std::size_t i = std::min<std::size_t>(size, -reinterpret_cast<std::uintptr_t>(to) % 64);
    std::memcpy(to, from, i);
    for (; i + hn::Lanes(d) <= size; i += hn::Lanes(d)) hn::Stream(hn::LoadU(d, from + i), d, to + i);
    std::memcpy(to + i, from + i, size - i);
    hwy::FlushStream();
  });
}

}  // namespace bench

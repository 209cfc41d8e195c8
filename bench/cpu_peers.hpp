// What upsweep is measured against on the CPU. These are compiled with -O3 -march=native; the calls of
// upsweep get no flag for the machine.
#pragma once

#include <cstddef>
#include <cstdint>

namespace bench {

template <class T>
struct cpu_peers {
  static void std_scan(const T* in, T* out, std::size_t n);
  static void std_parallel_scan(const T* in, T* out, std::size_t n);
  static void tbb_scan(const T* in, T* out, std::size_t n);
  static void openmp_simd_scan(const T* in, T* out, std::size_t n);
  static void openmp_parallel_scan(const T* in, T* out, std::size_t n);
  static T std_parallel_reduce(const T* in, std::size_t n);
};

void std_parallel_copy_odd(const std::uint32_t* in, std::uint32_t* out, std::size_t n);
void branch_free_copy_odd(const std::uint32_t* in, std::uint32_t* out, std::size_t n);

/// Highway's, which has one thread.
template <class T>
void vqsort(T* keys, std::size_t n);

/// The compiler is free to fuse its product and sum.
double plain_dot(const double* x, const double* y, std::size_t n);
double openmp_dot(const double* x, const double* y, std::size_t n);
void plain_row_sums(const double* terms, const std::int64_t* offsets, double* sums, std::size_t rows);
void plain_recurrence(const float* a, const float* b, float* h, std::size_t n);

/// On all cores: memcpy, and a loop of non-temporal stores.
void parallel_copy(const void* in, void* out, std::size_t bytes);
void streaming_copy(const void* in, void* out, std::size_t bytes);

}  // namespace bench

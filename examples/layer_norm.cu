// A layer-norm kernel made of the collectives. Its sums have the bits of the CPU's.

#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <span>
#include <vector>

#include "upsweep/collectives.cuh"
#include "upsweep/upsweep.hpp"

namespace up = upsweep;

constexpr unsigned row_threads = 256;
constexpr unsigned thread_items = 4;
constexpr float epsilon = 1e-5F;

/// A block for each row, of up to row_threads * thread_items values.
__global__ void layer_norm(float* rows, unsigned width) {
  __shared__ up::block_memory<row_threads, float> memory;
  up::block block(memory);
  float* const row = rows + std::size_t{blockIdx.x} * width;
  const unsigned first = block.rank() * thread_items;

  float x[thread_items];
  float squares[thread_items];
  for (unsigned i = 0; i < thread_items; ++i) x[i] = first + i < width ? row[first + i] : 0;
  const float mean = block.reduce(up::leading{x, width}) / static_cast<float>(width);
  for (unsigned i = 0; i < thread_items; ++i) squares[i] = (x[i] - mean) * (x[i] - mean);
  const float variance = block.reduce(up::leading{squares, width}) / static_cast<float>(width);
  for (unsigned i = 0; i < thread_items && first + i < width; ++i)
    row[first + i] = (x[i] - mean) / sqrtf(variance + epsilon);
}

void layer_norm_on_cpu(std::span<float> row) {
  const auto width = static_cast<float>(row.size());
  const float mean = up::reduce(row) / width;
  const float variance =
      up::transform_reduce(row, 0.0F, up::plus{}, [=](float x) { return (x - mean) * (x - mean); }) / width;
  for (float& x : row) x = (x - mean) / std::sqrt(variance + epsilon);
}

int main() {
  if (!up::gpu_available()) {
    std::cout << "Skipped: there is no GPU\n";
    return 0;
  }
  constexpr unsigned rows = 64;
  constexpr unsigned width = 1000;
  std::vector<float> expected(rows * width);
  for (float angle = 0; float& x : expected) x = 3 + std::sin(angle += 1);

  float* shared = nullptr;
  if (cudaMallocManaged(&shared, expected.size() * sizeof(float)) != cudaSuccess) return 1;
  std::ranges::copy(expected, shared);
  layer_norm<<<rows, row_threads>>>(shared, width);
  up::synchronize(up::gpu{});

  for (unsigned row = 0; row < rows; ++row)
    layer_norm_on_cpu(std::span(expected).subspan(row * width, width));
  const bool is_same = std::equal(expected.begin(), expected.end(), shared);
  std::cout << (is_same ? "The GPU and the CPU gave the same bits.\n" : "The results differ.\n");
  return cudaFree(shared) == cudaSuccess && is_same ? 0 : 1;
}

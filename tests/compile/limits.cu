// With PAST=1 each type is just past a limit of docs/limits.md, and nvcc must name them all.

#include "upsweep/collectives.cuh"
#include "upsweep/textbook/scans.cuh"
#include "upsweep/upsweep.hpp"

#ifndef PAST
#define PAST 0
#endif

namespace up = upsweep;

template <int Size, int Alignment = 1>
struct alignas(Alignment) value {
  char bytes[Size];
};

struct keep_later {
  template <class T>
  __host__ __device__ T operator()(const T& /*earlier*/, const T& later) const {
    return later;
  }
};

void flat(value<1024 + PAST>* x) { up::inclusive_scan(up::gpu{}, x, x + 1, x, keep_later{}); }

void along(up::view<value<512 + PAST>> x) { up::inclusive_scan_along(up::gpu{}, x, x, 0, keep_later{}); }

void select(std::span<value<16, (16 << PAST)>> x, std::span<bool> mask) {
  up::copy_if(up::gpu{}, x, x, mask);
}

void textbook(value<16 + PAST>* x) { up::textbook::blelloch_scan(up::gpu{}, x, 1, x + 1, keep_later{}, {}); }

// A template, since an error outside one would end the compilation before the others are seen.
template <unsigned Threads>
std::size_t block_bytes() {
  return sizeof(up::block_memory<Threads, int>);
}

std::size_t block() { return block_bytes<1024 + PAST>(); }

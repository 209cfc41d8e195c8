// The hardware's prefetcher stops at the end of each page, and rests while a core computes.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "upsweep/detail/core/config.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

namespace upsweep::detail {

/// Fetches into L2 the run that lies `distance` bytes past this one, even beyond the array, which may be
/// null. No pointer may go there, so the address is an integer.
UPSWEEP_INLINE void prefetch_ahead(const volatile void* run, std::size_t bytes,
                                   std::ptrdiff_t distance = cpu_tuning::prefetch_bytes) {
  const auto from = reinterpret_cast<std::uintptr_t>(run) + static_cast<std::uintptr_t>(distance);
#ifndef __NVCC__
#pragma GCC unroll 4
#endif
  for (std::size_t i = 0; i < bytes; i += 64) __builtin_prefetch(std::bit_cast<const void*>(from + i), 0, 2);
}

/// The distance for a SIMD tree, with `left` items of its tile to go. Threads tend to take tiles in turn, so
/// it leaps over the `others` items that they will take before this thread's next tile.
constexpr std::ptrdiff_t tree_prefetch_distance(std::size_t item_bytes, std::size_t left = 0,
                                                std::size_t others = 0) {
  constexpr std::size_t within = cpu_tuning::tree_prefetch_bytes;
  return static_cast<std::ptrdiff_t>(left * item_bytes > within ? within : within + others * item_bytes);
}

}  // namespace upsweep::detail

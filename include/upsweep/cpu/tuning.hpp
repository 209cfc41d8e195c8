// The CPU's tuning table, measured on AMD Zen 3. No entry changes a result.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

namespace upsweep::detail::cpu_tuning {

// Items that the scalar engine sweeps in straight-line code, as a power of two.
inline constexpr int unrolled_bits = 4;

// An input this large is "far": it comes from memory, and is prefetched. For a "near" one that costs 12%.
inline constexpr std::size_t far_bytes = 8 << 20;
inline constexpr std::size_t prefetch_bytes = 1 << 10;

// What a thread claims at a time. It stays in L2 between the two sweeps.
inline constexpr std::size_t tile_bytes = 64 << 10;
inline constexpr std::size_t near_tile_bytes = 32 << 10;

// A lone thread has nobody to wait for, so it keeps its tile in L1.
inline constexpr std::size_t lone_tile_bytes = 8 << 10;

// The SIMD engine alternates between writing one tile and reading the next in slices of this size.
inline constexpr std::size_t far_slice_bytes = 512;
inline constexpr std::size_t near_slice_bytes = 4 << 10;

// Waking a thread takes microseconds, so each must have this many tiles to work on.
inline constexpr std::size_t simd_tiles_per_thread = 4;
inline constexpr std::size_t scalar_tiles_per_thread = 2;

// Larger outputs bypass the cache, which saves reading every line before it is overwritten.
inline constexpr std::size_t streaming_bytes = 16 << 20;

inline constexpr unsigned spins_before_yield = 256;

/// The size of a tile of T, as a power of two.
template <class T>
constexpr int tile_bits(std::size_t bytes = tile_bytes) {
  return std::max(unrolled_bits, std::countr_zero(std::bit_floor(bytes / sizeof(T) | 1)));
}

}  // namespace upsweep::detail::cpu_tuning

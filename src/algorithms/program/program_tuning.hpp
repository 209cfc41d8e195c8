// The constants of the engines for programs. No entry changes a result.
#pragma once

#include "upsweep/detail/core/standard.hpp"

namespace upsweep::detail::cpu_tuning {

// The lanes that an instruction of a program takes at a time. With fewer, its dispatch shows. With more, the
// rows of a tile outgrow the cache.
inline constexpr std::int64_t program_lanes = 256;

// From so many columns on, each lane takes one. More lanes then read longer runs of memory.
inline constexpr std::int64_t program_least_columns = 32;
inline constexpr std::int64_t program_column_lanes = 512;

}  // namespace upsweep::detail::cpu_tuning

namespace upsweep::detail::gpu_tuning {

// The states of a block. The tree above the chunks costs the same for any tile, so one whose states have an
// odd size had better be too large than too small. Prefetching into L2 made programs slower.
inline constexpr unsigned program_tile_bytes = 40U << 10;
inline constexpr unsigned program_resident_threads = 1024;

// A thread sweeps its chunk with unrolled code, which may have so many of the program's instructions.
inline constexpr unsigned program_least_chunk_steps = 4;
inline constexpr unsigned program_most_chunk_steps = 32;
inline constexpr unsigned program_chunk_instructions = 1024;

// Wide rows get blocks of this many times the size, for fewer look-backs, and short lines get short chunks.
// Either takes another compilation, which only a large input is worth.
inline constexpr unsigned program_column_scale = 2;
inline constexpr std::int64_t program_least_special_items = 1 << 18;

// What a block takes of a row, in up to 32 columns. A team that looks back keeps so many threads, its radix.
inline constexpr unsigned program_row_bytes = 256;
inline constexpr unsigned program_least_radix = 4;

// What a thread has in flight.
inline constexpr unsigned program_batch_items = 8;
inline constexpr unsigned program_batch_bytes = 128;

inline constexpr unsigned program_poll_nanoseconds = 100;

}  // namespace upsweep::detail::gpu_tuning

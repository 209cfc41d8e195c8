#pragma once
#include <cstddef>
#include <cstdint>

namespace upsweep::detail::cpu_tuning {

// The sequential order: what a strip takes of a row, and the fewest lines that make one.
inline constexpr std::int64_t loop_strip_bytes = 8 << 10;
inline constexpr std::int64_t least_loop_strip = 8;

// Other lines take turns, so many at a time, unless they are so short that strips are worth gathering.
inline constexpr std::size_t loop_chains = 4;
inline constexpr std::size_t loop_batch_bytes = 1 << 10;
inline constexpr std::int64_t least_loop_chain = 24;

}  // namespace upsweep::detail::cpu_tuning

namespace upsweep::detail::gpu_tuning {

// The sequential order: a block, what each of its threads loads of an array, and the blocks of a
// multiprocessor.
inline constexpr unsigned loop_thread_bits = 8;
inline constexpr unsigned loop_thread_bytes = 64;
inline constexpr unsigned loop_resident_blocks = 3;

}  // namespace upsweep::detail::gpu_tuning

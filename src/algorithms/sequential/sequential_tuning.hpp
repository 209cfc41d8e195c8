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

// The sequential order: the movers of a block, what each of them loads of an array, and the blocks of a
// multiprocessor.
inline constexpr unsigned loop_thread_bits = 8;
inline constexpr unsigned loop_thread_bytes = 64;
inline constexpr unsigned loop_resident_blocks = 3;

// A selective scan takes a walker for each state if those for runs would give a multiprocessor fewer threads
// than this. Each team of them adds a barrier to a round.
inline constexpr int least_run_walkers = 192;
inline constexpr int most_selective_teams = 8;

// A decoding step: a block, and the loads that a thread has in flight. With two it takes a quarter longer.
inline constexpr unsigned decoding_threads = 256;
inline constexpr unsigned decoding_rounds = 4;

}  // namespace upsweep::detail::gpu_tuning

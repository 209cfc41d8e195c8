// The constants of sampling. None changes a result.
#pragma once

#include <cstddef>
#include <cstdint>

namespace upsweep::detail::cpu_tuning {

/// The even bins that top-p first sorts a row's weights into. Their sums stay in L1, and one of them leaves
/// few logits. Shorter rows go straight to the radix select.
inline constexpr std::size_t sample_bins = 512;

/// A draw keeps the total of each block of so many weights, and then walks only one block.
inline constexpr std::size_t sample_block = 256;

}  // namespace upsweep::detail::cpu_tuning

namespace upsweep::detail::gpu_tuning {

/// Two such blocks share a multiprocessor. A block that has one to itself is twice as large.
inline constexpr unsigned sample_block_threads = 512;

/// With too few rows to fill the GPU, blocks share a row in slices of at least so many logits.
inline constexpr unsigned sample_least_slice = 4096;

/// A thread has at least so many logits, or four times that if the rows alone fill the GPU. Fewer would not
/// pay for its part in a round.
inline constexpr unsigned sample_thread_items = 16;

/// Lanes add to so many copies of a histogram. Then however the logits tie, few atomics meet in one bank.
/// Twice as many take more from L1 than they save.
inline constexpr unsigned sample_histogram_copies = 8;

/// Loads of four logits that each thread has in flight.
inline constexpr unsigned sample_loads = 4;

/// The most logits that a thread lists. It has room for an eighth of its own and a few more, where the
/// fullest bin of a bell curve has a thirtieth.
inline constexpr unsigned sample_longest_list = 32;

}  // namespace upsweep::detail::gpu_tuning

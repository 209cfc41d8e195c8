// The constants of top-k. None changes a result.
#pragma once

#include <cstddef>
#include <cstdint>

namespace upsweep::detail::cpu_tuning {

/// Items that a top-k ranks and filters at a time. Their ranks and candidates stay in L1.
inline constexpr std::size_t topk_tile = 1024;

/// A shortlist is pruned once it has twice k and so many more. Fewer would not pay for a histogram.
inline constexpr std::size_t topk_slack = 128;

/// So few candidates are sorted by counting those below each, which has no branch to mispredict.
inline constexpr std::size_t topk_counted_sort = 24;

/// Columns of up to so many items are copied into rows, a line of the cache across at a time. Read one by
/// one, each item would miss the TLB. Longer ones would take too much memory.
inline constexpr std::int64_t topk_longest_copied_column = 1 << 18;

/// Threads share a line only in pieces of so many times k, or merging them would cost more than it saves.
inline constexpr std::int64_t topk_piece_ratio = 32;

}  // namespace upsweep::detail::cpu_tuning

namespace upsweep::detail::gpu_tuning {

/// Loads that each thread of a top-k has in flight.
inline constexpr unsigned topk_thread_items = 8;

/// A warp takes a whole line of up to so many items, or of twice as many as there are lines.
inline constexpr std::int64_t topk_warp_length = 1024;

/// The least block for a long line. A smaller one would have too few items in a tile to pay for its barrier.
inline constexpr unsigned topk_least_threads = 64;

/// A shortlist is pruned once it has twice k and so many more.
inline constexpr unsigned topk_slack = 256;

/// The greatest k of a shortlist. The largest block can sort no more.
inline constexpr std::int64_t topk_longest_shortlist = 4096;

/// Blocks share a line only in pieces of so many items, and of so many times k. Another launch must merge
/// them.
inline constexpr std::int64_t topk_least_piece = 8192;
inline constexpr std::int64_t topk_piece_ratio = 8;

}  // namespace upsweep::detail::gpu_tuning

// The CPU's tuning table, measured on AMD Zen 3 and Zen 4. No entry changes a result.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace upsweep::detail::cpu_tuning {

// Items that the scalar engine sweeps in straight-line code, as a power of two.
inline constexpr int unrolled_bits = 4;

// Up to so many integers, a plain loop beats the SIMD engine; and up to so many, the running sum.
inline constexpr std::size_t most_looped_integers = 256;
inline constexpr std::size_t most_looped_addends = 32;

// In the cache, one thread's running sum of integers keeps up with so many threads on the tree.
inline constexpr int running_sum_threads = 2;

// An input this large is "far": it comes from memory, and is prefetched. For a "near" one that costs 12%.
inline constexpr std::size_t far_bytes = 8 << 20;

// It must cover memory's latency. With a quarter of this, a scan on Zen 4 loses a third of its speed.
inline constexpr std::ptrdiff_t prefetch_bytes = 4 << 10;

// The SIMD trees read faster, and gain from more.
inline constexpr std::size_t tree_prefetch_bytes = 8 << 10;

// What a thread claims at a time. It stays in L2 between the two sweeps.
inline constexpr std::size_t tile_bytes = 64 << 10;
inline constexpr std::size_t near_tile_bytes = 32 << 10;

// A lone thread has nobody to wait for, so it keeps its tile in L1.
inline constexpr std::size_t lone_tile_bytes = 8 << 10;

// The SIMD engine alternates between writing one tile and reading the next in slices of this size.
inline constexpr std::size_t far_slice_bytes = 1 << 10;
inline constexpr std::size_t near_slice_bytes = 4 << 10;

// Waking a thread takes microseconds, so each must have this many tiles to work on.
inline constexpr std::size_t simd_tiles_per_thread = 4;
inline constexpr std::size_t scalar_tiles_per_thread = 2;

// Larger outputs bypass the cache, which saves reading every line before it is overwritten.
inline constexpr std::size_t streaming_bytes = 16 << 20;
inline constexpr std::size_t least_streaming_line_bytes = 16 << 10;

// What a thread claims at a time of rows, columns or segments.
inline constexpr std::size_t task_bytes = 128 << 10;

// Short lines are swept in batches that stay in L1, up to a length that depends on the operator.
inline constexpr std::size_t sweep_bytes = 8 << 10;
inline constexpr std::size_t sweep_prefetch_bytes = 4 << 10;
inline constexpr int longest_plain_sweep = 2048;
inline constexpr int longest_builtin_sweep = 511;
inline constexpr int longest_slow_sweep = 3;

// A panel of one line fills its vectors from this length on. Shorter ones go side by side.
inline constexpr int least_lone_line = 256;

// The rows of a panel, and a block of them, which stays in the cache between the sweeps.
inline constexpr std::size_t narrow_panel_bytes = 512;
inline constexpr std::size_t wide_panel_bytes = 4 << 10;
inline constexpr std::size_t panel_block_bytes = 64 << 10;
inline constexpr std::size_t panel_prefetch_bytes = 4 << 10;

// Smaller boxes of interleaved lines are gathered into a wider panel.
inline constexpr std::size_t least_panel_bytes = 8 << 10;

// Threads that share a panel post a row for each 2^8, which keeps their scratch under 1%.
inline constexpr int least_shared_panel_bits = 8;

// What a thread claims at a time of a compaction, and of a long recurrence, which is held twice.
inline constexpr std::size_t select_tile_bytes = 64 << 10;
inline constexpr std::size_t recurrence_tile_bytes = 32 << 10;

// A flat scan of so few floats is swept as a short line is.
inline constexpr std::size_t longest_flat_sweep_bytes = 1 << 10;

// Kernels that take columns side by side prefetch along a long row, and otherwise some rows ahead.
inline constexpr std::int64_t long_row_bytes = 2 << 10;
inline constexpr std::int64_t row_prefetch_bytes = 512;

// A box of a reduction: what it takes of a row, and its lines. Their totals stay in L1.
inline constexpr std::int64_t fold_strip_bytes = 4 << 10;
inline constexpr std::int64_t fold_box_lines = 1024;
inline constexpr std::int64_t least_widened_rows = 8;
inline constexpr std::int64_t longest_folded_real_row = 1 << 16;  // the flat engine takes longer ones

// A box of a scan of columns, and what it takes of a row: if threads need the rest, and at most.
inline constexpr std::int64_t column_box_bytes = 4 << 10;
inline constexpr std::int64_t least_strip_bytes = 1 << 10;
inline constexpr std::int64_t widest_strip_bytes = 8 << 10;

// What is transposed to become columns: slabs whose rows fill no vector, any slabs, and rows.
inline constexpr std::int64_t narrow_slab_bytes = 2 << 10;
inline constexpr std::int64_t tiny_slab_bytes = 256;
inline constexpr std::int64_t longest_transposed_row = 1024;

// A tile of softmax. It grows to hold a whole line, which then takes one exp an item rather than two.
inline constexpr std::int64_t softmax_tile_bytes = 16 << 10;
inline constexpr std::int64_t roomy_softmax_bytes = 256 << 10;
inline constexpr std::int64_t most_softmax_bytes = 1 << 20;

// What a tile of columns takes of a row: if it must, and if it can.
inline constexpr std::int64_t narrow_softmax_bytes = 256;
inline constexpr std::int64_t wide_softmax_bytes = 4 << 10;

// In the time of an item of softmax: to start a row, how many items are transposed, and how many are scanned.
inline constexpr std::int64_t softmax_row_cost = 16;
inline constexpr std::int64_t softmax_items_per_transposed = 3;
inline constexpr std::size_t softmax_weight = 4;
inline constexpr std::int64_t least_prefetched_softmax_bytes = 256 << 10;

// Up to so many bins, four tallies of each stay in L1.
inline constexpr int most_interleaved_bins = 1025;

// Rows that are sorted side by side stay in L1. Keys of 16 bits are counted once there are more than their
// values.
inline constexpr std::size_t longest_network = 4096;
inline constexpr std::size_t network_batch_bytes = 8 << 10;
inline constexpr std::size_t least_counted_keys = 1 << 16;

// Threads share a row by partitioning it around a sampled pivot, a chunk in L1 at a time.
inline constexpr std::size_t least_shared_sort_bytes = 256 << 10;
inline constexpr std::size_t partition_chunk_bytes = 16 << 10;
inline constexpr std::size_t pivot_samples = 1024;

// The radix sort finishes a range of this size within L2, and one of so few keys by comparing them.
inline constexpr std::size_t sort_leaf_bytes = 288 << 10;
inline constexpr std::size_t most_compared_keys = 48;

// The even bins that top-p first sorts a row's weights into. Their sums stay in L1, and one of them leaves
// few logits. Shorter rows go straight to the radix select.
inline constexpr std::size_t sample_bins = 512;

// A draw keeps the total of each block of so many weights, and then walks only one block.
inline constexpr std::size_t sample_block = 256;

// Searches that take each step together. Their misses of the cache overlap, up to about as many as a core
// can have in flight.
inline constexpr std::int64_t search_batch = 64;

// The sequential order: what a strip takes of a row, and the fewest lines that make one.
inline constexpr std::int64_t loop_strip_bytes = 8 << 10;
inline constexpr std::int64_t least_loop_strip = 8;

// Other lines take turns, so many at a time, unless they are so short that strips are worth gathering.
inline constexpr std::size_t loop_chains = 4;
inline constexpr std::size_t loop_batch_bytes = 1 << 10;
inline constexpr std::int64_t least_loop_chain = 24;

// Items that a top-k ranks and filters at a time. Their ranks and candidates stay in L1.
inline constexpr std::size_t topk_tile = 1024;

// A shortlist is pruned once it has twice k and so many more. Fewer would not pay for a histogram.
inline constexpr std::size_t topk_slack = 128;

// So few candidates are sorted by counting those below each, which has no branch to mispredict.
inline constexpr std::size_t topk_counted_sort = 24;

// Columns of up to so many items are copied into rows, a line of the cache across at a time. Read one by
// one, each item would miss the TLB. Longer ones would take too much memory.
inline constexpr std::int64_t topk_longest_copied_column = 1 << 18;

// A draw that keeps more than one logit in so many finds its cut with a histogram, and not with a top-k.
inline constexpr std::size_t sample_dense_top_k = 32;

// Threads share a line only in pieces of so many times k, or merging them would cost more than it saves.
inline constexpr std::int64_t topk_piece_ratio = 32;

// So many places to write to stay in L2, so labels below this are sorted in one pass.
inline constexpr std::int64_t most_direct_labels = 2048;

// More labels are first split by so many of their high bits, into buckets that fit the cache.
inline constexpr int label_bucket_bits = 8;

// Of a row, at a time. The low levels of a frontier of such strips stay in L2, and threads seldom share a
// page.
inline constexpr std::int64_t row_strip_bytes = 16 << 10;

// Rows in no order are fetched this far ahead, which is about what a core can have in flight. After the
// start of a long row, the hardware takes over.
inline constexpr std::int64_t gathered_row_prefetch_bytes = 4 << 10;
inline constexpr std::int64_t gathered_row_start_bytes = 512;

// A chunk of a long group has at least so many rows, which bounds the scratch memory for its totals.
inline constexpr std::int64_t least_row_chunk = 256;

// For dot products of shorter lines, a call for each line costs more than storing the products.
inline constexpr std::int64_t least_dotted_items = 512;

inline constexpr unsigned spins_before_yield = 256;

/// The size of a tile of T, as a power of two.
template <class T>
constexpr int tile_bits(std::size_t bytes = tile_bytes) {
  return std::max(unrolled_bits, std::countr_zero(std::bit_floor(bytes / sizeof(T) | 1)));
}

}  // namespace upsweep::detail::cpu_tuning

// The constants of the kernels for groups. None changes a result.
#pragma once

#include <cstddef>
#include <cstdint>

namespace upsweep::detail {
namespace cpu_tuning {

/// So many places to write to stay in L2, so labels below this are sorted in one pass.
inline constexpr std::int64_t most_direct_labels = 2048;

/// More labels are first split by so many of their high bits, into buckets that fit the cache.
inline constexpr int label_bucket_bits = 8;

/// Of a row, at a time. The low levels of a frontier of such strips stay in L2, and threads seldom share a
/// page.
inline constexpr std::int64_t row_strip_bytes = 16 << 10;

/// Rows in no order are fetched this far ahead, which is about what a core can have in flight. After the
/// start of a long row, the hardware takes over.
inline constexpr std::int64_t gathered_row_prefetch_bytes = 4 << 10;
inline constexpr std::int64_t gathered_row_start_bytes = 512;

/// A chunk of a long group has at least so many rows, which bounds the scratch memory for its totals.
inline constexpr std::int64_t least_row_chunk = 256;

}  // namespace cpu_tuning

namespace gpu_tuning {

inline constexpr unsigned row_walk_threads = 128;

/// A chunk of a long group has from 2^4 to 2^8 rows: fewer would need too much scratch memory, and with more
/// the last threads would run alone. Within that, chunks are short enough to make about so many threads.
inline constexpr unsigned least_row_chunk_bits = 4;
inline constexpr unsigned most_row_chunk_bits = 8;
inline constexpr std::int64_t row_chunk_threads = 1 << 16;

/// The totals of chunks meet in groups of 2^5. Each level of that tree costs a launch.
inline constexpr unsigned row_node_bits = 5;

/// A scan reads a group twice if it cuts it into chunks. So one thread walks a group if that takes at most
/// this share of all threads' steps, which is about a third of the whole job's time.
inline constexpr std::int64_t lone_walk_share = 1 << 15;
inline constexpr std::int64_t longest_lone_walk = 1 << 12;

/// Where groups have fewer rows on average, finding them sets the pace. A thread then takes eight columns and
/// two rows at a time, and shorter chunks keep its frontier small.
inline constexpr std::int64_t least_rows_for_deep_batch = 4;
inline constexpr std::int64_t least_shallow_columns = 16;  // so that each load still takes whole sectors
inline constexpr unsigned most_shallow_row_chunk_bits = 6;

/// A longer vector does not stay in L2, and to gather or scatter its items then takes longer than to sort
/// them.
inline constexpr std::size_t most_gathered_bytes = 24 << 20;

}  // namespace gpu_tuning
}  // namespace upsweep::detail

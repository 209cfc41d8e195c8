// The tuning constants of calls across ranks. None changes a result. Those that size a message must be the
// same on every rank.
#pragma once

#include <algorithm>
#include <cstddef>

#include "upsweep/detail/abi/shards.hpp"

namespace upsweep::detail::ranks_tuning {

/// The room for the opening message, which is the same whatever the call. Without `exchange` all of it is
/// sent, and is still enough for the summary of 2^58 doubles.
inline constexpr std::size_t most_opening_bytes = 8 << 10;
inline std::size_t opening_bytes(const transport& link) {
  return link.exchange != nullptr ? most_opening_bytes : 1024;
}

/// A shard this small is summed up at a guessed place even if the guess is doubtful, since doing it again
/// costs less than a message.
inline constexpr std::size_t cheap_shard_bytes = 64 << 10;

/// How many shards' places a thread remembers.
inline constexpr std::size_t remembered_places = 16;

/// A row travels whole if it has at most this size, and otherwise the ranks share its columns. Sharing takes
/// more exchanges, whose cost grows with the ranks. But without `exchange`, each rank sends whole rows to all
/// the others.
inline std::size_t most_row_bytes(const transport& link) {
  const auto ranks = static_cast<std::size_t>(link.size);
  return std::clamp<std::size_t>(link.exchange != nullptr ? 512 * ranks : (8 << 10) / ranks, 64, 8 << 10);
}

/// Each of the two buffers through which shared columns pass. On the host they stay in the cache. With many
/// ranks they grow, up to the last figure, to keep a message at `least_slice_bytes`.
inline constexpr std::size_t host_buffer_bytes = 2 << 20;
inline constexpr std::size_t gpu_buffer_bytes = 64 << 20;
inline constexpr std::size_t least_slice_bytes = 16 << 10;
inline constexpr std::size_t most_buffer_bytes = 256 << 20;

/// A scan of rows goes on from a frontier in tiles of this size, which on the host is for each thread, and in
/// strips of columns of this width.
inline constexpr std::size_t host_tile_bytes = 512 << 10;
inline constexpr std::size_t gpu_tile_bytes = 128 << 20;
inline constexpr std::size_t host_strip_bytes = 16 << 10;
inline constexpr std::size_t gpu_strip_bytes = 4 << 20;

}  // namespace upsweep::detail::ranks_tuning

// What the host tells the kernel of a program. NVRTC compiles this too.
#pragma once

#include "upsweep/detail/core/standard.hpp"

namespace upsweep::detail {

/// The strides are in items, and 0 where an input is broadcast.
struct program_array {
  [[nodiscard]] UPSWEEP_HOST_DEVICE std::int64_t index_of(std::int64_t outer, std::int64_t step,
                                                          std::int64_t column) const {
    return outer * outer_stride + step * step_stride + column * column_stride;
  }

  void* data;
  std::int64_t outer_stride;
  std::int64_t step_stride;
  std::int64_t column_stride;
};

/// The steps of a line, and which of its tiles is meant.
struct tile_of_line {
  std::int64_t begin;
  std::int64_t end;
  std::int64_t index;
};

/// What the threads of a block know of one of its tiles.
struct alignas(16) team_tile {
  std::int64_t first_item;  // in an array that is not broadcast
  unsigned steps;           // 0 for a team with nothing to do
  unsigned index;           // in its line
  std::int64_t outer;
  std::int64_t first_step;
  std::int64_t column;
  bool ends_line;
};

/// Tiles are numbered across the columns, then along the lines, and then by the outer index.
struct program_grid {
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
  std::int64_t line_tiles;                 // with segments, the tiles of all of them
  const tile_of_line* segments = nullptr;  // for each of those; null without segments
  const unsigned* failed = nullptr;        // with segments, not zero if the offsets are bad
  unsigned* tickets = nullptr;             // null, as are the mailboxes, if no line has two tiles
  std::uint64_t* mailboxes = nullptr;      // one for each tile
  unsigned team_bits;                      // a team has 2^this threads
  unsigned across_bits;                    // 2^this teams have neighbouring columns
  unsigned tiers;                          // of the look-back
  bool reverse;
};

/// A block's shared memory holds the states, then an item for each thread to write through, then the tiles.
struct shared_layout {
  UPSWEEP_HOST_DEVICE constexpr shared_layout(unsigned threads, unsigned chunk_steps, unsigned state_bytes,
                                              unsigned written_bytes)
      : slots(threads * (chunk_steps + 1) + threads / 2),
        buffer(slots * state_bytes),
        tiles(buffer + threads * written_bytes) {}

  unsigned slots;  // each chunk has a spare one, and so may each team of several threads
  unsigned buffer;
  unsigned tiles;
};

/// The widest load or store, up to `most` bytes, that can move a value of that size in whole pieces.
UPSWEEP_HOST_DEVICE constexpr unsigned piece_bytes(unsigned bytes, unsigned most = 16) {
  return least_of(bytes & -bytes, most);
}

}  // namespace upsweep::detail

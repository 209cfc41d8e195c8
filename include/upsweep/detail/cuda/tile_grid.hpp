// How a batch of lines is cut into tiles.
//
// A tile has some *columns*, each a run of *positions*. A column holds several whole lines end to end,
// or an aligned part of one long line, or a window on a line of segments.
#pragma once

#include "upsweep/detail/core/layout.hpp"
#include "upsweep/detail/cuda/divisor.hpp"

namespace upsweep::detail {

/// In shared memory a column is a row of *cells*: 16 positions, and a slot for a node of the tree above
/// them. The odd size also keeps the lanes of a warp, one to a cell, in different banks.
inline constexpr unsigned cell_size = 16;
inline constexpr unsigned cell_slots = cell_size + 1;

/// How a block's threads spread over a tile to meet an array's memory in order.
struct thread_map {
  divisor across;      // columns at a time
  divisor along;       // positions at a time
  bool columns_first;  // neighbouring threads take neighbouring columns
};

struct tile_box {
  places origin;
  std::int64_t first_step;  // of position 0, in its line
  unsigned columns;
  unsigned lines;
  unsigned steps;  // of each line
};

struct tile_grid {
  /// Tickets go across all the lines before they go along them, so that a tile's predecessors are far behind.
  [[nodiscard]] UPSWEEP_HOST_DEVICE tile_box locate(unsigned ticket) const {
    const auto rest = [](const dimension& whole, std::int64_t first, unsigned most) {
      return whole.extent - first < most ? static_cast<unsigned>(whole.extent - first) : most;
    };
    const unsigned place = ticket % abreast;
    const std::int64_t step = std::int64_t{ticket / abreast} * (cells * cell_size);
    const std::int64_t column = std::int64_t{place % column_tiles} * columns;
    const std::int64_t line = std::int64_t{place / column_tiles % line_tiles} * lines;
    return {.origin = layout.outer_origin(place / column_tiles / line_tiles) + layout.steps.stride * step +
                      layout.columns.stride * column + layout.lines.stride * line,
            .first_step = step,
            .columns = rest(layout.columns, column, columns),
            .lines = rest(layout.lines, line, lines),
            .steps = rest(layout.steps, step, cells * cell_size + overhang)};
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE bool looks_back() const { return tiles != abreast; }

  /// The tile states have a row of mailboxes for each post, as wide as the array and not as its tiles.
  [[nodiscard]] UPSWEEP_HOST_DEVICE std::size_t first_mailbox(unsigned tile) const {
    return std::size_t{tile / column_tiles} * posts * static_cast<std::size_t>(layout.columns.extent) +
           std::size_t{tile % column_tiles} * columns;
  }
  [[nodiscard]] std::size_t mailboxes() const { return looks_back() ? first_mailbox(tiles) : 0; }

  line_layout layout;

  // A full tile.
  unsigned columns;
  unsigned lines;
  divisor cells;      // to a column; if the tile looks back, 2^cell_bits
  unsigned overhang;  // positions past the last cell that a window may have to finish
  unsigned pitch;     // slots from one column to the next

  divisor column_tiles;
  divisor line_tiles;
  divisor abreast;  // tiles with the same first step
  unsigned tiles;

  // The frontier before a tile, in units of cells.
  unsigned cell_bits;
  unsigned lowest_level;
  unsigned levels;
  unsigned posts;  // per column of a tile

  unsigned comb;   // a bit at each multiple of the lines' length
  divisor period;  // that length, if a column holds whole lines
  thread_map reading;
  thread_map writing;
  unsigned shared_bytes;

  // Where the tickets go through a dense input in order, each fetches a later one's share of it into L2.
  unsigned prefetch_tiles;  // how far ahead; 0 for no prefetching
  int share;                // in items; negative to go backwards
  std::int64_t items;
};

}  // namespace upsweep::detail

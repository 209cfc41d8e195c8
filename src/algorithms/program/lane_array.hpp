// Moves a tile of one array between memory and rows of lanes.
//
// A tile has the same steps of several lines. Each line's share is cut into *chunks*, and a lane takes one.
// For 2 lines, each with 2 chunks of 3 steps:
//
//     line 0:  a b c d e f         row 0:  a d u x
//     line 1:  u v w x y z         row 1:  b e v y      and so for each number of an item
//                                  row 2:  c f w z
//
// The tile keeps the order of memory. In a reverse scan its tree is mirrored, and its padding is in front.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "algorithms/program/interpreter.hpp"
#include "simd/convert.hpp"
#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/cpu/prefetch.hpp"

namespace upsweep::detail {

struct program_line {
  std::int64_t outer;
  std::int64_t column;
  std::int64_t begin;
  std::int64_t length;
};

struct lane_shape {
  [[nodiscard]] std::int64_t steps() const { return chunks * chunk_steps; }

  std::int64_t most_lines;
  std::int64_t chunks;       // to a line; a power of two
  std::int64_t chunk_steps;  // another, which is a whole group if there are several chunks
  bool is_of_columns;        // the lines are neighbours, and have one chunk each
};

/// Tile number `index` of some lines.
struct lane_tile {
  /// A line's real steps.
  struct share {
    std::int64_t step;      // the lowest
    std::int64_t position;  // of that step in the tile
    std::int64_t count;
  };

  [[nodiscard]] share share_of(const program_line& line) const {
    const std::int64_t done = index * shape.steps();
    const std::int64_t count = std::min(shape.steps(), line.length - done);
    if (!reverse) return {line.begin + done, 0, count};
    return {line.begin + line.length - done - count, shape.steps() - count, count};
  }

  /// From the order of the scan to that of memory, or back.
  [[nodiscard]] std::int64_t mirrored(std::int64_t i, std::int64_t size) const {
    return reverse ? size - 1 - i : i;
  }

  [[nodiscard]] std::int64_t line_count() const { return std::ssize(lines); }
  [[nodiscard]] std::int64_t lanes() const { return line_count() * shape.chunks; }

  std::span<const program_line> lines;
  lane_shape shape;
  std::int64_t index;
  bool reverse;
  std::int64_t stride;  // how many tiles further on this thread's next one is likely to be
};

class lane_array {
 public:
  lane_array(const program_array& array, item_format format, bool is_output)
      : array_(array),
        numbers_(format.numbers),
        item_bytes_(format.bytes()),
        type_(register_type(format.type())),
        bytes_(std::max<std::int64_t>(format.bytes() / numbers_, 4)),
        is_plain_(type_ == format.type()),
        memory_(is_output ? converting_array(any_output{array.data, format.type()}, type_)
                          : converting_array(any_input{array.data, format.type()}, type_)),
        transpose_(find_tile_transposer(size(bytes_))),
        movers_(is_plain_ && array.column_stride == 1 ? find_item_movers(size(bytes_), format.numbers)
                                                      : item_movers{}) {}

  [[nodiscard]] std::int64_t numbers() const { return numbers_; }

  /// Makes room for a tile.
  void shape_for(const lane_tile& tile) {
    width_ = in_whole_groups(tile.shape.chunk_steps * numbers_);
    lanes_ = in_whole_groups(tile.lanes());
    const std::int64_t rows = tile.shape.is_of_columns ? tile.shape.chunk_steps * numbers_ : width_;
    if (rows * lanes_ <= room_) return;
    room_ = rows * lanes_;
    buffers_ = {2, room_, bytes_};
  }

  /// The lanes of one number, at a step of the chunks.
  [[nodiscard]] std::byte* row(std::int64_t step, std::int64_t number) const {
    return buffers_.row(0) + (step * numbers_ + number) * lanes_ * bytes_;
  }

  void read(const lane_tile& tile) {
    expect_next(tile);
    if (tile.shape.is_of_columns) {
      for_each_step(tile, [&](std::int64_t first, std::int64_t position) {
        if (movers_.split != nullptr) return movers_.split(at(first), row(position, 0), lanes_, tile.lanes());
        for (std::int64_t k = 0; k < numbers_; ++k)
          memory_.read(first + k, array_.column_stride * numbers_, size(tile.lanes()), row(position, k));
      });
    } else if (std::byte* const run = whole_run(tile)) {
      transpose_(run, lanes_, width_, row(0, 0), nullptr);
    } else {
      for_each_run(tile,
                   [&](std::int64_t first, std::int64_t stride, std::int64_t count, std::byte* staged,
                       std::int64_t spacing) { memory_.read(first, stride, size(count), staged, spacing); });
      transpose_(staging(), lanes_, width_, row(0, 0), nullptr);
    }
  }

  void write(const lane_tile& tile) {
    expect_next(tile);
    if (tile.shape.is_of_columns) {
      for_each_step(tile, [&](std::int64_t first, std::int64_t position) {
        if (movers_.join != nullptr) return movers_.join(row(position, 0), lanes_, at(first), tile.lanes());
        for (std::int64_t k = 0; k < numbers_; ++k)
          memory_.write(first + k, numbers_, size(tile.lanes()), row(position, k));
      });
    } else if (std::byte* const run = whole_run(tile)) {
      transpose_(row(0, 0), width_, lanes_, run, nullptr);
    } else {
      transpose_(row(0, 0), width_, lanes_, staging(), nullptr);
      for_each_run(tile,
                   [&](std::int64_t first, std::int64_t stride, std::int64_t count, std::byte* staged,
                       std::int64_t spacing) { memory_.write(first, stride, size(count), staged, spacing); });
    }
  }

  /// Starts to fetch a part of the next tile, of which there are two for each step of the chunks. The sweeps
  /// call it as they go, so that memory works while they compute.
  void prefetch(std::int64_t part) const {
    prefetch_ahead(array_.data, size(run_bytes_ / 2),
                   next_ + part / 2 * run_stride_ + part % 2 * run_bytes_ / 2);
  }

  /// Reads each line's first item into the rows of step 0, a line to a lane.
  void read_heads(const lane_tile& tile) const {
    for (std::int64_t lane = 0; const program_line& line : tile.lines) {
      memory_.read(first_number(line, line.begin + tile.mirrored(0, line.length)), 1, size(numbers_),
                   row(0, 0) + lane++ * bytes_, lanes_);
    }
  }

  /// Writes one position of each line, as its only item.
  void write_totals(const lane_tile& tile, std::int64_t position) const {
    const std::byte* lane =
        row(position % tile.shape.chunk_steps, 0) + position / tile.shape.chunk_steps * bytes_;
    for (const program_line& line : tile.lines) {
      memory_.write(first_number(line, 0), 1, size(numbers_), lane, lanes_);
      lane += tile.shape.chunks * bytes_;
    }
  }

 private:
  static dtype register_type(dtype type) { return promoted(half_as_float(type)); }

  static std::size_t size(std::int64_t count) { return static_cast<std::size_t>(count); }

  [[nodiscard]] std::int64_t first_number(const program_line& line, std::int64_t step) const {
    return array_.index_of(line.outer, step, line.column) * numbers_;
  }

  /// For a plain array.
  [[nodiscard]] std::byte* at(std::int64_t number) const {
    return static_cast<std::byte*>(array_.data) + number * bytes_;
  }

  /// The tile before it is transposed, or after: a chunk every `width_` numbers.
  [[nodiscard]] std::byte* staging() const { return buffers_.row(1); }

  /// The tile's memory, if that looks just like `staging`. Otherwise null.
  [[nodiscard]] std::byte* whole_run(const lane_tile& tile) const {
    if (!is_plain_ || array_.step_stride != 1 || lanes_ != tile.lanes() ||
        width_ != tile.shape.chunk_steps * numbers_)
      return nullptr;
    const std::int64_t first = first_number(tile.lines.front(), tile.share_of(tile.lines.front()).step);
    for (std::int64_t next = first; const program_line& line : tile.lines) {
      const lane_tile::share share = tile.share_of(line);
      if (share.count != tile.shape.steps() || first_number(line, share.step) != next) return nullptr;
      next += share.count * numbers_;
    }
    return at(first);
  }

  /// Guesses where this thread's next tile lies: further along the lines, or else in the lines that follow.
  void expect_next(const lane_tile& tile) {
    const program_line& line = tile.lines.front();
    const std::int64_t step_bytes = array_.step_stride * item_bytes_;
    const bool is_long = line.length > tile.shape.steps();
    if (tile.shape.is_of_columns) {
      run_bytes_ = tile.lanes() * array_.column_stride * item_bytes_;
      run_stride_ = step_bytes;
    } else {
      run_stride_ = run_bytes_ = step_bytes != 0 ? tile.lanes() * item_bytes_ : 0;
    }
    const std::int64_t leap = (tile.reverse && is_long ? -tile.stride : tile.stride) * tile.shape.chunk_steps;
    next_ =
        array_.index_of(line.outer, tile.share_of(line).step, line.column) * item_bytes_ + leap * run_stride_;
  }

  /// Calls move(first, stride, count, place in `staging`, its stride) for evenly spaced runs of numbers.
  template <class Move>
  void for_each_run(const lane_tile& tile, Move move) const {
    for (std::byte* chunks = staging(); const program_line& line : tile.lines) {
      const auto [step, position, count] = tile.share_of(line);
      const std::int64_t first = first_number(line, step);
      std::byte* const staged = chunks + position * numbers_ * bytes_;
      if (array_.step_stride == 1) {
        move(first, 1, count * numbers_, staged, 1);
      } else {
        for (std::int64_t k = 0; k < numbers_; ++k)
          move(first + k, array_.step_stride * numbers_, count, staged + k * bytes_, numbers_);
      }
      chunks += tile.shape.chunks * width_ * bytes_;
    }
  }

  /// For columns. Calls move(first number, position) for each step.
  template <class Move>
  void for_each_step(const lane_tile& tile, Move move) const {
    const auto [step, position, count] = tile.share_of(tile.lines.front());
    for (std::int64_t i = 0; i < count; ++i) move(first_number(tile.lines.front(), step + i), position + i);
  }

  program_array array_;
  std::int64_t numbers_;
  std::int64_t item_bytes_;  // in memory
  dtype type_;               // of its registers
  std::int64_t bytes_;
  bool is_plain_;  // it needs no conversion
  converting_array memory_;
  transposer_of_tiles transpose_;
  item_movers movers_;

  std::int64_t width_ = 0;  // the numbers of a chunk, padded
  std::int64_t lanes_ = 0;  // likewise
  std::int64_t room_ = 0;
  lane_rows buffers_;

  // The next tile, as a run of bytes for each step of the chunks.
  std::int64_t next_ = 0;
  std::int64_t run_bytes_ = 0;
  std::int64_t run_stride_ = 0;
};

}  // namespace upsweep::detail

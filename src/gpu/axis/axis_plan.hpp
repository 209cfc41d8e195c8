// How the axis kernel cuts an array into tiles, and where a tile lies in shared memory.
//
// A tile is a box: some steps along the axis, of some lines. A dense (outer, length, inner) array gives
//
//   short lines     several whole slabs of (length, inner)     one run of memory
//   a narrow inner  2^k steps of all the columns               one run
//   a wide inner    all steps, or 2^k, of a strip of columns   a run for each step
//
// and a sliced or transposed array only has other strides. Where a line takes several tiles, one block
// *walks* them in turn if that leaves enough blocks. Otherwise each tile has a block, which looks back.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "gpu/axis/strided_job.hpp"
#include "upsweep/detail/abi/gpu_runtime.hpp"
#include "upsweep/detail/cuda/divisor.hpp"

namespace upsweep::detail {

/// Tiles post their totals in groups of 2^group_bits. See axis_look_back.cuh.
inline constexpr unsigned group_bits = 3;

/// Keeps a position in a tile within 16 bits, and a tile_divisor exact.
inline constexpr unsigned most_tile_items = 1U << 15;
inline constexpr unsigned most_chunk_tiers = 3;

/// A `divisor` for numbers up to most_tile_items, whose product fits 32 bits.
class tile_divisor {
 public:
  tile_divisor() = default;  // of 1
  explicit tile_divisor(std::int64_t value)
      : value_(static_cast<unsigned>(value)),
        shift_(15 + static_cast<unsigned>(std::bit_width(value_ - 1))),
        factor_(((1U << shift_) - 1) / value_ + 1) {}

  // NOLINTNEXTLINE(google-explicit-constructor): it is that number
  UPSWEEP_HOST_DEVICE operator unsigned() const { return value_; }

  friend UPSWEEP_HOST_DEVICE unsigned operator/(unsigned number, const tile_divisor& by) {
    return number * by.factor_ >> by.shift_;
  }
  friend UPSWEEP_HOST_DEVICE unsigned operator%(unsigned number, const tile_divisor& by) {
    return number - number / by * by.value_;
  }

 private:
  unsigned value_ = 1;
  unsigned shift_ = 0;
  unsigned factor_ = 1;
};

/// A number that grows with the steps that are moved at a time.
struct by_steps {
  UPSWEEP_HOST_DEVICE unsigned operator()(unsigned steps) const { return fixed + steps * each; }

  unsigned fixed = 1;
  unsigned each = 0;
};

/// A *run* is a piece of a tile that is contiguous in memory, or nearly. The other dimensions count the runs.
inline constexpr unsigned run_rank = box_rank - 1;

/// The runs of a tile in one array.
struct run_shape {
  by_steps bytes;
  by_steps counts[run_rank];
  tile_divisor vector_team;  // the threads that move the vectors of a run; all of them, for a long one
};

/// From the number of a line in its tile to its offset: `stride` for each line, and a jump each time that
/// one of the first two dimensions wraps around.
struct line_strides {
  unsigned stride;
  unsigned jumps[2];
};

/// All that follows from a tile's extents. The host works it out, since every thread would otherwise spend a
/// third of a reduction on it.
struct tile_shape {
  [[nodiscard]] UPSWEEP_HOST_DEVICE unsigned offset(const line_strides& in, unsigned line) const {
    const unsigned wraps = line / extents[0];
    return line * in.stride + wraps * in.jumps[0] + wraps / extents[1] * in.jumps[1];
  }

  unsigned steps;
  tile_divisor lines;
  tile_divisor inner;  // how many lines are interleaved in the input
  tile_divisor extents[2];
  tile_divisor chunks[most_chunk_tiers];  // of a line, in each tier of axis_sweeps.cuh
  line_strides item_strides;
  line_strides result_strides;  // a reduction's count items in global memory, where it writes directly
  run_shape item_runs;
  run_shape result_runs;
  tile_divisor end_team;  // the threads that write the ragged ends of a run
};

/// The input or the output. In shared memory each run is as misaligned as in global memory, since the two
/// pitches agree modulo 16. So runs move as aligned vectors, and an item's address is still linear in its
/// indices. All is in bytes, but for a reduction's tile_pitch.
struct axis_array {
  std::byte* origin;                  // the first step of the first line
  std::int64_t tile_pitch[box_rank];  // from one tile to the next
  std::int64_t step;                  // negative for a reversed axis
  std::int64_t run_pitch[run_rank];
  unsigned shared_offset;
  unsigned shared_step;  // modulo 2^32
  unsigned shared_run_pitch[run_rank];
  bool has_gaps;
};

struct axis_plan {
  [[nodiscard]] UPSWEEP_HOST_DEVICE bool splits_lines() const { return tiles[along] != 1; }
  [[nodiscard]] UPSWEEP_HOST_DEVICE bool looks_back() const { return splits_lines() && !walks; }

  /// Lines of a few items cannot afford the tests that longer ones need, and get loops of their own.
  [[nodiscard]] UPSWEEP_HOST_DEVICE bool has_no_chunks() const { return shapes[0].steps < chunk_size; }

  emit what;
  bool walks;  // a block takes all the tiles of its lines, one after another
  divisor tiles[box_rank];
  unsigned abreast;          // tiles with the same first step
  unsigned slice_steps;      // how many a scan writes at a time
  unsigned frontier_levels;  // how many are in shared memory at a time
  unsigned prefetch_tiles;   // how far ahead; 0 for no prefetching
  unsigned prefetch_piece;   // in bytes, if a tile is a strip
  unsigned blocks;

  axis_array input;
  const std::byte* input_begin;  // no load may leave these bounds
  const std::byte* input_end;
  axis_array output;
  void* second_output;  // with the same strides

  // Offsets in shared memory.
  unsigned chunk_totals;
  unsigned chunk_prefixes;
  unsigned frontier;
  unsigned kept_totals;
  unsigned shared_bytes;

  // The first shape is that of a full tile. Being the last in a dimension adds so much to a tile's number
  // here.
  unsigned last_shape[box_rank];
  tile_shape shapes[8];
};

/// Nothing if the job is no strided_job, or if its memory lies in runs too short to be worth staging.
std::optional<axis_plan> plan_axis(const line_job& job, const builtin_operands& operands,
                                   const gpu_device& device, const axis_sizes& sizes);

}  // namespace upsweep::detail

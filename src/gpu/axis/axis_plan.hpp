// How the axis kernel cuts an array into tiles, and where a tile lies in shared memory.
//
// A tile is a box: some steps along the axis, of some lines. A dense (outer, length, inner) array gives
//
//   short lines     several whole slabs of (length, inner)     one run of memory
//   a narrow inner  2^k steps of all the columns               one run
//   a wide inner    all steps, or 2^k, of a strip of columns   a run for each step
//
// and a sliced or transposed array only has other strides.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "upsweep/detail/abi/gpu_runtime.hpp"
#include "upsweep/detail/abi/line_job.hpp"
#include "upsweep/detail/cuda/divisor.hpp"

namespace upsweep::detail {

/// The first dimensions of a box count its lines, the nearest in the input first. The last is the axis.
inline constexpr unsigned line_rank = 3;
inline constexpr unsigned along = line_rank;
inline constexpr unsigned box_rank = line_rank + 1;

/// A *chunk* is what one thread sweeps at a time: so many consecutive steps of a line.
inline constexpr unsigned chunk_bits = 4;
inline constexpr unsigned chunk_size = 1U << chunk_bits;

/// Keeps a position in a tile within 16 bits, and a tile_divisor exact.
inline constexpr unsigned most_tile_items = 1U << 15;

/// How one dimension is cut. The last tile may be smaller.
struct axis_cut {
  divisor tiles;
  unsigned extent = 1;
  unsigned last_extent = 1;
};

/// A dimension of the box that goes from one run of memory to the next.
struct run_dimension {
  unsigned index = box_rank;  // or that, for none
  unsigned shared_pitch = 0;
  std::int64_t global_pitch = 0;
};

/// The input or the output, in bytes. In shared memory each run is as misaligned as in global memory, since
/// the two pitches agree modulo 16. So runs move as aligned vectors, and an item's address is still linear
/// in its indices.
struct axis_array {
  std::byte* origin;                    // the first step of the first line
  std::int64_t tile_pitch[box_rank];    // in global memory, from one tile to the next
  std::int64_t step;                    // in global memory; negative for a reversed axis
  unsigned shared_offset;               // of the tile's buffer
  unsigned stride[box_rank];            // in shared memory, and never negative
  unsigned stride_in_run[box_rank];     // the same, or zero for a run_dimension
  run_dimension runs[2];
};

/// A reduction writes straight to global memory. These count items, and hold for both outputs.
struct axis_totals {
  void* first;
  void* second;
  std::int64_t tile_pitch[line_rank];
  unsigned stride[line_rank];
};

struct axis_plan {
  [[nodiscard]] UPSWEEP_HOST_DEVICE bool looks_back() const { return cuts[along].tiles != 1; }

  emit what;
  axis_cut cuts[box_rank + 1];  // and one of extent 1, for a run_dimension that is none
  unsigned inner_rank;          // how many dimensions are nearer than the axis in the input
  unsigned abreast;             // tiles with the same first step
  unsigned lines;               // of a full tile
  unsigned prefetch_tiles;      // how far ahead; 0 for no prefetching

  axis_array input;
  const std::byte* input_begin;  // no load may leave these bounds
  const std::byte* input_end;
  axis_array output;  // of a scan
  axis_totals totals;

  // Offsets in shared memory.
  unsigned chunk_totals;
  unsigned chunk_prefixes;
  unsigned frontier;
  unsigned shared_bytes;

  unsigned blocks;
  unsigned threads;
};

/// The sizes of an operator's types. See axis_operators.cuh.
struct axis_sizes {
  unsigned item;
  unsigned part;
  unsigned node;
  unsigned result;
};

/// Nothing if the job does not suit the axis kernel: it is empty or has segments, its lines go backwards or
/// take more than three dimensions to count, or its memory lies in runs too short to be worth staging.
std::optional<axis_plan> plan_axis(const line_job& job, const builtin_operands& operands,
                                   const gpu_device& device, const axis_sizes& sizes);

}  // namespace upsweep::detail

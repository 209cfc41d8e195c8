// How the fold kernel shares out a reduction of long lines.
//
// Its threads load straight from global memory, so neighbours must take neighbouring lines. A *lane* is one
// line, or four lines of bytes. A block takes a strip of lanes, and has several *slices* of threads, which
// take the chunks of those lines in turn:
//
//              lanes ->
//   chunk 0    t0 t1 t2 t3     slice 0
//   chunk 1    t4 t5 t6 t7     slice 1
//   chunk 2    t0 t1 t2 t3
//
// Where too few lines are interleaved for that, an exact operator *widens* them: it reads (length, inner) as
// (length / w, w * inner), and the block joins the w totals of each line.
//
// Lines that are too long for a block are cut into tiles, whose totals the next launch folds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "gpu/axis/strided_job.hpp"
#include "upsweep/detail/abi/gpu_runtime.hpp"
#include "upsweep/detail/cuda/divisor.hpp"

namespace upsweep::detail {

constexpr unsigned lane_lines(std::size_t item_bytes) { return item_bytes == 1 ? 4 : 1; }

/// The rows of a chunk, as a power of two. A thread has them all in flight, and halves need more to fill the
/// bus.
constexpr unsigned fold_chunk_bits(std::size_t item_bytes) { return item_bytes == 2 ? 5 : 4; }

/// One launch. A *row* is what a lane reads at a time: a step, or `widening` of them.
struct fold_plan {
  const std::byte* input;
  const std::byte* input_end;
  std::int64_t lane_pitch[line_rank];  // in bytes
  unsigned row_pitch;
  divisor widening;
  std::int64_t length;  // in steps, as is a tile
  unsigned tile_steps;

  // A length that is no power of two leaves several blocks of the canonical tree for the end. A launch hands
  // them on in so many rows after those of its full tiles.
  unsigned late_rows;

  divisor extents[2];  // in lanes; the third dimension takes the rest
  unsigned lanes;
  divisor columns;  // the lines of the first dimension
  divisor strips;
  divisor strip_lanes;
  divisor strip_lines;
  unsigned slices;

  unsigned tiles;
  unsigned shared_bytes;

  // The results, in items, or else an array of (rows, lines) nodes for the next launch.
  void* output;
  void* second_output;
  std::int64_t output_pitch[line_rank];
  std::int64_t lines;
};

struct fold_launches {
  /// Gives the launches their scratch memory.
  void connect(void* scratch);

  std::vector<fold_plan> plans;
  std::size_t scratch_bytes = 0;
};

/// No plans if the job does not suit the kernel.
fold_launches plan_fold(const line_job& job, const builtin_operands& operands, const gpu_device& device,
                        const axis_sizes& sizes, bool is_exact);

}  // namespace upsweep::detail

// The host's view of a tile of the axis kernel.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "gpu/axis/axis_plan.hpp"

namespace upsweep::detail::axis_planning {

/// Where a box of an array lies in shared memory.
struct staging {
  [[nodiscard]] bool is_one_run() const { return run_dimensions[0] == box_rank; }

  /// The dimensions that count the runs, and then box_rank. The longest is first, as its loop is the
  /// innermost.
  std::array<unsigned, run_rank> run_dimensions{box_rank, box_rank, box_rank};
  box strides{};  // never negative
  std::int64_t run_bytes;
  std::int64_t buffer_bytes;
};

/// A box, with the places of all its parts in shared memory.
struct tile_layout {
  box extents;
  box slice;  // what a scan writes at a time
  staging input;
  staging output;
  std::int64_t output_offset = 0;
  std::int64_t chunk_totals = 0;
  std::int64_t chunk_prefixes = 0;
  std::int64_t frontier = 0;
  std::int64_t frontier_levels = 0;
  std::int64_t kept_totals = 0;
  std::int64_t bytes = 0;
  bool walks = false;
};

/// Whole lines where their runs are long. Otherwise a walk, with the longest runs that leave enough blocks
/// for it, and failing that a look-back.
std::optional<tile_layout> choose_tile(const strided_job& job, const gpu_device& device,
                                       const axis_sizes& sizes);

}  // namespace upsweep::detail::axis_planning

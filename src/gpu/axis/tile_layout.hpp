// The host's view of a job of the axis kernel, and of the tile that it chooses.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "gpu/axis/axis_plan.hpp"

namespace upsweep::detail::axis_planning {

/// A number for each dimension of a tile.
using box = std::array<std::int64_t, box_rank>;

inline std::int64_t lines_in(const box& extents) { return extents[0] * extents[1] * extents[2]; }
inline std::int64_t items_in(const box& extents) { return lines_in(extents) * extents[along]; }
inline unsigned narrow(std::int64_t count) { return static_cast<unsigned>(count); }

inline box count_tiles(const box& shape, const box& extents) {
  box tiles{};
  for (unsigned d = 0; d < box_rank; ++d) tiles[d] = divide_up(shape[d], extents[d]);
  return tiles;
}

/// The input or the output, as the job has it.
struct strided_array {
  /// The dimensions, the nearest in memory first.
  [[nodiscard]] std::array<unsigned, box_rank> order() const {
    std::array<unsigned, box_rank> sorted{0, 1, 2, 3};
    std::ranges::sort(sorted, {}, [&](unsigned d) { return std::abs(strides[d]); });
    return sorted;
  }

  /// The nearest dimension that is more than an item long.
  [[nodiscard]] unsigned nearest() const {
    for (const unsigned d : order()) {
      if (strides[d] != 0) return d;
    }
    return along;
  }

  /// From the lowest byte of a box to the end of its highest item.
  [[nodiscard]] std::int64_t span(const box& extents) const {
    std::int64_t bytes = item_bytes;
    for (unsigned d = 0; d < box_rank; ++d) bytes += (extents[d] - 1) * std::abs(strides[d]);
    return bytes;
  }

  std::byte* origin;
  std::int64_t item_bytes;
  box strides{};  // in bytes; zero for an extent of 1
};

struct strided_job {
  bool scans;
  box shape;
  strided_array input;
  strided_array output;
};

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

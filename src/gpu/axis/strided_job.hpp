// A job over lines as the kernels of this folder see it: a box of items in two strided arrays.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "runtime/passes.hpp"

namespace upsweep::detail {

/// The first dimensions of a box count its lines, the nearest in memory first. The last is the axis.
inline constexpr unsigned line_rank = 3;
inline constexpr unsigned along = line_rank;
inline constexpr unsigned box_rank = line_rank + 1;

/// A *chunk* is what one thread sweeps at a time: so many consecutive steps of a line.
inline constexpr unsigned chunk_bits = 4;
inline constexpr unsigned chunk_size = 1U << chunk_bits;

/// The sizes of an operator's types. See axis_operators.cuh.
struct axis_sizes {
  unsigned item;
  unsigned part;
  unsigned node;
  unsigned result;
  bool scans_twice = false;  // a tile is written all at once, and a total is kept for each line
};

namespace axis_planning {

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

/// Nothing if the job is empty, broadcast or has segments, or if its lines take more than three dimensions to
/// count.
std::optional<strided_job> describe(const line_job& job, const builtin_operands& operands,
                                    const axis_sizes& sizes);

}  // namespace axis_planning
}  // namespace upsweep::detail

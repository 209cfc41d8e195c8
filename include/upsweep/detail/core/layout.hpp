// A batch of *lines*, each of which is scanned on its own: the rows or columns of an array, or one line
// that is cut into segments.
#pragma once

#include "upsweep/detail/core/standard.hpp"

namespace upsweep::detail {

inline constexpr int most_dimensions = 16;

inline std::int64_t divide_up(std::int64_t count, std::int64_t size) { return (count + size - 1) / size; }

/// An offset or a stride, in items, for each of the two arrays that one side of a job may have. Where
/// there is no second input, its offset is the item's index along the axis.
struct offset_pair {
  UPSWEEP_HOST_DEVICE offset_pair operator+(offset_pair other) const {
    return {first + other.first, second + other.second};
  }
  UPSWEEP_HOST_DEVICE offset_pair operator*(std::int64_t times) const {
    return {first * times, second * times};
  }
  UPSWEEP_HOST_DEVICE bool operator==(offset_pair other) const {
    return first == other.first && second == other.second;
  }

  std::int64_t first = 0;
  std::int64_t second = 0;
};

/// The same for both sides.
struct places {
  UPSWEEP_HOST_DEVICE places operator+(const places& other) const { return {in + other.in, out + other.out}; }
  UPSWEEP_HOST_DEVICE places operator*(std::int64_t times) const { return {in * times, out * times}; }

  offset_pair in;
  offset_pair out;
};

struct dimension {
  std::int64_t extent = 1;
  places stride;
};

/// The dimensions by their part in a schedule. A tile is a box in the first three.
struct line_layout {
  /// The origin of one of the boxes that the outer dimensions count.
  template <class Index>
  [[nodiscard]] UPSWEEP_HOST_DEVICE places outer_origin(Index index) const {
    places found = origin;
    for (int i = 0; i < outer_rank; ++i) {
      const auto extent = static_cast<Index>(outer[i].extent);
      found = found + outer[i].stride * static_cast<std::int64_t>(index % extent);
      index /= extent;
    }
    return found;
  }

  [[nodiscard]] std::int64_t line_count() const { return columns.extent * lines.extent * outer_count; }

  places origin;
  dimension steps;    // along a line, in the scan's direction
  dimension columns;  // across lines that are interleaved in memory; of extent 1 if none are
  dimension lines;    // across other lines
  std::int64_t outer_count = 1;
  int outer_rank = 0;
  dimension outer[most_dimensions]{};
};

/// Repeats a flat scan on rows that start so many items apart. Such a scan does not resume.
struct gpu_rows {
  std::int64_t count = 1;
  std::int64_t input_stride = 0;
  std::int64_t output_stride = 0;
  std::int64_t init_stride = 0;  // for a store that has an init for each row
};

}  // namespace upsweep::detail

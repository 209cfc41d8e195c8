// What the checks of views and of contiguous arrays share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "upsweep/error.hpp"
#include "upsweep/view.hpp"

namespace upsweep::detail {

using extents = std::span<const std::int64_t>;

inline std::string text(extents values) {
  std::string joined = "(";
  for (const std::int64_t value : values) joined += (joined.size() == 1 ? "" : ", ") + std::to_string(value);
  return joined + ")";
}

/// Throws for an axis out of range.
inline std::size_t axis_index(const char* function, const strided_shape& array, int along) {
  if (along < -array.rank() || along >= array.rank())
    fail(function, "axis is %d, but the input has %d dimensions", along, array.rank());
  return static_cast<std::size_t>((along + array.rank()) % array.rank());
}

}  // namespace upsweep::detail

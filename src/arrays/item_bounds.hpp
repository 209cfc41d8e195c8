// The offsets at which an array has items, for passes that would read one step outside it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

struct item_bounds {
  static item_bounds of(const any_array& array) {
    item_bounds found{0, 0};
    for (std::size_t i = 0; i < array.shape().size(); ++i)
      found = found.extended(array.shape()[i], array.strides()[i]);
    return found;
  }

  /// With one more dimension.
  [[nodiscard]] item_bounds extended(std::int64_t extent, std::int64_t stride) const {
    const std::int64_t reach = (extent - 1) * stride;
    return {lowest + std::min<std::int64_t>(reach, 0), highest + std::max<std::int64_t>(reach, 0)};
  }

  [[nodiscard]] bool contains(std::int64_t offset) const { return lowest <= offset && offset <= highest; }
  [[nodiscard]] bool contains(const item_bounds& part) const {
    return contains(part.lowest) && contains(part.highest);
  }

  /// The items [first, second) of a run that lie within.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> trim(std::int64_t origin, std::int64_t stride,
                                                           std::int64_t count) const {
    std::int64_t first = 0;
    while (first != count && !contains(origin + first * stride)) ++first;
    while (first != count && !contains(origin + (count - 1) * stride)) --count;
    return {first, count};
  }

  std::int64_t lowest = INT64_MIN;
  std::int64_t highest = INT64_MAX;
};

}  // namespace upsweep::detail

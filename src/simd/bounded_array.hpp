// An array that reads as zeros outside its bounds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "arrays/item_bounds.hpp"
#include "simd/convert.hpp"

namespace upsweep::detail {

class bounded_array : public converting_array {
 public:
  template <class Void>
  bounded_array(const basic_array<Void>& array, dtype accumulator, const item_bounds& within)
      : converting_array(array, accumulator),
        bounds(within),
        value_bytes_(static_cast<std::ptrdiff_t>(size_of(promoted(accumulator)))) {}

  template <class T>
  const T* leaves_within(std::int64_t origin, std::int64_t stride, std::size_t count, T* buffer) const {
    if (bounds.contains(item_bounds{origin, origin}.extended(static_cast<std::int64_t>(count), stride)))
      return leaves(origin, stride, count, buffer);
    read_within(origin, stride, count, buffer);
    return buffer;
  }

  void read_within(std::int64_t origin, std::int64_t stride, std::size_t count, void* to,
                   std::ptrdiff_t spacing = 1) const {
    const auto place = [&](std::int64_t i) {
      return static_cast<std::byte*>(to) + i * spacing * value_bytes_;
    };
    const auto clear = [&](std::int64_t begin, std::int64_t end) {
      for (; begin != end; ++begin) std::memset(place(begin), 0, static_cast<std::size_t>(value_bytes_));
    };
    const auto [first, last] = bounds.trim(origin, stride, static_cast<std::int64_t>(count));
    clear(0, first);
    if (first != last)
      read(origin + first * stride, stride, static_cast<std::size_t>(last - first), place(first), spacing);
    clear(last, static_cast<std::int64_t>(count));
  }

  item_bounds bounds;

 private:
  std::ptrdiff_t value_bytes_;
};

}  // namespace upsweep::detail

// A frontier as plain bytes, which is how it travels between processes and to the GPU.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "upsweep/detail/core/frontier.hpp"
#include "upsweep/detail/core/numbers.hpp"

namespace upsweep::detail {

/// The T whose bytes are there, at any alignment.
template <class T>
T unpack(const std::byte* place) {
  std::array<std::byte, sizeof(T)> bytes;
  std::memcpy(bytes.data(), place, sizeof(T));
  return std::bit_cast<T>(bytes);
}

/// Returns the end of what it wrote.
template <class T>
std::byte* pack_value(std::byte* place, const T& value) {
  std::memcpy(place, std::addressof(value), sizeof(T));
  return place + sizeof(T);
}

struct packed_frontier {
  /// Calls f(total, level) for each block, the first and largest first.
  template <class T, class F>
  void for_each_block(F f) const {
    const std::byte* next = totals.data();
    for_each_level(count, [&](int level) { f(unpack<T>(std::exchange(next, next + sizeof(T))), level); });
  }

  /// Appends the blocks to a frontier that has none. They are Ts here, and Nodes there.
  template <class T, class Node>
  void restore(frontier<Node>& state) const {
    for_each_block<T>([&](const T& total, int level) { state.restore(detail::as<Node>(total), level); });
  }

  /// As the GPU holds them: a slot for every level.
  template <class T, class Node = T>
  [[nodiscard]] std::vector<std::byte> by_level(std::size_t slot_bytes = sizeof(Node)) const {
    std::vector<std::byte> slots(64 * slot_bytes);
    for_each_block<T>([&](const T& total, int level) {
      pack_value(&slots[static_cast<std::size_t>(level) * slot_bytes], detail::as<Node>(total));
    });
    return slots;
  }

  std::uint64_t count = 0;
  std::vector<std::byte> totals;  // one for each set bit of the count
};

}  // namespace upsweep::detail

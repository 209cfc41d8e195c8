// A piece of an array, summed up by the totals of its largest aligned blocks.
//
// Those depend only on where the piece starts and ends, and each total is a node of the canonical tree. So
// merging neighbouring summaries is exactly associative, even though the operator may not be.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "upsweep/detail/core/packed_frontier.hpp"

namespace upsweep::detail {

/// Calls f(first, count) for each of the largest aligned blocks of [first, last), in order.
template <class F>
void for_each_aligned_block(std::uint64_t first, std::uint64_t last, F f) {
  for (std::uint64_t count = 0; first != last; first += count) {
    count = std::uint64_t{1} << block_level(first, last - first);
    f(first, count);
  }
}

/// A message has this, and then the totals. Its size keeps them aligned.
struct summary_header {
  [[nodiscard]] bool is_empty() const { return first == last; }

  std::uint64_t first;
  std::uint64_t last;
  std::uint64_t is_lost;    // a rank failed to compute its part
  std::uint64_t is_adrift;  // a rank's guess of where its shard starts is wrong
};

/// Of the summary that has this header. Its blocks grow up to the roundest index in it, and then shrink.
inline std::size_t used_bytes(const summary_header& header, std::size_t value_bytes) {
  const std::uint64_t roundest = header.last & -std::bit_floor((header.first ^ header.last) | 1);
  const int blocks = std::popcount(roundest - header.first) + std::popcount(header.last - roundest);
  return sizeof(header) + static_cast<std::size_t>(blocks) * value_bytes;
}

/// Blocks grow and then shrink, so each level has at most two. That leaves room for one about to be merged.
constexpr std::size_t summary_bytes(std::uint64_t items, std::size_t value_bytes) {
  return sizeof(summary_header) + 2 * static_cast<std::size_t>(std::bit_width(items)) * value_bytes;
}

/// For a number, a call of memcpy would take longer than the copy.
inline void copy_value(std::byte* to, const std::byte* from, std::size_t bytes) {
  bytes == 4   ? std::memcpy(to, from, 4)
  : bytes == 8 ? std::memcpy(to, from, 8)
               : std::memcpy(to, from, bytes);
}

/// Appends the summary `later` to the totals of its left neighbour, which starts at item `start` and whose
/// totals end at `end`. Returns their new end. join(pair) leaves the total of two adjacent values in the
/// first.
template <class Join>
std::byte* append_totals(std::uint64_t start, std::byte* end, const std::byte* later, std::size_t value_bytes,
                         Join join) {
  const auto next = unpack<summary_header>(later);
  const std::byte* total = later + sizeof(summary_header);
  for_each_aligned_block(next.first, next.last, [&](std::uint64_t first, std::uint64_t count) {
    copy_value(end, total, value_bytes);
    total += value_bytes;
    // A right child whose sibling lies in the piece gives way to their parent.
    for (; (first & count) != 0 && first - count >= start; first -= count, count *= 2)
      join(end -= value_bytes);
    end += value_bytes;
  });
  return end;
}

}  // namespace upsweep::detail

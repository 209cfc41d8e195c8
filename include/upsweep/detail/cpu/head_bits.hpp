// Turns flags or keys into a bit at the head of each segment.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "upsweep/detail/core/config.hpp"
#include "upsweep/detail/cpu/prefetch.hpp"

namespace upsweep::detail {

/// The items [first, first + count), where `first` is a multiple of 64, and the words for their bits.
struct cpu_marking {
  std::int64_t first;
  std::int64_t count;
  std::uint64_t* words;
  bool first_is_head = true;  // the very first item, without asking
};

/// A byte for each of up to 64 items from `done` on, so that the comparisons vectorise.
template <class IsHead>
UPSWEEP_INLINE std::array<std::uint8_t, 64> heads_from(const cpu_marking& job, std::int64_t done,
                                                       IsHead& is_head) {
  const std::int64_t first = job.first + done;
  const std::int64_t count = job.count - done;
  std::array<std::uint8_t, 64> heads{};
  if (first != 0 && count >= 64) {
    // In two steps, since g++ cannot vectorise a test of one bit that goes straight to a byte.
    std::array<std::conditional_t<sizeof(is_head.items[0]) == 1, std::uint8_t, std::uint32_t>, 64> wide;
    for (std::int64_t i = 0; i < 64; ++i) wide.data()[i] = is_head(first + i);
    for (std::size_t i = 0; i < 64; ++i) heads[i] = static_cast<std::uint8_t>(wide[i]);
  } else {
    for (std::int64_t i = 0; i < std::min<std::int64_t>(64, count); ++i)
      heads.data()[i] = (first + i == 0 && job.first_is_head) || is_head(first + i);
  }
  return heads;
}

/// The product gathers the low bits of eight bytes in the top one.
inline std::uint64_t pack_bits(const std::array<std::uint8_t, 64>& bytes) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t word = 0;
  for (const std::uint64_t eight : std::bit_cast<std::array<std::uint64_t, 8>>(bytes))
    word = word >> 8 | (eight * 0x0102040810204080 & 0xFF00000000000000);
  return word;
}

template <class IsHead>
void mark_heads(const cpu_marking job, IsHead is_head) {
  for (std::int64_t done = 0; done < job.count; done += 64) {
    if constexpr (std::is_pointer_v<decltype(is_head.items)>)
      prefetch_ahead(is_head.items + (job.first + done), 64 * sizeof(*is_head.items));
    job.words[done / 64] = pack_bits(heads_from(job, done, is_head));
  }
}

}  // namespace upsweep::detail

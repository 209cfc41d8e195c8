// Turns flags or keys into a bit at the head of each segment.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace upsweep::detail {

/// The items [first, first + count), where `first` is a multiple of 64, and the words for their bits.
struct cpu_marking {
  std::int64_t first;
  std::int64_t count;
  std::uint64_t* words;
};

/// is_head(i) is asked about every item but the very first.
template <class IsHead>
void mark_heads(const cpu_marking& job, IsHead is_head) {
  static_assert(std::endian::native == std::endian::little);
  for (std::int64_t done = 0; done < job.count; done += 64) {
    const std::int64_t first = job.first + done;
    std::array<std::uint8_t, 64> heads{};  // as bytes, so that the comparisons vectorise
    if (first != 0 && job.count - done >= 64) {
      for (std::int64_t i = 0; i < 64; ++i) heads.data()[i] = is_head(first + i);
    } else {
      for (std::int64_t i = 0; i < std::min<std::int64_t>(64, job.count - done); ++i)
        heads.data()[i] = first + i == 0 || is_head(first + i);
    }
    // The product gathers the low bits of eight bytes in the top one.
    std::uint64_t word = 0;
    for (const std::uint64_t eight : std::bit_cast<std::array<std::uint64_t, 8>>(heads))
      word = word >> 8 | (eight * 0x0102040810204080 & 0xFF00000000000000);
    job.words[done / 64] = word;
  }
}

}  // namespace upsweep::detail

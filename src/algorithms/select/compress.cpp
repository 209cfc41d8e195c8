#include "algorithms/select/compress.hpp"

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "simd/targets.hpp"  // before any of Highway's headers
#include "upsweep/detail/cpu/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "algorithms/select/compress.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Items move as lanes of 32 bits, by a table. Highway's CompressBitsStore would do, but up to 1.0.3 g++
// copies its table to the stack at every call.
using lane_tag = hn::CappedTag<std::uint32_t, 8>;
constexpr std::size_t lanes = hn::MaxLanes(lane_tag());

/// For each set of items in a vector, the lanes that hold them.
template <std::size_t ItemLanes>
alignas(32) constexpr auto kept_lanes = [] {
  std::array<std::array<std::int32_t, lanes>, 1 << lanes / ItemLanes> table{};
  for (std::size_t set = 0; set < table.size(); ++set) {
    for (std::size_t lane = 0, kept = 0; lane < lanes; ++lane) {
      if ((set >> lane / ItemLanes & 1U) != 0) table[set][kept++] = static_cast<std::int32_t>(lane);
    }
  }
  return table;
}();

/// Packs 64 items, and returns the end of those kept.
template <std::size_t Bytes>
HWY_INLINE std::byte* compress_word(std::uint64_t word, const std::byte* items, std::byte* to) {
  constexpr std::size_t each = lanes * 4 / Bytes;
  const lane_tag d;
  for (std::size_t i = 0; i < 64; i += each, word >>= each) {
    const std::size_t set = word % (1 << each);
    const auto vector = hn::LoadU(d, reinterpret_cast<const std::uint32_t*>(items + i * Bytes));
    hn::StoreU(hn::TableLookupLanes(vector, hn::SetTableIndices(d, kept_lanes<Bytes / 4>[set].data())), d,
               reinterpret_cast<std::uint32_t*>(to));
    to += static_cast<std::size_t>(std::popcount(set)) * Bytes;
  }
  return to;
}

/// `Bytes` is the size of an item, or 0 if that is not one of a word.
template <std::size_t Bytes>
void compress_sized(const std::byte* items, std::size_t item_bytes, const std::uint64_t* words,
                    std::int64_t count, std::byte* to) {
  const std::size_t bytes = Bytes != 0 ? Bytes : item_bytes;
  for (; count > 0; count -= 64, ++words, items += 64 * bytes) {
    if constexpr (Bytes != 0) prefetch_ahead(items, 64 * Bytes);
    if constexpr (Bytes >= 4 && lanes > 1) {
      if (count >= 64 && std::popcount(*words) > 6) {  // vectors pay only where more than a few are kept
        to = compress_word<Bytes>(*words, items, to);
        continue;
      }
    }
    for (std::uint64_t rest = *words; rest != 0; rest &= rest - 1, to += bytes)
      std::memcpy(to, items + static_cast<std::size_t>(std::countr_zero(rest)) * bytes, bytes);
  }
}

void of_items(const std::byte* items, std::size_t item_bytes, const std::uint64_t* words, std::int64_t count,
              std::byte* to) {
  const auto compress = item_bytes == 1   ? compress_sized<1>
                        : item_bytes == 2 ? compress_sized<2>
                        : item_bytes == 4 ? compress_sized<4>
                        : item_bytes == 8 ? compress_sized<8>
                                          : compress_sized<0>;
  compress(items, item_bytes, words, count, to);
}

void of_indices(std::int64_t first, const std::uint64_t* words, std::int64_t count, std::int64_t* to) {
  for (; count > 0; count -= 64, ++words, first += 64) {
    std::uint64_t word = *words;
    if (lanes == 1 || count < 64 || std::popcount(word) <= 12) {
      for (; word != 0; word &= word - 1) *to++ = first + std::countr_zero(word);
      continue;
    }
    const hn::CappedTag<std::int64_t, 4> d;
    for (std::int64_t i = 0; i < 64; i += std::int64_t{lanes}, word >>= lanes) {
      const std::size_t set = word % (1 << lanes);
      for (std::size_t k = 0; k < lanes; k += hn::Lanes(d)) {
        const auto places = hn::LoadU(hn::Rebind<std::int32_t, decltype(d)>(), &kept_lanes<1>[set][k]);
        hn::StoreU(hn::Add(hn::PromoteTo(d, places), hn::Set(d, first + i)), d, to + k);
      }
      to += std::popcount(set);
    }
  }
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(of_items);
HWY_EXPORT(of_indices);

void compress_items(const std::byte* items, std::size_t item_bytes, const std::uint64_t* words,
                    std::int64_t count, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(of_items)(items, item_bytes, words, count, to);
}

void compress_indices(std::int64_t first, const std::uint64_t* words, std::int64_t count, std::int64_t* to) {
  HWY_DYNAMIC_DISPATCH(of_indices)(first, words, count, to);
}

}  // namespace upsweep::detail
#endif

// Compiles the vector loops of a sort for each instruction set.

#include "algorithms/sort/sort_simd.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "simd/targets.hpp"  // before any of Highway's headers

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "algorithms/sort/sort_simd.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "simd/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

/// Batcher's odd-even merge sort of vectors that follow each other, in each lane by itself. It has no shuffle
/// and no branch on the data.
template <class Word>
class sorting_network {
  using tag = hn::CappedTag<Word, network_lanes<Word>>;
  static constexpr tag d{};
  static constexpr std::size_t held = 16;  // vectors that are sorted in registers

 public:
  static constexpr std::size_t lanes = hn::MaxLanes(tag());

  static void sort(Word* words, std::size_t count) {
    if (count == held) return sort_held(words);
    const std::size_t half = std::bit_ceil(count) / 2;
    if (half > 1) sort(words, half);
    if (count - half > 1) sort(words + half * lanes, count - half);
    for (std::size_t i = 0; i + half < count; ++i) order(words + i * lanes, half);
    for (std::size_t gap = half / 2; gap != 0; gap /= 2) {
      // Each vector whose index has the gap's bit meets the one that is so much further.
      for (std::size_t i = gap; i + gap < count; i = (i + 1) | gap) order(words + i * lanes, gap);
    }
  }

 private:
  HWY_INLINE static void order(hn::Vec<tag>& low, hn::Vec<tag>& high) {
    const auto least = hn::Min(low, high);
    high = hn::Max(low, high);
    low = least;
  }

  HWY_INLINE static void order(Word* words, std::size_t gap) {
    auto low = hn::LoadU(d, words);
    auto high = hn::LoadU(d, words + gap * lanes);
    order(low, high);
    hn::StoreU(low, d, words);
    hn::StoreU(high, d, words + gap * lanes);
  }

  /// The same network, as a list.
  static constexpr auto held_pairs = [] {
    std::array<std::array<std::uint8_t, 2>, 63> pairs{};
    std::size_t next = 0;
    for (std::size_t half = 1; half < held; half *= 2) {
      for (std::size_t gap = half; gap != 0; gap /= 2) {
        for (std::size_t i = 0; i < held; ++i) {
          if ((i & gap) == gap % half && i % (2 * half) + gap < 2 * half)
            pairs[next++] = {static_cast<std::uint8_t>(i), static_cast<std::uint8_t>(i + gap)};
        }
      }
    }
    return pairs;
  }();

  HWY_INLINE static void sort_held(Word* words) {
    hn::Vec<tag> vectors[held];
#pragma GCC unroll 16
    for (std::size_t i = 0; i < held; ++i) vectors[i] = hn::LoadU(d, words + i * lanes);
#pragma GCC unroll 63
    for (const auto [low, high] : held_pairs) order(vectors[low], vectors[high]);
#pragma GCC unroll 16
    for (std::size_t i = 0; i < held; ++i) hn::StoreU(vectors[i], d, words + i * lanes);
  }
};

template <class Key>
class sort_loops {
  using tag = hn::CappedTag<Key, 64 / sizeof(Key)>;
  using word = network_word<Key>;
  static constexpr tag d{};
  static constexpr std::size_t lanes = hn::MaxLanes(tag());

  HWY_INLINE static hn::Vec<tag> mirror(const key_codec<Key>& codec, hn::Vec<tag> keys) {
    return hn::Xor(keys, hn::And(hn::BroadcastSignBit(keys), hn::Set(d, codec.magnitude)));
  }

  static bool encode(const key_codec<Key> codec, const Key* keys, std::size_t count, Key* codes) {
    const auto infinity = hn::Set(d, static_cast<Key>(codec.magnitude - codec.fraction));
    auto found = hn::FirstN(d, 0);
    std::size_t i = 0;
    for (; i + lanes <= count; i += lanes) {
      const auto some = hn::LoadU(d, keys + i);
      found = hn::Or(found, hn::Or(hn::Eq(some, hn::Set(d, std::numeric_limits<Key>::min())),
                                   hn::Gt(hn::And(some, hn::Set(d, codec.magnitude)), infinity)));
      hn::StoreU(hn::Xor(hn::Sub(mirror(codec, some), hn::Set(d, codec.fraction)), hn::Set(d, codec.flip)), d,
                 codes + i);
    }
    bool shows_order = !hn::AllFalse(d, found);
    for (; i < count; ++i) {
      shows_order = shows_order || codec.shows_order(keys[i]);
      codes[i] = codec.encode(keys[i]);
    }
    return shows_order && codec.is_float();
  }

  static void decode(const key_codec<Key> codec, Key* codes, std::size_t count) {
    if (codec.flip == 0 && !codec.is_float()) return;
    std::size_t i = 0;
    for (; i + lanes <= count; i += lanes) {
      const auto unflipped = hn::Xor(hn::LoadU(d, codes + i), hn::Set(d, codec.flip));
      hn::StoreU(mirror(codec, hn::Add(unflipped, hn::Set(d, codec.fraction))), d, codes + i);
    }
    for (; i < count; ++i) codes[i] = codec.decode(codes[i]);
  }

  static std::size_t mark_below(const Key* codes, std::size_t count, Key pivot, std::uint64_t* words) {
    std::size_t marked = 0;
    for (std::size_t first = 0; first < count; first += 64) {
      const std::size_t size = std::min<std::size_t>(count - first, 64);
      std::uint64_t marks = 0;
      std::size_t i = 0;
      for (; i + lanes <= size; i += lanes) {
        std::uint64_t some = 0;
        hn::StoreMaskBits(d, hn::Lt(hn::LoadU(d, codes + first + i), hn::Set(d, pivot)),
                          reinterpret_cast<std::uint8_t*>(&some));
        marks |= some << i;
      }
      for (; i < size; ++i) marks |= std::uint64_t{codes[first + i] < pivot} << i;
      marked += static_cast<std::size_t>(std::popcount(*words++ = marks));
    }
    return marked;
  }

  static void sort_rows(Key* codes, std::size_t rows, std::size_t length, word* buffer) {
    constexpr auto height = static_cast<std::ptrdiff_t>(sorting_network<word>::lanes);
    const auto items = static_cast<std::ptrdiff_t>(length);
    word* const columns = buffer;
    word* const widened = buffer + network_lanes<Key> * (length + 1);
    std::copy_n(codes, rows * length, widened);
    for (std::size_t row = 0; row < rows; row += height) {
      transposer<word>::to_columns(widened + row * length, height, items, columns, height);
      sorting_network<word>::sort(columns, length);
      // It spills into the next row, so the rows move back, out of that one's way.
      transposer<word>::to_rows(columns, height, widened + row * length - network_lanes<Key>, height, items);
    }
    std::transform(widened - network_lanes<Key>, widened - network_lanes<Key> + rows * length, codes,
                   [](word code) { return static_cast<Key>(code); });
  }

 public:
  static constexpr sort_simd<Key> table{encode, decode, mark_below, sort_rows};
};

const void* find_loops(std::size_t key_bytes) {
  if (key_bytes == 1) return &sort_loops<std::int8_t>::table;
  if (key_bytes == 2) return &sort_loops<std::int16_t>::table;
  if (key_bytes == 4) return &sort_loops<std::int32_t>::table;
  return &sort_loops<std::int64_t>::table;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(find_loops);

const void* find_sort_simd(std::size_t key_bytes) { return HWY_DYNAMIC_DISPATCH(find_loops)(key_bytes); }

}  // namespace upsweep::detail
#endif

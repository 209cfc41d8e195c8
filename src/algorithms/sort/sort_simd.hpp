// The vector loops of a sort of keys alone. A Key is the signed integer of a key's size.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "upsweep/detail/core/config.hpp"

namespace upsweep::detail {

/// Maps keys one to one onto *codes*, which ascend as signed integers in the order asked for. So keys that
/// are equal but for their bits, the zeros and the NaNs, get codes that are neighbours. They are the *ties*.
template <class Key>
struct key_codec {
  using bits = std::make_unsigned_t<Key>;

  [[nodiscard]] UPSWEEP_INLINE Key encode(Key key) const {
    return static_cast<Key>(static_cast<bits>(mirror(key)) - static_cast<bits>(fraction)) ^ flip;
  }
  [[nodiscard]] UPSWEEP_INLINE Key decode(Key code) const {
    return mirror(static_cast<Key>(static_cast<bits>(code ^ flip) + static_cast<bits>(fraction)));
  }
  [[nodiscard]] UPSWEEP_INLINE Key mirror(Key key) const { return key ^ (key < 0 ? magnitude : Key{0}); }

  [[nodiscard]] bool is_float() const { return magnitude != 0; }
  [[nodiscard]] bool is_zero(Key key) const { return (key & magnitude) == 0; }
  [[nodiscard]] bool is_nan(Key key) const { return (key & magnitude) > magnitude - fraction; }

  /// Whether a float is a tie other than +0. Without such, no order among ties can be seen.
  [[nodiscard]] bool shows_order(Key key) const {
    return key == std::numeric_limits<Key>::min() || is_nan(key);
  }

  Key flip;

  // The masks of a float, or else 0. Taking the second from a code turns negative NaNs round to the top.
  Key magnitude;
  Key fraction;
};

/// What a lane of a sorting network holds.
template <class Key>
using network_word = std::conditional_t<sizeof(Key) == 8, std::int64_t, std::int32_t>;

/// The most lanes of any target.
template <class Key>
inline constexpr std::size_t network_lanes = 64 / sizeof(network_word<Key>);

template <class Key>
struct sort_simd {
  /// `codes` may be `keys`. Returns whether any key shows_order.
  bool (*encode)(key_codec<Key> codec, const Key* keys, std::size_t count, Key* codes);
  void (*decode)(key_codec<Key> codec, Key* codes, std::size_t count);

  /// Sets a bit for each code below the pivot, and returns their number.
  std::size_t (*mark_below)(const Key* codes, std::size_t count, Key pivot, std::uint64_t* words);

  /// Sorts rows side by side, a lane for each. With the rows rounded up to network_lanes, `buffer` has room
  /// for them twice, and for twice network_lanes more.
  void (*sort_rows)(Key* codes, std::size_t rows, std::size_t length, network_word<Key>* buffer);
};

/// The sort_simd for keys of a size, for the best instruction set.
const void* find_sort_simd(std::size_t key_bytes);

}  // namespace upsweep::detail

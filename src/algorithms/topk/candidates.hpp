// A top-k as a choice of the k least among distinct integers.
//
// A *candidate* has an item's rank in its upper half and its index in the lower. So candidates are in the
// order of the stable sort, no two are equal, and the result cannot depend on the order in which they are
// found.
#pragma once

#include <cstdint>
#include <type_traits>

#include "algorithms/sort/sort_plan.hpp"

namespace upsweep::detail {

__extension__ using uint128 = unsigned __int128;

/// A Word, of 32 or 64 bits, holds a rank or an index.
template <class Word>
using candidate = std::conditional_t<sizeof(Word) == 4, std::uint64_t, uint128>;

/// It is above every real one.
template <class Word>
inline constexpr candidate<Word> no_candidate = ~candidate<Word>{0};

template <class Word>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE candidate<Word> make_candidate(Word rank, Word index) {
  return candidate<Word>{rank} << 8 * sizeof(Word) | index;
}

template <class Word>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE Word rank_of(candidate<Word> item) {
  return static_cast<Word>(item >> 8 * sizeof(Word));
}

template <class Word>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE std::int64_t index_of(candidate<Word> item) {
  return static_cast<std::int64_t>(static_cast<Word>(item));
}

/// The sort's ranks, for items of any type that fits a Word. Their bits move to its top, so that one kernel
/// serves them all.
template <class Word>
struct rank_order {
  rank_order(dtype type, bool largest) : shift(static_cast<unsigned>(8 * (sizeof(Word) - size_of(type)))) {
    element_types::visit(type, [&]<class T>(std::type_identity<T>) {
      constexpr bool is_signed_integer = std::is_integral_v<T> && std::is_signed_v<T>;
      order.flip = (is_signed_integer ? order.sign : 0) ^ (largest ? order.top : 0);
      order.infinity = static_cast<Word>(infinity_bits<T> << shift);
    });
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE bool is_float() const { return order.infinity != 0; }
  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE Word rank_of_float(Word bits) const {
    return order.rank(bits << shift);
  }
  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE Word rank_of_integer(Word bits) const {
    return bits << shift ^ order.flip;
  }

  unsigned shift;
  key_order<Word, true> order{};
};

inline constexpr unsigned select_bits = 8;
inline constexpr unsigned select_bins = 1U << select_bits;

UPSWEEP_HOST_DEVICE UPSWEEP_INLINE int width_in_bits(std::uint32_t value) {
#ifdef __CUDA_ARCH__
  return 32 - __clz(static_cast<int>(value));
#else
  return value == 0 ? 0 : 32 - __builtin_clz(value);
#endif
}

UPSWEEP_HOST_DEVICE UPSWEEP_INLINE int width_in_bits(std::uint64_t value) {
#ifdef __CUDA_ARCH__
  return 64 - __clzll(static_cast<long long>(value));
#else
  return value == 0 ? 0 : 64 - __builtin_clzll(value);
#endif
}

UPSWEEP_HOST_DEVICE UPSWEEP_INLINE int width_in_bits(uint128 value) {
  const auto upper = static_cast<std::uint64_t>(value >> 64);
  return upper != 0 ? 64 + width_in_bits(upper) : width_in_bits(static_cast<std::uint64_t>(value));
}

/// The integers from `low` to `high`, in at most select_bins bins. A round of a radix select counts the keys
/// in each bin, and goes on in the one that holds the k-th. Digits are those of the distance from `low`, so
/// no round is spent on bits that all keys share.
template <class Key>
class radix_window {
 public:
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE radix_window(Key low, Key high)
      : low_(low), span_(high - low), shift_(width_in_bits(span_ >> select_bits)) {}

  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE Key low() const { return low_; }
  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE Key high() const { return low_ + span_; }
  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE bool holds(Key key) const { return key - low_ <= span_; }

  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE unsigned bin_of(Key key) const {
    return static_cast<unsigned>((key - low_) >> shift_);
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE radix_window within(unsigned bin) const {
    const Key first = Key{bin} << shift_;
    const Key last = first | ((Key{1} << shift_) - 1);
    return {low_ + first, low_ + (last < span_ ? last : span_)};
  }

 private:
  Key low_;
  Key span_;
  int shift_;
};

}  // namespace upsweep::detail

// The part of the radix sort that works within the cache.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "algorithms/sort/sort_plan.hpp"
#include "upsweep/detail/cpu/prefetch.hpp"

namespace upsweep::detail {

inline constexpr int digit_bits = 8;
inline constexpr std::size_t radix = 1 << digit_bits;
inline constexpr std::size_t any_size = ~std::size_t{0};

/// Keys, and a value of `Bytes` for each. That may be any_size, which includes none.
template <class Key, std::size_t Bytes>
struct records {
  [[nodiscard]] std::size_t value_bytes() const { return Bytes != any_size ? Bytes : bytes; }

  records operator+(std::size_t count) const { return {keys + count, values + count * value_bytes(), bytes}; }

  UPSWEEP_INLINE void put(std::size_t place, Key key, const records& from, std::size_t index) const {
    keys[place] = key;
    if (value_bytes() != 0)
      std::memcpy(values + place * value_bytes(), from.values + index * value_bytes(), value_bytes());
  }

  /// Each of its arrays is apart from that of `from`, or the same.
  void assign(const records& from, std::size_t count) const {
    if (keys != from.keys) std::memcpy(keys, from.keys, count * sizeof(Key));
    if (value_bytes() != 0 && values != from.values) std::memcpy(values, from.values, count * value_bytes());
  }

  Key* keys;
  std::byte* values;
  std::size_t bytes;
};

/// The bits [low, high) of a key's rank.
template <class Order>
struct rank_bits {
  rank_bits(const Order& by, int low, int high)
      : order(by),
        shift(high > low ? low : 0),
        mask(high > low
                 ? Order::top >> (8 * sizeof(typename Order::key) - static_cast<std::size_t>(high - low))
                 : 0) {}

  UPSWEEP_INLINE typename Order::word operator()(typename Order::word key) const {
    return order.rank(key) >> shift & mask;
  }

  Order order;
  int shift;
  typename Order::word mask;
};

using digit_counts = std::array<std::uint32_t, radix>;

/// `places` has the first place for each digit. The arguments are copies, which no store can alias.
template <class Records, class Order>
void scatter(const Records from, const Records to, std::size_t count, const rank_bits<Order> digit,
             digit_counts places) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) to.put(places[digit(from.keys[i])]++, from.keys[i], from, i);
}

template <class Count>
digit_counts first_places(const std::array<Count, radix>& counts) {
  digit_counts places;
  for (std::uint32_t place = 0, digit = 0; digit < radix; ++digit)
    places[digit] = std::exchange(place, place + static_cast<std::uint32_t>(counts[digit]));
  return places;
}

/// One thread's workspace: two buffers that each hold a leaf.
template <class Order, class Records>
class leaf_sorter {
 public:
  leaf_sorter(const Order& order, int low, const Records& first, const Records& second)
      : order_(order), low_(low), buffers_{first, second} {}

  [[nodiscard]] const Records& buffer() const { return buffers_[0]; }

  /// The ranks agree from bit `high` up. `to` may be `from`.
  void sort(const Records& from, const Records& to, std::size_t count, int high) const {
    if (count <= cpu_tuning::most_compared_keys) return sort_by_comparison(from, to, count, high);

    // A few more bits than the count has leave only rare ties, which is faster than going through all the
    // digits.
    const int needed = (high - low_ + digit_bits - 1) / digit_bits;
    const int enough = (static_cast<int>(std::bit_width(count)) + 3 + digit_bits - 1) / digit_bits;
    const int digits = needed <= most_digits && needed <= enough + 1 ? needed : std::min(enough, most_digits);
    const int low = std::max(low_, high - digits * digit_bits);
    sort_by_digits(from, to, count, low, high);
    if (low == low_) return;
    const rank_bits<Order> sorted(order_, low, high);
    for (std::size_t first = 0, last = 1; last < count; first = last++) {
      while (last < count && sorted(to.keys[last]) == sorted(to.keys[first])) ++last;
      if (last - first > 1) sort(to + first, to + first, last - first, low);
    }
  }

 private:
  static constexpr int most_digits = std::min<int>(4, sizeof(typename Order::key));

  /// A key's place is the number of those that precede it. That has no branch, and vectorises.
  void sort_by_comparison(const Records& from, const Records& to, std::size_t count, int high) const {
    const rank_bits<Order> bits(order_, low_, high);
    std::array<typename Order::word, cpu_tuning::most_compared_keys> ranks;
    for (std::size_t i = 0; i < count; ++i) ranks[i] = bits(from.keys[i]);
    const Records sorted = buffers_[0];
    for (std::uint32_t i = 0; i < count; ++i) {
      std::uint32_t place = 0;
      for (std::uint32_t k = 0; k < count; ++k)
        place += unsigned{ranks[k] < ranks[i]} | (unsigned{ranks[k] == ranks[i]} & unsigned{k < i});
      sorted.put(place, from.keys[i], from, i);
    }
    to.assign(sorted, count);
  }

  template <int Digits = most_digits>
  void sort_by_digits(Records from, const Records& to, std::size_t count, int low, int high) const {
    if constexpr (Digits > 1) {
      if (high - low <= (Digits - 1) * digit_bits)
        return sort_by_digits<Digits - 1>(from, to, count, low, high);
    }
    const rank_bits<Order> bits(order_, low, high);
    std::array<digit_counts, Digits> counts{};
    for (std::size_t i = 0; i < count; ++i) {
      if (i % 16 == 0) prefetch_ahead(from.keys + i, 16 * sizeof(*from.keys));
      const auto digits = bits(from.keys[i]);
#pragma GCC unroll 4
      for (std::size_t k = 0; k < Digits; ++k) ++counts[k][(digits >> k * digit_bits) % radix];
    }
    for (std::size_t next = 0; const digit_counts& own : counts) {
      const rank_bits<Order> digit(order_, low, std::min(low + digit_bits, high));
      low += digit_bits;
      if (own[digit(from.keys[0])] == count) continue;
      scatter(from, buffers_[next], count, digit, first_places(own));
      from = buffers_[std::exchange(next, 1 - next)];
    }
    to.assign(from, count);
  }

  Order order_;
  int low_;
  std::array<Records, 2> buffers_;
};

}  // namespace upsweep::detail

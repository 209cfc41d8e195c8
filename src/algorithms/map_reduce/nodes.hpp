// A *map-reduce* has two results. It lifts each item to a node, scans or reduces the nodes, and takes each
// result from a node. Both back ends compile these same definitions.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "runtime/passes.hpp"
#include "upsweep/detail/core/operator_traits.hpp"

namespace upsweep::detail {

/// Ranks numbers by unsigned keys, so that one kernel finds the least and the greatest, signed or not.
/// A NaN outranks all others. T is a float or an unsigned integer.
template <class T>
class ranking {
 public:
  using key = unsigned_like_t<T>;

  ranking(bool greatest, bool is_signed) : flip_((is_signed ? sign : 0) ^ (greatest ? 0 : top)) {}

  [[nodiscard]] UPSWEEP_HOST_DEVICE key rank(T value) const {
    return (unfold(bits_as<key>(value)) ^ flip_) |
           (value != value ? top : 0);  // NOLINT(misc-redundant-expression)
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE T value(key rank) const { return bits_as<T>(unfold(rank ^ flip_)); }

 private:
  static constexpr key top = ~key{0};
  static constexpr key sign = top ^ top >> 1;

  /// Makes the bits of floats ascend as signed integers do. Its own inverse.
  UPSWEEP_HOST_DEVICE static key unfold(key bits) {
    return std::is_floating_point_v<T> ? bits ^ (bits >= sign ? ~sign : 0) : bits;
  }

  key flip_;
};

/// Compares pairs by their second members, and then by their first.
struct greater_pair : transparent_operator {
  UPSWEEP_HOST_DEVICE static twin<std::uint64_t> identity() { return {}; }
  UPSWEEP_HOST_DEVICE twin<std::uint64_t> operator()(twin<std::uint64_t> a, twin<std::uint64_t> b) const {
    const std::uint64_t wins = (a.second < b.second ? ~0ULL : 0) |
                               ((a.second == b.second ? ~0ULL : 0) & (a.first < b.first ? ~0ULL : 0));
    return {a.first ^ ((a.first ^ b.first) & wins), a.second ^ ((a.second ^ b.second) & wins)};
  }
};

/// The least or the greatest item, and its index, which must fit the item's size. A node is one number with
/// the rank above the index, and the greater node wins.
template <class T>
struct indexed_extremum {
  using item = T;
  using key = typename ranking<T>::key;
  static constexpr bool is_indexed = true;
  using node = std::conditional_t<sizeof(T) == 4, std::uint64_t, twin<std::uint64_t>>;
  using join = std::conditional_t<sizeof(T) == 4, maximum, greater_pair>;

  [[nodiscard]] UPSWEEP_HOST_DEVICE node lift(T value, std::int64_t index) const {
    const key precedence = static_cast<key>(index) ^ tie_flip;
    if constexpr (sizeof(T) == 4) {
      return node{order.rank(value)} << 32 | precedence;
    } else {
      return {precedence, order.rank(value)};
    }
  }
  [[nodiscard]] UPSWEEP_HOST_DEVICE T first(node found) const { return order.value(halves(found).second); }
  [[nodiscard]] UPSWEEP_HOST_DEVICE std::uint64_t second(node found) const {
    return halves(found).first ^ tie_flip;
  }

  ranking<T> order;
  key tie_flip;  // all ones if the first of equal items wins

 private:
  UPSWEEP_HOST_DEVICE static twin<key> halves(node found) {
    if constexpr (sizeof(T) == 4) {
      return {static_cast<key>(found), static_cast<key>(found >> 32)};
    } else {
      return found;
    }
  }
};

/// The least and the greatest item.
template <class T>
struct range_nodes {
  using item = T;
  static constexpr bool is_indexed = false;
  using node = twin<typename ranking<T>::key>;
  using join = pairwise<maximum, typename ranking<T>::key>;

  [[nodiscard]] UPSWEEP_HOST_DEVICE node lift(T value, std::int64_t /*index*/) const {
    return {least.rank(value), greatest.rank(value)};
  }
  [[nodiscard]] UPSWEEP_HOST_DEVICE T first(const node& found) const { return least.value(found.first); }
  [[nodiscard]] UPSWEEP_HOST_DEVICE T second(const node& found) const { return greatest.value(found.second); }

  ranking<T> least;
  ranking<T> greatest;
};

/// The sum of the items and that of their squares.
template <class T>
struct moments_nodes {
  using item = T;
  static constexpr bool is_indexed = false;
  using node = twin<T>;
  using join = pairwise<plus, T>;

  UPSWEEP_HOST_DEVICE static node lift(T value, std::int64_t /*index*/) {
    return {value, multiplies{}(value, value)};
  }
  UPSWEEP_HOST_DEVICE static T first(const node& found) { return found.first; }
  UPSWEEP_HOST_DEVICE static T second(const node& found) { return found.second; }
};

/// Of equal items, a total takes the first, and a running extremum the last that it met.
inline bool least_index_wins(const line_job& job) {
  return job.what == emit::total || job.layout.steps.stride.in.second < 0;
}

/// Calls f(map-reduce).
template <class F>
void visit_map_reduce(map_reduce kind, dtype accumulator, bool least_index_wins, F f) {
  element_types::visit(accumulator, [&]<class Accumulator>(std::type_identity<Accumulator>) {
    if constexpr (arithmetic<Accumulator>) {
      using T = kernel_t<plus, Accumulator>;
      const auto order = [](bool greatest) { return ranking<T>(greatest, std::is_signed_v<Accumulator>); };
      if (kind == map_reduce::range) {
        f(range_nodes<T>{order(false), order(true)});
      } else if (kind != map_reduce::moments) {
        f(indexed_extremum<T>{order(kind == map_reduce::indexed_maximum),
                              least_index_wins ? ~typename ranking<T>::key{0} : 0});
      } else if constexpr (!std::is_same_v<T, std::uint32_t>) {  // integers are squared in 64 bits
        f(moments_nodes<T>{});
      }
    }
  });
}

}  // namespace upsweep::detail

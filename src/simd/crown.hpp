// Where too few nodes are left for a SIMD step: the top of a tree, and the ragged ends of a job. It is
// scalar, so every target shares it.
#pragma once

#include <cstddef>
#include <type_traits>

#include "upsweep/detail/core/frontier.hpp"
#include "upsweep/detail/core/operator_traits.hpp"
#include "upsweep/detail/cpu/sweep.hpp"

namespace upsweep::detail {

/// The prefix that a built-in goes on from.
template <class Op, class T>
UPSWEEP_INLINE T prefix_of(frontier<T>& state, Op op) {
  const T* before = state.prefix(op);
  return before != nullptr ? *before : identity_of<Op, T>;
}

template <class Op, class T>
class crown {
  static constexpr int levels = 6;

 public:
  /// Every count is below this.
  static constexpr std::size_t limit = 1 << levels;

  /// Of a power of two of nodes.
  UPSWEEP_NOINLINE static T total(const T* nodes, std::size_t count) {
    cursor<const T> in{nodes};
    Op op;
    return with_level(count, [&](auto level) { return block_total<level, T>(in, op); });
  }

  /// The same, and writes the prefix before each node, perhaps over it.
  UPSWEEP_NOINLINE static T scan(T before, const T* nodes, std::size_t count, T* prefixes) {
    cursor<const T> in{nodes};
    cursor<T> out{prefixes};
    Op op;
    return with_level(count, [&](auto level) {
      if constexpr (level == 0) {
        const T node = *nodes;
        *prefixes = before;
        return node;
      } else {
        return block_scan<level, true>(before, in, out, op);
      }
    });
  }

  /// Appends any number of leaves to `state`.
  UPSWEEP_NOINLINE static void push(frontier<T>& state, const T* leaves, std::size_t count) {
    for_each_block(state, count, [&](std::size_t at, std::size_t size) { return total(leaves + at, size); });
  }

  /// The same, and writes the prefix before each leaf, perhaps over it.
  UPSWEEP_NOINLINE static void push_and_scan(frontier<T>& state, const T* leaves, std::size_t count,
                                             T* prefixes) {
    for_each_block(state, count, [&](std::size_t at, std::size_t size) {
      return scan(prefix_of(state, Op{}), leaves + at, size, prefixes + at);
    });
  }

 private:
  template <class TotalOf>
  UPSWEEP_INLINE static void for_each_block(frontier<T>& state, std::size_t count, TotalOf total_of) {
    Op op;
    for (std::size_t at = 0; at != count;) {
      const int level = block_level(state.count(), count - at);
      state.push(total_of(at, std::size_t{1} << level), level, op);
      at += std::size_t{1} << level;
    }
  }

  template <class Node>
  struct cursor {
    T next() { return *at++; }
    void put(T prefix) { *at++ = prefix; }

    Node* at;
  };

  template <int Level = levels - 1, class F>
  UPSWEEP_INLINE static T with_level(std::size_t count, F f) {
    if constexpr (Level != 0) {
      if (count != std::size_t{1} << Level) return with_level<Level - 1>(count, f);
    }
    return f(std::integral_constant<int, Level>{});
  }
};

}  // namespace upsweep::detail

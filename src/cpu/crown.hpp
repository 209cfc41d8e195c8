// The top of a tree, where too few nodes are left for a SIMD step. It is scalar, so every target shares it.
#pragma once

#include <cstddef>
#include <type_traits>

#include "upsweep/cpu/sweep.hpp"

namespace upsweep::detail {

/// Trees over a power of two of nodes, up to 2^MostLevels.
template <class Op, class T, int MostLevels>
class crown {
 public:
  UPSWEEP_NOINLINE static T total(const T* nodes, std::size_t count) {
    cursor<const T> in{nodes};
    Op op;
    return with_level(count, [&](auto level) { return block_total<level, T>(in, op); });
  }

  /// Replaces each node with the prefix before it, and returns their total.
  UPSWEEP_NOINLINE static T scan(T before, T* nodes, std::size_t count) {
    cursor<const T> in{nodes};
    cursor<T> out{nodes};
    Op op;
    return with_level(count, [&](auto level) {
      if constexpr (level == 0) {
        return std::exchange(*nodes, before);
      } else {
        return block_scan<level, true>(before, in, out, op);
      }
    });
  }

 private:
  template <class Node>
  struct cursor {
    T next() { return *at++; }
    void put(T prefix) { *at++ = prefix; }

    Node* at;
  };

  template <int Level = MostLevels, class F>
  UPSWEEP_INLINE static T with_level(std::size_t count, F f) {
    if constexpr (Level != 0) {
      if (count != std::size_t{1} << Level) return with_level<Level - 1>(count, f);
    }
    return f(std::integral_constant<int, Level>{});
  }
};

}  // namespace upsweep::detail

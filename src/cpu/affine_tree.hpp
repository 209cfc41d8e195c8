// The tree of a real recurrence over one aligned block, in SIMD.
#pragma once

#include <cstddef>

namespace upsweep::detail {

/// a and b are apart, as vectors want them. Each has the leaves, and then every level above them in turn.
template <class T>
struct affine_tree {
  void (*sweep_up)(T* a, T* b, std::size_t count);

  /// Given the states before and after the block, replaces the leaves of b with the state after each.
  /// `before` is null if there is none.
  void (*sweep_down)(const T* a, T* b, std::size_t count, const T* before, T after);
};

/// For the best instruction set.
template <class T>
affine_tree<T> find_affine_tree();

}  // namespace upsweep::detail

// The tree of a real recurrence over one aligned block, in SIMD.
#pragma once

#include <cstddef>

namespace upsweep::detail {

/// Two runs, each as large as the leaves, that a sweep prefetches while it computes.
struct upcoming {
  const std::byte* first;
  const std::byte* second;
};

/// a and b are apart, as vectors want them. Each has the leaves, and then every level above them in turn.
template <class T>
struct affine_tree {
  void (*sweep_up)(T* a, T* b, std::size_t count, upcoming soon);

  /// Given the states before and after the block, replaces the leaves of b with the state after each.
  /// `before` is null if there is none.
  void (*sweep_down)(const T* a, T* b, std::size_t count, const T* before, T after, upcoming soon);
};

/// For the best instruction set.
template <class T>
affine_tree<T> find_affine_tree();

}  // namespace upsweep::detail

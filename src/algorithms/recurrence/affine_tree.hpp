// The tree of a real recurrence over one aligned block, in SIMD.
#pragma once

#include <cstddef>

#include "algorithms/recurrence/recurrence_plan.hpp"

namespace upsweep::detail {

/// A run of affine maps, with a and b apart as vectors want them.
template <class T>
struct affine_run {
  affine_run operator+(std::size_t offset) const { return {a + offset, b + offset}; }
  operator affine_run<const T>() const { return {a, b}; }  // NOLINT(google-explicit-constructor)

  T* a;
  T* b;
};

/// A block is a power of two of leaves. Between the sweeps it is held in `nodes`, which are aligned.
template <class T>
struct affine_tree {
  static constexpr std::size_t nodes_for(std::size_t count) { return count + count / 4; }

  /// Returns the total. The leaves may be the nodes. Far ones are prefetched, with `others` as in
  /// tree_prefetch_distance.
  affine<T> (*sweep_up)(affine_run<const T> leaves, affine_run<T> nodes, std::size_t count, bool is_far,
                        std::size_t others);

  /// Gives `h` the state after each leaf but the last. It may be the nodes' b. `before` is the state before
  /// the block, or null if there is none.
  void (*sweep_down)(affine_run<T> nodes, std::size_t count, const T* before, T* h, bool streams);
};

/// For the best instruction set.
template <class T>
affine_tree<T> find_affine_tree();

}  // namespace upsweep::detail

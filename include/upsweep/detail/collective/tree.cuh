// The canonical tree, swept up and down inside a thread and across a warp.
//
// A node is named by the `level` of its children, which have 2^level items each, and by the
// `position` of any item under it. Every call of the operator goes through an *extent*, which knows
// which nodes are real. That keeps all the logic of ragged edges out of the trees.
//
// The left children on the path to a position are the blocks of the frontier there. So a tree resumes
// a scan when each block's total is planted at the block's last leaf (`seed`), and it yields a
// frontier by writing out one path (`record`).
#pragma once

#include "upsweep/detail/collective/registers.cuh"
#include "upsweep/detail/core/operator_traits.hpp"

namespace upsweep::detail {

/// The extent of a tree whose items are all real, and which has a prefix before it.
struct whole {
  [[nodiscard]] UPSWEEP_DEVICE static bool contains(unsigned /*position*/) { return true; }

  /// The total of a node.
  template <class T, class Op>
  UPSWEEP_DEVICE static T join(Op& op, const T& left, const T& right, unsigned /*level*/,
                               unsigned /*position*/) {
    return static_cast<T>(op(left, right));
  }

  /// The prefix in the middle of a node.
  template <class T, class Op>
  UPSWEEP_DEVICE static T advance(Op& op, const T& before, const T& left, unsigned /*level*/,
                                  unsigned /*position*/) {
    return static_cast<T>(op(before, left));
  }
};

/// The extent of a tree whose real items are [begin, end).
struct window {
  unsigned begin;
  unsigned end;
  bool has_prefix;  // false if nothing, not even an init, comes before position 0

  [[nodiscard]] UPSWEEP_DEVICE bool contains(unsigned position) const {
    return position - begin < end - begin;
  }
  [[nodiscard]] UPSWEEP_DEVICE bool covers(unsigned first, unsigned count) const {
    return begin <= first && first + count <= end;
  }

  /// A node that does not end on a real item hands its right child up, which may be a seed.
  template <class T, class Op>
  UPSWEEP_DEVICE T join(Op& op, const T& left, const T& right, unsigned level, unsigned position) const {
    return contains(position | ((2U << level) - 1)) ? static_cast<T>(op(left, right)) : right;
  }

  template <class T, class Op>
  UPSWEEP_DEVICE T advance(Op& op, const T& before, const T& left, unsigned level, unsigned position) const {
    const unsigned width = 1U << level;
    const unsigned first = position & ~(2 * width - 1);
    const bool real = first + width <= end && begin < first + 2 * width;
    return real && (has_prefix || first != 0) ? static_cast<T>(op(before, left)) : left;
  }
};

/// What stands in for an item that is not real.
template <class T, class Op>
UPSWEEP_HOST_DEVICE T padding([[maybe_unused]] const Op& op) {
  if constexpr (transparent<Op, T>) {
    return identity<T>(op);
  } else {
    return junk<T>();
  }
}

/// Calls f with the cheapest extent that is right. `plain` says that the window would change nothing.
template <class Op, class T, class F>
UPSWEEP_DEVICE void with_extent(bool plain, const window& real, F f) {
  if constexpr (transparent<Op, T>) {
    f(whole{});
  } else {
    plain ? f(whole{}) : f(real);
  }
}

/// If a block of the frontier at `begin` ends at `end`, replaces `leaf` with its total.
template <class T>
UPSWEEP_DEVICE void seed_leaf(T& leaf, unsigned end, unsigned begin, const T* totals) {
  if (begin - end < (end & -end)) leaf = totals[__ffs(static_cast<int>(end)) - 1];
}

/// A prefix that may be missing, followed by a block.
template <class T, class Op>
UPSWEEP_DEVICE T extend(Op& op, const maybe<T>& prefix, const T& block) {
  return prefix.present ? static_cast<T>(op(prefix.value, block)) : block;
}

/// The prefixes at the two ends of a range.
template <class T>
struct edges {
  T before;
  T after;
};

/// The tree over N consecutive items of one thread, the first of them at `position`.
template <class T, unsigned N>
struct thread_tree {
  static constexpr unsigned levels = std::countr_zero(N);

  template <class Op, class Extent>
  UPSWEEP_DEVICE T up_sweep(Op& op, const Extent& extent) {
#pragma unroll
    for (unsigned level = 0; level != levels; ++level) {
      const unsigned width = 1U << level;
#pragma unroll
      for (unsigned i = 0; i < N; i += 2 * width) {
        T& right = node[i + 2 * width - 1];
        right = extent.join(op, node[i + width - 1], right, level, position + i);
      }
    }
    return node[N - 1];
  }

  /// The prefix before each item, and the one after the last.
  template <class Op, class Extent>
  UPSWEEP_DEVICE items<T, N + 1> down_sweep(const edges<T>& outer, Op& op, const Extent& extent) const {
    items<T, N + 1> prefix;
    prefix[0] = outer.before;
    prefix[N] = outer.after;
#pragma unroll
    for (unsigned step = 0; step != levels; ++step) {
      const unsigned level = levels - 1 - step;
      const unsigned width = 1U << level;
#pragma unroll
      for (unsigned i = 0; i < N; i += 2 * width) {
        prefix[i + width] = extent.advance(op, prefix[i], node[i + width - 1], level, position + i);
      }
    }
    return prefix;
  }

  /// Only the prefix before item `index`, which is from 1 to N - 1.
  template <class Op>
  UPSWEEP_DEVICE T prefix_at(unsigned index, maybe<T> prefix, Op& op) const {
#pragma unroll
    for (unsigned step = 0; step != levels; ++step) {
      const unsigned width = N >> (step + 1);
      T block = node[width - 1];
#pragma unroll
      for (unsigned end = 3 * width; end < N; end += 2 * width)
        block = select(index >= end, node[end - 1], block);
      if ((index & width) != 0) prefix = {extend(op, prefix, block), true};
    }
    return prefix.value;
  }

  UPSWEEP_DEVICE void seed(unsigned begin, const T* totals) {
#pragma unroll
    for (unsigned i = 1; i < N; ++i) seed_leaf(node[i - 1], i, begin - position, totals);
    seed_leaf(node[N - 1], position + N, begin, totals);
  }

  UPSWEEP_DEVICE void record(unsigned end, T* totals) const {
#pragma unroll
    for (unsigned i = 1; i < N; ++i) {
      if (end - (position + i) < (i & -i)) totals[__ffs(static_cast<int>(i)) - 1] = node[i - 1];
    }
  }

  items<T, N> node;  // the items; after the up-sweep, the total of the largest block that ends at each
  unsigned position;
};

/// The lanes of a warp that stays together, in a block of one dimension.
struct converged_lanes {
  UPSWEEP_DEVICE static unsigned rank() { return lane_index(); }

  template <class T>
  UPSWEEP_DEVICE static T from_partner(const T& value, unsigned mask) {
    return shuffle_xor(value, mask);
  }
};

/// The tree over a group of 2^levels lanes, each of which stands for the 2^base items at its
/// `position`. A butterfly: every lane follows its own path to the root, and keeps the left children.
/// The first `Skipped` levels are left to the caller.
template <class T, unsigned Skipped = 0, class Lanes = converged_lanes>
class warp_tree {
 public:
  UPSWEEP_DEVICE warp_tree(unsigned position, unsigned base, unsigned levels = warp_bits)
      : position_(position), base_(base), levels_(levels) {}

  /// Returns the group's total in all of its lanes.
  template <class Op, class Extent>
  UPSWEEP_DEVICE T up_sweep(T total, Op& op, const Extent& extent) {
#pragma unroll unrolled < T>
    for (unsigned k = Skipped; k < warp_bits; ++k) {
      if (k >= levels_) break;
      const T other = Lanes::from_partner(total, 1U << k);
      const bool on_right = (transparent<Op, T> && std::is_same_v<Extent, whole>) || is_right_child(k);
      left_[k] = select(on_right, other, total);
      total = extent.join(op, left_[k], select(on_right, total, other), base_ + k, position_);
    }
    return total;
  }

  /// Turns the prefix before the group into the one before this lane.
  template <class Op, class Extent>
  UPSWEEP_DEVICE T down_sweep(T before, Op& op, const Extent& extent) const {
#pragma unroll unrolled < T>
    for (unsigned step = 0; step < warp_bits - Skipped; ++step) {
      const unsigned k = warp_bits - 1 - step;
      if (k < levels_ && is_right_child(k))
        before = extent.advance(op, before, left_[k], base_ + k, position_);
    }
    return before;
  }

  UPSWEEP_DEVICE void seed(T& leaf, unsigned begin, const T* totals) const {
    seed_leaf(leaf, position_ + (1U << base_), begin, totals);
  }

  UPSWEEP_DEVICE void record(unsigned end, T* totals) const {
    if (position_ >> base_ != end >> base_) return;
#pragma unroll unrolled < T>
    for (unsigned k = 0; k < warp_bits; ++k) {
      if (k < levels_ && is_right_child(k)) totals[base_ + k] = left_[k];
    }
  }

 private:
  UPSWEEP_DEVICE static bool is_right_child(unsigned k) { return (Lanes::rank() >> k & 1U) != 0; }

  items<T, warp_bits> left_;
  unsigned position_;
  unsigned base_;
  unsigned levels_;
};

/// The prefixes at `position` and one further on, given the first `levels` of the frontier at
/// `position`, and the total of the leaf there if it is complete. The second is not `before op total`:
/// the total first merges with the blocks that it completes.
template <class T, class Op>
UPSWEEP_DEVICE edges<T> fold_frontier(maybe<T> prefix, const T* totals, unsigned levels,
                                      std::uint64_t position, maybe<T> leaf, Op& op) {
  const auto extend = [&](const maybe<T>& before, const T& block) {
    return transparent<Op, T> || before.present ? static_cast<T>(op(before.value, block)) : block;
  };
  maybe<T> outer = prefix;  // before the blocks that the leaf completes
#pragma unroll 1
  for (unsigned base = (levels + warp_bits - 1) / warp_bits * warp_bits; base != 0;) {
    base -= warp_bits;
    const auto bits = static_cast<unsigned>(position >> base);
#pragma unroll unrolled < T>
    for (unsigned step = 0; step < warp_bits; ++step) {
      const unsigned k = warp_bits - 1 - step;
      if ((bits >> k & 1U) != 0) {
        prefix = {extend(prefix, totals[base + k]), true};
      } else {
        outer = prefix;
      }
    }
  }
  if (!leaf.present) return {prefix.value, prefix.value};
#pragma unroll 1
  for (unsigned level = 0; (position >> level & 1U) != 0; ++level)
    leaf.value = static_cast<T>(op(totals[level], leaf.value));
  return {prefix.value, extend(outer, leaf.value)};
}

}  // namespace upsweep::detail

// What a collective starts from: nothing, an init, or the frontier that earlier tiles have left.
//
// A *start* has before(), and is told how the tile ended: advance(total, op) for a whole one whose size is a
// power of two, which returns the prefix after it, and otherwise finish(prefix).
#pragma once

#include "upsweep/detail/collective/lanes.cuh"

namespace upsweep::detail {

template <class T>
struct plain_start {
  static constexpr bool needs_tree = false;

  [[nodiscard]] UPSWEEP_DEVICE maybe<T> before() const { return init; }

  template <class Op>
  UPSWEEP_DEVICE T advance(const T& total, Op& op) const {
    return extend(op, init, total);
  }
  UPSWEEP_DEVICE void finish(const maybe<T>& /*prefix*/) const {}

  maybe<T> init;
};

/// The frontier in units of tiles, of which every thread has a copy. A tile touches two levels on average, so
/// local memory serves well enough.
template <class T>
class tile_frontier {
 public:
  static constexpr bool needs_tree = true;

  UPSWEEP_DEVICE explicit tile_frontier(const maybe<T>& init) : init_(init), prefix_(init) {}

  [[nodiscard]] UPSWEEP_DEVICE maybe<T> before() const { return prefix_; }

  template <class Op>
  UPSWEEP_DEVICE T advance(T total, Op& op) {
    if constexpr (exact<Op, T>) {
      prefix_ = {extend(op, prefix_, total), true};
    } else {
      if (tiles_ == ~0U) __trap();  // past the limit

#pragma unroll 1
      for (unsigned carries = tiles_++; (carries & 1U) != 0; carries /= 2) {
        const block& completed = blocks_[--depth_];
        total = static_cast<T>(op(completed.total, total));
        prefix_ = {completed.before, depth_ != 0 || init_.present};
      }
      blocks_[depth_++] = {prefix_.value, total};
      prefix_ = {extend(op, prefix_, total), true};
    }
    return prefix_.value;
  }

  UPSWEEP_DEVICE void finish(const maybe<T>& prefix) { prefix_ = prefix; }

 private:
  struct block {
    T before;
    T total;
  };

  maybe<T> init_;
  maybe<T> prefix_;
  unsigned tiles_ = 0;
  unsigned depth_ = 0;
  items<block, 32> blocks_;  // a stack, with the smallest on top
};

}  // namespace upsweep::detail

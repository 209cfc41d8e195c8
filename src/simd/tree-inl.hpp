// The canonical tree over one aligned block, in tiers of SIMD steps with a scalar crown.
#if defined(UPSWEEP_TREE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_TREE_INL
#undef UPSWEEP_TREE_INL
#else
#define UPSWEEP_TREE_INL
#endif

#include <algorithm>
#include <array>
#include <cstddef>

#include "simd/crown.hpp"
#include "simd/io-inl.hpp"
#include "simd/step-inl.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

/// Holds a block between its sweeps, so the input is read once. The bottom tier does nearly all the
/// work, and the caller drives it slice by slice: a slice that has been swept down is free to take
/// the next block's leaves.
template <class Op, class T>
class canonical_tree {
  using steps = step<Op, T>;

 public:
  using top = crown<Op, T>;
  static constexpr std::size_t step_size = steps::size;
  static_assert(step_size <= top::limit);

  /// Room for a block, which the tree may overwrite.
  T* buffer() { return nodes_.data(); }

  /// Takes the leaves [at, at + count) of a block. Without Keep, only total() may follow.
  template <bool Keep>
  HWY_INLINE void up(const T* leaves, std::size_t at, std::size_t count) {
    up_tier<Keep>(leaves, buffer() + at, totals() + at / steps::radix, count);
  }

  /// Once a block has all its leaves, sweeps up as far as the crown.
  template <bool Keep>
  HWY_NOINLINE void climb(std::size_t count) {
    T* tier = totals();
    for (count /= steps::radix; count >= steps::size; tier += count, count /= steps::radix)
      up_tier<Keep>(tier, tier, tier + count, count);
    crown_ = tier;
    crown_count_ = count;
  }

  [[nodiscard]] T total() const { return top::total(crown_, crown_count_); }

  /// Sweeps down as far as the bottom tier, and returns the total.
  HWY_NOINLINE T descend(T before) {
    const T sum = top::scan(before, crown_, crown_count_, crown_);
    std::size_t count = crown_count_;
    for (T* tier = crown_; tier != totals(); tier -= count) {
      count *= steps::radix;
      plain_sink<T> sink{tier - count};
      down_tier(tier, tier - count, count, sink);
    }
    return sum;
  }

  /// Gives `sink` the prefixes before the leaves [at, at + count). Slices come in order.
  template <class Sink>
  HWY_INLINE void down(std::size_t at, std::size_t count, Sink& sink) {
    down_tier(totals() + at / steps::radix, buffer() + at, count, sink);
  }

 private:
  static constexpr std::size_t capacity = cpu_tuning::tile_bytes / sizeof(T);

  T* totals() { return nodes_.data() + capacity; }

  template <bool Keep>
  HWY_INLINE static void up_tier(const T* nodes, T* lefts, T* parents, std::size_t count) {
    for (std::size_t i = 0; i < count; i += steps::size, parents += lanes<T>) {
      hn::Store(steps::template up<Keep>(nodes + i, lefts + i), tag<T>(), parents);
    }
  }

  template <class Sink>
  HWY_INLINE static void down_tier(const T* parents, const T* lefts, std::size_t count, Sink& sink) {
    for (std::size_t i = 0; i < count; i += steps::size, parents += lanes<T>)
      steps::down(hn::Load(tag<T>(), parents), lefts + i, sink);
  }

  alignas(64) std::array<T, capacity + capacity / (steps::radix - 1)> nodes_;  // the tiers, one after another
  T* crown_;
  std::size_t crown_count_;
};

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

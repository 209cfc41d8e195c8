// A scan and a reduction across the lanes of one warp.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "upsweep/device/tree.cuh"

namespace upsweep::detail {

/// The base of our own operators that give the same bits in any grouping.
struct exact_operator : transparent_operator {};

template <class Op, class T>
concept exact = std::is_base_of_v<exact_operator, Op> ||
                (transparent<Op, T> && (std::is_integral_v<T> || one_of<Op, minimum, maximum>));

/// The aligned group of `Size` lanes that holds this one. Other groups of the warp may be elsewhere.
template <unsigned Size>
struct lane_group {
  static_assert(std::has_single_bit(Size) && Size <= warp_size,
                "upsweep: a group of lanes has 1, 2, 4, 8, 16 or 32 of them");
  static constexpr unsigned levels = std::countr_zero(Size);

  /// Unlike lane_index(), right for a block of any shape.
  UPSWEEP_DEVICE static unsigned lane() {
    unsigned id = 0;
    asm("mov.u32 %0, %%laneid;" : "=r"(id));
    return id;
  }
  UPSWEEP_DEVICE static unsigned rank() { return lane() % Size; }
  UPSWEEP_DEVICE static unsigned members() {
    return Size == warp_size ? all_lanes : all_lanes >> (warp_size - Size) << (lane() - rank());
  }

  /// From lane `source` of the aligned `width` lanes around this one.
  template <class T>
  UPSWEEP_DEVICE static T from(const T& value, unsigned source, unsigned width = Size) {
    return shuffle_words(value, [=](unsigned word) {
      return __shfl_sync(members(), word, static_cast<int>(source), static_cast<int>(width));
    });
  }

  template <class T>
  UPSWEEP_DEVICE static T from_partner(const T& value, unsigned mask) {
    return shuffle_words(
        value, [=](unsigned word) { return __shfl_xor_sync(members(), word, static_cast<int>(mask)); });
  }

  template <class T>
  UPSWEEP_DEVICE static T from_previous(const T& value) {
    return shuffle_words(value, [](unsigned word) { return __shfl_up_sync(members(), word, 1, Size); });
  }
};

/// `mask ? a : b`, bit by bit. A scan has more conditions than the GPU has predicates to keep them in.
UPSWEEP_DEVICE float blend(int mask, float a, float b) {
  asm("lop3.b32 %0, %1, %0, %2, 0xCA;" : "+f"(a) : "r"(mask), "f"(b));
  return a;
}

/// The inclusive scan of one leaf a lane, in the pattern of Sklansky's network: at each level, the last lane
/// of a left child hands its total to the whole right child. No lane hears from a later one, so the lanes
/// past the last leaf need no padding, and need not even exist.
template <class T, class Op, class Lanes>
class lane_scan {
 public:
  UPSWEEP_DEVICE lane_scan(const Lanes& lanes, const T& leaf, bool is_real, Op& op)
      : block_(leaf), rank_(lanes.rank()), is_real_(is_real) {
#pragma unroll unrolled < T>
    for (unsigned k = 0; k != Lanes::levels; ++k) {
      left_[k] = lanes.from(block_, (1U << k) - 1, 2U << k);
      if (merges(k)) block_ = static_cast<T>(op(left_[k], block_));
    }
  }

  /// In the last lane, the total of them all.
  [[nodiscard]] UPSWEEP_DEVICE const T& block() const { return block_; }

  /// From the prefix before the first lane, the one after this lane.
  [[nodiscard]] UPSWEEP_DEVICE T after(maybe<T> prefix, Op& op) const {
    if constexpr (!exact<Op, T>) {
#pragma unroll unrolled < T>
      for (int k = int{Lanes::levels} - 1; k > 0; --k) {
        // Whether the left child at this level is a block of its own, and not part of this lane's.
        const int stands_apart = static_cast<int>((rank_ & (rank_ + 1)) << (31 - k)) >> 31;
        if constexpr (transparent<Op, T> && std::same_as<T, float>) {
          prefix = {extend(op, prefix, blend(stands_apart, left_[k], identity<T>(op))), true};
        } else if (is_real_ && stands_apart != 0) {
          prefix = {extend(op, prefix, left_[k]), true};
        }
      }
    }
    return is_real_ ? extend(op, prefix, block_) : block_;
  }

 private:
  /// In the canonical order, only a lane that ends the parent takes its left child in.
  [[nodiscard]] UPSWEEP_DEVICE bool merges(unsigned k) const {
    return is_real_ && (exact<Op, T> ? (rank_ >> k & 1U) != 0 : (rank_ + 1) % (2U << k) == 0);
  }

  T block_;
  items<T, warp_bits> left_;
  unsigned rank_;
  bool is_real_;
};

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
template <class Op, class T>
concept reduces_in_hardware = exact<Op, T> && arithmetic<T> && sizeof(T) == 4 &&
                              one_of<Op, plus, minimum, maximum, bit_and, bit_or, bit_xor>;

/// By a whole warp, in one instruction.
template <class T, class Op>
UPSWEEP_DEVICE T reduce_in_hardware(T value, Op op) {
  if constexpr (std::is_floating_point_v<T>) {
    // op(x, x) makes every NaN the greatest integer. For a minimum the order is turned round.
    const auto ranked = [](int bits) { return bits ^ (bits >> 31 & 0x7FFFFFFF); };
    constexpr bool turns = std::same_as<Op, minimum>;
    const float turned = turns ? -value : value;
    const int best = __reduce_max_sync(all_lanes, ranked(__float_as_int(maximum{}(turned, turned))));
    return __int_as_float(ranked(best) ^ (turns ? 1 << 31 : 0));
  } else if constexpr (one_of<Op, minimum, maximum>) {
    const std::conditional_t<std::is_signed_v<T>, int, unsigned> word = value;
    return std::same_as<Op, minimum> ? __reduce_min_sync(all_lanes, word)
                                     : __reduce_max_sync(all_lanes, word);
  } else {
    const auto word = static_cast<unsigned>(value);
    return static_cast<T>(std::same_as<Op, plus>      ? __reduce_add_sync(all_lanes, word)
                          : std::same_as<Op, bit_and> ? __reduce_and_sync(all_lanes, word)
                          : std::same_as<Op, bit_or>  ? __reduce_or_sync(all_lanes, word)
                                                      : __reduce_xor_sync(all_lanes, word));
  }
}
#else
template <class Op, class T>
concept reduces_in_hardware = false;

template <class T, class Op>
__device__ T reduce_in_hardware(T value, Op op);
#endif

/// A value for each of two operators. More than two are nested.
template <class First, class Rest>
struct bundle {
  First first;
  Rest rest;
};

template <class FirstOp, class RestOp>
struct bundle_operator {
  template <class First, class Rest>
  UPSWEEP_DEVICE bundle<First, Rest> operator()(const bundle<First, Rest>& a, const bundle<First, Rest>& b) {
    return {static_cast<First>(first(a.first, b.first)), static_cast<Rest>(rest(a.rest, b.rest))};
  }

  FirstOp first;
  RestOp rest;
};

/// The total of a group's leaves, in all of its lanes.
template <unsigned Size, class T, class Op>
UPSWEEP_DEVICE T reduce_lanes(lane_group<Size> lanes, const T& leaf, Op& op) {
  if constexpr (Size == warp_size && reduces_in_hardware<Op, T>) {
    return reduce_in_hardware(leaf, op);
  } else {
    return warp_tree<T, 0, lane_group<Size>>(lanes.rank(), 0, lanes.levels).up_sweep(leaf, op, whole{});
  }
}

template <unsigned Size, class First, class Rest, class FirstOp, class RestOp>
UPSWEEP_DEVICE bundle<First, Rest> reduce_lanes(lane_group<Size> lanes, const bundle<First, Rest>& leaf,
                                                bundle_operator<FirstOp, RestOp>& op) {
  return {detail::reduce_lanes(lanes, leaf.first, op.first), detail::reduce_lanes(lanes, leaf.rest, op.rest)};
}

}  // namespace upsweep::detail

// A scan and a reduction across the lanes of one warp.
#pragma once

#include "upsweep/detail/collective/tree.cuh"

namespace upsweep::detail {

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

/// The term if that bit is set, and otherwise -0.
template <int Bit>
UPSWEEP_DEVICE float term_if(unsigned bits, float term) {
  const int mask = static_cast<int>(bits << (31 - Bit)) >> 31;
  asm("lop3.b32 %0, %1, %0, 0x80000000, 0xCA;" : "+f"(term) : "r"(mask));
  return term;
}

/// For a float sum, one predicated instruction. The compiler would add two moves to it.
template <class T, class Op>
UPSWEEP_DEVICE void prepend_if(bool condition, const T& earlier, T& later, Op& op) {
  if constexpr (std::same_as<T, float> && std::same_as<Op, plus>) {
    asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p add.rn.f32 %0, %1, %0; }"
        : "+f"(later)
        : "f"(earlier), "r"(condition ? 1 : 0));
  } else if (condition) {
    later = static_cast<T>(op(earlier, later));
  }
}

/// The inclusive scan of one leaf a lane, in the pattern of Sklansky's network: at each level, the last lane
/// of a left child hands its total to the whole right child. No lane hears from a later one, so the lanes
/// past the last leaf need no padding, and need not even exist.
template <class T, class Op, class Lanes>
class lane_scan {
 public:
  UPSWEEP_DEVICE lane_scan(const Lanes& lanes, const T& leaf, bool is_real, Op& op)
      : block_(leaf), below_top_(leaf), rank_(lanes.rank()), is_real_(is_real) {
#pragma unroll unrolled < T>
    for (unsigned k = 0; k != Lanes::levels; ++k) {
      left_[k] = lanes.from(block_, (1U << k) - 1, 2U << k);
      below_top_ = block_;
      prepend_if(merges(k), left_[k], block_, op);
    }
  }

  /// In the last lane, the total of them all.
  [[nodiscard]] UPSWEEP_DEVICE const T& block() const { return block_; }

  /// From the prefix before the first lane, the one after this lane.
  [[nodiscard]] UPSWEEP_DEVICE T after(maybe<T> prefix, Op& op) const {
    if constexpr (std::same_as<T, float> && std::same_as<Op, plus> && Lanes::levels == warp_bits) {
      return sum_after(prefix, op);
    } else if constexpr (!exact<Op, T>) {
#pragma unroll unrolled < T>
      for (int k = int{Lanes::levels} - 1; k > 0; --k) {
        if (is_real_ && (apart() >> k & 1U) != 0) prefix = {extend(op, prefix, left_[k]), true};
      }
    }
    return is_real_ ? extend(op, prefix, block_) : block_;
  }

 private:
  /// A bit for each level whose left child is a block of its own, and not part of this lane's.
  [[nodiscard]] UPSWEEP_DEVICE unsigned apart() const { return rank_ & (rank_ + 1); }

  /// The same as after(), in the ten additions and selections that hide behind five shuffles. There are too
  /// few predicates for all its conditions, so two are masks. With no prefix, the top level needs no merge.
  UPSWEEP_DEVICE float sum_after(const maybe<float>& prefix, Op& op) const {
    float before = extend(op, prefix, term_if<4>(prefix.present ? apart() : rank_, left_[4]));
    prepend_if((apart() & 8U) != 0, left_[3], before, op);
    prepend_if((apart() & 4U) != 0, left_[2], before, op);
    return op(op(before, term_if<1>(apart(), left_[1])), prefix.present ? block_ : below_top_);
  }

  /// In the canonical order, only a lane that ends the parent takes its left child in.
  [[nodiscard]] UPSWEEP_DEVICE bool merges(unsigned k) const {
    return is_real_ && (exact<Op, T> ? (rank_ >> k & 1U) != 0 : (rank_ + 1) % (2U << k) == 0);
  }

  T block_;
  T below_top_;  // the block before the last level
  items<T, warp_bits> left_;
  unsigned rank_;
  bool is_real_;
};

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
template <class Op, class T>
concept reduces_in_hardware = builtin_operator<Op> && exact<Op, T> && arithmetic<T> && sizeof(T) == 4 &&
                              facts_of<Op>.instruction != warp_instruction::none;

template <warp_instruction Instruction, class Word>
UPSWEEP_DEVICE Word redux(Word word) {
  if constexpr (Instruction == warp_instruction::add) {
    return __reduce_add_sync(all_lanes, word);
  } else if constexpr (Instruction == warp_instruction::min) {
    return __reduce_min_sync(all_lanes, word);
  } else if constexpr (Instruction == warp_instruction::max) {
    return __reduce_max_sync(all_lanes, word);
  } else if constexpr (Instruction == warp_instruction::bit_and) {
    return __reduce_and_sync(all_lanes, word);
  } else if constexpr (Instruction == warp_instruction::bit_or) {
    return __reduce_or_sync(all_lanes, word);
  } else {
    static_assert(Instruction == warp_instruction::bit_xor);
    return __reduce_xor_sync(all_lanes, word);
  }
}

/// By a whole warp, in one instruction.
template <class T, class Op>
UPSWEEP_DEVICE T reduce_in_hardware(T value, Op /*op*/) {
  constexpr warp_instruction instruction = facts_of<Op>.instruction;
  if constexpr (std::is_floating_point_v<T>) {
    // An addition makes every NaN the greatest integer. For a minimum the order is turned round.
    const auto ranked = [](int bits) { return bits ^ (bits >> 31 & 0x7FFFFFFF); };
    constexpr bool turns = instruction == warp_instruction::min;
    const float turned = turns ? minus{}(-0.0F, value) : plus{}(-0.0F, value);
    const int best = redux<warp_instruction::max>(ranked(__float_as_int(turned)));
    return turns ? minus{}(-0.0F, __int_as_float(ranked(best))) : __int_as_float(ranked(best));
  } else {
    using word = std::conditional_t<std::is_signed_v<T> && operator_that<Op, effect::picks>, int, unsigned>;
    return static_cast<T>(redux<instruction>(static_cast<word>(value)));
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

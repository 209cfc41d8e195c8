// A *step* of the canonical tree in SIMD registers: a few vectors of leaves become one vector of
// totals on the way up, and one vector of prefixes becomes a few on the way down. No lane idles and
// no operation is repeated.
//
// Highway compiles this file once per target, hence the toggled include guard.
#if defined(UPSWEEP_STEP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_STEP_INL
#undef UPSWEEP_STEP_INL
#else
#define UPSWEEP_STEP_INL
#endif

#include <cstddef>
#include <type_traits>

#include "hwy/highway.h"
#include "upsweep/detail/core/operator_traits.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// At most two 128-bit blocks. Wider vectors would add shuffles across blocks, and memory is the limit.
template <class T>
using tag = hn::CappedTag<T, 32 / sizeof(T)>;

template <class T>
using vector = hn::Vec<tag<T>>;

template <class T>
inline constexpr std::size_t lanes = hn::MaxLanes(tag<T>());

/// If the operands are equal or unordered, the two choices differ, and their union is -0 or a NaN.
template <class V>
HWY_INLINE V float_minimum(V a, V b) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
  return hn::Or(hn::Min(a, b), hn::Min(b, a));  // only x86 defines Min as that choice
#else
  return hn::Or(hn::IfThenElse(hn::Lt(a, b), a, b), hn::IfThenElse(hn::Lt(b, a), b, a));
#endif
}

/// The vector forms of the built-in operators.
template <class Op, class V>
HWY_INLINE V apply(V a, V b) {
  constexpr bool is_float = std::is_floating_point_v<hn::TFromV<V>>;
  if constexpr (std::is_same_v<Op, plus>) {
    return hn::Add(a, b);
  } else if constexpr (std::is_same_v<Op, multiplies>) {
    return hn::Mul(a, b);
  } else if constexpr (std::is_same_v<Op, minimum> && is_float) {
    return float_minimum(a, b);
  } else if constexpr (std::is_same_v<Op, maximum> && is_float) {
    return hn::Neg(float_minimum(hn::Neg(a), hn::Neg(b)));
  } else if constexpr (std::is_same_v<Op, minimum>) {
    return hn::Min(a, b);
  } else if constexpr (std::is_same_v<Op, maximum>) {
    return hn::Max(a, b);
  } else if constexpr (std::is_same_v<Op, bit_and>) {
    return hn::And(a, b);
  } else if constexpr (std::is_same_v<Op, bit_or>) {
    return hn::Or(a, b);
  } else {
    static_assert(std::is_same_v<Op, bit_xor>,
                  "the table says that this operator's vector form is written here");
    return hn::Xor(a, b);
  }
}

template <class T>
struct vector_pair {
  vector<T> first;
  vector<T> second;
};

/// Most levels shuffle within the blocks, which is cheap and scrambles the nodes. Each time that a tree has
/// grown by a vector's width, a level pairs whole blocks, and that happens to put the nodes back in order.
template <class T, int Level>
inline constexpr bool pairs_blocks = sizeof(vector<T>) == 32 && Level % (sizeof(T) == 4 ? 3 : 2) == 0;

/// The inverse of split_children.
template <int Level, class T>
HWY_INLINE vector_pair<T> merge_children([[maybe_unused]] tag<T> d, vector<T> left, vector<T> right) {
#if HWY_TARGET == HWY_SCALAR
  return {left, right};
#else
  if constexpr (pairs_blocks<T, Level>) {
    return {hn::ConcatLowerLower(d, right, left), hn::ConcatUpperUpper(d, right, left)};
  } else {
    return {hn::InterleaveLower(d, left, right), hn::InterleaveUpper(d, left, right)};
  }
#endif
}

/// Separates two vectors of sibling nodes into the left children and the right ones.
template <int Level, class T>
HWY_INLINE vector_pair<T> split_children(tag<T> d, vector<T> a, vector<T> b) {
  if constexpr (lanes<T> == 1 || sizeof(T) == 8 || pairs_blocks<T, Level>) {
    return merge_children<Level, T>(d, a, b);  // a 2 x 2 transposition is its own inverse
  } else {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    // Highway's ConcatEven and ConcatOdd would go on to cross the blocks.
    const hn::RebindToFloat<tag<T>> df;
    const __m256 x = hn::BitCast(df, a).raw;
    const __m256 y = hn::BitCast(df, b).raw;
    return {hn::BitCast(d, vector<float>{_mm256_shuffle_ps(x, y, _MM_SHUFFLE(2, 0, 2, 0))}),
            hn::BitCast(d, vector<float>{_mm256_shuffle_ps(x, y, _MM_SHUFFLE(3, 1, 3, 1))})};
#elif HWY_TARGET != HWY_SCALAR
    return {hn::ConcatEven(d, b, a), hn::ConcatOdd(d, b, a)};
#endif
  }
}

template <class Op, class T>
struct step {
  static constexpr int levels = sizeof(T) == 4 ? 3 : 4;  // either way, 64 leaves in vectors of 32 bytes
  static constexpr std::size_t radix = 1 << levels;
  static constexpr std::size_t size = radix * lanes<T>;

  /// Returns the totals of each `radix` leaves. With Keep, the left children go to `lefts`, each over
  /// a vector of leaves that has been read, so the two may be the same array.
  template <bool Keep, int Level = levels>
  HWY_INLINE static vector<T> up(const T* leaves, T* lefts) {
    const tag<T> d;
    if constexpr (Level == 0) {
      return hn::LoadU(d, leaves);
    } else {
      constexpr std::size_t half = lanes<T> << (Level - 1);
      const vector<T> a = up<Keep, Level - 1>(leaves, lefts);
      const vector<T> b = up<Keep, Level - 1>(leaves + half, lefts + half);
      const auto [left, right] = split_children<Level, T>(d, a, b);
      if constexpr (Keep) hn::Store(left, d, lefts + half);
      return apply<Op>(left, right);
    }
  }

  /// From the prefix before each total, gives `sink` the prefix before each leaf, in order. It may
  /// overwrite `lefts` as it goes.
  template <int Level = levels, class Sink>
  HWY_INLINE static void down(vector<T> before, const T* lefts, Sink& sink) {
    if constexpr (Level == 0) {
      sink.put(before);
    } else {
      const tag<T> d;
      constexpr std::size_t half = lanes<T> << (Level - 1);
      const auto [a, b] = merge_children<Level, T>(d, before, apply<Op>(before, hn::Load(d, lefts + half)));
      down<Level - 1>(a, lefts, sink);
      down<Level - 1>(b, lefts + half, sink);
    }
  }
};

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Both sweeps of a vector are butterflies. On the way up, each lane meets the total of the sibling of its
// block of 1, 2, 4 ... lanes. On the way down, a lane whose sibling is the earlier one adds that total to its
// prefix:
//
//   items       a  b  c   d
//   siblings    b  a  d   c      and then      cd cd ab ab
//   prefixes    P  Pa Pab Pabc
//
// That is more arithmetic than a step of the flat engine takes, but no vector waits in memory between the
// sweeps.

#include "simd/line_sweeps.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "simd/panel_fallback.hpp"
#include "simd/targets.hpp"  // before any of Highway's headers
#include "upsweep/detail/cpu/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/line_sweeps.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "simd/step-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR

template <class Op, class T>
class line_sweeps {
  using wide_tag = hn::CappedTag<T, 64 / sizeof(T)>;
  using V = hn::Vec<wide_tag>;
  static constexpr wide_tag d{};
  static constexpr auto width = static_cast<std::ptrdiff_t>(hn::MaxLanes(wide_tag()));

  /// A vector after its up-sweep, from the level whose blocks have so many bytes on.
  template <std::size_t Bytes = sizeof(T)>
  struct butterfly {
    HWY_INLINE explicit butterfly(V totals) : siblings(swapped(totals)), above(apply<Op>(totals, siblings)) {}

    [[nodiscard]] HWY_INLINE V total() const { return above.total(); }

    /// The prefix before each block.
    [[nodiscard]] HWY_INLINE V prefixes(V before) const {
      const V even = above.prefixes(before);
      const V odd = apply<Op>(even, siblings);
      if constexpr (Bytes == 32) {
        return hn::ConcatUpperLower(d, odd, even);
      } else if constexpr (Bytes == 16) {
        return hn::OddEvenBlocks(odd, even);
      } else {
        const hn::Repartition<std::conditional_t<Bytes == 8, double, float>, wide_tag> blocks;
        return hn::BitCast(d, hn::OddEven(hn::BitCast(blocks, odd), hn::BitCast(blocks, even)));
      }
    }

    HWY_INLINE static V swapped(V values) {
      const auto floats = hn::BitCast(hn::Repartition<float, wide_tag>(), values);
      if constexpr (Bytes == 32) {
        return hn::ConcatLowerUpper(d, values, values);
      } else if constexpr (Bytes == 16) {
        return hn::SwapAdjacentBlocks(values);
      } else {
        return hn::BitCast(d, Bytes == 8 ? hn::Shuffle1032(floats) : hn::Shuffle2301(floats));
      }
    }

    V siblings;
    butterfly<2 * Bytes> above;
  };

  template <std::size_t Bytes>
    requires(Bytes == sizeof(V))
  struct butterfly<Bytes> {
    HWY_INLINE explicit butterfly(V totals) : whole(totals) {}
    [[nodiscard]] HWY_INLINE V total() const { return whole; }
    [[nodiscard]] HWY_INLINE static V prefixes(V before) { return before; }

    V whole;
  };

  /// An inclusive scan writes the prefix before each item a place earlier. A line's last vector reads and
  /// writes on into the next line, but not past the batch.
  template <emit What>
  class cursor {
   public:
    cursor(const T* in, T* out, std::ptrdiff_t count) : in_(in), end_(in + count), out_(out) {}

    HWY_INLINE void start_line(std::ptrdiff_t length) { left_ = length_ = length; }
    [[nodiscard]] HWY_INLINE bool is_at_last_vector() const { return left_ < width; }

    HWY_INLINE void prefetch(std::size_t vectors) const {
      prefetch_ahead(in_, vectors * sizeof(V));
      if (What != emit::total) prefetch_ahead(out_, vectors * sizeof(V));
    }

    /// Returns the total of the next vector.
    HWY_INLINE V take(V before, bool may_be_first = false) {
      const butterfly<> tree(hn::LoadU(d, in_));
      if constexpr (What != emit::total) put(tree.prefixes(before), may_be_first, out_), out_ += width;
      in_ += width;
      left_ -= width;
      return tree.total();
    }

    HWY_INLINE void finish_line(V before, const T* of_empty) {
      const bool has_room = end_ - in_ >= width;
      T spare[2 * width];
      const V prefixes =
          butterfly<>(HWY_LIKELY(has_room) ? hn::LoadU(d, in_) : padded(in_, left_)).prefixes(before);
      if constexpr (What == emit::total) {
        hn::StoreU(prefixes, d, spare);
        *out_++ = *(length_ != 0 ? spare + left_ : of_empty);
      } else {
        if (HWY_LIKELY(has_room)) {
          put(prefixes, true, out_);
        } else {
          hn::StoreU(prefixes, d, spare);
          const std::ptrdiff_t dropped = lag != 0 && left_ == length_ ? 1 : 0;
          copy_few(spare + dropped, left_ + lag - dropped, out_ + (dropped - lag));
        }
        out_ += left_;
      }
      in_ += left_;
    }

   private:
    static constexpr std::ptrdiff_t lag = What == emit::inclusive ? 1 : 0;

    HWY_INLINE void put(V prefixes, bool may_be_first, T* to) const {
      if (lag == 0 || !may_be_first || left_ != length_) return hn::StoreU(prefixes, d, to - lag);
      const hn::RebindToSigned<wide_tag> indices;
      hn::StoreU(hn::TableLookupLanes(prefixes, hn::IndicesFromVec(d, hn::And(hn::Iota(indices, 1),
                                                                              hn::Set(indices, width - 1)))),
                 d, to);
    }

    /// A call of memcpy would take longer than the rest of a short line.
    HWY_INLINE static void copy_few(const T* from, std::ptrdiff_t count, T* to) {
#pragma GCC unroll 16
      for (std::ptrdiff_t i = 0; i < width; ++i) {
        if (i >= count) return;
        to[i] = from[i];
      }
    }

    HWY_INLINE static V padded(const T* items, std::ptrdiff_t count) {
      if (count == 0) return hn::Zero(d);
      T lanes[width]{};
      copy_few(items, count, lanes);
      return hn::LoadU(d, lanes);
    }

    const T* in_;
    const T* end_;
    T* out_;
    std::ptrdiff_t length_ = 0;
    std::ptrdiff_t left_ = 0;
  };

  /// Takes the whole vectors of a line, in blocks of four, and returns the prefix after them.
  template <class Cursor>
  HWY_INLINE static V take_vectors(Cursor& at, V init) {
    V totals[64];
    V prefixes[64];
    V before = init;
    at.prefetch(1);
    for (std::size_t block = 0, depth = 0; !at.is_at_last_vector(); ++block) {
      at.prefetch(4);
      const V first = at.take(before, true);
      if (at.is_at_last_vector()) return apply<Op>(before, first);
      const V half = apply<Op>(first, at.take(apply<Op>(before, first)));
      const V middle = apply<Op>(before, half);
      if (at.is_at_last_vector()) return middle;
      const V third = at.take(middle);
      if (at.is_at_last_vector()) return apply<Op>(middle, third);
      V total = apply<Op>(half, apply<Op>(third, at.take(apply<Op>(middle, third))));
      prefixes[depth] = before;
      for (std::size_t carries = block; carries % 2 != 0; carries /= 2)
        total = apply<Op>(totals[--depth], total);
      totals[depth] = total;
      before = apply<Op>(prefixes[depth++], total);
    }
    return before;
  }

  template <emit What>
  HWY_FLATTEN HWY_NOINLINE static void sweep(const T* in, T* out, std::span<const std::int64_t> bounds,
                                             line_start<T> start) {
    const V init = hn::Set(d, start.init != nullptr ? *start.init : identity_of<Op, T>);
    cursor<What> at(in, out, bounds.back() - bounds.front());
    for (std::size_t i = 1; i < bounds.size(); ++i) {
      at.start_line(bounds[i] - bounds[i - 1]);
      at.finish_line(take_vectors(at, init), start.of_empty);
    }
  }

 public:
  static void run(emit what, const void* in, void* out, std::span<const std::int64_t> bounds,
                  line_start<void> start) {
    const auto chosen = what == emit::inclusive   ? sweep<emit::inclusive>
                        : what == emit::exclusive ? sweep<emit::exclusive>
                                                  : sweep<emit::total>;
    chosen(static_cast<const T*>(in), static_cast<T*>(out), bounds,
           {static_cast<const T*>(start.init), static_cast<const T*>(start.of_empty)});
  }
};

#endif

line_sweep sweep_of([[maybe_unused]] opcode op, [[maybe_unused]] dtype accumulator) {
  line_sweep found = nullptr;
#if HWY_TARGET != HWY_SCALAR
  visit_builtin(op, accumulator, [&]<class Op, class T>(Op /*op*/, std::type_identity<T>) {
    if constexpr (has_simd_engine<Op, T> && std::is_floating_point_v<T>) found = line_sweeps<Op, T>::run;
  });
#endif
  return found;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(sweep_of);

line_sweep find_line_sweep(opcode op, dtype accumulator) {
  return HWY_DYNAMIC_DISPATCH(sweep_of)(op, accumulator);
}

}  // namespace upsweep::detail
#endif

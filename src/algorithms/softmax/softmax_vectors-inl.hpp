// What the kernels for rows and for columns share. Items go through Highway's vectors. Nodes go through plain
// loops over the definition's own functions, which the compiler vectorises.
#if defined(UPSWEEP_SOFTMAX_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_SOFTMAX_VECTORS_INL
#undef UPSWEEP_SOFTMAX_VECTORS_INL
#else
#define UPSWEEP_SOFTMAX_VECTORS_INL
#endif

#include <algorithm>
#include <cstddef>

#include "algorithms/softmax/softmax_simd.hpp"
#include "simd/exp-inl.hpp"
#include "simd/float_elements-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

template <class T>
struct softmax_vectors {
  using tag = hn::CappedTag<T, softmax_lanes<T>>;
  using vector = hn::Vec<tag>;

  static constexpr tag d{};
  static constexpr auto lanes = static_cast<std::ptrdiff_t>(hn::MaxLanes(tag()));
  static constexpr std::ptrdiff_t run_items = softmax_run;
  static constexpr std::ptrdiff_t bundle = 8;  // the vectors whose exps overlap
  static constexpr T infinity = float_format<T>::infinity;

  /// The powers of N vectors, `spacing` apart.
  template <std::ptrdiff_t N>
  struct powers_of {
    template <class PeakOf>
    HWY_INLINE powers_of(T* items, std::ptrdiff_t spacing, PeakOf peak_of, bool replaces_items) {
#pragma GCC unroll 8
      for (std::ptrdiff_t k = 0; k < N; ++k) {
        const vector values = hn::LoadU(d, items + k * spacing);
        is_peak[k] = hn::Eq(values, peak_of(k));
        powers[k] = hn::Sub(values, peak_of(k));
      }
      exp_of_gaps(d, powers);
      if (!replaces_items) return;
#pragma GCC unroll 8
      for (std::ptrdiff_t k = 0; k < N; ++k) hn::StoreU(powers[k], d, items + k * spacing);
    }

    /// What a vector adds to its rest, apart from the ties.
    [[nodiscard]] HWY_INLINE vector term(std::ptrdiff_t k) const {
      return hn::IfThenZeroElse(is_peak[k], powers[k]);
    }

    /// The lowest levels of the canonical tree.
    template <std::ptrdiff_t First = 0, std::ptrdiff_t Count = N, class Add>
    [[nodiscard]] HWY_INLINE vector sum(Add add) const {
      if constexpr (Count == 1) {
        return term(First);
      } else {
        return add(sum<First, Count / 2>(add), sum<First + Count / 2, Count / 2>(add));
      }
    }

    vector powers[N];
    hn::Mask<tag> is_peak[N];
  };

  HWY_INLINE static vector exp_of(vector gaps) {
    vector values[] = {gaps};
    exp_of_gaps(d, values);
    return values[0];
  }

  /// to[i] = result(i), in whole vectors.
  template <class Result>
  HWY_INLINE static void fill(T* HWY_RESTRICT to, std::ptrdiff_t count, Result result) {
    for (std::ptrdiff_t first = 0; first < count; first += softmax_lanes<T>) {
      T values[softmax_lanes<T>];
#pragma GCC unroll 1
      for (std::ptrdiff_t i = 0; i < softmax_lanes<T>; ++i) values[i] = result(first + i);
      copy_lanes(values, to + first);
    }
  }

  /// Node i gets the children at i * Spacing and `gap` further, in whole vectors. `to` may be `from`.
  template <std::ptrdiff_t Spacing>
  HWY_INLINE static void merge_pairs(node_array<T> from, node_array<T> to, std::ptrdiff_t count,
                                     std::ptrdiff_t gap) {
    for (std::ptrdiff_t first = 0; first < count; first += softmax_lanes<T>) {
      T peaks[softmax_lanes<T>];
      T rests[softmax_lanes<T>];
#pragma GCC unroll 1
      for (std::ptrdiff_t i = 0; i < softmax_lanes<T>; ++i) {
        const std::ptrdiff_t child = (first + i) * Spacing;
        const softmax_node<T> parent = merge<T>({from.peaks[child], from.rests[child]},
                                                {from.peaks[child + gap], from.rests[child + gap]});
        peaks[i] = parent.peak;
        rests[i] = parent.rest;
      }
      copy_lanes(peaks, to.peaks + first);
      copy_lanes(rests, to.rests + first);
    }
  }

  HWY_FLATTEN HWY_NOINLINE static node_array<T> merge_rows(node_array<T> from, node_array<T> to,
                                                           std::ptrdiff_t count, std::ptrdiff_t lines,
                                                           std::ptrdiff_t pitch) {
    for (; count > 1; count = (count + 1) / 2, from = to) {
      for (std::ptrdiff_t row = 0; row < count / 2; ++row)
        merge_pairs<1>(from + 2 * row * pitch, to + row * pitch, lines, pitch);
      for (std::ptrdiff_t i = 0; count % 2 != 0 && i < lines; i += softmax_lanes<T>) {
        copy_lanes(from.peaks + (count - 1) * pitch + i, to.peaks + count / 2 * pitch + i);
        copy_lanes(from.rests + (count - 1) * pitch + i, to.rests + count / 2 * pitch + i);
      }
    }
    return from;
  }

  HWY_FLATTEN static void finish_lines(const cached_tile<T>& tile, node_array<T> totals, softmax_form form) {
    const auto line = [=](std::ptrdiff_t i)
                          HWY_ATTR { return softmax_line<T>({totals.peaks[i], totals.rests[i]}); };
    if (form == softmax_form::log_sum)
      return fill(tile.factors, tile.lines, [=](std::ptrdiff_t i) HWY_ATTR { return line(i).log_sum(); });
    fill(tile.shifts, tile.lines, [=](std::ptrdiff_t i) HWY_ATTR { return line(i).shift(); });
    if (form == softmax_form::logarithms) {
      fill(tile.factors, tile.lines, [=](std::ptrdiff_t i) HWY_ATTR { return line(i).log_scale(); });
    } else {
      fill(tile.factors, tile.lines, [=](std::ptrdiff_t i) HWY_ATTR { return line(i).reciprocal(); });
    }
  }

 private:
  HWY_INLINE static void copy_lanes(const T* from, T* to) {
#pragma GCC unroll 4
    for (std::ptrdiff_t i = 0; i < softmax_lanes<T>; i += lanes)
      hn::StoreU(hn::LoadU(d, from + i), d, to + i);
  }
};

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

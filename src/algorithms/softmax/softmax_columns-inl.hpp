// Softmax with vectors that run across the lines.
#if defined(UPSWEEP_SOFTMAX_COLUMNS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_SOFTMAX_COLUMNS_INL
#undef UPSWEEP_SOFTMAX_COLUMNS_INL
#else
#define UPSWEEP_SOFTMAX_COLUMNS_INL
#endif

#include <algorithm>
#include <cstddef>

#include "algorithms/softmax/softmax_vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

template <class T>
class softmax_columns {
  using base = softmax_vectors<T>;
  using vector = typename base::vector;
  static constexpr auto d = base::d;
  static constexpr std::ptrdiff_t lanes = base::lanes;
  static constexpr std::ptrdiff_t run_items = base::run_items;
  static constexpr std::ptrdiff_t bundle = base::bundle;
  static constexpr std::ptrdiff_t abreast = 4;

 public:
  template <class Element>
  HWY_FLATTEN static void hold(const void* in, const item_box& given, const cached_tile<T>& tile) {
    const item_box box = given;  // vector stores may alias any memory
    T* const held = tile.held;
    const std::ptrdiff_t pitch = tile.pitch;
    // Idle lanes compute too, and what an earlier tile left there could be subnormal, and slow.
    const std::ptrdiff_t width = round_up_to(tile.lines, softmax_lanes<T>);
    for (std::ptrdiff_t i = tile.lines / lanes * lanes; i < width; i += lanes) {
      for (std::ptrdiff_t step = 0; step < box.steps; ++step)
        hn::Store(hn::Zero(d), d, held + step * pitch + i);
    }
    for (std::ptrdiff_t slab = 0; slab < box.slabs; ++slab) {
      const Element* from = static_cast<const Element*>(in) + slab * box.slab_stride;
      for (std::ptrdiff_t step = 0; step < box.steps; ++step) {
        const Element* const items = from + step * box.step_stride;
        T* const to = held + step * pitch + slab * box.columns;
        cover_with_vectors(d, box.columns, [&](std::ptrdiff_t i) HWY_ATTR {
          hn::StoreU(load_elements(d, items + i), d, to + i);
        });
      }
    }
  }

  HWY_FLATTEN static node_array<T> summarize(const cached_tile<T>& given, summary wanted) {
    cached_tile<T> tile = given;
    const std::ptrdiff_t width = round_up_to(tile.lines, softmax_lanes<T>);
    for (std::ptrdiff_t run = 0; run < tile.runs(); ++run) {
      const std::ptrdiff_t count = std::min(tile.steps - run * run_items, run_items);
      T* const items = tile.held + run * run_items * tile.pitch;
      const node_array<T> nodes = tile.of_runs + run * tile.pitch;
      find_peaks(items, count, width, tile.pitch, nodes.peaks);
      std::ptrdiff_t i = 0;
      for (; count < bundle && i + abreast * lanes <= width; i += abreast * lanes)
        find_short_rests(tile, items + i, count, nodes + i, wanted.powers);
      for (; i < width; i += lanes)
        hn::Store(find_rests(tile, items + i, count, hn::Load(d, nodes.peaks + i), wanted.powers), d,
                  nodes.rests + i);
    }
    return base::merge_rows(tile.of_runs, tile.merged, wanted.nodes ? tile.runs() : 1, tile.lines,
                            tile.pitch);
  }

  HWY_FLATTEN static void scale_runs(const cached_tile<T>& given) {
    const cached_tile<T> tile = given;
    for (std::ptrdiff_t run = 0; run < tile.runs(); ++run) {
      const auto [peaks, scales] = tile.of_runs + run * tile.pitch;
      for (std::ptrdiff_t i = 0; i < tile.lines; i += lanes) {
        const vector weights = base::exp_of(hn::Sub(hn::Load(d, peaks + i), hn::Load(d, tile.shifts + i)));
        hn::Store(hn::Mul(weights, hn::Load(d, tile.factors + i)), d, scales + i);
      }
    }
  }

  /// `out` may be the held items, if the box is of whole vectors.
  template <class Element>
  HWY_FLATTEN static void write(const cached_tile<T>& given, softmax_form form, const item_box& given_box,
                                void* out) {
    const cached_tile<T> tile = given;
    const item_box box = given_box;
    for (std::ptrdiff_t slab = 0, line = 0; slab < box.slabs; ++slab, line += box.columns) {
      for (std::ptrdiff_t step = 0; step < box.steps; ++step) {
        const T* const from = tile.held + step * tile.pitch + line;
        Element* const to = static_cast<Element*>(out) + slab * box.slab_stride + step * box.step_stride;
        if (form == softmax_form::probabilities) {
          const T* const scales = tile.of_runs.rests + step / run_items * tile.pitch + line;
          cover_with_vectors(d, box.columns, [&](std::ptrdiff_t i) HWY_ATTR {
            store_elements(hn::Mul(hn::LoadU(d, from + i), hn::LoadU(d, scales + i)), d, to + i);
          });
        } else {
          cover_with_vectors(d, box.columns, [&](std::ptrdiff_t i) HWY_ATTR {
            const vector gaps = hn::Sub(hn::LoadU(d, from + i), hn::LoadU(d, tile.shifts + line + i));
            store_elements(hn::Sub(gaps, hn::LoadU(d, tile.factors + line + i)), d, to + i);
          });
        }
      }
    }
  }

 private:
  HWY_INLINE static void find_peaks(const T* items, std::ptrdiff_t count, std::ptrdiff_t width,
                                    std::ptrdiff_t pitch, T* peaks) {
    for (std::ptrdiff_t i = 0; i < width; i += lanes) {
      vector peak = hn::Load(d, items + (count - 1) * pitch + i);
      auto nans = hn::IsNaN(peak);
      for (std::ptrdiff_t step = 0; step + 1 < count; step += 2) {
        const vector even = hn::Load(d, items + step * pitch + i);
        const vector odd = hn::Load(d, items + (step + 1) * pitch + i);
        peak = hn::Max(peak, hn::Max(even, odd));
        nans = hn::Or(nans, hn::Or(hn::IsNaN(even), hn::IsNaN(odd)));
      }
      hn::Store(hn::IfThenElse(nans, hn::Set(d, float_format<T>::nan), peak), d, peaks + i);
    }
  }

  template <class Mask>
  HWY_INLINE static vector count_in(vector ties, Mask is_peak) {
    return hn::IfThenElse(is_peak, hn::Add(ties, hn::Set(d, 1)), ties);
  }

  /// Runs of less than a bundle have too few exps to overlap, so a few vectors of them go side by side.
  HWY_INLINE static void find_short_rests(cached_tile<T>& tile, T* items, std::ptrdiff_t count,
                                          node_array<T> nodes, bool keeps_powers) {
    const auto each = [](auto step) HWY_ATTR {
#pragma GCC unroll 4
      for (std::ptrdiff_t k = 0; k < abreast; ++k) step(k);
    };
    vector ties[abreast];
    vector terms[bundle][abreast];
    each([&](std::ptrdiff_t k) HWY_ATTR { ties[k] = hn::Set(d, -1); });
    tile.prefetch(count * abreast * lanes);
    for (std::ptrdiff_t step = 0; step < count; ++step) {
      const typename base::template powers_of<abreast> some(
          items + step * tile.pitch, lanes,
          [&](std::ptrdiff_t k) HWY_ATTR { return hn::Load(d, nodes.peaks + k * lanes); }, keeps_powers);
      each([&](std::ptrdiff_t k) HWY_ATTR {
        terms[step][k] = some.term(k);
        ties[k] = count_in(ties[k], some.is_peak[k]);
      });
    }
    for (std::ptrdiff_t gap = 1; gap < count; gap *= 2) {
      for (std::ptrdiff_t step = 0; step + gap < count; step += 2 * gap)
        each([&](std::ptrdiff_t k)
                 HWY_ATTR { terms[step][k] = hn::Add(terms[step][k], terms[step + gap][k]); });
    }
    each([&](std::ptrdiff_t k)
             HWY_ATTR { hn::Store(hn::Add(terms[0][k], ties[k]), d, nodes.rests + k * lanes); });
  }

  /// Of a vector of runs with `count` items each.
  HWY_INLINE static vector find_rests(cached_tile<T>& tile, T* items, std::ptrdiff_t count, vector peak,
                                      bool keeps_powers) {
    vector ties = hn::Set(d, -1);
    const auto sum_next = [&]<std::ptrdiff_t N>(std::integral_constant<std::ptrdiff_t, N>) HWY_ATTR {
      tile.prefetch(N * lanes);
      const typename base::template powers_of<N> some(
          items, tile.pitch, [&](std::ptrdiff_t /*k*/) HWY_ATTR { return peak; }, keeps_powers);
      items += N * tile.pitch;
#pragma GCC unroll 8
      for (const auto is_peak : some.is_peak) ties = count_in(ties, is_peak);
      return some.sum([](vector a, vector b) HWY_ATTR { return hn::Add(a, b); });
    };

    // The totals of the aligned blocks so far, from the largest down.
    vector blocks[4];
    int depth = 0;
    for (std::ptrdiff_t index = 0; index < count / bundle; ++index) {
      vector sum = sum_next(std::integral_constant<std::ptrdiff_t, bundle>());
      for (std::ptrdiff_t rest = index; rest % 2 != 0; rest /= 2) sum = hn::Add(blocks[--depth], sum);
      blocks[depth++] = sum;
    }
    vector sum = hn::Zero(d);
    if ((count & 4) != 0) blocks[depth++] = sum_next(std::integral_constant<std::ptrdiff_t, 4>());
    if ((count & 2) != 0) sum = sum_next(std::integral_constant<std::ptrdiff_t, 2>());
    if ((count & 1) != 0) sum = hn::Add(sum, sum_next(std::integral_constant<std::ptrdiff_t, 1>()));
    while (depth != 0) sum = hn::Add(blocks[--depth], sum);
    return hn::Add(sum, ties);
  }
};

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Compiles the arithmetic of softmax for each instruction set. Items go through Highway's vectors. Nodes go
// through plain loops over the definition's own functions, which the compiler vectorises.

#include "algorithms/softmax/softmax_simd.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "simd/targets.hpp"  // before any of Highway's headers

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "algorithms/softmax/softmax_simd.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "simd/exp-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

template <class T>
class softmax_steps {
  using tag = hn::CappedTag<T, softmax_lanes>;
  using vector = hn::Vec<tag>;
  using node = softmax_node<T>;

  static constexpr tag d{};
  static constexpr auto lanes = static_cast<std::ptrdiff_t>(hn::MaxLanes(tag()));
  static constexpr std::ptrdiff_t run_items = softmax_run;
  static constexpr std::ptrdiff_t bundle = softmax_bundle;
  static constexpr std::ptrdiff_t line_items = 64 / sizeof(T);  // of a line of the cache
  static constexpr T infinity = float_format<T>::infinity;

  /// to[i] = result(i), in whole vectors. `result` may read from `to`, but not below i.
  template <class Result>
  HWY_INLINE static void fill(T* to, std::ptrdiff_t count, Result result) {
    for (std::ptrdiff_t first = 0; first < count; first += softmax_lanes) {
      T values[softmax_lanes];
#pragma GCC unroll 1
      for (std::ptrdiff_t i = 0; i < softmax_lanes; ++i) values[i] = result(first + i);
      std::copy_n(values, softmax_lanes, to + first);
    }
  }

  /// The same for nodes, where node i has the children at i * Spacing and `gap` further.
  template <std::ptrdiff_t Spacing>
  HWY_INLINE static void merge_pairs(node_rows<T> to, node_rows<T> from, std::ptrdiff_t count,
                                     std::ptrdiff_t gap) {
    for (std::ptrdiff_t first = 0; first < count; first += softmax_lanes) {
      T peaks[softmax_lanes];
      T rests[softmax_lanes];
#pragma GCC unroll 1
      for (std::ptrdiff_t i = 0; i < softmax_lanes; ++i) {
        const std::ptrdiff_t child = (first + i) * Spacing;
        const node parent = merge<T>({from.peaks[child], from.rests[child]},
                                     {from.peaks[child + gap], from.rests[child + gap]});
        peaks[i] = parent.peak;
        rests[i] = parent.rest;
      }
      std::copy_n(peaks, softmax_lanes, to.peaks + first);
      std::copy_n(rests, softmax_lanes, to.rests + first);
    }
  }

  HWY_FLATTEN static void merge_rows(node_rows<T> nodes, std::ptrdiff_t count) {
    for (; count > 1; count = (count + 1) / 2) {
      std::fill_n(nodes.from(count).peaks, nodes.pitch, node::empty().peak);
      std::fill_n(nodes.from(count).rests, nodes.pitch, node::empty().rest);
      if (nodes.pitch == 1) {
        merge_pairs<2>(nodes, nodes, (count + 1) / 2, 1);
      } else {
        for (std::ptrdiff_t row = 0; row < count; row += 2)
          merge_pairs<1>(nodes.from(row / 2), nodes.from(row), nodes.pitch, nodes.pitch);
      }
    }
  }

  HWY_INLINE static softmax_line<T> line_at(node_rows<T> totals, std::ptrdiff_t line) {
    return softmax_line<T>({totals.peaks[line], totals.rests[line]});
  }

  HWY_FLATTEN static void take_log_sums(node_rows<T> totals) {
    fill(totals.peaks, totals.pitch, [=](std::ptrdiff_t i) HWY_ATTR { return line_at(totals, i).log_sum(); });
  }

  /// Replaces each run's peak by its scale. For logarithms, the first row of the peaks gets each line's
  /// shift, and the second its log_scale.
  HWY_FLATTEN HWY_NOINLINE static void find_scales(const cached_tile<T>& tile, node_rows<T> totals,
                                                   softmax_form form) {
    T* const peaks = tile.run_peaks;
    const std::ptrdiff_t pitch = totals.pitch;
    if (form == softmax_form::logarithms) {
      fill(peaks, pitch, [=](std::ptrdiff_t i) HWY_ATTR { return line_at(totals, i).shift(); });
      fill(peaks + pitch, pitch, [=](std::ptrdiff_t i) HWY_ATTR { return line_at(totals, i).log_scale(); });
    } else if (pitch == 1) {
      const softmax_line<T> line = line_at(totals, 0);
      fill(peaks, tile.runs(), [=](std::ptrdiff_t i) HWY_ATTR { return line.scale(peaks[i]); });
    } else {
      for (T* row = peaks; row < peaks + tile.runs() * pitch; row += pitch)
        fill(row, pitch, [=](std::ptrdiff_t i) HWY_ATTR { return line_at(totals, i).scale(row[i]); });
    }
  }

  /// A level of the canonical tree along two vectors.
  HWY_INLINE static vector sum_pairs(vector earlier, vector later) {
#if HWY_TARGET == HWY_SCALAR
    return hn::Add(earlier, later);
#else
    return hn::Add(hn::ConcatEven(d, later, earlier), hn::ConcatOdd(d, later, earlier));
#endif
  }

  /// A bundle of vectors, `spacing` apart.
  struct bundled_powers {
    template <class PeakOf>
    HWY_INLINE bundled_powers(T* items, std::ptrdiff_t spacing, PeakOf peak_of, bool replaces_items) {
#pragma GCC unroll 4
      for (std::ptrdiff_t k = 0; k < bundle; ++k) {
        const vector values = hn::LoadU(d, items + k * spacing);
        is_peak[k] = hn::Eq(values, peak_of(k));
        powers[k] = hn::Sub(values, peak_of(k));
      }
      exp_of_gaps(d, powers);
      if (!replaces_items) return;
#pragma GCC unroll 4
      for (std::ptrdiff_t k = 0; k < bundle; ++k) hn::StoreU(powers[k], d, items + k * spacing);
    }

    /// Two levels of the canonical tree, without the peaks.
    template <class Add>
    [[nodiscard]] HWY_INLINE vector sum(Add add) const {
      const auto term = [&](int k) HWY_ATTR { return hn::IfThenZeroElse(is_peak[k], powers[k]); };
      return add(add(term(0), term(1)), add(term(2), term(3)));
    }

    vector powers[bundle];
    hn::Mask<tag> is_peak[bundle];
  };

  /// Copies a run, of which `count` items belong to its row, and returns its peak.
  /// Vectors may read on into the next row, but not past the tile's `end`.
  HWY_INLINE static T hold_run(const T* from, std::ptrdiff_t count, const T* end, T* to) {
    if (HWY_UNLIKELY(end - from < run_items))
      from = static_cast<T*>(std::memmove(to, from, static_cast<std::size_t>(count) * sizeof(T)));
    vector peak = hn::Set(d, -infinity);
    auto nans = hn::IsNaN(peak);
#pragma GCC unroll 8
    for (std::ptrdiff_t k = 0; k < run_items / lanes; ++k) {
      vector items = hn::LoadU(d, from + k * lanes);
      if (count < run_items) {
        const auto is_real =
            hn::FirstN(d, static_cast<std::size_t>(std::max<std::ptrdiff_t>(count - k * lanes, 0)));
        items = hn::IfThenElse(is_real, items, hn::Set(d, -infinity));
      }
      hn::StoreU(items, d, to + k * lanes);
      peak = k == 0 ? items : hn::Max(peak, items);
      nans = hn::Or(nans, hn::IsNaN(items));
    }
    return hn::AllFalse(d, nans) ? hn::GetLane(hn::MaxOfLanes(d, peak)) : float_format<T>::nan;
  }

  struct row_run {
    std::ptrdiff_t line;
    std::ptrdiff_t first;  // in `in` and `out`
    std::ptrdiff_t left;   // the items of the row from there on
    std::ptrdiff_t index;  // among the held runs
    std::ptrdiff_t node;
  };

  template <class Visit>
  HWY_INLINE static void for_each_run(const cached_tile<T>& tile, Visit visit) {
    for (std::ptrdiff_t line = 0, run = 0; line < tile.lines; ++line) {
      for (std::ptrdiff_t step = 0, at = line; step < tile.steps; step += run_items, at += tile.nodes.pitch)
        visit(row_run{line, line * tile.steps + step, tile.steps - step, run++, at});
    }
  }

  HWY_FLATTEN static void summarize_rows(const cached_tile<T>& given, summary wanted) {
    cached_tile<T> tile = given;  // vector stores may alias any memory
    const T* const end = tile.in + tile.lines * tile.steps;
    const std::ptrdiff_t runs = tile.lines * tile.runs();
    T* const peaks = tile.sums + (runs + 1) * run_items / bundle;
    auto* const ties = reinterpret_cast<std::uint8_t*>(peaks + runs + 1);
    for_each_run(tile, [&](const row_run& run) HWY_ATTR {
      peaks[run.index] = tile.run_peaks[run.node] =
          hold_run(tile.in + run.first, run.left, end, tile.held + run.index * run_items);
    });
    if (!wanted.nodes && !wanted.powers) return;

    // A bundle may reach into one more run.
    std::fill_n(tile.held + runs * run_items, run_items, 0);
    peaks[runs] = 0;
    std::fill_n(ties, runs + 1, 0);
    for (std::size_t first = 0, last = static_cast<std::size_t>(runs * run_items); first < last;
         first += bundle * lanes) {
      if (first % line_items == 0) tile.prefetch((bundle * lanes - 1) / line_items + 1);
      const auto run_of = [=](std::ptrdiff_t k) {
        return first / run_items + static_cast<std::size_t>(k * lanes / run_items);
      };
      const bundled_powers some(
          tile.held + first, lanes, [&](std::ptrdiff_t k) HWY_ATTR { return hn::Set(d, peaks[run_of(k)]); },
          wanted.powers);
      if (!wanted.nodes) continue;
      hn::StoreU(some.sum([](vector a, vector b) HWY_ATTR { return sum_pairs(a, b); }), d,
                 tile.sums + first / bundle);
#pragma GCC unroll 4
      for (std::ptrdiff_t k = 0; k < bundle; ++k)
        ties[run_of(k)] += static_cast<std::uint8_t>(hn::CountTrue(d, some.is_peak[k]));
    }
    if (!wanted.nodes) return;

    // The upper levels of the runs' trees fill their vectors by running across runs.
    for (std::ptrdiff_t each = run_items / bundle / 2; each != 0; each /= 2) {
      for (std::ptrdiff_t i = 0; i < runs * each; i += lanes)
        hn::StoreU(sum_pairs(hn::LoadU(d, tile.sums + 2 * i), hn::LoadU(d, tile.sums + 2 * i + lanes)), d,
                   tile.sums + i);
    }
    for_each_run(tile, [&](const row_run& run) {
      tile.nodes.peaks[run.node] = peaks[run.index];
      tile.nodes.rests[run.node] = tile.sums[run.index] + static_cast<T>(ties[run.index] - 1);
    });
  }

  HWY_FLATTEN static void normalize_rows(const cached_tile<T>& given, node_rows<T> totals,
                                         softmax_form form) {
    find_scales(given, totals, form);
    const cached_tile<T> tile = given;
    const T* const end = tile.out + tile.lines * tile.steps;
    for_each_run(tile, [&](const row_run& run) HWY_ATTR {
      // A row's last run spills into the next row, which is written later.
      T* const held = tile.held + run.index * run_items;
      const bool has_room = end - (tile.out + run.first) >= run_items;
      normalize<run_items>(
          held, has_room ? tile.out + run.first : held, form, [&](std::ptrdiff_t row) HWY_ATTR {
            return hn::Set(
                d, tile.run_peaks[form == softmax_form::probabilities ? run.node
                                                                      : row * totals.pitch + run.line]);
          });
      if (HWY_UNLIKELY(!has_room))
        std::memmove(tile.out + run.first, held, static_cast<std::size_t>(run.left) * sizeof(T));
    });
  }

  /// A run of each of a vector of columns.
  HWY_INLINE static void summarize_column_runs(cached_tile<T>& tile, T* items, std::ptrdiff_t count,
                                               std::ptrdiff_t at, bool keeps_powers) {
    const std::ptrdiff_t pitch = tile.nodes.pitch;
    vector peak = hn::Set(d, -infinity);
    auto nans = hn::IsNaN(peak);
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      const vector values = hn::LoadU(d, items + i * pitch);
      peak = hn::Max(peak, values);
      nans = hn::Or(nans, hn::IsNaN(values));
    }
    peak = hn::IfThenElse(nans, hn::Set(d, float_format<T>::nan), peak);

    vector sums[run_items / bundle + 1];
    vector ties = hn::Set(d, -1);
    std::ptrdiff_t bundles = 0;
    for (; bundles * bundle < count; ++bundles, items += bundle * pitch) {
      if (at % line_items == 0) tile.prefetch(bundle);
      const bundled_powers some(
          items, pitch, [&](std::ptrdiff_t /*k*/) HWY_ATTR { return peak; }, keeps_powers);
      sums[bundles] = some.sum([](vector a, vector b) HWY_ATTR { return hn::Add(a, b); });
#pragma GCC unroll 4
      for (const auto is_peak : some.is_peak)
        ties = hn::IfThenElse(is_peak, hn::Add(ties, hn::Set(d, 1)), ties);
    }
    for (; bundles > 1; bundles = (bundles + 1) / 2) {
      sums[bundles] = hn::Zero(d);
      for (std::ptrdiff_t i = 0; i < bundles; i += 2) sums[i / 2] = hn::Add(sums[i], sums[i + 1]);
    }
    hn::StoreU(peak, d, tile.run_peaks + at);
    hn::StoreU(peak, d, tile.nodes.peaks + at);
    hn::StoreU(hn::Add(sums[0], ties), d, tile.nodes.rests + at);
  }

  HWY_FLATTEN static void summarize_columns(const cached_tile<T>& given, summary wanted) {
    if (!wanted.nodes && !wanted.powers) return;
    cached_tile<T> tile = given;
    std::fill_n(tile.held + tile.steps * tile.nodes.pitch, (-tile.steps & (bundle - 1)) * tile.nodes.pitch,
                -infinity);
    for (std::ptrdiff_t step = 0; step < tile.steps; step += run_items) {
      for (std::ptrdiff_t line = 0; line < tile.lines; line += lanes) {
        summarize_column_runs(tile, tile.held + (step * tile.nodes.pitch + line),
                              std::min(tile.steps - step, +run_items),
                              step / run_items * tile.nodes.pitch + line, wanted.powers);
      }
    }
  }

  HWY_FLATTEN static void normalize_columns(const cached_tile<T>& given, node_rows<T> totals,
                                            softmax_form form) {
    find_scales(given, totals, form);
    const cached_tile<T> tile = given;
    for (std::ptrdiff_t step = 0; step < tile.steps; ++step) {
      const T* const scales =
          tile.run_peaks + (form == softmax_form::probabilities ? step / run_items * totals.pitch : 0);
      for (std::ptrdiff_t line = 0; line < tile.lines; line += lanes) {
        T* const items = tile.held + (step * totals.pitch + line);
        normalize<lanes>(items, items, form, [&](std::ptrdiff_t row) HWY_ATTR {
          return hn::LoadU(d, scales + row * totals.pitch + line);
        });
      }
    }
  }

  /// The results for N items or powers. scales(row) is a vector of what find_scales has left.
  template <std::ptrdiff_t N, class Scales>
  HWY_INLINE static void normalize(const T* from, T* to, softmax_form form, Scales scales) {
    const vector first = scales(0);
    if (form == softmax_form::probabilities) {
      for (std::ptrdiff_t i = 0; i < N; i += lanes)
        hn::StoreU(hn::Mul(hn::LoadU(d, from + i), first), d, to + i);
    } else {
      const vector second = scales(1);
      for (std::ptrdiff_t i = 0; i < N; i += lanes)
        hn::StoreU(hn::Sub(hn::Sub(hn::LoadU(d, from + i), first), second), d, to + i);
    }
  }

 public:
  static constexpr softmax_simd<T> kernels{
      {summarize_rows, normalize_rows}, {summarize_columns, normalize_columns}, merge_rows, take_log_sums};
};

const void* find_kernels(dtype value) {
  if (value == dtype_of<float>) return &softmax_steps<float>::kernels;
  return &softmax_steps<double>::kernels;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(find_kernels);

const void* find_softmax_simd(dtype value) { return HWY_DYNAMIC_DISPATCH(find_kernels)(value); }

}  // namespace upsweep::detail
#endif

// Softmax with vectors that run along the lines. Where a run's items have become a few, they run across runs.
#if defined(UPSWEEP_SOFTMAX_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_SOFTMAX_ROWS_INL
#undef UPSWEEP_SOFTMAX_ROWS_INL
#else
#define UPSWEEP_SOFTMAX_ROWS_INL
#endif

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>

#include "algorithms/softmax/softmax_vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

template <class T>
class softmax_rows {
  using base = softmax_vectors<T>;
  using vector = typename base::vector;
  static constexpr auto d = base::d;
  static constexpr std::ptrdiff_t lanes = base::lanes;
  static constexpr std::ptrdiff_t run_items = base::run_items;
  static constexpr std::ptrdiff_t bundle = base::bundle;

 public:
  template <class Element>
  HWY_FLATTEN static void hold(const void* in, const cached_tile<T>& tile) {
    const auto* from = static_cast<const Element*>(in);
    const Element* const end = from + tile.lines * tile.steps;
    const auto [whole, rest] = split(tile.steps);
    T* to = tile.held;
    T* peaks = tile.of_runs.peaks;
    HWY_ALIGN T greatest[lanes * lanes];  // a vector for each run
    std::ptrdiff_t waiting = 0;
    vector sum = hn::Zero(d);  // the cheapest witness of a NaN
    const auto take_peaks = [&]() HWY_ATTR {
      hn::StoreU(fold<lanes>(greatest, [](vector a, vector b) HWY_ATTR { return hn::Max(a, b); }), d, peaks);
      peaks += lanes;
      waiting = 0;
    };
    const auto hold_run = [&](auto load) HWY_ATTR {
      vector peak = load(0);
      vector own = peak;
      hn::Store(peak, d, to);
#pragma GCC unroll 8
      for (std::ptrdiff_t i = lanes; i < run_items; i += lanes) {
        const vector items = load(i);
        hn::Store(items, d, to + i);
        peak = hn::Max(peak, items);
        own = hn::Add(own, items);
      }
      to += run_items;
      sum = hn::Add(sum, own);
      hn::Store(peak, d, greatest + waiting * lanes);
      if (++waiting == lanes) take_peaks();
    };

    for (; from != end; from += rest) {
      for (const Element* const last = from + whole; from != last; from += run_items)
        hold_run([&](std::ptrdiff_t i) HWY_ATTR { return load_elements(d, from + i); });
      if (rest == 0) continue;
      // A row's last run reads on into the next row, but not past the tile.
      Element copy[run_items];
      const Element* items = from;
      if (HWY_UNLIKELY(end - from < run_items)) {
        std::memset(static_cast<void*>(copy), 0, sizeof(copy));
        items =
            static_cast<Element*>(std::memcpy(copy, from, static_cast<std::size_t>(rest) * sizeof(Element)));
      }
      hold_run([&, count = rest](std::ptrdiff_t i) HWY_ATTR {
        return hn::IfThenElse(first_lanes(count - i), load_elements(d, items + i),
                              hn::Set(d, -base::infinity));
      });
    }

    // A bundle may reach past the last run.
    for (std::ptrdiff_t i = 0; i < bundle * lanes; i += lanes) hn::Store(hn::Zero(d), d, to + i);
    for (; waiting < lanes; ++waiting) hn::Store(hn::Zero(d), d, greatest + waiting * lanes);
    take_peaks();
    if (HWY_UNLIKELY(!hn::AllFalse(d, hn::IsNaN(sum)))) mark_nans(tile);
  }

  HWY_FLATTEN static node_array<T> summarize(const cached_tile<T>& given, summary wanted) {
    cached_tile<T> tile = given;  // vector stores may alias any memory
    const std::ptrdiff_t runs = tile.lines * tile.runs();
    for (std::ptrdiff_t first = 0; first < runs; first += lanes)
      summarize_runs(tile, first, std::min(runs - first, lanes), wanted);
    return wanted.nodes ? merge_runs(given) : tile.merged;
  }

  /// A run's scale lacks its line's factor.
  HWY_FLATTEN static void scale_runs(const cached_tile<T>& tile) {
    const auto [peaks, scales] = tile.of_runs;
    const std::ptrdiff_t runs = tile.runs();
    const std::ptrdiff_t count = tile.lines * runs;
    const T* shift = tile.shifts;
    for (std::ptrdiff_t first = 0; first < count; first += runs, ++shift) {
      for (std::ptrdiff_t i = first; i < first + runs; i += lanes)
        hn::StoreU(hn::Sub(hn::LoadU(d, peaks + i), hn::Set(d, *shift)), d, scales + i);
    }
    for (std::ptrdiff_t i = 0; i < count; i += lanes)
      hn::StoreU(base::exp_of(hn::LoadU(d, scales + i)), d, scales + i);
  }

  template <class Element>
  HWY_FLATTEN static void write(const cached_tile<T>& tile, softmax_form form, void* out) {
    if (form == softmax_form::probabilities) {
      write_runs(tile, static_cast<Element*>(out),
                 [](vector powers, vector /*shift*/, vector factor, const T* scale)
                     HWY_ATTR { return hn::Mul(powers, hn::Mul(hn::Set(d, *scale), factor)); });
    } else {
      write_runs(tile, static_cast<Element*>(out),
                 [](vector items, vector shift, vector factor, const T* /*scale*/)
                     HWY_ATTR { return hn::Sub(hn::Sub(items, shift), factor); });
    }
  }

 private:
  /// The items of a row that are in whole runs, and the others.
  static twin<std::ptrdiff_t> split(std::ptrdiff_t steps) {
    return {steps - steps % run_items, steps % run_items};
  }

  HWY_INLINE static auto first_lanes(std::ptrdiff_t count) {
    return hn::FirstN(d, static_cast<std::size_t>(std::clamp<std::ptrdiff_t>(count, 0, lanes)));
  }

  /// A level of the canonical tree along two vectors.
  template <class Op>
  HWY_INLINE static vector join_neighbours(vector earlier, vector later, Op op) {
#if HWY_TARGET == HWY_SCALAR
    return op(earlier, later);
#else
    return op(hn::ConcatEven(d, later, earlier), hn::ConcatOdd(d, later, earlier));
#endif
  }

  /// Each lane gets the tree of N values that follow each other.
  template <std::ptrdiff_t N, class Op>
  HWY_INLINE static vector fold(const T* values, Op op) {
    if constexpr (N == 1) {
      return hn::Load(d, values);
    } else {
      return join_neighbours(fold<N / 2>(values, op), fold<N / 2>(values + N / 2 * lanes, op), op);
    }
  }

  HWY_NOINLINE static void mark_nans(const cached_tile<T>& tile) {
    for (std::ptrdiff_t i = 0; i < tile.lines * tile.runs() * run_items; i += lanes) {
      if (!hn::AllFalse(d, hn::IsNaN(hn::Load(d, tile.held + i))))
        tile.of_runs.peaks[i / run_items] = float_format<T>::nan;
    }
  }

  /// Up to a vector of runs.
  HWY_INLINE static void summarize_runs(cached_tile<T>& tile, std::ptrdiff_t first, std::ptrdiff_t count,
                                        summary wanted) {
    constexpr std::ptrdiff_t sums_each = run_items / bundle;
    constexpr std::ptrdiff_t together = std::max<std::ptrdiff_t>(bundle * lanes / run_items, 1);  // runs
    const auto add = [](vector a, vector b) HWY_ATTR { return hn::Add(a, b); };
    const hn::RebindToSigned<typename base::tag> integers;
    HWY_ALIGN T sums[lanes * sums_each];
    HWY_ALIGN hwy::MakeSigned<T> ties[lanes];
    if (count < lanes) {
      for (std::ptrdiff_t k = 0; k < sums_each; ++k) hn::Store(hn::Zero(d), d, sums + k * lanes);
      hn::Store(hn::Zero(integers), integers, ties);
    }
    for (std::ptrdiff_t run = 0; run < count; run += together) {
      const T* const peaks = tile.of_runs.peaks + first + run;
      std::size_t found[together] = {};
      tile.prefetch(together * run_items);
      for (std::ptrdiff_t i = 0; i < together * run_items; i += bundle * lanes) {
        const typename base::template powers_of<bundle> some(
            tile.held + (first + run) * run_items + i, lanes,
            [&](std::ptrdiff_t k) HWY_ATTR { return hn::Set(d, peaks[k * lanes / run_items]); },
            wanted.powers);
        if (!wanted.nodes) continue;
        hn::Store(some.sum([&](vector a, vector b) HWY_ATTR { return join_neighbours(a, b, add); }), d,
                  sums + run * sums_each + i / bundle);
#pragma GCC unroll 8
        for (std::ptrdiff_t k = 0; k < bundle; ++k)
          found[k * lanes / run_items] += hn::CountTrue(d, some.is_peak[k]);
      }
#pragma GCC unroll 4
      for (std::ptrdiff_t k = 0; k < together; ++k)
        ties[run + k] = static_cast<hwy::MakeSigned<T>>(found[k]) - 1;
    }
    if (wanted.nodes) {
      hn::StoreU(hn::Add(fold<sums_each>(sums, add), hn::ConvertTo(d, hn::Load(integers, ties))), d,
                 tile.of_runs.rests + first);
    }
  }

  /// With each line padded to a power of two of nodes, a level of all their trees is one loop.
  HWY_FLATTEN HWY_NOINLINE static node_array<T> merge_runs(const cached_tile<T>& given) {
    const cached_tile<T> tile = given;
    const std::ptrdiff_t runs = tile.runs();
    const auto padded = static_cast<std::ptrdiff_t>(std::bit_ceil(static_cast<std::size_t>(runs)));
    const vector empty_peaks = hn::Set(d, softmax_node<T>::empty().peak);
    const auto pad = [&](node_array<T> from, std::ptrdiff_t count, node_array<T> to,
                         std::ptrdiff_t room) HWY_ATTR {
      std::ptrdiff_t i = 0;
      for (; i < count; i += lanes) {
        const auto is_real = first_lanes(count - i);
        hn::StoreU(hn::IfThenElse(is_real, hn::LoadU(d, from.peaks + i), empty_peaks), d, to.peaks + i);
        hn::StoreU(hn::IfThenElseZero(is_real, hn::LoadU(d, from.rests + i)), d, to.rests + i);
      }
      for (; i < room; i += lanes)
        hn::StoreU(empty_peaks, d, to.peaks + i), hn::StoreU(hn::Zero(d), d, to.rests + i);
    };
    const std::ptrdiff_t apart = runs == padded ? 0 : tile.lines - 1;
    for (std::ptrdiff_t line = 0; line < apart; ++line)
      pad(tile.of_runs + line * runs, runs, tile.merged + line * padded, padded);
    pad(tile.of_runs + apart * runs, (tile.lines - apart) * runs, tile.merged + apart * padded,
        (tile.lines - apart) * padded + 2 * softmax_lanes<T>);
    for (std::ptrdiff_t each = padded / 2; each != 0; each /= 2)
      base::template merge_pairs<2>(tile.merged, tile.merged, tile.lines * each, 1);
    return tile.merged;
  }

  template <class Element, class Result>
  HWY_INLINE static void write_runs(const cached_tile<T> tile, Element* to, Result result) {
    const Element* const end = to + tile.lines * tile.steps;
    const auto [whole, rest] = split(tile.steps);
    const T* from = tile.held;
    const T* scale = tile.of_runs.rests;
    for (std::ptrdiff_t line = 0; line < tile.lines; ++line, to += rest) {
      const vector shift = hn::Set(d, tile.shifts[line]);
      const vector factor = hn::Set(d, tile.factors[line]);
      const auto write_run = [&](Element* place) HWY_ATTR {
        vector results[run_items / lanes];
#pragma GCC unroll 8
        for (std::ptrdiff_t k = 0; k < run_items / lanes; ++k)
          results[k] = result(hn::Load(d, from + k * lanes), shift, factor, scale);
#pragma GCC unroll 8
        for (std::ptrdiff_t k = 0; k < run_items / lanes; ++k)
          store_elements(results[k], d, place + k * lanes);
        from += run_items;
        ++scale;
      };
      for (const Element* const last = to + whole; to != last; to += run_items) write_run(to);
      if (rest == 0) continue;
      // A row's last run spills into the next row, which is written later, but not past the tile.
      Element copy[run_items];
      const bool has_room = end - to >= run_items;
      write_run(has_room ? to : copy);
      if (HWY_UNLIKELY(!has_room)) std::memcpy(to, copy, static_cast<std::size_t>(rest) * sizeof(Element));
    }
  }
};

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Histograms, their quantiles, and equalisation. Each back end supplies count_bins(executor, values, binner,
// counts).
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "algorithms/histogram/binners.hpp"
#include "algorithms/histogram/histogram_plan.hpp"
#include "recipes/steps.hpp"

namespace upsweep::detail {

/// Edge i as numpy.linspace computes it, or as it was given. The latter are checked.
template <class Run>
UPSWEEP_STEP double edge_at(const Run& run, const bin_layout& bins, std::int64_t count, std::int64_t i) {
  if (bins.edges.name == nullptr)
    return i == count
               ? bins.high
               : static_cast<double>(i) * ((bins.high - bins.low) / static_cast<double>(count)) + bins.low;
  const double edge = real_at(bins.edges, i);
  if (!(edge >= real_at(bins.edges, i == 0 ? 0 : i - 1))) run.fail(fault::edge_decreases, i);
  return edge;
}

/// The nearest F on one side of a value, so that comparing in F gives what comparing in double would.
template <class F>
UPSWEEP_STEP F rounded_toward(double value, bool upward) {
  const auto nearest = static_cast<F>(value);
  if constexpr (std::is_same_v<F, float>) {
    if (upward ? nearest < value : nearest > value)
      return ::nextafterf(nearest, upward ? INFINITY : -INFINITY);
  }
  return nearest;
}

/// NumPy rounds even edges to the type of the values, if that is a float.
template <class Element>
using edge_t = std::conditional_t<std::is_integral_v<Element>, double, Element>;

/// Lets a binner guess. It is never sure if rounding may move an edge by much of a bin.
template <class Element, class F>
void enable_guesses(edge_binner<Element, F>& binner, const bin_layout& bins) {
  constexpr double epsilon = std::numeric_limits<F>::epsilon();
  constexpr double edge_epsilon = std::is_same_v<Element, float16>    ? 0x1p-10
                                  : std::is_same_v<Element, bfloat16> ? 0x1p-7
                                                                      : epsilon;
  constexpr double least_normal = std::is_same_v<Element, float16> ? 0x1p-14 : std::numeric_limits<F>::min();
  constexpr double greatest = std::is_same_v<Element, float16> ? 65504 : std::numeric_limits<F>::max() / 4;
  const double reach = std::max({std::abs(bins.low), std::abs(bins.high), least_normal});
  const double scale = binner.bins / (bins.high - bins.low);
  const double doubt = 4 * reach * edge_epsilon * scale + 8 * epsilon * binner.bins;
  if (!(reach <= greatest && std::isnormal(static_cast<F>(scale)))) return;
  binner = {binner.edges,
            binner.bins,
            static_cast<F>(bins.low),
            static_cast<F>(scale),
            static_cast<F>(doubt < 0.5 ? doubt / 2 : 0),
            static_cast<F>(doubt < 0.5 ? doubt : 1),
            static_cast<F>(binner.bins - 1)};
}

/// The last pass of a histogram_job.
template <class Executor, class Binner>
void use_binner(Executor& on, const histogram_job& job, const Binner& binner) {
  count_bins(on, job.values, binner, job.counts.as<std::uint64_t>());
}

template <class Executor, class Binner>
void use_binner(Executor& on, const bin_labels_job& job, const Binner& binner) {
  const auto* const values = job.values.as<const typename Binner::element>();
  auto* const labels = job.labels.as<std::uint32_t>();
  on.for_each(job.values.size, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    transform_each(
        run, [&](std::int64_t i) { return values[i]; },
        [&](std::int64_t i, auto value) {
          const unsigned guess = binner.guess(value);
          labels[i] = guess < unsure ? guess : binner.search(value, guess & ~unsure);
        });
  });
}

/// A pass that rounds the edges to the type in which they meet Elements.
template <class Element, class Executor>
void round_edges(Executor& on, const bin_layout& bins, std::int64_t count, compared_t<Element>* edges) {
  on.for_each(count + 1, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    for_each_in(run, [&](std::int64_t i) {
      const double edge = edge_at(run, bins, count, i);
      edges[i] = rounded_toward<compared_t<Element>>(
          bins.edges.name == nullptr ? convert<double>(convert<edge_t<Element>>(edge)) : edge, i != count);
    });
  });
}

template <class Element, class Executor>
void check_exact_edges(Executor& on, const Element* edges, std::int64_t count) {
  on.for_each(count, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    for_each_in(run, [&](std::int64_t i) {
      if (edges[i + 1] < edges[i]) run.fail(fault::edge_decreases, i + 1);
    });
  });
}

template <class Executor, class Job>
void bin_values(Executor& on, const Job& job, std::int64_t count) {
  const bin_layout& bins = job.bins;
  element_types::visit(job.values.type, [&]<class Given>(std::type_identity<Given>) {
    if constexpr (std::is_integral_v<Given> && sizeof(Given) == 8) {
      if (bins.edges.name != nullptr && bins.edges.type == job.values.type) {
        check_exact_edges(on, bins.edges.as<const Given>(), count);
        return use_binner(on, job,
                          exact_binner<Given>{{bins.edges.as<const Given>(), static_cast<unsigned>(count)}});
      }
    }
    if constexpr (real_number<Given>) {
      using Element = std::conditional_t<std::is_same_v<Given, bool>, std::uint8_t, Given>;
      const auto edges = on.template allocate<compared_t<Element>>(count + 1);
      round_edges<Element>(on, bins, count, edges.data());
      edge_binner<Element> binner{edges.data(), static_cast<unsigned>(count)};
      if (bins.low < bins.high || bins.edges.name == nullptr) enable_guesses(binner, bins);
      use_binner(on, job, binner);
    }
  });
}

template <class Executor>
void follow(Executor& on, const histogram_job& job) {
  bin_values(on, job, job.counts.size);
}

template <class Executor>
void follow(Executor& on, const bin_labels_job& job) {
  bin_values(on, job, job.count);
}

template <class Executor>
void follow(Executor& on, weighted_histogram_plan job) {
  const auto labels = on.template allocate<std::uint32_t>(job.values.size);
  job.sums.groups.labels = array_of(labels.data(), job.values.size);
  follow(on, bin_labels_job{job.values, job.sums.groups.labels, job.bins, job.sums.folded});
  perform(on.call(), job.sums);
}

template <class Executor>
void follow(Executor& on, const bincount_plan& job) {
  const auto bins = static_cast<unsigned>(job.counts.size);
  element_types::visit(job.values.type, [&]<class Element>(std::type_identity<Element>) {
    if constexpr (std::is_integral_v<Element>) {
      const auto most = std::min<std::uint64_t>(std::numeric_limits<Element>::max(), bins);
      const direct_binner<unsigned_like_t<Element>> binner{
          bins, std::min(bins, static_cast<unsigned>(most + 1)), job.kind};
      count_bins(on, job.values, binner, job.counts.as<std::uint64_t>());
    }
  });
}

/// So far along a bin, whose width may overflow. An infinite edge draws every inner point to it.
UPSWEEP_STEP inline double point_between(double low, double high, double part) {
  if (part <= 0 || part >= 1) return part <= 0 ? low : high;
  return high - low < INFINITY ? ::fmin(low + part * (high - low), high) : (1 - part) * low + part * high;
}

template <class Executor>
void follow(Executor& on, const quantiles_job& job) {
  const bin_layout bins = job.bins;
  const std::int64_t count = job.counts.size;
  const auto memory = on.template allocate<std::int64_t>(count + 1);
  const std::int64_t* const below = memory.data();
  scan_dense(on, job.counts, array_of(memory.data(), count + 1), {1, count, 1}, opcode_of<plus>, true);

  on.for_each(std::max(count + 1, job.fractions.size), [=] UPSWEEP_STEP(const typename Executor::run& run) {
    for_each_in(run, [&](std::int64_t i) {
      if (i <= count) edge_at(run, bins, count, i);
      if (i < count && below[i + 1] < below[i]) run.fail(fault::negative_count, i);
      if (i == count && below[count] == 0) run.fail(fault::empty_histogram, i);
      const double fraction = i < job.fractions.size ? real_at(job.fractions, i) : 0;
      const bool is_fraction = fraction >= 0 && fraction <= 1;
      if (!is_fraction) run.fail(fault::fraction_outside, i);
    });
  });
  on.for_each(job.out.size, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    for_each_in(run, [&](std::int64_t i) {
      const double goal = real_at(job.fractions, i) * static_cast<double>(below[count]);
      const std::int64_t bin = first_past(0, count - 1, [&](std::int64_t k) {
        return below[k + 1] != 0 && static_cast<double>(below[k + 1]) >= goal;
      });
      const double part =
          (goal - static_cast<double>(below[bin])) / static_cast<double>(below[bin + 1] - below[bin]);
      const double point =
          point_between(edge_at(run, bins, count, bin), edge_at(run, bins, count, bin + 1), part);
      with_typed<float, double>(job.out, [&]<class T>(T* out) { out[i] = static_cast<T>(point); });
    });
  });
}

template <class Pixel, class Executor>
void equalize_levels(Executor& on, const Pixel* image, Pixel* out, std::int64_t size) {
  constexpr std::int64_t top = std::numeric_limits<Pixel>::max();
  const auto count_memory = on.template allocate<std::int64_t>(top + 1);
  const auto level_memory = on.template allocate<Pixel>(top + 1);
  const std::int64_t* const at_most = count_memory.data();
  Pixel* const levels = level_memory.data();
  const any_array counts = array_of(count_memory.data(), top + 1);
  follow(on, bincount_plan{{array_of(const_cast<Pixel*>(image), size), counts}, fault::value_outside});
  scan_dense(on, counts, counts, {1, top + 1, 1}, opcode_of<plus>);
  on.for_each(top + 1, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    const std::int64_t darkest =
        at_most[first_past(0, top, [&](std::int64_t level) { return at_most[level] != 0; })];
    const std::int64_t brighter = size - darkest;
    for_each_in(run, [&](std::int64_t level) {
      levels[level] = static_cast<Pixel>(
          brighter == 0 ? level : ((at_most[level] - darkest) * top + brighter / 2) / brighter);
    });
  });
  on.for_each(size, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    transform_each(
        run, [=](std::int64_t i) { return levels[image[i]]; },
        [=](std::int64_t i, Pixel level) { out[i] = level; });
  });
}

template <class Executor>
void follow(Executor& on, const equalize_job& job) {
  if (job.image.item_bytes == 1) {
    equalize_levels(on, job.image.as<std::uint8_t>(), job.out.as<std::uint8_t>(), job.image.size);
  } else {
    equalize_levels(on, job.image.as<std::uint16_t>(), job.out.as<std::uint16_t>(), job.image.size);
  }
}

}  // namespace upsweep::detail

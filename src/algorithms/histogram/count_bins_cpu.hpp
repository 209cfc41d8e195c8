// Counts values by bin, in tallies that each thread keeps to itself.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <type_traits>

#include "algorithms/histogram/binners.hpp"
#include "algorithms/histogram/guess_bins.hpp"
#include "simd/cpu_executor.hpp"
#include "upsweep/detail/cpu/prefetch.hpp"

namespace upsweep::detail {

/// Calls add(i, bin) for each value of a run, where i counts up from 0 in each batch.
template <class Binner, class Add, class Element = typename Binner::element>
void for_each_bin(const Element* values, const cpu_executor::run& part, const Binner binner, Add add) {
  std::array<unsigned, guess_batch> guesses;
  repeat_search<Binner> search(binner);
  const auto guess = [&](const Element* items, std::int64_t size) {
    if constexpr (std::is_same_v<Binner, edge_binner<Element>>) {
      const auto guess_all =
          *static_cast<const batch_guesser<Element>*>(find_batch_guesser(dtype_of<Element>));
      if (size == guess_batch && binner.bins <= most_guessed_bins)
        return guess_all(binner, items, search.value(), search.bin(), guesses.data());
    }
    unsigned all = 0;
    for (std::int64_t i = 0; i < size; ++i) all |= guesses.data()[i] = binner.guess(items[i]);
    return all;
  };
  for (std::int64_t first = part.first; first < part.last; first += guess_batch) {
    const Element* const items = values + first;
    const std::int64_t size = std::min(guess_batch, part.last - first);
    prefetch_ahead(items, guess_batch * sizeof(Element));
    const unsigned all = guess(items, size);
    for (std::int64_t i = 0; all >= unsure && i < size; ++i) {
      unsigned& bin = guesses.data()[i];
      if (bin < unsure) continue;
      bin = search(binner, items[i], bin ^ unsure);
      if constexpr (Binner::refuses_others) part.fail(binner.kind, first + i);
    }
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < size; ++i) add(i, guesses.data()[i]);
  }
}

template <class Binner>
void count_bins(cpu_executor& on, const any_array& array, const Binner& binner, std::uint64_t* counts) {
  const auto* const values = array.as<typename Binner::element>();
  const std::int64_t slots = std::int64_t{binner.bins} + 1;  // the last is for the values that have no bin

  // With few values to a bin, clearing and adding up tallies would cost more than the counting.
  if (array.size < 2 * slots) {
    std::fill_n(counts, binner.bins, 0);
    for_each_bin(values, on.run_over(0, array.size), binner,
                 [&, bins = binner.bins](std::int64_t /*i*/, unsigned bin) {
                   if (bin != bins) ++counts[bin];
                 });
    return on.throw_fault();
  }

  task_plan plan(array.size, array.item_bytes, on.call().threads);
  plan.threads = static_cast<int>(std::min<std::int64_t>(array.size / slots, plan.threads));
  // Equal neighbours would each wait for the other's increment, so a few bins get four tallies, used in turn.
  const bool is_interleaved = slots <= cpu_tuning::most_interleaved_bins;
  const std::int64_t pitch = is_interleaved ? slots | 8 : 0;
  const std::int64_t each = slots + 3 * pitch + 8;
  const auto tallies = on.allocate<std::uint64_t>(each * plan.threads);
  std::atomic<std::int64_t> started = 0;
  plan.share(divide_up(array.size, plan.task_items), [&](const auto& next) {
    std::uint64_t* const own = tallies.data() + started++ * each;
    std::fill_n(own, each, 0);
    for (std::int64_t task = next(); task >= 0; task = next()) {
      for_each_bin(values,
                   on.run_over(task * plan.task_items, std::min((task + 1) * plan.task_items, array.size)),
                   binner, [own, pitch](std::int64_t i, unsigned bin) { ++own[(i & 3) * pitch + bin]; });
    }
  });
  on.throw_fault();
  std::fill_n(counts, binner.bins, 0);
  for (std::int64_t thread = 0; thread < started; ++thread) {
    for (std::int64_t copy = 0; copy < (is_interleaved ? 4 : 1); ++copy) {
      const std::uint64_t* const part = tallies.data() + (thread * each + copy * pitch);
      for (std::size_t bin = 0; bin < binner.bins; ++bin) counts[bin] += part[bin];
    }
  }
}

}  // namespace upsweep::detail

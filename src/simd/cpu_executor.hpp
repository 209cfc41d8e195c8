// Follows a recipe on the CPU. See recipes/steps.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "recipes/binners.hpp"
#include "runtime/host_scratch.hpp"
#include "runtime/tasks.hpp"
#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/cpu/prefetch.hpp"

namespace upsweep::detail {

class cpu_executor {
 public:
  struct run {
    static constexpr std::int64_t step = 1;

    [[gnu::cold]] void fail(fault kind, std::int64_t index) const {
      const std::uint64_t word = fault_word(kind, index);
      for (std::uint64_t seen = *faults; seen < word && !faults->compare_exchange_weak(seen, word);) {
      }
    }

    std::int64_t first;
    std::int64_t last;
    std::atomic<std::uint64_t>* faults;
  };

  explicit cpu_executor(const cpu_call& call) : function(call.function), threads_(call.threads) {}

  template <class T>
  [[nodiscard]] host_scratch<T> allocate(std::int64_t count) const {
    return {function, static_cast<std::size_t>(count)};
  }

  template <class Step>
  void for_each(std::int64_t count, Step step) {
    const task_plan plan(count, sizeof(std::uint64_t), threads_);
    plan.for_each(divide_up(count, plan.task_items),
                  [&](std::int64_t task) { step(run_of(plan, task, count)); });
    throw_fault();
  }

  void scan(const line_job& job, const builtin_operands& operands, opcode op) const {
    cpu_scan_lines(job, threads_, operands, op);
  }
  void map_reduce(const line_job& job, const builtin_operands& operands, detail::map_reduce kind) const {
    cpu_map_reduce(job, threads_, operands, kind);
  }
  void sort(const sort_job& job) const { execute(cpu_call{function, threads_}, job); }

  /// Each thread has tallies of its own, so there are no more threads than the values are worth.
  template <class Binner>
  void count(const dense_array& values, const Binner& binner, std::uint64_t* counts) {
    const std::int64_t slots = std::int64_t{binner.bins} + 1;
    task_plan plan(values.size, values.item_bytes, threads_);
    plan.threads = static_cast<int>(std::clamp<std::int64_t>(values.size / slots, 1, plan.threads));
    const std::int64_t tasks = divide_up(values.size, plan.task_items);

    // Equal neighbours would each wait for the other's increment, so a few bins get four tallies, used in
    // turn.
    const bool is_interleaved = slots <= cpu_tuning::most_interleaved_bins && slots <= values.size;
    const std::int64_t pitch = is_interleaved ? slots | 8 : 0;
    const std::int64_t each = slots + 3 * pitch + 8;
    const auto tallies = allocate<std::uint64_t>(each * plan.threads);
    std::atomic<std::int64_t> started = 0;
    plan.share(tasks, [&](const auto& next) {
      std::uint64_t* const own = tallies.data() + started++ * each;
      std::fill_n(own, each, 0);
      for (std::int64_t task = next(); task >= 0; task = next())
        tally(values.as<typename Binner::element>(), run_of(plan, task, values.size), binner, own, pitch);
    });
    throw_fault();
    std::fill_n(counts, binner.bins, 0);
    for (std::int64_t thread = 0; thread < started; ++thread) {
      for (std::int64_t copy = 0; copy < (is_interleaved ? 4 : 1); ++copy) {
        const std::uint64_t* const part = tallies.data() + (thread * each + copy * pitch);
        for (std::size_t bin = 0; bin < binner.bins; ++bin) counts[bin] += part[bin];
      }
    }
  }

  const char* function;

 private:
  run run_of(const task_plan& plan, std::int64_t task, std::int64_t count) {
    return {task * plan.task_items, std::min((task + 1) * plan.task_items, count), &faults_};
  }

  void throw_fault() const {
    if (faults_ != 0) report(function, faults_);
  }

  template <class Binner, class Element>
  static void tally(const Element* values, const run& part, const Binner binner, std::uint64_t* tallies,
                    std::int64_t pitch) {
    constexpr std::int64_t batch = 128;
    std::array<unsigned, batch> guesses;
    repeat_search<Binner> search(binner);
    for (std::int64_t first = part.first; first < part.last; first += batch) {
      const Element* const items = values + first;
      const std::int64_t size = std::min(batch, part.last - first);
      prefetch_ahead(items, batch * sizeof(Element));
      unsigned all = 0;
      for (std::int64_t i = 0; i < size; ++i) all |= guesses.data()[i] = binner.guess(items[i]);
      for (std::int64_t i = 0; all >= unsure && i < size; ++i) {
        unsigned& bin = guesses.data()[i];
        if (bin < unsure) continue;
        bin = search(binner, items[i], bin ^ unsure);
        if constexpr (Binner::refuses_others) part.fail(binner.kind, first + i);
      }
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < size; ++i) ++tallies[(i & 3) * pitch + guesses.data()[i]];
    }
  }

  const ieee_mode mode_;
  int threads_;
  std::atomic<std::uint64_t> faults_ = 0;
};

}  // namespace upsweep::detail

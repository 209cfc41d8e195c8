// Follows a recipe on the CPU. See recipes/steps.hpp.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "recipes/steps.hpp"
#include "runtime/host_scratch.hpp"
#include "runtime/tasks.hpp"
#include "upsweep/detail/abi/cpu_runtime.hpp"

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
    plan.for_each(divide_up(count, plan.task_items), [&](std::int64_t task) {
      step(run_over(task * plan.task_items, std::min((task + 1) * plan.task_items, count)));
    });
    throw_fault();
  }

  static void end_checks() {}

  void scan(const line_job& job, const builtin_operands& operands, opcode op) const {
    cpu_scan_lines(job, threads_, operands, op);
  }
  void map_reduce(const line_job& job, const builtin_operands& operands, detail::map_reduce kind) const {
    cpu_map_reduce(job, threads_, operands, kind);
  }

  [[nodiscard]] cpu_call call() const { return {function, threads_}; }

  // For a pass that shares out its own tasks.
  run run_over(std::int64_t first, std::int64_t last) { return {first, last, &faults_}; }
  void throw_fault() const {
    if (faults_ != 0) report(function, faults_);
  }

  const char* function;

 private:
  const ieee_mode mode_;
  int threads_;
  std::atomic<std::uint64_t> faults_ = 0;
};

}  // namespace upsweep::detail

// Shares the tasks of a job over lines among threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/core/layout.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

namespace upsweep::detail {

class task_plan {
 public:
  task_plan(std::int64_t items, std::size_t value_bytes, int limit)
      : task_items(static_cast<std::int64_t>(
            std::max<std::size_t>(cpu_tuning::task_bytes / value_bytes / 64, 1) * 64)),
        threads(limit == 1 || items < 2 * task_items
                    ? 1
                    : static_cast<int>(std::min<std::int64_t>(usable_threads(limit), items / task_items))),
        longest_alone(threads == 1 ? items : std::max(4 * task_items, items / (8 * threads))) {}

  /// Calls work(next) on each thread, where next() gives a task below `count`, or -1.
  template <class Work>
  void share(std::int64_t count, Work work) const {
    std::atomic<std::int64_t> ticket = 0;
    const auto next = [&] {
      const std::int64_t task = ticket.fetch_add(1, std::memory_order_relaxed);
      return task < count ? task : -1;
    };
    const auto busy = static_cast<int>(std::min<std::int64_t>(threads, count));
    busy <= 1 ? work(next) : run_workers(busy, [&] { work(next); });
  }

  template <class Task>
  void for_each(std::int64_t count, Task task) const {
    share(count, [&](const auto& next) {
      for (std::int64_t index = next(); index >= 0; index = next()) task(index);
    });
  }

  /// Calls task(worker, index).
  template <class Task>
  void for_each(std::int64_t count, const line_workers& workers, Task task) const {
    share(count, [&](const auto& next) {
      const auto worker = workers.make(workers.context);
      for (std::int64_t index = next(); index >= 0; index = next()) task(*worker, index);
    });
  }

  std::int64_t task_items;  // a multiple of 64
  int threads;
  std::int64_t longest_alone;  // a longer line would keep the other threads waiting, so they share it
};

void schedule_segments(const line_job& job, int limit, const line_workers& workers);

}  // namespace upsweep::detail

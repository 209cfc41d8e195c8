// Shares the slices of a selective scan among threads.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "algorithms/selective/selective_simd.hpp"
#include "simd/cpu_executor.hpp"
#include "upsweep/detail/abi/selective_job.hpp"

namespace upsweep::detail {
namespace {

class cpu_selective_kernels {
 public:
  cpu_selective_kernels(const cpu_call& call, const selective_plan& job, const selective_operands& gradients)
      : function_(call.function),
        job_(job),
        gradients_(gradients),
        tasks_(job.batch * (job.length + job.cuts.count()) * job.channels * job.states, sizeof(float),
               call.threads) {}

  [[nodiscard]] std::int64_t tasks_at_once() const { return 16 * tasks_.threads; }

  void prepare(const selective_rows& rows) const {
    const std::int64_t count = job_.batch * rows.quads();
    const std::int64_t each = divide_up(tasks_.task_items, 8 * job_.states);
    tasks_.for_each(divide_up(count, each), [&](std::int64_t task) {
      simd_.prepare(job_, rows, task * each, std::min((task + 1) * each, count));
    });
  }

  void find_outputs(const selective_rows& rows) const { walk(rows, {walk_goal::outputs}, nullptr); }

  void find_anchors(const selective_rows& rows, const window_scratch& scratch) const {
    walk(rows, {walk_goal::states, walk_goal::adjoints}, &scratch);
  }

  void sweep_windows(const selective_rows& rows, const window_scratch& scratch, std::int64_t count) const {
    share(rows, scratch.slices, count, window_steps(job_.is_per_head),
          [&](const selective_task& task, std::int64_t number) {
            simd_.sweep_window(task, gradients_, scratch, number);
          });
  }

 private:
  void walk(const selective_rows& rows, std::initializer_list<walk_goal> goals,
            const window_scratch* scratch) const {
    const std::int64_t count = job_.sequence_count() * static_cast<std::int64_t>(goals.size());
    const bool is_short = job_.length < selective_simd::tile_steps * job_.cuts.count();
    const slicing slices(job_.channels, job_.span(),
                         count * job_.channels < 64 * tasks_.threads ? 16
                         : is_short                                  ? selective_simd::most_channels
                                                                     : 32);
    share(rows, slices, count, selective_simd::tile_steps,
          [&](const selective_task& task, std::int64_t number) {
            const std::int64_t index = number / slices.count % job_.sequence_count();
            const walk_goal goal = goals.begin()[number / slices.count / job_.sequence_count()];
            simd_.walk(
                task, job_.sequence(index / job_.cuts.count(), index % job_.cuts.count()), goal,
                scratch != nullptr ? scratch->anchors[goal == walk_goal::states ? 0 : 1] : float_array{});
          });
  }

  /// Calls work(task, number) for each slice, `count` times over.
  template <class Work>
  void share(const selective_rows& rows, const slicing& slices, std::int64_t count, int steps,
             Work work) const {
    tasks_.share(count * slices.count, [&](const auto& next) {
      const host_scratch<float> memory(function_, selective_simd::memory_for(job_.states, steps) + 16);
      for (std::int64_t number = next(); number >= 0; number = next()) {
        const auto slice = static_cast<int>(number % slices.count);
        work({job_, rows, slices.first(slice), slices.size(slice), aligned_to_cache_line(memory.data())},
             number);
      }
    });
  }

  const char* function_;
  const selective_plan& job_;
  const selective_operands& gradients_;
  task_plan tasks_;
  const selective_simd& simd_ = find_selective_simd();
};

}  // namespace

void perform(const cpu_call& call, const selective_plan& job) {
  cpu_executor on(call);
  check_offsets(on, job.cuts);
  require_slots(call.function, job.slots, job.cache_size);
  const auto memory = on.allocate<quad>(selective_rows::size_for(job));
  const selective_rows rows(job, memory.data());
  const selective_operands no_gradients{};
  const cpu_selective_kernels kernels(call, job, no_gradients);
  kernels.prepare(rows);
  kernels.find_outputs(rows);
}

void perform(const cpu_call& call, const selective_adjoint_plan& job) {
  cpu_executor on(call);
  check_offsets(on, job.cuts);
  run_selective_backward(on, job, cpu_selective_kernels(call, job, job.of));
}

}  // namespace upsweep::detail

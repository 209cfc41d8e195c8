// Each segment is a plain softmax. Threads take many short ones each, and share a long one.

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "algorithms/segmented_softmax/segmented_softmax_plan.hpp"
#include "algorithms/softmax/softmax_plan.hpp"
#include "recipes/segment_table.hpp"
#include "simd/cpu_executor.hpp"

namespace upsweep::detail {

void perform(const cpu_call& call, const segmented_softmax_plan& job) {
  const segment_table segments{job.offsets, job.offsets.size - 1, job.shape.length};
  cpu_executor on(call);
  check_segments(on, segments, true);
  if (job.in.size == 0) return;

  const task_plan plan(job.in.size, cpu_tuning::softmax_weight * job.in.item_bytes, call.threads);
  const std::int64_t weight = divide_up(plan.task_items, job.shape.inner);
  const std::int64_t shares = segments.shares(weight);
  std::vector<softmax_plan> long_ones;
  std::mutex of_long_ones;
  plan.for_each(job.shape.outer * shares, [&](std::int64_t task) {
    segments.for_each_in_share(task % shares, weight, [&](std::int64_t index) {
      const segment own = segments[index];
      const std::int64_t origin = (task / shares * job.shape.length + own.first) * job.shape.inner;
      const auto part_of = [&](const any_array& whole) {
        return any_array{whole.name,
                         whole.as<std::byte>() + static_cast<std::size_t>(origin) * whole.item_bytes,
                         own.length * job.shape.inner, whole.item_bytes, whole.type};
      };
      const softmax_plan lines{
          part_of(job.in), part_of(job.out), {1, own.length, job.shape.inner}, softmax_form::probabilities};
      if (lines.in.size > plan.longest_alone) {
        const std::scoped_lock lock(of_long_ones);
        long_ones.push_back(lines);
      } else if (own.length != 0) {
        perform(cpu_call{call.function, 1}, lines);
      }
    });
  });
  for (const softmax_plan& lines : long_ones) perform(call, lines);
}

}  // namespace upsweep::detail

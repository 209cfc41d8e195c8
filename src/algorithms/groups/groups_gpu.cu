// Compiles the recipe for groups for the GPU, where the radix sort takes only the bits that labels can have.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "algorithms/groups/group_recipe.hpp"
#include "algorithms/sort/sort_plan.hpp"
#include "gpu/gpu_executor.cuh"

namespace upsweep::detail {
namespace {

void queue_label_sort(gpu_executor& on, const label_sort_plan& job) {
  const std::int64_t count = job.labels.size;
  const auto size = static_cast<std::uint64_t>(job.offsets.size - 1);

  // Labels of 64 bits are cut down as they are checked, which spares each pass of the sort a third of its
  // bytes.
  const bool is_wide = job.labels.item_bytes == 8;
  const auto narrow = on.allocate<std::uint32_t>(is_wide ? count : 0);
  std::uint32_t* const keys = is_wide ? narrow.data() : job.labels.as<std::uint32_t>();
  on.for_each(count, [=] UPSWEEP_STEP(const lane_run& run) {
    transform_each(
        run, [&](std::int64_t i) { return index_at(job.labels, i); },
        [&](std::int64_t i, std::uint64_t label) {
          if (label >= size) run.fail(fault::label_outside, i);
          if (is_wide) keys[i] = static_cast<std::uint32_t>(label);
        });
  });
  on.end_checks();

  const auto sorted_memory = on.allocate<std::uint32_t>(count);
  std::uint32_t* const sorted = sorted_memory.data();
  const sort_job by_label{.keys = array_of(keys, count),
                          .sorted_keys = array_of(sorted, count),
                          .values = job.values,
                          .sorted_values = job.sorted,
                          .descending = false,
                          .begin_bit = 0,
                          .end_bit = static_cast<int>(std::bit_width(std::max<std::uint64_t>(size, 1) - 1))};
  if (count != 0) perform(on.call(), sort_plan{by_label, count});

  on.for_each(job.offsets.size, [=] UPSWEEP_STEP(const lane_run& run) {
    for_each_in(run, [&](std::int64_t label) {
      set_index(job.offsets, label, first_past(0, count, [&](std::int64_t i) { return sorted[i] >= label; }));
    });
  });
}

}  // namespace

void perform(const gpu_call& call, const label_sort_plan& job) {
  gpu_executor on(call);
  queue_label_sort(on, job);
}

void perform(const gpu_call& call, const group_plan& job) {
  gpu_executor on(call);
  follow(on, job, [&](const label_sort_plan& sort) { queue_label_sort(on, sort); });
}

}  // namespace upsweep::detail

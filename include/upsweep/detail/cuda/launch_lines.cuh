// Queues the kernel for lines.
#pragma once

#include "upsweep/detail/cuda/launch_marking.cuh"
#include "upsweep/detail/cuda/lines_kernel.cuh"

namespace upsweep::detail {

/// The job that writes one value for each line or segment of a reduction, or at the start of each line.
inline line_job filling(const line_job& job) {
  line_job fill{job.function, job.layout, emit::inclusive, true};
  fill.layout.steps.extent = 0;
  if (job.is_segmented()) fill.layout.lines.extent = job.segments.count;
  return fill;
}

inline constexpr auto no_other_kernel = [](const gpu_marks& /*marks*/, unsigned /*tile_size*/) {
  return false;
};

/// Queues a job on the policy's stream. A reduction by segments has the stride of its output in layout.lines.
/// `try_short_segments` may queue a kernel that does the job if the marks show no long segment.
template <class T, class Load, class Op, class Store, class Try = decltype(no_other_kernel)>
void launch_lines(const line_job& job, const gpu& policy, Load load, Op op, Store store, line_start<T> start,
                  Try try_short_segments = {}) {
  static_assert(sizeof(T) <= 512,
                "upsweep: along an axis or in segments, a value on the GPU may have at most 512 bytes");
  constexpr auto kernel = lines_kernel<T, Load, Op, Store>;
  const gpu_device device = current_gpu(job.function);
  const tile_grid grid = plan_tiles(job, device, sizeof(T));
  const line_scratch scratch(job, policy, device, grid, grid.mailboxes() * sizeof(mailbox<T>),
                             start.of_empty != nullptr);
  const unsigned* const is_needed =
      job.is_segmented() && try_short_segments(scratch.marks(), grid.cells * cell_size)
          ? &scratch.marks().header->has_long_segments
          : nullptr;

  const auto run = [&](const line_job& part, const tile_grid& tiles, const line_scratch* memory,
                       const T* init) {
    if (tiles.tiles == 0) return;
    const lines_plan<T> plan{
        .grid = tiles,
        .marks = memory != nullptr ? memory->marks() : gpu_marks{},
        .tile_states = memory != nullptr ? static_cast<mailbox<T>*>(memory->tile_states()) : nullptr,
        .is_needed = is_needed,
        .init = {init != nullptr ? *init : padding<T>(op), init != nullptr},
        .what = part.what,
        .leads_with_init = part.leads_with_init,
        .hopper = device.hopper && built_for_hopper<kernel>(job.function, device)};
    launch(job.function, policy, kernel, tiles.tiles, tiles.shared_bytes, plan.hopper, plan, load, op, store);
  };

  const bool may_be_empty =
      job.segments.by == segmentation::kind::offsets || (!job.is_segmented() && job.layout.steps.extent == 0);
  if (job.what == emit::total && may_be_empty && start.of_empty != nullptr)
    run(filling(job), plan_tiles(filling(job), device, sizeof(T)), nullptr, start.of_empty);
  if (job.layout.steps.extent != 0 || job.leads_with_init) run(job, grid, &scratch, start.init);
}

}  // namespace upsweep::detail

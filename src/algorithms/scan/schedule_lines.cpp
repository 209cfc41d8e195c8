// Cuts rows and columns into boxes, for the engine for lines.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "runtime/tasks.hpp"
#include "simd/box_grid.hpp"

namespace upsweep::detail {

namespace {

class uniform_schedule {
 public:
  uniform_schedule(const line_job& job, int limit, const line_workers& workers)
      : layout_(job.layout),
        length_(std::max<std::int64_t>(layout_.steps.extent, 1)),
        workers_(workers),
        plan_(layout_.line_count() * length_, workers.value_bytes, limit) {}

  void run() const {
    if (layout_.columns.extent == 1) {
      const box_grid rows =
          boxes_of(std::min(plan_.task_items / length_, items_in(cpu_tuning::task_bytes / 16)), 1);
      length_ > plan_.longest_alone ? run_together(rows) : run_apart(rows);
      return;
    }
    // A wide panel has long runs of memory. Narrower ones keep more threads busy, and the narrowest are
    // shared if they are still too few.
    const std::int64_t narrowest = items_in(cpu_tuning::narrow_panel_bytes);
    const std::int64_t widest = is_transposing() ? narrowest : items_in(cpu_tuning::wide_panel_bytes);
    const std::int64_t columns = layout_.columns.extent;
    const bool is_small = length_ * columns < items_in(cpu_tuning::least_panel_bytes);
    const std::int64_t lines =
        is_small ? std::min(widest, items_in(cpu_tuning::sweep_bytes) / length_) / columns : 1;
    const std::int64_t others = boxes_of(lines, columns).size();
    std::int64_t across = divide_up(columns, widest);
    while (across * others < 8 * plan_.threads && across * others % plan_.threads != 0 &&
           columns / (across + 1) >= narrowest)
      ++across;
    const box_grid panels = boxes_of(lines, divide_up(columns, across));
    if (panels.size() >= plan_.threads || panels.items_each() <= plan_.longest_alone) {
      run_apart(panels);
    } else {
      run_together(boxes_of(1, narrowest));
    }
  }

 private:
  [[nodiscard]] box_grid boxes_of(std::int64_t lines, std::int64_t columns) const {
    return {layout_, even_part(layout_.lines.extent, lines), even_part(layout_.columns.extent, columns)};
  }

  [[nodiscard]] std::int64_t items_in(std::size_t bytes) const {
    return static_cast<std::int64_t>(std::max<std::size_t>(bytes / workers_.value_bytes, 1));
  }

  /// Whether one of the arrays runs along the lines, and the other across.
  [[nodiscard]] bool is_transposing() const {
    const auto runs_along = [&](offset_pair places::* side) {
      const std::int64_t stride = std::abs((layout_.steps.stride.*side).first);
      return length_ > 1 && stride != 0 && stride < std::abs((layout_.columns.stride.*side).first);
    };
    return runs_along(&places::in) || runs_along(&places::out);
  }

  void run_apart(const box_grid& boxes) const {
    boxes.share(
        plan_, boxes.size(), [&] { return workers_.make(workers_.context); },
        [](const auto& worker, const line_box& box) { worker->scan(box, 1); });
  }

  void run_together(const box_grid& boxes) const {
    const auto worker = workers_.make(workers_.context);
    for (std::int64_t i = 0; i < boxes.size(); ++i) worker->scan(boxes[i], plan_.threads);
  }

  const line_layout& layout_;
  std::int64_t length_;
  const line_workers& workers_;
  task_plan plan_;
};

}  // namespace

void schedule_lines(const line_job& job, int threads, const line_workers& workers) {
  const ieee_mode mode;
  if (job.is_idle()) return;
  job.is_segmented() ? schedule_segments(job, threads, workers)
                     : uniform_schedule(job, threads, workers).run();
}

}  // namespace upsweep::detail

// Cuts a reduction into boxes for the fold kernels, and shares them among threads.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include "runtime/host_scratch.hpp"
#include "runtime/tasks.hpp"
#include "simd/box_grid.hpp"
#include "simd/fold/fold_worker.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

namespace upsweep::detail {
namespace {

void share_exact_box(const fold_job& job, const fold_shape& shape, const task_plan& plan,
                     const line_box& box) {
  const fold_worker whole(job, shape, box);
  whole.clear(box, job.init);
  // A line of bytes often ends at its first items, which is no reason to wake a thread.
  const bool may_settle = shape.item_bytes == 1 && shape.is_rows &&
                          (job.kind == fold_kind::extremum || job.kind == fold_kind::indexed_extremum);
  const std::int64_t head = may_settle ? plan.task_items / 8 : 0;
  whole.merge_steps(box, 0, head);
  if (may_settle && whole.is_settled()) return whole.write_merged(box);

  const std::int64_t piece = divide_up(box.steps, 8 * plan.threads * fold_block_steps * shape.widening) *
                             fold_block_steps * shape.widening;
  std::mutex mutex;
  plan.share(divide_up(box.steps - head, piece), [&](const auto& next) {
    const fold_worker own(job, shape, box);
    own.clear(box, {});
    for (std::int64_t task = next(); task >= 0; task = next())
      own.merge_steps(box, head + task * piece, std::min(piece, box.steps - head - task * piece));
    const std::scoped_lock lock(mutex);
    whole.merge_worker(box, own);
  });
  whole.write_merged(box);
}

/// The pieces are aligned blocks, so their totals are a level of the canonical tree.
void share_real_box(const fold_job& job, const fold_shape& shape, const task_plan& plan,
                    const line_box& box) {
  const auto piece = static_cast<std::int64_t>(std::bit_floor(
      static_cast<std::uint64_t>(std::max<std::int64_t>(box.steps / (8 * plan.threads), 256))));
  const std::int64_t pieces = box.steps / piece;
  const std::int64_t entries = shape.entries(box.columns, 1);
  const std::int64_t pitch =
      entries * static_cast<std::int64_t>(size_of(job.kernels.columns.total)) + fold_vector_bytes;
  const host_scratch<std::byte> totals(job.lines.function, static_cast<std::size_t>(pieces * pitch));
  plan.share(pieces, [&](const auto& next) {
    const fold_worker own(job, shape, box);
    for (std::int64_t task = next(); task >= 0; task = next())
      own.total_piece(box, task * piece, piece, totals.data() + task * pitch);
  });
  fold_worker(job, shape, box)
      .finish_pieces(box, {totals.data(), 1, pieces, entries, 0, pitch, totals.data() + pieces * pitch},
                     pieces * piece);
}

}  // namespace

bool fold_lines(const fold_job& job, int threads) {
  line_layout layout = job.lines.layout;
  const std::int64_t length = layout.steps.extent;
  // Tiny rows go as columns with gaps: every item starts a window, and the results are every so many.
  const std::int64_t row = layout.lines.stride.in.first;
  if (layout.columns.extent == 1 && job.is_exact() && row > 0 && row * length <= 2 * job.kernels.lanes &&
      layout.lines.extent >= 32)
    std::swap(layout.columns, layout.lines);
  if (length != 1 && layout.steps.stride.in.first <= 0) return false;
  const fold_shape shape(job, layout);
  if (shape.spacing <= 0 || shape.spacing > 16) return false;
  if (shape.is_rows && !job.is_exact() &&
      (length > cpu_tuning::longest_folded_real_row || layout.lines.extent < job.kernels.lanes))
    return false;

  const ieee_mode mode;
  const task_plan plan(layout.line_count() * length, static_cast<std::size_t>(divide_up(shape.item_bytes, 2)),
                       threads);
  const std::int64_t widest = cpu_tuning::fold_strip_bytes / shape.item_bytes / shape.spacing;
  const std::int64_t columns = even_part(layout.columns.extent, widest, job.kernels.lanes);
  const std::int64_t slabs = std::min(cpu_tuning::fold_box_lines / shape.entries(columns, shape.widening),
                                      plan.task_items / (length * columns));
  const std::int64_t grain = shape.is_rows && !job.is_exact() ? job.kernels.lanes : 1;
  const box_grid boxes(layout, even_part(layout.lines.extent, std::max(slabs, grain), grain), columns);

  // The boxes that would leave some threads idle are shared.
  const bool may_share = boxes[0].lines == 1 && boxes.items_each() > plan.longest_alone && length >= 1024;
  const std::int64_t apart = may_share ? boxes.size() - boxes.size() % plan.threads : boxes.size();
  boxes.share(
      plan, apart, [&] { return fold_worker(job, shape, boxes[0]); },
      [](const fold_worker& worker, const line_box& box) { worker.fold(box); });
  for (std::int64_t i = apart; i < boxes.size(); ++i)
    (job.is_exact() ? share_exact_box : share_real_box)(job, shape, plan, boxes[i]);
  return true;
}

}  // namespace upsweep::detail

// Takes the tiles of a softmax through the cache, and shares them among threads. A line that fits a tile is
// read once, and any other twice. logsumexp always reads once.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "algorithms/softmax/softmax_tiling.hpp"
#include "runtime/host_scratch.hpp"
#include "runtime/tasks.hpp"
#include "simd/convert.hpp"

namespace upsweep::detail {
namespace {

/// A thread's buffers, in one allocation. Each starts a line of the cache, and loops may run past its end.
template <class T>
class tile_memory {
 public:
  tile_memory(const char* function, const cache_tiling<T>& tiling)
      : memory_(function, static_cast<std::size_t>(lay_out(tiling, nullptr) + lanes)) {
    lay_out(tiling, aligned_to_cache_line(memory_.data()));
  }

  cached_tile<T> tile{};
  T* transposed = nullptr;
  node_array<T> of_tiles{};  // a row for each tile of a span

 private:
  static constexpr std::ptrdiff_t lanes = softmax_lanes<T>;

  /// Returns the Ts that they take.
  std::ptrdiff_t lay_out(const cache_tiling<T>& tiling, T* first) {
    std::ptrdiff_t used = 0;
    const auto take = [&](std::ptrdiff_t count) {
      const std::ptrdiff_t place = std::exchange(used, used + round_up_to(count, lanes) + 3 * lanes);
      return first != nullptr ? first + place : nullptr;
    };
    const item_box& box = tiling.largest;
    const std::ptrdiff_t pitch = tiling.pitch_of(box);
    const std::ptrdiff_t runs = divide_up(box.steps, softmax_run);
    const std::ptrdiff_t nodes = runs * (tiling.is_as_rows() ? tiling.lines_of(box) : pitch);
    const std::ptrdiff_t items =
        tiling.is_as_rows() ? nodes * softmax_run + lanes * (box.columns + 8) : box.steps * pitch;
    const bool transposes = tiling.layout != softmax_layout::rows && tiling.layout != softmax_layout::columns;
    const std::ptrdiff_t merged = tiling.is_as_rows() ? 2 * nodes : nodes;
    const std::ptrdiff_t tiles = tiling.span_steps == box.steps ? 0 : tiling.span_steps / box.steps;
    tile.held = take(items);
    transposed = take(transposes ? items + lanes * box.columns : 0);
    tile.of_runs = {take(nodes), take(nodes)};
    tile.shifts = take(pitch);
    tile.factors = take(pitch);
    tile.merged = {take(merged), take(merged)};
    of_tiles = {take(tiles * pitch), take(tiles * pitch)};
    return used;
  }

  host_scratch<T> memory_;
};

/// One thread's passes over tiles.
template <class T>
class softmax_worker {
 public:
  softmax_worker(const char* function, const softmax_plan& job, const cache_tiling<T>& tiling)
      : job_(job),
        tiling_(tiling),
        simd_(*static_cast<const softmax_simd<T>*>(find_softmax_simd(dtype_of<T>))),
        layout_(tiling.is_as_rows() ? simd_.rows : simd_.columns),
        in_(simd_.io(job.in.type)),
        out_(simd_.io(job.out.type)),
        own_(simd_.io(dtype_of<T>)),
        memory_(function, tiling),
        tile_(memory_.tile) {}

  /// The whole job, for lines that fit a tile.
  void finish_group(std::int64_t group) {
    const tile_box box = tiling_.box_at(group, 0);
    hold(box, tiling_.box_at(group + 1, 0), job_.form != softmax_form::log_sum);
    finish(box, layout_.summarize(tile_, {.nodes = true, .powers = wants_powers()}));
  }

  /// The first pass over longer ones. `spans` has a row of nodes for each.
  void summarize_span(std::int64_t group, std::int64_t span, node_array<T> spans) {
    std::int64_t tiles = 0;
    for_each_tile(group, span, [&](const tile_box& box, const tile_box& next) {
      hold(box, next, false);
      copy_row(layout_.summarize(tile_, {.nodes = true, .powers = false}), memory_.of_tiles, tiles++);
    });
    copy_row(simd_.merge_rows(memory_.of_tiles, memory_.of_tiles, tiles, tile_.lines, tile_.pitch), spans,
             span);
  }

  /// Leaves the totals in the first row.
  void merge_spans(std::int64_t group, node_array<T> spans) {
    const tile_box box = tiling_.box_at(group, 0);
    measure(box);
    simd_.merge_rows(spans, spans, tiling_.spans, tile_.lines, tile_.pitch);
    if (job_.form == softmax_form::log_sum) finish(box, spans);
  }

  void finish_span(std::int64_t group, std::int64_t span, node_array<T> totals) {
    for_each_tile(group, span, [&](const tile_box& box, const tile_box& next) {
      hold(box, wants_powers() ? next : tile_box{}, wants_powers());
      if (wants_powers()) layout_.summarize(tile_, {.nodes = false, .powers = true});
      finish(box, totals);
    });
  }

 private:
  static constexpr std::ptrdiff_t lanes = softmax_lanes<T>;

  [[nodiscard]] bool wants_powers() const { return job_.form == softmax_form::probabilities; }

  template <class Visit>
  void for_each_tile(std::int64_t group, std::int64_t span, Visit visit) const {
    const std::int64_t last = std::min((span + 1) * tiling_.span_steps, job_.shape.length);
    for (std::int64_t step = span * tiling_.span_steps; step < last; step += tiling_.steps)
      visit(tiling_.box_at(group, step), tiling_.box_at(group, step + tiling_.steps));
  }

  void copy_row(node_array<T> from, node_array<T> rows, std::int64_t row) const {
    std::copy_n(from.peaks, round_up_to(tile_.lines, lanes), rows.peaks + row * tile_.pitch);
    std::copy_n(from.rests, round_up_to(tile_.lines, lanes), rows.rests + row * tile_.pitch);
  }

  void measure(const tile_box& box) {
    tile_.lines = tiling_.lines_of(box);
    tile_.steps = box.steps;
    tile_.pitch = tiling_.pitch_of(box);
  }

  /// While its powers are computed, the `next` tile is fetched, and its own output if it `will_write`.
  void hold(const tile_box& box, const tile_box& next, bool will_write) {
    measure(box);
    tile_.next_input = prefetch_of(job_.in, next);
    tile_.output = prefetch_of(job_.out, will_write ? box : tile_box{});
    const void* const in = item_at(job_.in, box.origin);
    T* const transposed = memory_.transposed;
    switch (tiling_.layout) {
      case softmax_layout::rows:
        return in_.hold_rows(in, tile_);
      case softmax_layout::columns:
        return in_.hold_columns(in, box, tile_);
      case softmax_layout::rows_from_columns:
        in_.read(in, box.size(), tile_.held);
        simd_.to_columns(tile_.held, box.slabs * box.steps, box.columns, transposed, box.slabs * box.steps);
        return own_.hold_rows(transposed, tile_);
      case softmax_layout::columns_from_slabs:
        in_.read(in, box.size(), transposed);
        std::fill(transposed + box.size(), transposed + box.steps * tile_.lines, 0);  // for the idle lanes
        return simd_.to_columns(transposed, box.slabs, box.slab_stride, tile_.held, column_pitch(box));
    }
  }

  void finish(const tile_box& box, node_array<T> totals) {
    simd_.finish_lines(tile_, totals, job_.form);
    if (job_.form == softmax_form::log_sum) return write_log_sums(box);
    cached_tile<T> tile = tile_;
    if (wants_powers() && !tiling_.is_as_rows() && job_.shape.length <= softmax_run) {
      tile.of_runs.rests = tile.factors;  // a lone run has the peak of its line
    } else if (wants_powers()) {
      layout_.scale_runs(tile);
    }
    write(box, tile);
  }

  void write(const tile_box& box, const cached_tile<T>& tile) const {
    void* const out = item_at(job_.out, box.origin);
    T* const transposed = memory_.transposed;
    switch (tiling_.layout) {
      case softmax_layout::rows:
        return out_.write_rows(tile, job_.form, out);
      case softmax_layout::columns:
        return out_.write_columns(tile, job_.form, box, out);
      case softmax_layout::rows_from_columns:
        own_.write_rows(tile, job_.form, transposed);
        simd_.to_rows(transposed, box.slabs * box.steps, tile.held, box.slabs * box.steps, box.columns);
        return out_.write(tile.held, box.size(), out);
      case softmax_layout::columns_from_slabs:
        own_.write_columns(tile, job_.form, {1, box.steps, tile.lines, 0, tile.pitch}, tile.held);
        simd_.to_rows(tile.held, column_pitch(box), transposed, box.slabs, box.slab_stride);
        return out_.write(transposed, box.size(), out);
    }
  }

  void write_log_sums(const tile_box& box) const {
    const T* results = tile_.factors;
    if (tiling_.layout != softmax_layout::columns && box.columns != 1) {
      simd_.to_rows(results, column_pitch(box), memory_.transposed, box.slabs, box.columns);
      results = memory_.transposed;
    }
    out_.write(results, box.slabs * box.columns, item_at(job_.out, box.first_line));
  }

  /// In a tile that is transposed, the lines from one column of the array to the next.
  [[nodiscard]] std::ptrdiff_t column_pitch(const tile_box& box) const { return tile_.lines / box.columns; }

  static std::byte* item_at(const any_array& array, std::ptrdiff_t index) {
    return array.as<std::byte>() + index * static_cast<std::ptrdiff_t>(array.item_bytes);
  }

  [[nodiscard]] gradual_prefetch prefetch_of(const any_array& array, const tile_box& box) const {
    const auto bytes = static_cast<std::ptrdiff_t>(array.item_bytes);
    if (box.size() == 0 || array.size * bytes < cpu_tuning::least_prefetched_softmax_bytes) return {};
    const std::byte* const first = item_at(array, box.origin);
    if (box.columns == box.step_stride) return {first, 1, box.size() * bytes, 0, box.size()};
    return {first, box.steps, box.columns * bytes, box.step_stride * bytes, box.size()};
  }

  const softmax_plan& job_;
  const cache_tiling<T>& tiling_;
  const softmax_simd<T>& simd_;
  const typename softmax_simd<T>::for_layout& layout_;
  const softmax_io<T>& in_;
  const softmax_io<T>& out_;
  const softmax_io<T>& own_;  // for the buffers
  tile_memory<T> memory_;
  cached_tile<T>& tile_;
};

template <class T>
void run_softmax(const cpu_call& call, const softmax_plan& job) {
  // An item takes several times as long as one of a scan, so fewer are worth a thread.
  const task_plan plan(job.in.size, cpu_tuning::softmax_weight * sizeof(T), call.threads);
  const cache_tiling<T> tiling(job.shape, plan.threads);
  const auto share = [&](std::int64_t count, std::int64_t each, auto task) {
    plan.share(divide_up(count, each), [&](const auto& next) {
      softmax_worker<T> worker(call.function, job, tiling);
      for (std::int64_t batch = next(); batch >= 0; batch = next()) {
        for (std::int64_t i = batch * each; i < std::min((batch + 1) * each, count); ++i) task(worker, i);
      }
    });
  };

  const std::int64_t group_items = tiling.slabs * job.shape.length * tiling.columns;
  if (tiling.steps == job.shape.length) {
    // A task's first tile has not been prefetched, so tasks are long while there are enough of them.
    const std::int64_t each =
        std::min(divide_up(32 * plan.task_items, group_items), divide_up(tiling.groups, 8 * plan.threads));
    return share(tiling.groups, each,
                 [](softmax_worker<T>& worker, std::int64_t group) { worker.finish_group(group); });
  }

  // The second pass follows the first at once, and finds in the cache what that can hold.
  const auto take_two_passes = [&](softmax_worker<T>& own, std::int64_t group, auto for_each_span) {
    const std::int64_t room = tiling.spans * tiling.pitch_of(tiling.largest);
    const host_scratch<T> memory(call.function, static_cast<std::size_t>(2 * room));
    const node_array<T> spans{memory.data(), memory.data() + room};
    for_each_span(
        [&](softmax_worker<T>& worker, std::int64_t span) { worker.summarize_span(group, span, spans); });
    own.merge_spans(group, spans);
    if (job.form == softmax_form::log_sum) return;
    for_each_span(
        [&](softmax_worker<T>& worker, std::int64_t span) { worker.finish_span(group, span, spans); });
  };
  if (group_items <= plan.longest_alone || tiling.groups >= tiling.spans) {
    return share(tiling.groups, 1, [&](softmax_worker<T>& worker, std::int64_t group) {
      take_two_passes(worker, group, [&](auto task) {
        for (std::int64_t span = 0; span < tiling.spans; ++span) task(worker, span);
      });
    });
  }
  softmax_worker<T> own(call.function, job, tiling);
  for (std::int64_t group = 0; group < tiling.groups; ++group)
    take_two_passes(own, group, [&](auto task) { share(tiling.spans, 1, task); });
}

/// The logsumexp of lines without items.
void fill_with_minus_infinity(const any_array& out) {
  const float nothing = softmax_node<float>::empty().peak;
  converting_array(out.output(), dtype_of<float>)
      .write(0, 1, static_cast<std::size_t>(out.size), &nothing, 0);
}

}  // namespace

void perform(const cpu_call& call, const softmax_plan& job) {
  const ieee_mode mode;
  if (job.shape.length == 0) return fill_with_minus_infinity(job.out);
  job.in.type == dtype_of<double> ? run_softmax<double>(call, job) : run_softmax<float>(call, job);
}

}  // namespace upsweep::detail

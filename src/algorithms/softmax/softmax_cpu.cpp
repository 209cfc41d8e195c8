// Cuts a softmax into tiles that stay in the cache, and shares them among threads. A line that fits a tile is
// read once, and any other twice. logsumexp always reads once.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "algorithms/softmax/softmax_simd.hpp"
#include "runtime/host_scratch.hpp"
#include "runtime/tasks.hpp"
#include "simd/convert.hpp"

namespace upsweep::detail {
namespace {

std::int64_t round_up(std::int64_t count, std::int64_t size) { return divide_up(count, size) * size; }

/// How an array of (outer, length, inner) is cut into tiles of (slabs, steps, columns). The lines of a tile
/// are a *group*, and a *span* is the steps of a group whose nodes a thread merges by itself.
template <class T>
class cache_tiling {
 public:
  cache_tiling(const dense_axis& shape, int threads)
      : as_rows(shape.inner < softmax_lanes && shape.length >= cpu_tuning::least_softmax_row) {
    // A row grows past the usual tile only while every thread can have one.
    const bool fits = shape.inner == 1
                          ? shape.length <= usual || (shape.length <= longest_row && shape.outer >= threads)
                          : shape.length * std::min(shape.inner, narrow) <= largest;
    fits ? hold_whole_lines(shape) : cut_lines(shape);
    pitch = as_rows && slabs * columns == 1 ? 1 : round_up(slabs * columns, softmax_lanes);
    if (!as_rows && pitch % 128 == 0) pitch += softmax_lanes;  // or a run would fall into a few sets of L1
    column_groups = divide_up(shape.inner, columns);
    groups = divide_up(shape.outer, slabs) * column_groups;
    spans = divide_up(shape.length, span_steps);
  }

  bool as_rows;
  std::int64_t slabs = 1;
  std::int64_t steps;
  std::int64_t columns;
  std::int64_t pitch;  // of rows of nodes
  std::int64_t span_steps;
  std::int64_t spans;
  std::int64_t column_groups;
  std::int64_t groups;

 private:
  static constexpr std::int64_t usual = cpu_tuning::softmax_tile_bytes / sizeof(T);
  static constexpr std::int64_t largest = cpu_tuning::largest_softmax_tile_bytes / sizeof(T);
  static constexpr std::int64_t longest_row = cpu_tuning::longest_softmax_row_bytes / sizeof(T);
  static constexpr std::int64_t narrow = cpu_tuning::narrow_softmax_bytes / sizeof(T);
  static constexpr std::int64_t wide = cpu_tuning::wide_softmax_bytes / sizeof(T);

  void hold_whole_lines(const dense_axis& shape) {
    span_steps = steps = shape.length;
    const std::int64_t width = std::max({usual / steps, std::min(wide, largest / steps), narrow});
    columns = std::min(shape.inner, width / narrow * narrow);
    if (columns != shape.inner) return;

    // Where the lines come from many slabs, there are enough of them to fill whole vectors of nodes.
    const bool is_batched = shape.inner < softmax_lanes && steps <= cpu_tuning::longest_batched_softmax_row;
    const std::int64_t lines =
        is_batched ? round_up(std::max<std::int64_t>(usual / steps, 1), softmax_lanes) : usual / steps;
    slabs = std::clamp<std::int64_t>(lines / columns, 1, shape.outer);
  }

  /// With 1024 steps or more in a span, the spans' nodes stay under 1% of the input.
  void cut_lines(const dense_axis& shape) {
    columns = std::min(shape.inner, wide);
    for (steps = softmax_run; 2 * steps * columns <= usual;) steps *= 2;
    span_steps = std::max<std::int64_t>(8 * steps, 1024);
  }
};

/// A tile's place in the array.
struct tile_box {
  std::int64_t origin;
  std::int64_t first_line;
  std::int64_t slabs;
  std::int64_t steps;
  std::int64_t columns;
};

/// Rows of nodes in memory of their own.
template <class T>
class node_scratch {
 public:
  node_scratch(const char* function, std::int64_t count, std::int64_t pitch)
      : room_(node_rows<T>::room(count, pitch)),
        pitch_(pitch),
        memory_(function, static_cast<std::size_t>(2 * room_)) {
    std::fill_n(memory_.data(), 2 * room_, 0);  // idle lanes compute on it too
  }

  [[nodiscard]] node_rows<T> rows() const { return {memory_.data(), memory_.data() + room_, pitch_}; }

 private:
  std::int64_t room_;
  std::int64_t pitch_;
  host_scratch<T> memory_;
};

/// One thread's buffers, and the passes that it makes with them.
template <class T>
class softmax_worker {
 public:
  softmax_worker(const char* function, const softmax_plan& job, const cache_tiling<T>& tiling)
      : job_(job),
        tiling_(tiling),
        simd_(*static_cast<const softmax_simd<T>*>(find_softmax_simd(dtype_of<T>))),
        layout_(tiling.as_rows ? simd_.rows : simd_.columns),
        in_(job.in.input(), dtype_of<T>),
        out_(job.out.output(), dtype_of<T>),
        is_direct_(tiling.as_rows && job.shape.inner == 1 && job.in.type == dtype_of<T>),
        nodes_(function, divide_up(tiling.span_steps, softmax_run), tiling.pitch),
        run_peaks_(function, divide_up(tiling.steps, softmax_run), tiling.pitch),
        held_items_(tiling.as_rows
                        ? tiling.slabs * tiling.columns * round_up(tiling.steps, softmax_run) + softmax_run
                        : round_up(tiling.steps, softmax_bundle) * tiling.pitch),
        memory_(function, static_cast<std::size_t>(buffer_items() + softmax_lanes)) {}

  /// The whole job, for lines that fit a tile.
  void finish_group(std::int64_t group) {
    const tile_box box = box_at(group, 0);
    const cached_tile<T> tile =
        summarize(box, 0, {.nodes = true, .powers = wants_powers()}, box_at(group + 1, 0), true);
    simd_.merge_rows(tile.nodes, tile.runs());
    job_.form == softmax_form::log_sum ? write_log_sums(box, tile.nodes) : normalize(box, tile, tile.nodes);
  }

  /// The first pass over longer ones.
  void summarize_span(std::int64_t group, std::int64_t span, node_rows<T> spans) {
    std::int64_t runs = 0;
    for_each_tile(group, span, [&](const tile_box& box, const tile_box& next) {
      runs += summarize(box, runs, {.nodes = true, .powers = false}, next, false).runs();
    });
    const node_rows<T> total = nodes_.rows();
    simd_.merge_rows(total, runs);
    std::copy_n(total.peaks, total.pitch, spans.from(span).peaks);
    std::copy_n(total.rests, total.pitch, spans.from(span).rests);
  }

  void merge_spans(std::int64_t group, node_rows<T> spans) const {
    simd_.merge_rows(spans, tiling_.spans);
    if (job_.form == softmax_form::log_sum) write_log_sums(box_at(group, 0), spans);
  }

  void normalize_span(std::int64_t group, std::int64_t span, node_rows<T> totals) {
    for_each_tile(group, span, [&](const tile_box& box, const tile_box& next) {
      normalize(box, summarize(box, 0, {.nodes = false, .powers = wants_powers()}, next, true), totals);
    });
  }

 private:
  [[nodiscard]] bool wants_powers() const { return job_.form == softmax_form::probabilities; }

  /// Past the array's end, it has no items.
  [[nodiscard]] tile_box box_at(std::int64_t group, std::int64_t step) const {
    const auto [outer, length, inner] = job_.shape;
    if (group == tiling_.groups || step >= length) return {};
    const std::int64_t slab = group / tiling_.column_groups * tiling_.slabs;
    const std::int64_t column = group % tiling_.column_groups * tiling_.columns;
    return {(slab * length + step) * inner + column, slab * inner + column,
            std::min(tiling_.slabs, outer - slab), std::min(tiling_.steps, length - step),
            std::min(tiling_.columns, inner - column)};
  }

  template <class Visit>
  void for_each_tile(std::int64_t group, std::int64_t span, Visit visit) const {
    const std::int64_t last = std::min((span + 1) * tiling_.span_steps, job_.shape.length);
    for (std::int64_t step = span * tiling_.span_steps; step < last; step += tiling_.steps)
      visit(box_at(group, step), box_at(group, step + tiling_.steps));
  }

  cached_tile<T> summarize(const tile_box& box, std::int64_t first_run, summary wanted, const tile_box& next,
                           bool will_write) {
    T* const held = buffers();
    T* const sums = held + held_items_;
    T* const converted = needs_copy() ? sums + sum_items() : held;
    if (!is_direct_) {
      if (!tiling_.as_rows) clear_idle_lanes(box, held);
      for_each_span(box, [&](std::int64_t index, std::int64_t stride, std::size_t count, std::int64_t at,
                             std::int64_t spacing) {
        const T* const from = spacing == 1 ? in_.dense_at<T>(index, stride) : nullptr;
        from != nullptr ? void(std::copy_n(from, count, converted + at))
                        : in_.read(index, stride, count, converted + at, spacing);
      });
    }
    const bool writes_items = will_write && job_.form != softmax_form::log_sum;
    const cached_tile<T> tile{.lines = box.slabs * box.columns,
                              .steps = box.steps,
                              .in = is_direct_ ? job_.in.as<T>() + box.origin : converted,
                              .out = is_direct_ && writes_items ? job_.out.as<T>() + box.origin : converted,
                              .held = held,
                              .sums = sums,
                              .run_peaks = run_peaks_.rows().peaks,
                              .nodes = nodes_.rows().from(first_run),
                              .next_input = prefetch_of(job_.in, next),
                              .output = prefetch_of(job_.out, writes_items ? box : tile_box{})};
    layout_.summarize(tile, wanted);
    return tile;
  }

  void normalize(const tile_box& box, const cached_tile<T>& tile, node_rows<T> totals) const {
    layout_.normalize(tile, totals, job_.form);
    if (is_direct_) return;
    for_each_span(box, [&](std::int64_t index, std::int64_t stride, std::size_t count, std::int64_t at,
                           std::int64_t spacing) {
      T* const to = spacing == 1 ? out_.dense_at<T>(index, stride) : nullptr;
      to != nullptr ? void(std::copy_n(tile.out + at, count, to))
                    : out_.write(index, stride, count, tile.out + at, spacing);
    });
  }

  void write_log_sums(const tile_box& box, node_rows<T> totals) const {
    simd_.take_log_sums(totals);
    out_.write(box.first_line, 1, static_cast<std::size_t>(box.slabs * box.columns), totals.peaks);
  }

  /// Calls copy(index in the array, stride there, count, index in the buffer, stride there) for spans that
  /// cover a tile. They run along memory, or else along the longest side.
  template <class Copy>
  void for_each_span(const tile_box& box, Copy copy) const {
    struct side {
      std::int64_t extent;
      std::int64_t stride;
      std::int64_t spacing;
    };
    const auto [outer, length, inner] = job_.shape;
    const std::int64_t line_spacing = tiling_.as_rows ? box.steps : 1;
    const side slabs{box.slabs, length * inner, box.columns * line_spacing};
    const side steps{box.steps, inner, tiling_.as_rows ? 1 : tiling_.pitch};
    const side columns{box.columns, 1, line_spacing};
    std::array sides{columns, steps, slabs};
    if (inner < softmax_lanes)
      sides = tiling_.as_rows ? std::array{steps, columns, slabs} : std::array{slabs, columns, steps};
    if (inner == 1 && tiling_.as_rows) sides = {side{box.slabs * box.steps, 1, 1}, columns, columns};
    const auto [along, second, third] = sides;
    for (std::int64_t k = 0; k < third.extent; ++k) {
      for (std::int64_t j = 0; j < second.extent; ++j) {
        copy(box.origin + k * third.stride + j * second.stride, along.stride,
             static_cast<std::size_t>(along.extent), k * third.spacing + j * second.spacing, along.spacing);
      }
    }
  }

  /// What an earlier tile left there could be subnormal, and slow.
  void clear_idle_lanes(const tile_box& box, T* held) const {
    const std::int64_t lines = box.slabs * box.columns;
    if (lines % softmax_lanes == 0) return;
    for (std::int64_t step = 0; step < box.steps; ++step)
      std::fill_n(held + step * tiling_.pitch + lines / softmax_lanes * softmax_lanes, softmax_lanes, 0);
  }

  [[nodiscard]] gradual_prefetch prefetch_of(const any_array& array, const tile_box& box) const {
    const auto bytes = static_cast<std::int64_t>(array.item_bytes);
    const std::byte* const first = array.as<std::byte>() + box.origin * bytes;
    if (box.columns == job_.shape.inner) return {first, 1, box.slabs * box.steps * box.columns * bytes, 0};
    return {first, box.steps, box.columns * bytes, job_.shape.inner * bytes};
  }

  [[nodiscard]] std::int64_t sum_items() const {
    return round_up(held_items_ / softmax_bundle + 2 * held_items_ / softmax_run + 2 * softmax_lanes,
                    softmax_lanes);
  }

  /// Rows that cannot be read where they lie come to a buffer of their own, from which they are padded. A
  /// lone one can be padded in place.
  [[nodiscard]] bool needs_copy() const { return tiling_.as_rows && !is_direct_ && tiling_.pitch != 1; }

  [[nodiscard]] std::int64_t buffer_items() const {
    return held_items_ + (tiling_.as_rows ? sum_items() : 0) + (needs_copy() ? held_items_ : 0);
  }

  /// From the start of a line of the cache.
  [[nodiscard]] T* buffers() const {
    const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(memory_.data()) % 64 / sizeof(T);
    return memory_.data() + skipped;
  }

  const softmax_plan& job_;
  const cache_tiling<T>& tiling_;
  const softmax_simd<T>& simd_;
  const typename softmax_simd<T>::for_layout& layout_;
  converting_array in_;
  converting_array out_;
  bool is_direct_;  // the kernels read and write the arrays themselves
  node_scratch<T> nodes_;
  node_scratch<T> run_peaks_;
  std::int64_t held_items_;
  host_scratch<T> memory_;
};

template <class T>
void run_softmax(const cpu_call& call, const softmax_plan& job) {
  const task_plan plan(job.in.size, sizeof(T), call.threads);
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
    return share(tiling.groups, divide_up(4 * plan.task_items, group_items),
                 [](softmax_worker<T>& worker, std::int64_t group) { worker.finish_group(group); });
  }

  // The second pass follows the first at once, and finds in the cache what that can hold.
  const auto take_two_passes = [&](softmax_worker<T>& own, std::int64_t group, auto for_each_span) {
    const node_scratch<T> spans(call.function, tiling.spans, tiling.pitch);
    for_each_span([&](softmax_worker<T>& worker, std::int64_t span) {
      worker.summarize_span(group, span, spans.rows());
    });
    own.merge_spans(group, spans.rows());
    if (job.form == softmax_form::log_sum) return;
    for_each_span([&](softmax_worker<T>& worker, std::int64_t span) {
      worker.normalize_span(group, span, spans.rows());
    });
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

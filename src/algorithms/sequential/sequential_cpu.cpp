// The sequential order. A line is one chain of operations, so speed comes from taking many lines at once:
// interleaved ones in vectors, and others a few in turn, so that a core overlaps their chains.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include "algorithms/recurrence/cpu_products.hpp"
#include "algorithms/recurrence/sequence_ends.hpp"
#include "algorithms/sequential/sequential_plan.hpp"
#include "simd/box_grid.hpp"
#include "simd/convert.hpp"
#include "simd/cpu_executor.hpp"
#include "simd/tier_kernels.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

namespace upsweep::detail {
namespace {

/// Some items side by side: of one line, or of one step of many lines.
struct loop_run {
  places at;
  places stride;
  std::size_t count;
};

/// The arrays of a job, and what happens at the two ends of a sequence.
template <class T>
class loop_arrays {
 public:
  loop_arrays(const sequential_plan& plan, const run_follower* products)
      : job(plan),
        step(plan.lines.layout.steps.stride),
        a_(plan.a, plan.accumulator),
        out_(plan.h, plan.accumulator),
        products_(products) {
    if (job.is_recurrence) b_.emplace(job.b, job.accumulator);
    if (job.states.data != nullptr) states_.emplace(job.states, job.accumulator);
    if (job.last.data != nullptr) last_.emplace(job.last, job.accumulator);
  }

  const T* read_a(const loop_run& run, T* buffer) const {
    const T* const items = a_.leaves(run.at.in.first, run.stride.in.first, run.count, buffer);
    if (!job.skips_nan) return items;
    const T stand_in = stand_in_for_nan<T>(job.op);
    for (std::size_t i = 0; i < run.count; ++i) buffer[i] = has_nan(items[i]) ? stand_in : items[i];
    return buffer;
  }

  const T* read_b(const loop_run& run, T* buffer) const {
    return b_->leaves(run.at.in.second, run.stride.in.second, run.count, buffer);
  }

  /// The same steps of the line that will take this one's place.
  void prefetch(const loop_run& run, const places& ahead) const {
    const auto of_array = [&](const auto& array, std::int64_t at, std::int64_t stride,
                              std::int64_t distance) {
      const auto bytes = static_cast<std::int64_t>(size_of(array.type));
      const std::int64_t lowest =
          at + std::min<std::int64_t>(stride * static_cast<std::int64_t>(run.count - 1), 0);
      if (std::abs(stride) == 1)
        prefetch_ahead(array.data, run.count * size_of(array.type), (lowest + distance) * bytes);
    };
    of_array(job.a, run.at.in.first, step.in.first, ahead.in.first);
    if (job.is_recurrence) of_array(job.b, run.at.in.second, step.in.second, ahead.in.second);
    of_array(job.h, run.at.out.first, step.out.first, ahead.out.first);
  }

  /// Where a run's results go: to the output itself, if they can.
  T* target(const loop_run& run, T* buffer) const {
    T* const in_array = out_.dense_at<T>(run.at.out.first, run.stride.out.first);
    return in_array != nullptr && job.lines.what != emit::total ? in_array : buffer;
  }

  void write(const loop_run& run, const T* results) const {
    if (job.lines.what == emit::total) return;
    if (results != out_.dense_at<T>(run.at.out.first, run.stride.out.first))
      out_.write(run.at.out.first, run.stride.out.first, run.count, results);
    if (products_ != nullptr)
      products_->follow(run.at.out.first, run.stride.out.first, static_cast<std::int64_t>(run.count));
  }

  /// Gives the lines their first states, and returns the steps that this has taken.
  std::int64_t start(const loop_run& lines, std::int64_t steps, T* states) const {
    if (states_) {
      states_->read(lines.at.out.second, lines.stride.out.second, lines.count, states);
    } else if (job.initial != nullptr || steps == 0) {
      const auto* const given = static_cast<const T*>(job.initial != nullptr ? job.initial : job.of_empty);
      std::fill_n(states, lines.count, given != nullptr ? *given : T{});
    } else {
      const T* const items = job.is_recurrence ? read_b(lines, states) : read_a(lines, states);
      if (items != states) std::copy_n(items, lines.count, states);
      write(lines, states);
      return 1;
    }
    if (job.lines.leads_with_init) write({lines.at + step * -1, lines.stride, lines.count}, states);
    return 0;
  }

  void finish(const loop_run& lines, const T* states) const {
    if (job.lines.what == emit::total)
      out_.write(lines.at.out.first, lines.stride.out.first, lines.count, states);
    if (last_) last_->write(lines.at.out.second, lines.stride.out.second, lines.count, states);
  }

  const sequential_plan& job;
  places step;

 private:
  converting_array a_;
  converting_array out_;
  std::optional<converting_array> b_;
  std::optional<converting_array> states_;
  std::optional<converting_array> last_;
  const run_follower* products_;
};

/// Takes a strip of lines through a sequence, a step at a time.
template <class T, class Step>
void loop_across(const loop_arrays<T>& arrays, const loop_run& lines, std::int64_t steps, Step step) {
  alignas(64) T buffers[4][cpu_tuning::loop_strip_bytes / sizeof(T)];
  T* const states = buffers[0];
  const bool is_exclusive = arrays.job.lines.what == emit::exclusive;
  for (std::int64_t done = arrays.start(lines, steps, states); done < steps; ++done) {
    const loop_run row{lines.at + arrays.step * done, lines.stride, lines.count};
    const T* const a = arrays.read_a(row, buffers[1]);
    const T* const b = std::is_same_v<Step, affine_step> ? arrays.read_b(row, buffers[2]) : a;
    if (is_exclusive) std::copy_n(states, row.count, buffers[3]);
    if constexpr (std::is_same_v<Step, log_sum_step>) {  // which commutes, and is slow unless in vectors
      static_cast<const tier_kernels<T>*>(find_tier_kernels(arrays.job.op, dtype_of<T>))
          ->join(a, states, row.count);
    } else {
      for (std::size_t i = 0; i < row.count; ++i) buffers[0][i] = step(buffers[0][i], a[i], b[i]);
    }
    arrays.write(row, is_exclusive ? buffers[3] : states);
  }
  arrays.finish(lines, states);
}

/// Some steps of one line.
template <class T>
struct loop_chain {
  T state;
  const T* a;
  const T* b;
  T* out;
};

/// Takes the steps from `first` to `last` of so many chains, side by side.
template <std::size_t Count, class T, class Step>
UPSWEEP_NOINLINE void advance_chains(loop_chain<T>* chains, std::size_t first, std::size_t last,
                                     bool is_exclusive, Step step) {
  loop_chain<T> own[Count];
#pragma GCC unroll 4
  for (std::size_t k = 0; k < Count; ++k) own[k] = chains[k];
  for (std::size_t i = first; i < last; ++i) {
    T results[Count];
#pragma GCC unroll 4
    for (std::size_t k = 0; k < Count; ++k) {
      const T before = std::exchange(own[k].state, step(own[k].state, own[k].a[i], own[k].b[i]));
      results[k] = !std::is_same_v<Step, affine_step> && is_exclusive ? before : own[k].state;
    }
#pragma GCC unroll 4
    for (std::size_t k = 0; k < Count; ++k) own[k].out[i] = results[k];
  }
#pragma GCC unroll 4
  for (std::size_t k = 0; k < Count; ++k) chains[k].state = own[k].state;
}

/// Takes a few sequences along their steps, in turn.
template <class T, class Step>
void loop_along(const loop_arrays<T>& arrays, std::span<const sequence_walk> walks, Step step) {
  const places ahead = arrays.job.lines.layout.lines.stride * std::int64_t{cpu_tuning::loop_chains};
  constexpr std::size_t most = cpu_tuning::loop_chains;
  constexpr std::int64_t batch = cpu_tuning::loop_batch_bytes / sizeof(T);
  alignas(64) T buffers[most][3][batch];
  const bool is_exclusive = arrays.job.lines.what == emit::exclusive;
  std::array<loop_chain<T>, most> chains{};
  std::array<loop_run, most> runs;
  std::array<std::int64_t, most> done{};
  for (std::size_t k = 0; k < walks.size(); ++k)
    done[k] = arrays.start({walks[k].origin, {}, 1}, walks[k].steps, &chains[k].state);

  for (bool has_more = true; std::exchange(has_more, false);) {
    std::size_t common = walks.size() == most ? batch : 0;
    for (std::size_t k = 0; k < walks.size(); ++k) {
      const std::int64_t count = std::min(batch, walks[k].steps - done[k]);
      runs[k] = {walks[k].origin + arrays.step * done[k], arrays.step, static_cast<std::size_t>(count)};
      common = std::min(common, runs[k].count);
      has_more |= (done[k] += count) != walks[k].steps;
      if (count == 0) continue;
      arrays.prefetch(runs[k], ahead);
      chains[k].a = arrays.read_a(runs[k], buffers[k][0]);
      chains[k].b = std::is_same_v<Step, affine_step> ? arrays.read_b(runs[k], buffers[k][1]) : chains[k].a;
      chains[k].out = arrays.target(runs[k], buffers[k][2]);
    }
    advance_chains<most>(chains.data(), 0, common, is_exclusive, step);
    for (std::size_t k = 0; k < walks.size(); ++k) {
      if (runs[k].count == 0) continue;
      if (runs[k].count != common) advance_chains<1>(&chains[k], common, runs[k].count, is_exclusive, step);
      arrays.write(runs[k], chains[k].out);
    }
  }
  for (std::size_t k = 0; k < walks.size(); ++k) arrays.finish({walks[k].origin, {}, 1}, &chains[k].state);
}

/// The layout with the lines that vectors should run across as its columns, if there are such.
std::optional<line_layout> as_strips(line_layout layout, bool needs_vectors) {
  if (layout.columns.extent >= cpu_tuning::least_loop_strip) return layout;
  if (layout.lines.extent > layout.columns.extent) std::swap(layout.columns, layout.lines);
  if (needs_vectors && layout.columns.extent >= cpu_tuning::least_loop_strip) return layout;
  return std::nullopt;
}

template <class T, class Step>
void loop_lines(const loop_arrays<T>& arrays, int threads, Step step) {
  const sequential_plan& job = arrays.job;
  const sequences cuts(job.lines);
  const std::int64_t length = job.lines.layout.steps.extent;
  const std::int64_t lines = job.lines.layout.line_count();
  const task_plan tasks(lines * std::max(length, cuts.count()), sizeof(T), threads);
  const std::int64_t mean = std::max<std::int64_t>(length / cuts.count(), 1);
  const bool needs_vectors = std::is_same_v<Step, log_sum_step> || mean < cpu_tuning::least_loop_chain;

  // Calls visit(first, last) on runs of `count` parts, each of which has about so many items.
  const auto share = [&](std::int64_t count, std::int64_t items, std::int64_t grain, auto visit) {
    const std::int64_t each = divide_up(tasks.task_items, items * grain) * grain;
    tasks.for_each(divide_up(count, each),
                   [&](std::int64_t task) { visit(task * each, std::min((task + 1) * each, count)); });
  };
  if (const std::optional<line_layout> layout = as_strips(job.lines.layout, needs_vectors)) {
    const std::int64_t columns = layout->columns.extent;
    const std::int64_t parts = divide_up(tasks.threads, lines / columns * cuts.count());
    const std::int64_t widest = cpu_tuning::loop_strip_bytes / std::int64_t{sizeof(T)};
    const std::int64_t width = even_part(columns, std::min(widest, divide_up(columns, parts)), 16);
    const box_grid strips(*layout, 1, width);
    return share(strips.size() * cuts.count(), width * mean, 1, [&](std::int64_t first, std::int64_t last) {
      for (; first < last; ++first) {
        const line_box strip = strips[first / cuts.count()];
        const sequence_walk walk = walk_of(job, cuts, strip.origin, first % cuts.count());
        loop_across(arrays, {walk.origin, layout->columns.stride, static_cast<std::size_t>(strip.columns)},
                    walk.steps, step);
      }
    });
  }
  share(lines * cuts.count(), mean, cpu_tuning::loop_chains, [&](std::int64_t first, std::int64_t last) {
    while (first < last) {
      std::array<sequence_walk, cpu_tuning::loop_chains> walks;
      std::size_t count = 0;
      for (; count < walks.size() && first < last; ++first)
        walks[count++] = walk_of(job, cuts, line_origin(job.lines.layout, first % lines), first / lines);
      loop_along(arrays, std::span(walks).first(count), step);
    }
  });
}

}  // namespace

void perform(const cpu_call& call, const sequential_plan& job) {
  cpu_executor on(call);
  const sequences cuts(job.lines);
  check_offsets(on, cuts);
  if (cuts.count() == 0) return;
  visit_inexact(job.accumulator, [&]<class T>(std::type_identity<T>) {
    std::optional<cpu_products<T>> products;
    if (job.products.data != nullptr) products.emplace(job);
    const sequential_plan pass = job.is_adjoint ? sequential_plan{shifted(job)} : job;
    const loop_arrays<T> arrays(pass, address_of(products));
    visit_step<T>(job, [&](auto step) { loop_lines(arrays, call.threads, step); });
    if (products) finish_products<T>(on, job);
  });
}

}  // namespace upsweep::detail

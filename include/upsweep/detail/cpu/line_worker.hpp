// The engine for rows, columns and segments. The library's schedule cuts a job into boxes, and a worker on
// each thread sends a box the fastest way: short lines to a sweep, long ones to the flat SIMD
// engine, and all else through a panel.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "upsweep/detail/abi/callback_job.hpp"
#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/core/source.hpp"
#include "upsweep/detail/cpu/panel.hpp"

namespace upsweep::detail {

template <class T>
class typed_line_worker final : public line_worker {
  using row = item_buffer<T>;

 public:
  explicit typed_line_worker(const line_context<T>& context)
      : context_(context), job_(context.job), layout_(job_.layout), io_(context.io), block_(context) {}

  void scan(const line_box& box, int threads) override {
    if (box.steps == 0) {
      if (job_.what == emit::total) one_each(box, 0).fill(io_, *context_.start.of_empty);
    } else if (box.columns != 1 ||
               (box.lines != 1 && longest_sweep() < box.steps && box.steps < cpu_tuning::least_lone_line)) {
      scan_panel(box, threads);
    } else if (box.steps <= longest_sweep()) {
      scan_short_lines(box);
    } else {
      for (std::int64_t i = 0; i < box.lines; ++i)
        scan_long_line(box.origin + layout_.lines.stride * i, box.steps, threads);
    }
    if (job_.leads_with_init) one_each(box, -1).fill(io_, *context_.start.init);
  }

  void scan_segments(std::span<const std::int64_t> bounds, std::int64_t first_segment, int threads) override {
    if (layout_.line_count() != 1) {
      for (std::size_t i = 1; i < bounds.size(); ++i) scan_across(bounds[i - 1], bounds[i], threads);
      return;
    }
    const std::int64_t longest = longest_sweep();
    const std::size_t keeps_empty = job_.what == emit::total ? 1 : 0;
    bounds_.resize(std::min(capacity + 1, std::max(bounds.size(), bounds_.size())));
    std::int64_t* const kept = bounds_.data();
    for (std::size_t first = 0, last = 0; first + 1 < bounds.size(); first = last) {
      const std::size_t most = std::min(bounds.size() - 1, first + capacity);
      const std::int64_t full = bounds[first] + static_cast<std::int64_t>(capacity);
      std::size_t count = 0;
      kept[0] = bounds[first];
      for (std::int64_t begin = kept[0]; last < most; ++last) {
        const std::int64_t end = bounds[last + 1];
        if (end > full || end - begin > longest) break;
        kept[count + 1] = end;
        count += keeps_empty | (end != std::exchange(begin, end) ? 1 : 0);
      }

      places origin = layout_.origin + layout_.steps.stride * bounds[first];
      origin = origin + layout_.lines.stride * (first_segment + static_cast<std::int64_t>(first));
      if (last == first) {
        scan_long_line(origin, bounds[++last] - bounds[first], threads);
        continue;
      }
      const line_box items{origin, bounds[last] - bounds[first], 1, 1};
      const line_box totals{origin, 1, static_cast<std::int64_t>(last - first), 1};
      if (count != 0) sweep(items, job_.what == emit::total ? totals : items, {{kept, count + 1}});
    }
  }

 private:
  static constexpr std::size_t capacity = std::max<std::size_t>(cpu_tuning::sweep_bytes / sizeof(T), 16);

  [[nodiscard]] std::int64_t longest_sweep() const {
    return context_.inits != nullptr ? 0 : std::min<std::int64_t>(context_.op.longest_sweep, capacity);
  }

  /// The same steps of every line.
  void scan_across(std::int64_t begin, std::int64_t end, int threads) {
    constexpr auto widest =
        static_cast<std::int64_t>(std::max<std::size_t>(cpu_tuning::wide_panel_bytes / sizeof(T), 1));
    const std::int64_t lines = layout_.columns.extent == 1 ? widest : 1;
    for (std::int64_t outer = 0; outer < layout_.outer_count && begin != end; ++outer) {
      for (std::int64_t line = 0; line < layout_.lines.extent; line += lines) {
        for (std::int64_t column = 0; column < layout_.columns.extent; column += widest) {
          scan({layout_.outer_origin(outer) + layout_.steps.stride * begin + layout_.lines.stride * line +
                    layout_.columns.stride * column,
                end - begin, std::min(lines, layout_.lines.extent - line),
                std::min(widest, layout_.columns.extent - column)},
               threads);
        }
      }
    }
  }

  /// One output for each line of a box, `steps` steps from its first.
  [[nodiscard]] box_walk one_each(const line_box& box, std::int64_t steps) const {
    return by_steps(layout_, {box.origin + layout_.steps.stride * steps, 1, box.lines, box.columns},
                    &places::out);
  }

  void scan_short_lines(const line_box& box) {
    const std::int64_t batch = std::min(static_cast<std::int64_t>(capacity) / box.steps, box.lines);
    if (bounds_.size() > 1 && bounds_[1] != box.steps) bounds_.clear();
    while (std::ssize(bounds_) <= batch) bounds_.push_back(std::ssize(bounds_) * box.steps);
    for (std::int64_t first = 0; first < box.lines; first += batch) {
      const line_box items{box.origin + layout_.lines.stride * first, box.steps,
                           std::min(batch, box.lines - first), 1};
      const line_box totals{items.origin, 1, items.lines, 1};
      sweep(items, job_.what == emit::total ? totals : items,
            {{bounds_.data(), static_cast<std::size_t>(items.lines) + 1}, box.steps});
    }
  }

  void sweep(const line_box& items, const line_box& results, const line_batch& lines) {
    const box_walk from = by_lines(layout_, items, &places::in);
    const box_walk to = by_lines(layout_, results, &places::out);
    const bool reads_directly = io_.source != nullptr && from.is_dense();
    const bool writes_directly = io_.target != nullptr && io_.target != io_.source && to.is_dense();
    if (staging_.size() == 0 && !(reads_directly && writes_directly))
      staging_ = row(2 * capacity, context_.sample);
    if (!reads_directly) from.read(io_, staging_.data());
    T* const out = writes_directly ? io_.target + to.origin() : staging_.data() + capacity;
    context_.op.sweep(job_.what, reads_directly ? io_.source + from.origin() : staging_.data(), out, lines,
                      context_.start);
    if (!writes_directly) to.write(io_, out);
  }

  void scan_panel(const line_box& box, int threads) {
    std::optional<row> init;
    if (const T* start =
            context_.start.init != nullptr ? context_.start.init : address_of(context_.op.neutral)) {
      init.emplace(static_cast<std::size_t>(box.lines * box.columns), context_.sample);
      std::fill_n(init->data(), init->size(), *start);
    }
    if (context_.inits != nullptr) {
      init.emplace(static_cast<std::size_t>(box.lines * box.columns), context_.sample);
      one_each(box, 0).read(*context_.inits, init->data());
    }
    frontier<row> state(std::move(init));
    panel_scan<T>(context_, box, state).run(block_, threads);
    join_rows<T> join{context_.op};
    if (job_.what == emit::total) one_each(box, 0).write(io_, state.prefix(join)->data());
  }

  void scan_long_line(const places& origin, std::int64_t length, int threads) {
    if constexpr (arithmetic<T> && builtin_element<T>) {
      if (context_.op.simd) {
        scan_with_simd(origin, length, threads);
        return;
      }
    }
    if (context_.inits != nullptr) {
      if (own_init_.size() == 0) own_init_ = row(1, context_.sample);
      context_.inits->read({origin.out, {}, 1}, own_init_.data());
    }
    const T* const init = context_.inits != nullptr ? own_init_.data() : context_.start.init;
    if (!io_.scan_line(origin, {length, layout_.steps.stride}, init, threads))
      scan_panel({origin, length, 1, 1}, threads);
  }

  void scan_with_simd(const places& origin, std::int64_t length, int threads) {
    struct line {
      [[nodiscard]] strided_run run(offset_pair places::* side, std::size_t first, std::size_t count) const {
        return {(origin + stride * static_cast<std::int64_t>(first)).*side, stride.*side, count};
      }

      const line_io<T>& io;
      const places& origin;
      const places& stride;
    } const own{io_, origin, layout_.steps.stride};

    frontier<T> state(context_.start.init != nullptr ? std::optional<T>(*context_.start.init) : std::nullopt);
    frontier_job flat{
        *context_.op.simd, job_.what, dtype_of<T>, static_cast<std::size_t>(length), {}, {}, &state};
    flat.batch_count = static_cast<std::size_t>(layout_.line_count() * layout_.steps.extent);
    flat.is_last = true;
    if (io_.source != nullptr && own.stride.in.first == 1) {
      flat.load.array = {io_.source + origin.in.first, dtype_of<T>};
    } else {
      flat.load = {{},
                   [](const void* context, std::size_t first, std::size_t count, void* tile) {
                     const line& self = *static_cast<const line*>(context);
                     self.io.read(self.run(&places::in, first, count), static_cast<T*>(tile));
                   },
                   &own};
    }
    if (io_.target != nullptr && own.stride.out.first == 1) {
      flat.store.array = {io_.target + origin.out.first, dtype_of<T>};
    } else {
      flat.store = {{},
                    [](const void* context, std::size_t first, std::size_t count, const void* tile) {
                      const line& self = *static_cast<const line*>(context);
                      self.io.write(self.run(&places::out, first, count), static_cast<const T*>(tile));
                    },
                    &own};
    }
    execute(cpu_call{job_.function, threads}, flat);
    if (job_.what == emit::total) io_.write({origin.out, {}, 1}, state.known_prefix());
  }

  const line_context<T>& context_;
  const line_job& job_;
  const line_layout& layout_;
  const line_io<T>& io_;
  panel_block<T> block_;
  row staging_;
  row own_init_;
  std::vector<std::int64_t> bounds_;  // of a batch
};

template <class T>
void run_lines(const line_context<T>& given, int threads) {
  // Lines of one item do not interleave.
  line_job job = given.job;
  if (job.layout.steps.extent == 1 && !job.is_segmented()) job.layout = without_columns(job.layout);
  const line_context<T> context{job, given.io, given.op, given.start, given.sample, given.inits};
  const line_workers workers{
      .value_bytes = sizeof(T),
      .allows_empty = context.start.of_empty != nullptr,
      .make = [](const void* shared) -> std::unique_ptr<line_worker> {
        return std::make_unique<typed_line_worker<T>>(*static_cast<const line_context<T>*>(shared));
      },
      .context = &context};
  schedule_lines(context.job, threads, workers);
}

/// The load and the store for any random-access iterators. The engine's Ts stand for Accumulators.
template <class T, class I, class O, class Accumulator = T>
class iterator_io final : public line_io<T> {
 public:
  iterator_io(I in, O out) : in_(in), out_(out) {
    if constexpr (std::same_as<T, Accumulator> && one_of<I, T*, const T*>) this->source = in;
    if constexpr (std::same_as<T, Accumulator> && std::same_as<O, T*>) this->target = out;
  }

  void read(const strided_run& run, T* to) const override {
    for (std::ptrdiff_t i = 0; i < static_cast<std::ptrdiff_t>(run.count); ++i)
      to[i * run.spacing] =
          detail::as<T>(detail::as<Accumulator>(in_[run.origin.first + i * run.stride.first]));
  }

  void write(const strided_run& run, const T* from) const override {
    for (std::ptrdiff_t i = 0; i < static_cast<std::ptrdiff_t>(run.count); ++i) {
      O place = out_ + (run.origin.first + i * run.stride.first);
      detail::assign(place, detail::as<Accumulator>(from[i * run.spacing]));
    }
  }

 private:
  I in_;
  O out_;
};

}  // namespace upsweep::detail

// Checks segments and shares them among threads, for the engine for lines.
//
// A task takes the segments that start in its stretch of the line. Only the last can reach far beyond it,
// and one that would hold up the job is put off until all threads can share it.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <ranges>
#include <span>
#include <string>
#include <vector>

#include "runtime/tasks.hpp"
#include "simd/mark_heads.hpp"
#include "upsweep/detail/cpu/shared_tiles.hpp"
#include "upsweep/error.hpp"
#include "upsweep/status.hpp"

namespace upsweep::detail {
namespace {

/// Hands a task's segments to its worker, in batches.
class segment_queue {
 public:
  static constexpr std::size_t batch = 2048;

  explicit segment_queue(const task_plan& plan) : plan_(plan) {}

  void submit(line_worker& worker, std::span<const std::int64_t> bounds, std::int64_t first_segment) {
    const std::size_t last = bounds.size() - 1;
    if (last != 0 && bounds[last] - bounds[last - 1] > plan_.longest_alone) {
      const std::scoped_lock lock(mutex_);
      put_off_.push_back(
          {{bounds[last - 1], bounds[last]}, first_segment + static_cast<std::int64_t>(last) - 1});
      bounds = bounds.first(last);
    }
    worker.scan_segments(bounds, first_segment, 1);
  }

  void finish(const line_workers& workers) const {
    if (put_off_.empty()) return;
    const auto worker = workers.make(workers.context);
    for (const auto& [bounds, index] : put_off_) worker->scan_segments(bounds, index, plan_.threads);
  }

 private:
  struct segment {
    std::array<std::int64_t, 2> bounds;
    std::int64_t index;
  };

  const task_plan& plan_;
  std::mutex mutex_;
  std::vector<segment> put_off_;
};

template <class Offset>
class by_offsets {
 public:
  by_offsets(const line_job& job, int limit, const line_workers& workers)
      : job_(job),
        workers_(workers),
        offsets_(static_cast<const Offset*>(job.segments.marks.data)),
        segments_(job.segments.count),
        items_(job.layout.steps.extent),
        plan_(items_ + segments_, workers.value_bytes * static_cast<std::size_t>(job.layout.line_count()),
              limit) {}

  /// Throws for the first offset at fault.
  void check() const {
    std::atomic<bool> is_bad = is_outside(0);
    plan_.for_each(divide_up(segments_, plan_.task_items), [&](std::int64_t task) {
      const std::int64_t first = task * plan_.task_items;
      const std::int64_t last = std::min(first + plan_.task_items, segments_);
      // Without a comparison, so that it vectorises on any processor: each fault sets the sign.
      std::uint64_t signs = 0;
      const std::uint64_t least = refuses_empty() ? 1 : 0;
      for (std::int64_t i = first; i < last; ++i) signs |= bits(i + 1) | (bits(i + 1) - bits(i) - least);
      if (signs >> 63 != 0 || is_outside(last)) is_bad = true;
    });
    for (std::int64_t i = 0; is_bad; ++i) {
      const auto index = static_cast<long long>(i);
      if (is_outside(i)) {
        fail(job_.function, "offsets[%lld] is %s, which lies outside the input's %lld items", index,
             text(i).c_str(), static_cast<long long>(items_));
      }
      if (i != 0 && offsets_[i] < offsets_[i - 1])
        fail(job_.function, "offsets[%lld] is %s, less than the %s before it", index, text(i).c_str(),
             text(i - 1).c_str());
      if (i != 0 && offsets_[i] == offsets_[i - 1] && refuses_empty())
        report(job_.function, fault::empty_segment, static_cast<std::uint64_t>(i - 1));
    }
  }

  /// A segment counts as one more item, so that a run of empty ones is shared too.
  void run() const {
    const auto first_of = [&](std::int64_t task) {
      const auto indices = std::views::iota(std::int64_t{0}, segments_);
      return std::ranges::partition_point(
                 indices, [&](std::int64_t i) { return at(i) + i < task * plan_.task_items; }) -
             indices.begin();
    };
    segment_queue queue(plan_);
    plan_.for_each(divide_up(items_ + segments_, plan_.task_items), workers_,
                   [&](line_worker& worker, std::int64_t task) {
                     const auto last = static_cast<std::int64_t>(first_of(task + 1));
                     for (auto first = static_cast<std::int64_t>(first_of(task)); first < last;
                          first += segment_queue::batch) {
                       const std::size_t size =
                           std::min(segment_queue::batch, static_cast<std::size_t>(last - first)) + 1;
                       if constexpr (sizeof(Offset) == sizeof(std::int64_t)) {
                         queue.submit(worker, {reinterpret_cast<const std::int64_t*>(offsets_ + first), size},
                                      first);
                       } else {
                         std::array<std::int64_t, segment_queue::batch + 1> bounds;
                         std::copy_n(offsets_ + first, size, bounds.begin());
                         queue.submit(worker, {bounds.data(), size}, first);
                       }
                     }
                   });
    queue.finish(workers_);
  }

 private:
  [[nodiscard]] std::int64_t at(std::int64_t i) const { return static_cast<std::int64_t>(offsets_[i]); }
  [[nodiscard]] std::uint64_t bits(std::int64_t i) const { return static_cast<std::uint64_t>(at(i)); }
  [[nodiscard]] std::string text(std::int64_t i) const { return std::to_string(offsets_[i]); }
  [[nodiscard]] bool is_outside(std::int64_t i) const { return at(i) < 0 || at(i) > items_; }
  [[nodiscard]] bool refuses_empty() const { return job_.what == emit::total && !workers_.allows_empty; }

  const line_job& job_;
  const line_workers& workers_;
  const Offset* offsets_;
  std::int64_t segments_;
  std::int64_t items_;
  task_plan plan_;
};

/// Flags or keys are read once, into a bit for each item.
class by_heads {
 public:
  by_heads(const line_job& job, int limit, const line_workers& workers)
      : job_(job),
        workers_(workers),
        items_(job.layout.steps.extent),
        plan_(items_, workers.value_bytes, limit),
        tasks_(divide_up(items_, plan_.task_items)),
        words_(allocate_scratch<word>(job.function, static_cast<std::size_t>(divide_up(items_, 64)))),
        notes_(allocate_scratch<note>(job.function, static_cast<std::size_t>(tasks_) + 1)) {}

  /// Returns the number of segments.
  std::int64_t mark() {
    plan_.for_each(tasks_, [&](std::int64_t task) { mark_task(task); });
    notes_.back().first_head = items_;
    for (std::size_t i = notes_.size() - 1; i-- != 0;) {
      if (notes_[i].segments == 0) notes_[i].first_head = notes_[i + 1].first_head;
    }
    std::int64_t total = 0;
    for (note& own : notes_) total += std::exchange(own.segments, total);
    return total;
  }

  void run() {
    segment_queue queue(plan_);
    plan_.for_each(tasks_, workers_, [&](line_worker& worker, std::int64_t task) {
      std::array<std::int64_t, segment_queue::batch + 64> bounds;
      std::size_t size = 0;
      std::int64_t segment = notes_.data()[task].segments;
      for (std::int64_t first = task * plan_.task_items; const word& own : words_of(task)) {
        for (std::uint64_t rest = own.bits; rest != 0; rest &= rest - 1)
          bounds[size++] = first + std::countr_zero(rest);
        first += 64;
        if (size < segment_queue::batch) continue;
        queue.submit(worker, {bounds.data(), size}, segment);
        segment += static_cast<std::int64_t>(size) - 1;
        bounds[0] = bounds[std::exchange(size, 1) - 1];
      }
      bounds[size++] = notes_.data()[task + 1].first_head;
      queue.submit(worker, {bounds.data(), size}, segment);
    });
    queue.finish(workers_);
  }

 private:
  struct word {
    word() {}  // NOLINT(modernize-use-equals-default): the threads that mark it touch it first
    std::uint64_t bits;
  };

  struct note {
    std::int64_t first_head;  // in the task or after it
    std::int64_t segments;    // in the task, and then before it
  };

  std::span<word> words_of(std::int64_t task) {
    const auto each = static_cast<std::size_t>(plan_.task_items / 64);
    const std::span<word> rest = std::span(words_).subspan(static_cast<std::size_t>(task) * each);
    return rest.first(std::min(each, rest.size()));
  }

  void mark_task(std::int64_t task) {
    const std::int64_t first = task * plan_.task_items;
    const std::span<word> words = words_of(task);
    const cpu_marking marking{first, std::min(plan_.task_items, items_ - first), &words[0].bits};
    note& own = notes_.data()[task];
    own.segments = mark_and_count(job_.segments, marking);
    if (own.segments == 0) return;
    const auto marked = std::ranges::find_if(words, [](const word& one) { return one.bits != 0; });
    own.first_head = first + 64 * (marked - words.begin()) + std::countr_zero(marked->bits);
  }

  const line_job& job_;
  const line_workers& workers_;
  std::int64_t items_;
  task_plan plan_;
  std::int64_t tasks_;
  std::vector<word> words_;
  std::vector<note> notes_;
};

}  // namespace

void schedule_segments(const line_job& job, int limit, const line_workers& workers) {
  std::int64_t found = job.segments.count;
  if (job.segments.by == segmentation::kind::offsets) {
    element_types::visit(job.segments.marks.type, [&]<class Offset>(std::type_identity<Offset>) {
      if constexpr (offset_type<Offset>) {
        const by_offsets<Offset> segments(job, limit, workers);
        segments.check();
        segments.run();
      }
    });
  } else {
    by_heads segments(job, limit, workers);
    found = segments.mark();
    if (job.what == emit::total && found > job.segments.count)
      report(job.function, fault::short_output, static_cast<std::uint64_t>(found));
    segments.run();
  }
  if (job.segments.found != nullptr) *job.segments.found = static_cast<std::uint64_t>(found);
}

}  // namespace upsweep::detail

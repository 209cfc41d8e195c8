// Compiles the recipe for groups for the GPU, where the radix sort takes only the bits that labels can have.
//
// If a row is one item, the threads that walk groups would read and write far apart. So where it can, such a
// job becomes one for the engine for segments.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "algorithms/groups/group_recipe.hpp"
#include "algorithms/sort/sort_plan.hpp"
#include "gpu/gpu_executor.cuh"
#include "upsweep/detail/cuda/gpu_tuning.cuh"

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

  // The engines read the offsets even after a bad label.
  on.extend_pass(job.offsets.size, [=] UPSWEEP_STEP(const lane_run& run) {
    for_each_in(run, [&](std::int64_t label) {
      set_index(job.offsets, label, first_past(0, count, [&](std::int64_t i) { return sorted[i] >= label; }));
    });
  });
}

/// Sets to[target(i)] = from[i] unless that is negative, for items of up to 8 bytes.
template <class Target>
void scatter_items(gpu_executor& on, const any_array& from, const any_array& to, Target target) {
  on.for_each(from.size, [=] UPSWEEP_STEP(const lane_run& run) {
    visit_word(from.item_bytes, [&]<class Word>(std::type_identity<Word>) {
      struct moving {
        std::int64_t place;
        Word word;
      };
      transform_each(
          run, [&](std::int64_t i) { return moving{target(i), from.as<const Word>()[i]}; },
          [&](std::int64_t /*i*/, const moving& item) {
            if (item.place >= 0) to.as<Word>()[item.place] = item.word;
          });
    });
  });
}

struct listed_place {
  UPSWEEP_DEVICE std::int64_t operator()(std::int64_t index) const { return places[index]; }

  const std::uint32_t* places;
};

/// Of the items that lie in a segment, or of all.
struct mirrored_place {
  UPSWEEP_DEVICE std::int64_t operator()(std::int64_t index) const {
    const std::int64_t place = segments.items - 1 - index;
    return moves_all || (segments.offset(0) <= place && place < segments.offset(segments.count)) ? place : -1;
  }

  segment_table segments;
  bool moves_all;
};

any_array moved_to(any_array array, const gpu_scratch& memory) {
  array.data = memory.data();
  return array;
}

bool has_word_items(const group_plan& job) { return std::max(job.in.item_bytes, job.out.item_bytes) <= 8; }

/// The indices are sorted too. One more pass sorts the results by the high bits of those, after which
/// neighbours scatter to the same part of L2.
void scan_vector_by_labels(gpu_executor& on, const group_plan& job) {
  const std::int64_t count = job.in.size;
  const auto offsets = on.allocate<std::uint32_t>(job.groups.size + 1);
  const auto order = on.allocate<std::uint32_t>(count);
  const gpu_scratch items(on.function, on.call().policy, std::max(job.in.bytes(), job.out.bytes()));
  group_plan sorted = job;
  sorted.in = moved_to(job.in, items);
  sorted.groups = grouping{};
  sorted.groups.offsets = array_of(offsets.data(), job.groups.size + 1);
  sorted.groups.is_checked = true;
  queue_label_sort(on, {job.groups.labels, job.in, sorted.in, sorted.groups.offsets});
  gpu_executor unchecked(without_status(on.call()));
  queue_label_sort(unchecked, {job.groups.labels, {}, array_of(order.data(), count), sorted.groups.offsets});
  const gpu_scratch results(on.function, on.call().policy, job.out.bytes());
  sorted.out = moved_to(job.out, results);
  fold_by_offsets(on, sorted);

  const auto places = on.allocate<std::uint32_t>(count);
  const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count - 1)));
  const sort_job by_place{.keys = array_of(order.data(), count),
                          .sorted_keys = array_of(places.data(), count),
                          .values = sorted.out,
                          .sorted_values = moved_to(job.out, items),
                          .descending = false,
                          .begin_bit = bits - 8,
                          .end_bit = bits};
  perform(on.call(), sort_plan{by_place, count});
  scatter_items(on, by_place.sorted_values, job.out, listed_place{places.data()});
}

/// Flips the vector whole, so its segments come last to first.
void scan_flipped(gpu_executor& on, const group_plan& job) {
  const segment_table segments = segments_of(job);
  const auto offsets = on.allocate<std::int64_t>(segments.count + 1);
  const gpu_scratch items(on.function, on.call().policy, job.in.bytes());
  const bool is_in_place = job.in.item_bytes == job.out.item_bytes;
  const gpu_scratch results(on.function, on.call().policy, is_in_place ? 0 : job.out.bytes());
  group_plan flipped = job;
  flipped.in = moved_to(job.in, items);
  flipped.out = moved_to(job.out, is_in_place ? items : results);
  flipped.groups.offsets = array_of(offsets.data(), segments.count + 1);
  on.for_each(segments.count + 1, [=, to = offsets.data()] UPSWEEP_STEP(const lane_run& run) {
    for_each_in(run, [&](std::int64_t i) { to[i] = segments.items - segments.offset(segments.count - i); });
  });
  scatter_items(on, job.in, flipped.in, mirrored_place{segments, true});
  on.scan(as_segments(on.function, flipped), operands_of(flipped), job.op);
  scatter_items(on, flipped.out, job.out, mirrored_place{segments, job.groups.covers});
}

/// Lays lines end to end.
void fold_as_one_line(gpu_executor& on, group_plan job) {
  const segment_table segments = segments_of(job);
  job.folded *= job.shape.outer;
  const auto offsets = on.allocate<std::int64_t>(job.folded + 1);
  on.for_each(job.folded + 1, [=, to = offsets.data()] UPSWEEP_STEP(const lane_run& run) {
    for_each_in(run, [&](std::int64_t i) {
      const std::int64_t line = i / segments.count;
      to[i] = line * segments.items +
              (i == line * segments.count ? 0 : segments.offset(i - line * segments.count));
    });
  });
  job.shape = {1, job.in.size, 1};
  job.groups.offsets = array_of(offsets.data(), job.folded + 1);
  job.groups.is_checked = true;
  fold_by_offsets(on, job);
}

}  // namespace

void walk_rows(const gpu_call& call, const group_plan& job) {
  gpu_executor on(without_status(call));
  if (job.shape.inner == 1 && job.groups.order.name == nullptr) {
    if (job.shape.outer != 1 && job.groups.covers) return fold_as_one_line(on, job);
    if (job.shape.outer == 1 && job.what != emit::total && has_word_items(job)) return scan_flipped(on, job);
  }
  queue_group_walks(call, job);
}

void perform(const gpu_call& call, const label_sort_plan& job) {
  gpu_executor on(call);
  queue_label_sort(on, job);
}

void perform(const gpu_call& call, const group_plan& job) {
  gpu_executor on(call);
  group_plan own = job;
  const bool has_sortable_items = has_word_items(job) && std::min(job.in.item_bytes, job.out.item_bytes) >= 4;
  if (job.is_vector() && job.groups.labels.name != nullptr && has_sortable_items &&
      job.in.bytes() > gpu_tuning::most_gathered_bytes && job.in.size >> 32 == 0) {
    if (job.what != emit::total) return scan_vector_by_labels(on, job);
    own.groups.order = own.groups.offsets = any_array{};
  }
  follow(on, own, [&](const label_sort_plan& sort) { queue_label_sort(on, sort); });
}

}  // namespace upsweep::detail

// Offsets that cut an axis into sequences, for kernels that take a sequence at a time.
#pragma once

#include <cstdint>

#include "recipes/steps.hpp"
#include "upsweep/detail/abi/line_job.hpp"

namespace upsweep::detail {

struct sequence_bounds {
  std::int64_t begin;
  std::int64_t end;
};

class sequences {
 public:
  sequences() = default;

  /// With no offsets, the whole axis is one sequence.
  sequences(const any_array& offsets, std::int64_t steps) : offsets_(offsets), steps_(steps) {}

  explicit sequences(const line_job& job) : steps_(job.layout.steps.extent) {
    const any_input& marks = job.segments.marks;
    if (job.is_segmented())
      offsets_ = {"the offsets", const_cast<void*>(marks.data), job.segments.count + 1, size_of(marks.type),
                  marks.type};
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE std::int64_t offset_count() const { return offsets_.size; }
  [[nodiscard]] UPSWEEP_HOST_DEVICE std::int64_t count() const {
    return offsets_.size != 0 ? offsets_.size - 1 : 1;
  }

  /// It lies within the axis even if the offsets are bad, which a GPU finds out only as it runs.
  UPSWEEP_STEP sequence_bounds operator[](std::int64_t index) const {
    if (offsets_.size == 0) return {0, steps_};
    const std::int64_t begin = offset(index);
    const std::int64_t end = offset(index + 1);
    return {begin, end < begin ? begin : end};
  }

  [[nodiscard]] UPSWEEP_STEP std::int64_t offset(std::int64_t index) const {
    const std::uint64_t given = index_at(offsets_, index);
    return given < static_cast<std::uint64_t>(steps_) ? static_cast<std::int64_t>(given) : steps_;
  }

  /// Calls run.fail if that offset is bad.
  template <class Run>
  UPSWEEP_STEP void check(std::int64_t index, const Run& run) const {
    const std::uint64_t given = index_at(offsets_, index);
    if (given > static_cast<std::uint64_t>(steps_)) run.fail(fault::offset_outside, index);
    if (index != 0 && given < index_at(offsets_, index - 1)) run.fail(fault::offset_decreases, index);
  }

 private:
  any_array offsets_{};
  std::int64_t steps_ = 0;
};

template <class Executor>
void check_offsets(Executor& on, const sequences& cuts) {
  on.for_each(cuts.offset_count(), [=] UPSWEEP_STEP(const typename Executor::run& run) {
    for_each_in(run, [&](std::int64_t i) { cuts.check(i, run); });
  });
}

}  // namespace upsweep::detail

// Binary searches on the CPU, a batch at a time and with no branch on the data.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "algorithms/searchsorted/searchsorted_plan.hpp"
#include "runtime/tasks.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

namespace upsweep::detail {
namespace {

/// The values from `first` on, of which there are at most search_batch. Each place lies from its `start` to
/// `span` items on, and a step halves the span.
template <class T, bool IsRight>
void search_batch(const searchsorted_plan& plan, std::int64_t first, std::int64_t count) {
  using number = half_as_float_t<T>;
  const T* const tables = static_cast<const T*>(plan.table.data);
  const auto beyond = [&](number value, std::int64_t i) {
    return lies_beyond<IsRight>(value, number{tables[i]});
  };
  number values[cpu_tuning::search_batch];
  std::int64_t origins[cpu_tuning::search_batch];
  std::int64_t starts[cpu_tuning::search_batch];
  bool ascends = true;
  std::int64_t row = first / plan.row_values;
  for (std::int64_t i = 0, row_end = (row + 1) * plan.row_values; i < count; ++i) {
    if (first + i == row_end) row_end = (++row + 1) * plan.row_values;
    origins[i] = row * plan.length;
    values[i] = static_cast<const T*>(plan.values)[first + i];
    ascends &= values[i] >= values[std::max<std::int64_t>(i - 1, 0)];
  }

  // Values that ascend, as those of a systematic resampling do, take their first steps as one.
  std::int64_t span = plan.length;
  std::int64_t shared = 0;
  for (; ascends && origins[0] == origins[count - 1] && span > 1; span -= span / 2) {
    const std::int64_t probe = origins[0] + shared + span / 2 - 1;
    if (beyond(values[0], probe) != beyond(values[count - 1], probe)) break;
    shared += beyond(values[0], probe) ? span / 2 : 0;
  }
  for (std::int64_t i = 0; i < count; ++i) starts[i] = origins[i] + shared;

  for (; span != 0; span -= std::max<std::int64_t>(span / 2, 1)) {
    const std::int64_t step = std::max<std::int64_t>(span / 2, 1);
    for (std::int64_t i = 0; i < count; ++i)
      starts[i] += step & -std::int64_t{beyond(values[i], starts[i] + step - 1)};
  }
  const index_output places = plan.places;
  for (std::int64_t i = 0; i < count; ++i) places.store(first + i, starts[i] - origins[i]);
}

}  // namespace

void perform(const cpu_call& call, const searchsorted_plan& plan) {
  void (*search)(const searchsorted_plan&, std::int64_t, std::int64_t) = nullptr;
  visit_search(plan,
               [&]<class T>(std::type_identity<T>, auto is_right) { search = search_batch<T, is_right()>; });

  const ieee_mode mode;
  const std::int64_t count = plan.tables * plan.row_values;
  const task_plan tasks(count, 64, call.threads);  // a search costs about as much as a line of the cache
  tasks.for_each(divide_up(count, tasks.task_items), [&](std::int64_t task) {
    const std::int64_t end = std::min((task + 1) * tasks.task_items, count);
    for (std::int64_t first = task * tasks.task_items; first < end; first += cpu_tuning::search_batch)
      search(plan, first, std::min(cpu_tuning::search_batch, end - first));
  });
}

}  // namespace upsweep::detail

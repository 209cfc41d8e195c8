// A search whose arguments have been checked, and its one step.
#pragma once

#include <cstdint>
#include <type_traits>

#include "arrays/index_output.hpp"
#include "upsweep/detail/abi/searchsorted_job.hpp"

namespace upsweep::detail {

struct searchsorted_plan {
  any_input table;
  const void* values;
  index_output places;
  std::int64_t tables;
  std::int64_t length;      // of a table
  std::int64_t row_values;  // for each table
  bool is_right;
};

/// The order of the sorts, in which NaNs are equal and last.
template <class T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE bool sorts_before(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return a < b;
  } else {
    const bool is_number = a == a;  // NOLINT(misc-redundant-expression): the test for NaN
    return (static_cast<int>(is_number) & static_cast<int>(!(a >= b))) != 0;  // && would be a branch
  }
}

/// Whether a value's place lies beyond an item of the table.
template <bool IsRight, class T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE bool lies_beyond(T value, T item) {
  return IsRight ? !sorts_before(value, item) : sorts_before(item, value);
}

/// Calls f(std::type_identity<T>{}, std::bool_constant<IsRight>{}). Bools are searched as bytes.
template <class F>
void visit_search(const searchsorted_plan& plan, F f) {
  element_types::visit(plan.table.type, [&]<class T>(std::type_identity<T>) {
    if constexpr (real_number<T>) {
      const std::type_identity<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> type;
      plan.is_right ? f(type, std::true_type{}) : f(type, std::false_type{});
    }
  });
}

void perform(const cpu_call& call, const searchsorted_plan& plan);
void perform(const gpu_call& call, const searchsorted_plan& plan);

}  // namespace upsweep::detail

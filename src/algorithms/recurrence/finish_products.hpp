// The product at the end of each sequence of an adjoint, which is where the forward pass began.
#pragma once

#include <cstdint>

#include "algorithms/recurrence/recurrence_plan.hpp"
#include "recipes/steps.hpp"

namespace upsweep::detail {

/// One item, where speed does not matter.
template <class T>
UPSWEEP_STEP T state_at(const any_input& array, std::int64_t index) {
  T state{};
  element_types::visit(array.type, [&]<class Element>(std::type_identity<Element>) {
    if constexpr (builtin_input<Element, T>)
      state = convert<T>(static_cast<const Element*>(array.data)[index]);
  });
  return state;
}

template <class T>
UPSWEEP_STEP void put_state(const any_output& array, std::int64_t index, const T& state) {
  element_types::visit(array.type, [&]<class Element>(std::type_identity<Element>) {
    if constexpr (std::is_same_v<half_as_float_t<Element>, T>)
      static_cast<Element*>(array.data)[index] = as<Element>(state);
  });
}

template <class T, class Executor>
void finish_products(Executor& on, const recurrence_plan& job) {
  const segmentation& segments = job.lines.segments;
  const std::int64_t sequences = job.lines.is_segmented() ? segments.count : 1;
  const any_array offsets{nullptr, const_cast<void*>(segments.marks.data), sequences + 1,
                          size_of(segments.marks.type), segments.marks.type};
  const T initial = job.initial != nullptr ? *static_cast<const T*>(job.initial) : T{};
  on.for_each(job.lines.layout.line_count() * sequences, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    const line_layout& layout = job.lines.layout;
    const auto length = static_cast<std::uint64_t>(layout.steps.extent);
    for_each_in(run, [&](std::int64_t i) {
      const std::uint64_t begin = offsets.data != nullptr ? index_at(offsets, i % sequences) : 0;
      const std::uint64_t end = offsets.data != nullptr ? index_at(offsets, i % sequences + 1) : length;
      if (begin >= end || end > length) return;
      const auto last = static_cast<std::int64_t>(job.is_reversed ? length - begin : end) - 1;
      const offset_pair at = (line_origin(layout, i / sequences) + layout.steps.stride * last).out;
      const T g = state_at<T>({job.h.data, job.h.type}, at.first);
      put_state(job.products, at.first,
                job.states.data != nullptr ? product_of(g, state_at<T>(job.states, at.second))
                : job.initial != nullptr   ? product_of(g, initial)
                                           : T{});
    });
  });
}

}  // namespace upsweep::detail

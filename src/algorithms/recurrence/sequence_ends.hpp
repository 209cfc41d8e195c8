// The passes over the ends of the sequences of a recurrence.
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

/// Calls visit(walk) for each sequence of each line.
template <class Executor, class Visit>
void for_each_walk(Executor& on, const recurrence_plan& job, Visit visit) {
  const sequences cuts(job.lines);
  on.for_each(
      job.lines.layout.line_count() * cuts.count(), [=] UPSWEEP_STEP(const typename Executor::run& run) {
        for_each_in(run, [&](std::int64_t i) {
          visit(job, walk_of(job, cuts, line_origin(job.lines.layout, i / cuts.count()), i % cuts.count()));
        });
      });
}

/// The initial state of a sequence, or else 0.
template <class T>
struct sequence_start {
  explicit sequence_start(const recurrence_plan& job)
      : shared(job.initial != nullptr ? *static_cast<const T*>(job.initial) : T{}) {}

  UPSWEEP_STEP T operator()(const recurrence_plan& job, const sequence_walk& walk) const {
    return job.states.data != nullptr ? state_at<T>(job.states, walk.origin.out.second) : shared;
  }

  T shared;
};

/// The product at the end of each sequence of an adjoint, which is where the forward pass began.
template <class T, class Executor>
void finish_products(Executor& on, const recurrence_plan& plan) {
  const sequence_start<T> start(plan);
  for_each_walk(on, plan, [=] UPSWEEP_STEP(const recurrence_plan& job, const sequence_walk& walk) {
    if (walk.steps == 0) return;
    const std::int64_t at = (walk.origin + job.lines.layout.steps.stride * (walk.steps - 1)).out.first;
    const bool has_start = job.states.data != nullptr || job.initial != nullptr;
    put_state(job.products, at,
              has_start ? product_of(state_at<T>({job.h.data, job.h.type}, at), start(job, walk)) : T{});
  });
}

/// From an h that holds accumulators.
template <class T, class Executor>
void copy_last_states(Executor& on, const recurrence_plan& plan) {
  const sequence_start<T> start(plan);
  for_each_walk(on, plan, [=] UPSWEEP_STEP(const recurrence_plan& job, const sequence_walk& walk) {
    const std::int64_t at = (walk.origin + job.lines.layout.steps.stride * (walk.steps - 1)).out.first;
    static_cast<T*>(job.last.data)[walk.origin.out.second] =
        walk.steps != 0 ? static_cast<const T*>(job.h.data)[at] : start(job, walk);
  });
}

}  // namespace upsweep::detail

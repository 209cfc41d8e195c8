// What the two kernels share that *walk* a recurrence: a block follows its lines from end to end, so it needs
// no look-back, and keeps their items in registers. The loads of its next round are in flight while it
// sweeps.
//
// Items stay *raw* until their round begins, since to convert one would be to wait for it.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "algorithms/recurrence/recurrence_plan.hpp"
#include "algorithms/recurrence/sequence_ends.hpp"
#include "upsweep/detail/collective/tree.cuh"
#include "upsweep/detail/cuda/launch.cuh"

namespace upsweep::detail {

template <class T>
struct walk_plan {
  explicit walk_plan(const recurrence_plan& given)
      : job(given),
        length(static_cast<int>(given.lines.layout.steps.extent)),
        initial(given.initial != nullptr ? *static_cast<const T*>(given.initial) : T{}),
        has_initial(given.initial != nullptr || given.states.data != nullptr) {}

  [[nodiscard]] UPSWEEP_DEVICE const line_layout& layout() const { return job.lines.layout; }
  [[nodiscard]] UPSWEEP_DEVICE bool has_products() const { return job.products.data != nullptr; }

  /// The state before the forward pass's first step.
  [[nodiscard]] UPSWEEP_DEVICE T initial_at(std::int64_t offset) const {
    return job.states.data != nullptr ? state_at<T>(job.states, offset) : initial;
  }

  recurrence_plan job;
  int length;
  T initial;
  bool has_initial;
};

/// The extent of a round. Past the end of a line it holds junk, which no real prefix depends on.
struct round_extent : whole {
  template <class T, class Op>
  UPSWEEP_DEVICE T advance(Op& op, const T& before, const T& left, unsigned level, unsigned position) const {
    return select(has_prefix || position >> (level + 1) != 0, op(before, left), left);
  }

  bool has_prefix;
};

/// A prefix of which only the state matters.
template <class T>
UPSWEEP_DEVICE affine<T> as_prefix(const T& state) {
  return {state, state};
}

/// Items of any type that is computed as a T, one at a time.
template <class T>
struct single_cells {
  static constexpr bool has_halves = std::is_same_v<T, float>;
  static constexpr unsigned columns = 1;
  using number = T;
  using state = T;
  using raw = std::conditional_t<has_halves, std::uint32_t, T>;

  static bool takes(dtype type) {
    return type == dtype_of<T> || (has_halves && (type == dtype_of<float16> || type == dtype_of<bfloat16>));
  }

  template <unsigned N, class OffsetOf>
  UPSWEEP_DEVICE static items<raw, N> load(const any_input& array, OffsetOf offset_of) {
    items<raw, N> cells;
    const auto fill = [&](const auto* words) {
#pragma unroll
      for (unsigned k = 0; k < N; ++k) cells[k] = words[offset_of(k)];
    };
    if constexpr (has_halves) {
      if (array.type != dtype_of<T>) return fill(static_cast<const std::uint16_t*>(array.data)), cells;
    }
    return fill(static_cast<const raw*>(array.data)), cells;
  }

  template <unsigned N>
  UPSWEEP_DEVICE static items<T, N> widen(const items<raw, N>& cells, dtype type) {
    items<T, N> states;
    with_element(type, [&]<class Element>(std::type_identity<Element>) {
      using word = std::conditional_t<half_number<Element>, std::uint16_t, raw>;
#pragma unroll
      for (unsigned k = 0; k < N; ++k) states[k] = as<T>(bits_as<Element>(static_cast<word>(cells[k])));
    });
    return states;
  }

  /// Writes the first `count` states, and leaves them as they were rounded.
  template <unsigned N, class OffsetOf>
  UPSWEEP_DEVICE static void store(const any_output& array, items<T, N>& states, int count,
                                   OffsetOf offset_of) {
    with_element(array.type, [&]<class Element>(std::type_identity<Element>) {
#pragma unroll
      for (unsigned k = 0; k < N; ++k) {
        const auto item = as<Element>(states[k]);
        if (static_cast<int>(k) < count) static_cast<Element*>(array.data)[offset_of(k)] = item;
        states[k] = as<T>(item);
      }
    });
  }

  UPSWEEP_DEVICE static T initial(const walk_plan<T>& plan, std::int64_t offset) {
    return plan.initial_at(offset);
  }
  UPSWEEP_DEVICE static T times(const T& x, const T& y) { return product_of(x, y); }
  UPSWEEP_DEVICE affine<T> operator()(const affine<T>& earlier, const affine<T>& later) const {
    return compose{}(earlier, later);
  }

 private:
  template <class F>
  UPSWEEP_DEVICE static void with_element(dtype type, F f) {
    if constexpr (has_halves) {
      if (type == dtype_of<float16>) return f(std::type_identity<float16>{});
      if (type == dtype_of<bfloat16>) return f(std::type_identity<bfloat16>{});
    }
    f(std::type_identity<T>{});
  }
};

/// Replaces an adjoint's states with their products. `last` is the index of the line's last step among them.
template <class Cells, class State, unsigned N, class Initial>
UPSWEEP_DEVICE void multiply_states(items<State, N>& states, items<State, N> factors, int last,
                                    bool has_initial, Initial initial) {
  const bool ends_line = last >= 0 && last < static_cast<int>(N);
  State at_end{};
  if (ends_line && has_initial) at_end = initial();
#pragma unroll
  for (unsigned k = 0; k < N; ++k) {
    const bool is_last = static_cast<int>(k) == last;
    states[k] =
        select(is_last && !has_initial, at_end, Cells::times(states[k], select(is_last, at_end, factors[k])));
  }
}

/// Whether the arrays of a job all have one type, and are whole aligned vectors along one dimension of its
/// layout.
inline bool are_alike_and_aligned(const recurrence_plan& job, std::int64_t vector_items,
                                  const dimension& within) {
  const line_layout& layout = job.lines.layout;
  const auto is_whole = [&](const places& at) {
    return (at.in.first | at.in.second | at.out.first) % vector_items == 0;
  };
  const auto bytes = static_cast<std::uintptr_t>(vector_items) * size_of(job.h.type);
  const places& stride = within.stride;
  bool suits = job.a.type == job.h.type && job.b.type == job.h.type && within.extent % vector_items == 0 &&
               std::abs(stride.out.first) == 1 &&
               stride.in == offset_pair{stride.out.first, stride.out.first} &&
               is_whole(layout.origin + stride * (stride.out.first < 0 ? vector_items - 1 : 0));
  for (const void* data : {job.a.data, job.b.data, static_cast<const void*>(job.h.data), job.factors.data,
                           static_cast<const void*>(job.products.data)})
    suits = suits && reinterpret_cast<std::uintptr_t>(data) % bytes == 0;
  for (const dimension* other : {&layout.steps, &layout.columns, &layout.lines})
    suits = suits && (other == &within || other->extent == 1 || is_whole(other->stride));
  for (int i = 0; i < layout.outer_rank; ++i) suits = suits && is_whole(layout.outer[i].stride);
  return suits;
}

}  // namespace upsweep::detail

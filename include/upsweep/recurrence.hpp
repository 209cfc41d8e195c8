// The first-order linear recurrence, as a scan of affine maps or step by step.
#pragma once

#include <concepts>
#include <optional>
#include <type_traits>

#include "upsweep/detail/abi/recurrence_job.hpp"
#include "upsweep/detail/front/accumulator.hpp"
#include "upsweep/detail/front/arrays.hpp"
#include "upsweep/segmented.hpp"

namespace upsweep {
namespace detail {

template <class A>
concept inexact_array = array<A> && builtin_element<element_t<A>> && !std::is_integral_v<element_t<A>>;

template <class Initial>
concept initial_state = inexact_array<Initial> || number<std::remove_cvref_t<Initial>> ||
                        std::same_as<std::remove_cvref_t<Initial>, no_init_t>;

struct linear_recurrence_overloads {
  static constexpr const char* name = "linear_recurrence";

  template <inexact_array A, inexact_array B, inexact_array H, initial_state Initial = no_init_t>
  static void call(const auto& backend, A&& a, B&& b, H&& h, axis along = -1, Initial&& initial = {}) {
    run(backend, a, b, h, along, initial, {}, {});
  }

  template <inexact_array A, inexact_array B, inexact_array H, initial_state Initial, inexact_array Last>
  static void call(const auto& backend, A&& a, B&& b, H&& h, axis along, Initial&& initial, Last&& last) {
    run(backend, a, b, h, along, initial, {}, as_output("the last state", last));
  }

  template <inexact_array A, inexact_array B, inexact_array H, initial_state Initial, class Offset>
  static void call(const auto& backend, A&& a, B&& b, H&& h, axis along, Initial&& initial,
                   const segment_marks<segmentation::kind::offsets, Offset*>& offsets) {
    run(backend, a, b, h, along, initial, offsets.argument(), {});
  }

  template <inexact_array A, inexact_array B, inexact_array H, initial_state Initial, class Offset,
            inexact_array Last>
  static void call(const auto& backend, A&& a, B&& b, H&& h, axis along, Initial&& initial,
                   const segment_marks<segmentation::kind::offsets, Offset*>& offsets, Last&& last) {
    run(backend, a, b, h, along, initial, offsets.argument(), as_output("the last state", last));
  }

 private:
  template <class A, class B, class H, class Initial>
  static void run(const auto& backend, A& a, B& b, H& h, axis along, Initial& initial,
                  const any_array& offsets, const any_array& last) {
    using T = half_as_float_t<range_accumulator_t<element_t<A>, element_t<B>, element_t<H>>>;
    static_assert(complex_number<element_t<H>> == complex_number<T>,
                  "upsweep: h is complex exactly if a or b is");
    recurrence_job job{.a = as_argument("a", a),
                       .b = as_argument("b", b),
                       .h = as_output("h", h),
                       .along = along,
                       .accumulator = dtype_of<T>,
                       .offsets = offsets,
                       .last = last};
    std::optional<T> state;
    if constexpr (array<Initial>) {
      static_assert(number_conversion<element_t<Initial>, T>,
                    "upsweep: a complex initial state needs a complex recurrence");
      job.states = as_argument("the initial state", initial);
    } else {
      state = detail::holding<T>(initial);
      job.initial = address_of(state);
    }
    backend.run_recurrence(job);
  }
};

}  // namespace detail

/// h[t] = a[t] * h[t - 1] + b[t] along an axis, the last by default. The three arrays have one shape and any
/// strides, and hold floats, halves or complex numbers. h may be a or b.
///
/// `initial` is the state before the first step: a number, or an array with one for each line, whose shape
/// lacks the axis or has it with extent 1. With no_init, h[0] = b[0]. Offsets cut the axis into sequences,
/// each of which starts from that state. It throws as the functions of along.hpp and segmented.hpp do.
///
/// `last` receives the state after each line, in the accumulator's type. It is contiguous, and lacks the axis
/// or has one item along it for each sequence. Along an axis that is sequential(), a call that starts from
/// it has the bits of one long call.
///
///     linear_recurrence([policy,] a, b, h [, axis [, initial [, by_offsets(offsets)] [, last]]])
inline constexpr detail::function_object<detail::linear_recurrence_overloads> linear_recurrence;

}  // namespace upsweep

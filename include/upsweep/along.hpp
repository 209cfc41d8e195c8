// Scans and reductions along one axis of an array with any strides. Each line gets the bits that it would
// get alone.
//
// Each takes an optional policy first. An array is a view, or a contiguous range for one dimension. The
// accumulator is that of the range forms. A scan's output may be its input. They throw
// std::invalid_argument for an axis out of range, or an output that has the wrong shape or overlaps, and
// otherwise as the flat scans do.
#pragma once

#include <functional>
#include <type_traits>
#include <utility>

#include "upsweep/detail/abi/scan_job.hpp"
#include "upsweep/detail/front/accumulator.hpp"
#include "upsweep/detail/front/arrays.hpp"
#include "upsweep/detail/front/function_object.hpp"
#include "upsweep/view.hpp"

namespace upsweep {
namespace detail {

template <class In, class Out, class Op, class Init>
void run_along(const auto& backend, const axis_call& call, const view<In>& in, const view<Out>& out, Op op,
               Init init) {
  using how = computing<range_accumulator_t<std::remove_cv_t<In>, Init, Out>, Op>;
  using T = typename how::type;
  const line_job job = plan_along(call, {"the input", in}, {"the output", out});
  const std::optional<T> start =
      how::from(detail::holding<range_accumulator_t<std::remove_cv_t<In>, Init, Out>>(std::move(init)));
  const std::optional<T> of_empty = start ? start : total_of_nothing<T, decltype(how::with(op))>();
  if (call.what == emit::total && in.size() == 0 && out.size() != 0 && !of_empty)
    fail(call.function, "axis %d has no items, and this operator has no value for that; give an init",
         call.along.index());
  backend.template scan_lines<T>(job, static_cast<const In*>(in.data()), out.data(), how::with(std::move(op)),
                                 {address_of(start), address_of(of_empty)});
}

struct inclusive_scan_along_overloads {
  static constexpr const char* name = "inclusive_scan_along";

  template <array In, array Out, class Op = std::plus<>, class Init = no_init_t>
  static void call(const auto& backend, In&& in, Out&& out, axis along, Op op = {}, Init init = {}) {
    run_along(backend, {name, along, emit::inclusive}, as_view(in), as_view(out), std::move(op),
              std::move(init));
  }
};

template <bool IsComplete>
struct exclusive_scan_along_overloads {
  static constexpr const char* name = IsComplete ? "complete_scan_along" : "exclusive_scan_along";

  template <array In, array Out, class Init, class Op = std::plus<>>
    requires(!std::same_as<Init, no_init_t>)
  static void call(const auto& backend, In&& in, Out&& out, axis along, Init init, Op op = {}) {
    run_along(backend, {name, along, IsComplete ? emit::inclusive : emit::exclusive, IsComplete}, as_view(in),
              as_view(out), std::move(op), std::move(init));
  }
};

struct reduce_along_overloads {
  static constexpr const char* name = "reduce_along";

  template <array In, array Out, class Init = no_init_t, class Op = std::plus<>>
  static void call(const auto& backend, In&& in, Out&& out, axis along, Init init = {}, Op op = {}) {
    run_along(backend, {name, along, emit::total}, as_view(in), as_view(out), std::move(op), std::move(init));
  }
};

}  // namespace detail

/// The inclusive scan of each line. `out` has the shape of `in`.
///
///     inclusive_scan_along([policy,] in, out, axis [, op [, init]])
inline constexpr detail::function_object<detail::inclusive_scan_along_overloads> inclusive_scan_along;

/// The exclusive scan of each line. `out` has the shape of `in`.
///
///     exclusive_scan_along([policy,] in, out, axis, init [, op])
inline constexpr detail::function_object<detail::exclusive_scan_along_overloads<false>> exclusive_scan_along;

/// All n + 1 prefixes of each line, from the init to the total. `out` is one longer along the axis.
///
///     complete_scan_along([policy,] in, out, axis, init [, op])
inline constexpr detail::function_object<detail::exclusive_scan_along_overloads<true>> complete_scan_along;

/// The total of each line. `out` lacks the axis, or has it with extent 1. `init` may be no_init.
///
///     reduce_along([policy,] in, out, axis [, init [, op]])
inline constexpr detail::function_object<detail::reduce_along_overloads> reduce_along;

}  // namespace upsweep

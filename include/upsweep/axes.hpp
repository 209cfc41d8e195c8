// Reductions over several axes at once.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>

#include "upsweep/along.hpp"
#include "upsweep/detail/abi/axes_job.hpp"

namespace upsweep {

/// Some axes of an array, in any order: axes{0, 2}, or axes(range). A negative one counts from the last.
class axes {
 public:
  template <std::integral... Indices>
  explicit axes(Indices... indices) : indices_(indices...) {}
  explicit axes(const detail::per_dimension& indices) : indices_(indices) {}

  /// The same axes in the sequential order.
  [[nodiscard]] axes sequential() const {
    axes ordered = *this;
    ordered.is_sequential_ = true;
    return ordered;
  }

  [[nodiscard]] std::span<const std::int64_t> indices() const { return indices_.values(); }
  [[nodiscard]] bool is_sequential() const { return is_sequential_; }

 private:
  detail::per_dimension indices_;
  bool is_sequential_ = false;
};

namespace detail {

struct reduce_over_overloads : folding {
  static constexpr const char* name = "reduce_over";

  template <plain_array In, array Out, class Init = no_init_t, class Op = std::plus<>>
    requires init_for<Init, element_t<In>, Op>
  static void call(const auto& backend, In&& in, Out&& out, const axes& over, Init init = {}, Op op = {}) {
    auto reduce = [&](const any_array& merged, const any_array& totals, axis along) {
      reduce_along_overloads::call(
          backend, view(merged.as<const element_t<In>>(), merged.shape(), merged.strides()),
          view(totals.as<element_t<Out>>(), totals.shape(), totals.strides()),
          over.is_sequential() ? along.sequential() : along, std::move(init), std::move(op));
    };
    const auto run = [](void* context, const any_array& merged, const any_array& totals, int along) {
      (*static_cast<decltype(reduce)*>(context))(merged, totals, along);
    };
    execute(backend.where(), axes_job{as_argument("the input", in), as_output("the output", out),
                                      over.indices(), run, &reduce});
  }

  template <plain_array In, array Out, operator_for<element_t<In>> Op>
  static void call(const auto& backend, In&& in, Out&& out, const axes& over, Op op) {
    call(backend, in, out, over, no_init, std::move(op));
  }
};

}  // namespace detail

/// As reduce_along, where a line is the items of those axes in C order. `out` lacks them, or has them with
/// extent 1. Unless one stride walks through all of a line, the input is first copied to scratch memory. It
/// throws std::invalid_argument if there is no axis, or one repeats.
///
///     reduce_over([policy,] in, out, axes [, init] [, op])
inline constexpr detail::function_object<detail::reduce_over_overloads> reduce_over;

}  // namespace upsweep

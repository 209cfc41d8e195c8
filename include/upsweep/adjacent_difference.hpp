// The inverse of an inclusive sum.
#pragma once

#include <functional>
#include <ranges>
#include <utility>

#include "upsweep/detail/front/arguments.hpp"
#include "upsweep/detail/front/function_object.hpp"

namespace upsweep {
namespace detail {

struct adjacent_difference_overloads {
  static constexpr const char* name = "adjacent_difference";

  template <class T, class Source, class O, class Op>
  static O write(const auto& backend, Source input, O out, Op op) {
    return with_output(name, input, std::move(out), [&](auto to) {
      return backend.template adjacent_difference<T>(std::move(input), std::move(to), std::move(op));
    });
  }

  template <iterator I, iterator O, class Op = std::minus<>>
  static O call(const auto& backend, I first, I last, O out, Op op = {}) {
    return write<std::iter_value_t<I>>(backend, make_source(name, first, last), std::move(out),
                                       std::move(op));
  }

  template <std::ranges::forward_range In, std::ranges::forward_range Out, class Op = std::minus<>>
    requires(!iterator<Op>)
  static std::ranges::borrowed_iterator_t<Out> call(const auto& backend, In&& in, Out&& out, Op op = {}) {
    using item = std::ranges::range_value_t<In>;
    return write<range_accumulator_t<item, item, std::ranges::range_value_t<Out>, Op>>(
        backend, range_source(name, in), begin_of_partner(name, "the output", in, out), std::move(op));
  }
};

}  // namespace detail

/// out[0] = in[0] and out[i] = op(in[i], in[i - 1]). Works in place under every policy, returns the end
/// of what it wrote, and throws as the scans do.
///
///     adjacent_difference([policy,] first, last, out [, op])
///     adjacent_difference([policy,] in, out [, op])
inline constexpr detail::function_object<detail::adjacent_difference_overloads> adjacent_difference;

}  // namespace upsweep

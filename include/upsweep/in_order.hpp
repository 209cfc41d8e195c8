// The two algorithms of <numeric> that go strictly from left to right. Their operators need not be
// associative, so they take no policy and do not follow the canonical order.
#pragma once

#include <concepts>
#include <functional>
#include <ranges>
#include <utility>

#include "upsweep/detail/front/arguments.hpp"
#include "upsweep/detail/front/function_object.hpp"

namespace upsweep {
namespace detail {

/// Hides a running value's origin, or -ffast-math would let the compiler regroup the steps around it.
template <class T>
UPSWEEP_INLINE void settle([[maybe_unused]] T& value) {
  if constexpr (std::floating_point<T> || complex_number<T>) asm("" : "+m"(value));
}

struct partial_sum_overloads {
  static constexpr const char* name = "partial_sum";

  template <class T, class Source, class O, class UserOp>
  static O write(Source input, O out, UserOp user_op) {
    return with_output(name, input, std::move(out), [&]<class To>(To to) {
      auto op = cpu_operator<T, Source>(std::move(user_op));
      const ieee_mode mode;
      auto in = read_all<leaf_t<T, decltype(op), Source>>(input);
      iterator_writer<To> writer{std::move(to)};
      if (in.ahead() != 0) {
        T sum = in.next();
        for (writer.put(sum); in.ahead() != 0; writer.put(sum))
          sum = detail::combine<T>(op, std::move(sum), in.next());
      }
      return std::move(writer.out);
    });
  }

  template <iterator I, iterator O, class Op = std::plus<>>
  static O call(const cpu_backend& /*backend*/, I first, I last, O out, Op op = {}) {
    return write<std::iter_value_t<I>>(make_source(name, first, last), std::move(out), std::move(op));
  }

  template <std::ranges::forward_range In, std::ranges::forward_range Out, class Op = std::plus<>>
    requires(!iterator<Op>)
  static std::ranges::borrowed_iterator_t<Out> call(const cpu_backend& /*backend*/, In&& in, Out&& out,
                                                    Op op = {}) {
    using item = std::ranges::range_value_t<In>;
    return write<range_accumulator_t<item, item, std::ranges::range_value_t<Out>, Op>>(
        range_source(name, in), begin_of_partner(name, "the output", in, out), std::move(op));
  }
};

struct inner_product_overloads {
  static constexpr const char* name = "inner_product";

  template <class T, class Source, class UserOp>
  static T fold(Source input, T sum, UserOp user_op) {
    auto op = cpu_operator<T, Source>(std::move(user_op));
    using item = typename Source::value_type;
    const ieee_mode mode;
    if constexpr (one_of<T, float, double> && std::same_as<decltype(op), plus> && arithmetic<item>) {
      // Here the compiler could fuse each product with its addition.
      for_each_batch<T>(read_all<T>(input),
                        [&](const T* terms, std::size_t count) { sum = sum_in_order(sum, terms, count); });
    } else {
      using leaf = std::conditional_t<std::constructible_from<item, typename Source::reference>, item,
                                      typename Source::reference>;
      for (auto in = read_all<leaf>(input); in.ahead() != 0; detail::settle(sum))
        sum = detail::combine<T>(op, std::move(sum), in.next());
    }
    return sum;
  }

  template <iterator I, iterator J, class T, class Op = std::plus<>, class F = std::multiplies<>>
  static checked<T, product_source<T, I, J, F>, T> call(const cpu_backend& /*backend*/, I first, I last,
                                                        J second, T init, Op op = {}, F product = {}) {
    return fold(make_source(name, first, last, native_product<T, I, J>(std::move(product)), second),
                std::move(init), std::move(op));
  }

  template <std::ranges::forward_range In, std::ranges::forward_range Second, class T, class Op = std::plus<>,
            class F = std::multiplies<>>
  static auto call(const cpu_backend& /*backend*/, In&& in, Second&& second, T init, Op op = {},
                   F product = {}) {
    auto input = range_source(
        name, in,
        native_product<T, std::ranges::iterator_t<In>, std::ranges::iterator_t<Second>>(std::move(product)),
        begin_of_partner(name, "the second input", in, second));
    using accumulator = range_accumulator_t<typename decltype(input)::value_type, T>;
    return fold(std::move(input), *detail::holding<accumulator>(std::move(init)), std::move(op));
  }
};

}  // namespace detail

/// out[i] = op(out[i - 1], in[i]). Returns the end of what it wrote, and throws as the scans do.
///
///     partial_sum(first, last, out [, op])
///     partial_sum(in, out [, op])
inline constexpr detail::function_object<detail::partial_sum_overloads, false> partial_sum;

/// init = op(init, product(in[i], second[i])) for each i in turn. A product is rounded before it is added.
///
///     inner_product(first, last, second, init [, op, product])
///     inner_product(in, second, init [, op, product])
inline constexpr detail::function_object<detail::inner_product_overloads, false> inner_product;

}  // namespace upsweep

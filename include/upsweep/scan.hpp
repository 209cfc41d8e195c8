// Prefix scans in the canonical order.
//
// Each function takes an optional policy first, and returns the end of what it wrote. `op` need only be
// associative. The output may be the input. Before they write anything, they may throw out_of_memory,
// gpu_error, or std::invalid_argument for a short or partly overlapping output or a pointer that the GPU
// cannot reach. An exception from `op` or `transform` reaches the caller.
#pragma once

#include <functional>
#include <optional>
#include <ranges>
#include <tuple>
#include <utility>

#include "upsweep/detail/front/arguments.hpp"
#include "upsweep/detail/front/function_object.hpp"

namespace upsweep {
namespace detail {

template <bool Exclusive, class T, class Backend, class Source, class O, class Op>
O scan_source(const Backend& backend, Source input, O out, Op op, std::optional<T> init) {
  return with_output(backend.function, input, std::move(out), [&](auto to) {
    using how = computing<T, Op>;
    return backend.template scan<Exclusive, typename how::type>(
        std::move(input), std::move(to), how::with(std::move(op)), how::from(std::move(init)));
  });
}

/// `init` is one value or none.
template <bool Exclusive, class Backend, class In, class Out, class Op, class F, class... Init>
auto scan_range(const Backend& backend, In& in, Out& out, Op op, F transform, Init... init) {
  static_assert(!Exclusive || !(std::same_as<Init, no_init_t> || ...),
                "upsweep: an exclusive scan needs an init");
  auto input = range_source(backend.function, in, std::move(transform));
  using item = typename decltype(input)::value_type;
  using T = range_accumulator_t<item, std::tuple_element_t<0, std::tuple<Init..., item>>,
                                std::ranges::range_value_t<Out>, Op>;
  return scan_source<Exclusive, T>(backend, std::move(input),
                                   begin_of_partner(backend.function, "the output", in, out), std::move(op),
                                   std::optional<T>(detail::holding<T>(std::move(init))...));
}

template <class R>
concept forward_range = std::ranges::forward_range<R>;

/// A const number can never be written, whereas a const proxy may.
template <class R>
concept forward_output =
    forward_range<R> &&
    !(number<std::ranges::range_value_t<R>> &&
      std::same_as<std::ranges::range_reference_t<R>, const std::ranges::range_value_t<R>&>);

struct inclusive_scan_overloads : folding {
  static constexpr const char* name = "inclusive_scan";

  template <iterator I, iterator O, class Op = std::plus<>>
    requires(!number<Op>)
  static O call(const auto& backend, I first, I last, O out, Op op = {}) {
    return scan_source<false, std::iter_value_t<I>>(backend, make_source(name, first, last), std::move(out),
                                                    std::move(op), {});
  }

  template <iterator I, iterator O, class Op, class T>
  static checked<O, iterator_source<I>, T> call(const auto& backend, I first, I last, O out, Op op, T init) {
    return scan_source<false, T>(backend, make_source(name, first, last), std::move(out), std::move(op),
                                 detail::holding(std::move(init)));
  }

  template <forward_range In, forward_output Out, class Op = std::plus<>>
    requires(!iterator<Op> && !number<Op>)
  static std::ranges::borrowed_iterator_t<Out> call(const auto& backend, In&& in, Out&& out, Op op = {}) {
    return scan_range<false>(backend, in, out, std::move(op), std::identity{});
  }

  template <forward_range In, forward_output Out, class Op, class T>
    requires(!iterator<Op>)
  static std::ranges::borrowed_iterator_t<Out> call(const auto& backend, In&& in, Out&& out, Op op, T init) {
    return scan_range<false>(backend, in, out, std::move(op), std::identity{}, std::move(init));
  }
};

struct exclusive_scan_overloads : folding {
  static constexpr const char* name = "exclusive_scan";

  template <iterator I, iterator O, class T, class Op = std::plus<>>
    requires init_for<T, std::iter_value_t<I>, Op>
  static checked<O, iterator_source<I>, T> call(const auto& backend, I first, I last, O out, T init,
                                                Op op = {}) {
    return scan_source<true, T>(backend, make_source(name, first, last), std::move(out), std::move(op),
                                detail::holding(std::move(init)));
  }

  template <forward_range In, forward_output Out, class T, class Op = std::plus<>>
    requires init_for<T, std::ranges::range_value_t<In>, Op>
  static std::ranges::borrowed_iterator_t<Out> call(const auto& backend, In&& in, Out&& out, T init,
                                                    Op op = {}) {
    return scan_range<true>(backend, in, out, std::move(op), std::identity{}, std::move(init));
  }
};

struct transform_inclusive_scan_overloads : folding {
  static constexpr const char* name = "transform_inclusive_scan";

  template <iterator I, iterator O, class Op, class F>
  static O call(const auto& backend, I first, I last, O out, Op op, F transform) {
    using T = typename iterator_source<I, F>::value_type;
    return scan_source<false, T>(backend, make_source(name, first, last, std::move(transform)),
                                 std::move(out), std::move(op), {});
  }

  template <iterator I, iterator O, class Op, class F, class T>
  static checked<O, iterator_source<I, F>, T> call(const auto& backend, I first, I last, O out, Op op,
                                                   F transform, T init) {
    return scan_source<false, T>(backend, make_source(name, first, last, std::move(transform)),
                                 std::move(out), std::move(op), detail::holding(std::move(init)));
  }

  template <forward_range In, forward_output Out, class Op, class F, class... T>
    requires(!iterator<Op> && sizeof...(T) <= 1)
  static std::ranges::borrowed_iterator_t<Out> call(const auto& backend, In&& in, Out&& out, Op op,
                                                    F transform, T... init) {
    return scan_range<false>(backend, in, out, std::move(op), std::move(transform), std::move(init)...);
  }
};

struct transform_exclusive_scan_overloads : folding {
  static constexpr const char* name = "transform_exclusive_scan";

  template <iterator I, iterator O, class T, class Op, class F>
  static checked<O, iterator_source<I, F>, T> call(const auto& backend, I first, I last, O out, T init, Op op,
                                                   F transform) {
    return scan_source<true, T>(backend, make_source(name, first, last, std::move(transform)), std::move(out),
                                std::move(op), detail::holding(std::move(init)));
  }

  template <forward_range In, forward_output Out, class T, class Op, class F>
  static std::ranges::borrowed_iterator_t<Out> call(const auto& backend, In&& in, Out&& out, T init, Op op,
                                                    F transform) {
    return scan_range<true>(backend, in, out, std::move(op), std::move(transform), std::move(init));
  }
};

}  // namespace detail

/// out[i] = init op in[0] op ... op in[i].
///
///     inclusive_scan([policy,] first, last, out [, op [, init]])
///     inclusive_scan([policy,] in, out [, op [, init]])
inline constexpr detail::function_object<detail::inclusive_scan_overloads> inclusive_scan;

/// out[i] = init op in[0] op ... op in[i - 1].
///
///     exclusive_scan([policy,] first, last, out, init [, op])
///     exclusive_scan([policy,] in, out, init [, op])
inline constexpr detail::function_object<detail::exclusive_scan_overloads> exclusive_scan;

/// The inclusive scan of transform(in[i]), in one pass. `transform` may be called twice for an item.
///
///     transform_inclusive_scan([policy,] first, last, out, op, transform [, init])
///     transform_inclusive_scan([policy,] in, out, op, transform [, init])
inline constexpr detail::function_object<detail::transform_inclusive_scan_overloads> transform_inclusive_scan;

/// The exclusive scan of transform(in[i]), in one pass. `transform` may be called twice for an item.
///
///     transform_exclusive_scan([policy,] first, last, out, init, op, transform)
///     transform_exclusive_scan([policy,] in, out, init, op, transform)
inline constexpr detail::function_object<detail::transform_exclusive_scan_overloads> transform_exclusive_scan;

}  // namespace upsweep

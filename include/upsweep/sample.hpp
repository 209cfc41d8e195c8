// Draws a token from each row of logits, as a language model's sampler does. docs/sampling.md has the
// definition.
#pragma once

#include <concepts>
#include <cstdint>
#include <ranges>
#include <type_traits>

#include "upsweep/detail/abi/sample_job.hpp"
#include "upsweep/detail/front/arrays.hpp"
#include "upsweep/detail/front/function_object.hpp"

namespace upsweep {
namespace detail {

/// A number, or a contiguous range with one for each row. It refers to the range, as a span does.
template <class T>
struct per_row : row_option<T> {
  template <class Number>
  static constexpr bool takes = arithmetic<Number> && (std::is_integral_v<Number> || !std::is_integral_v<T>);

  // NOLINTBEGIN(google-explicit-constructor): callers never name this type
  template <class Number>
    requires takes<Number>
  per_row(Number number) : row_option<T>{static_cast<T>(number)} {}

  template <std::ranges::contiguous_range R>
    requires real_array<const R> && takes<element_t<const R>>
  per_row(const R& numbers) : row_option<T>{T{}, as_argument("an option", numbers)} {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] row_option<T> named(const char* name) const {
    row_option<T> option = *this;
    if (option.for_each.name != nullptr) option.for_each.name = name;
    return option;
  }
};

}  // namespace detail

/// Each is a number, or a contiguous range in the back end's memory with a number for each row. The filters
/// apply in this order, and by default keep everything.
struct sample_options {
  detail::per_row<float> temperature = 1;                  // 0 draws the first of the greatest logits
  detail::per_row<std::int64_t> top_k = detail::no_top_k;  // keeps the k greatest, of equal ones the earlier
  detail::per_row<float> top_p = 1;  // keeps the fewest of the greatest that have this share of what is left
  detail::per_row<float> min_p = 0;  // keeps those that have this share of the greatest weight
};

namespace detail {

struct sample_overloads {
  static constexpr const char* name = "sample";

  template <floating_array Logits, floating_array Uniforms, index_array Tokens>
  static void call(const auto& backend, Logits&& logits, Uniforms&& uniforms, Tokens&& tokens,
                   const sample_options& options = {}) {
    static_assert(sizeof(element_t<Logits>) <= 4, "upsweep: logits are floats or halves");
    static_assert(std::is_signed_v<element_t<Tokens>>, "upsweep: tokens are signed, since a bad row gets -1");
    execute(
        backend.where(),
        sample_job{as_argument("the array of logits", logits), as_argument("the array of uniforms", uniforms),
                   as_output("the output", tokens), options.temperature.named("temperature"),
                   options.top_k.named("top_k"), options.top_p.named("top_p"), options.min_p.named("min_p")});
  }
};

}  // namespace detail

/// An index along the last axis of the logits for each row, given a uniform in [0, 1) for each. It is the
/// first kept index whose running weight exceeds the uniform times the total. A row's token depends on that
/// row alone.
///
/// It throws std::invalid_argument for a wrong shape, an overlap, or a number that is out of range. A row
/// with a NaN, a +inf, only -inf, or a bad uniform or option of its own is an error in the data: it gets the
/// token -1, and the other rows get theirs. The CPU then throws, and the GPU, which never waits, records it
/// in the policy's status word.
///
///     sample([policy,] logits, uniforms, tokens [, sample_options])
inline constexpr detail::function_object<detail::sample_overloads> sample;

}  // namespace upsweep

// Stable radix sorts of each row, along the last axis of arrays in C order.
//
// Each takes an optional policy first. Keys are real numbers of a built-in type. Floats are in NumPy's
// order: the two zeros are equal, and NaNs are above infinity. An output may be its input. They throw
// std::invalid_argument for a wrong shape, an overlap or a bad range of bits, and out_of_memory, all before
// anything is written.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "upsweep/detail/abi/sort_job.hpp"
#include "upsweep/detail/front/arrays.hpp"
#include "upsweep/detail/front/function_object.hpp"

namespace upsweep {

struct sort_order {
  bool descending = false;  // equal keys still keep their order

  /// Only these bits of a key's rank count: its place among all the values of its type, from 0 up.
  int begin_bit = 0;
  std::optional<int> end_bit = std::nullopt;
};

namespace detail {

template <class Keys>
sort_job plan_sort(const auto& backend, Keys& keys, const sort_order& order) {
  constexpr int bits = 8 * sizeof(element_t<Keys>);
  const int end_bit = order.end_bit.value_or(bits);
  if (order.begin_bit < 0 || end_bit < order.begin_bit || end_bit > bits)
    fail(backend.function, "begin_bit is %d and end_bit is %d, but a key has the bits from 0 up to %d",
         order.begin_bit, end_bit, bits);
  return {require_axis(backend.function, as_view(keys), -1).length, order.descending, order.begin_bit,
          end_bit, dense_input(backend, "the array of keys", keys)};
}

/// An output with the shape of the keys.
template <class Out, class Keys>
dense_array sort_output(const auto& backend, const char* name, Out& out, Keys& keys) {
  require_shape(backend.function, name, as_view(out), as_view(keys));
  return dense_output(backend, name, out);
}

struct sort_overloads {
  static constexpr const char* name = "sort";

  template <real_array In, real_array Out>
    requires std::same_as<element_t<In>, element_t<Out>>
  static void call(const auto& backend, In&& keys, Out&& out, const sort_order& order = {}) {
    sort_job job = plan_sort(backend, keys, order);
    job.sorted_keys = sort_output(backend, "the output", out, keys);
    require_same_or_apart(name, job.sorted_keys, job.keys);
    execute(backend.call(), job);
  }
};

struct sort_pairs_overloads {
  static constexpr const char* name = "sort_pairs";

  template <real_array Keys, plain_array Values, real_array SortedKeys, plain_array SortedValues>
    requires std::same_as<element_t<Keys>, element_t<SortedKeys>> &&
             std::same_as<element_t<Values>, element_t<SortedValues>>
  static void call(const auto& backend, Keys&& keys, Values&& values, SortedKeys&& sorted_keys,
                   SortedValues&& sorted_values, const sort_order& order = {}) {
    sort_job job = plan_sort(backend, keys, order);
    require_shape(name, "the array of values", as_view(values), as_view(keys));
    job.values = dense_input(backend, "the array of values", values);
    job.sorted_keys = sort_output(backend, "the output of keys", sorted_keys, keys);
    job.sorted_values = sort_output(backend, "the output of values", sorted_values, keys);
    require_same_or_apart(name, job.sorted_keys, job.keys);
    require_same_or_apart(name, job.sorted_values, job.values);
    require_apart(name, job.sorted_keys, job.values);
    require_apart(name, job.sorted_values, job.keys);
    require_apart(name, job.sorted_values, job.sorted_keys);
    execute(backend.call(), job);
  }
};

struct argsort_overloads {
  static constexpr const char* name = "argsort";

  template <real_array Keys, index_array Indices>
  static void call(const auto& backend, Keys&& keys, Indices&& indices, const sort_order& order = {}) {
    sort_job job = plan_sort(backend, keys, order);
    job.sorted_values = sort_output(backend, "the output", indices, keys);
    require_apart(name, job.sorted_values, job.keys);
    if (std::cmp_greater(job.length - 1, std::numeric_limits<fixed_width_t<element_t<Indices>>>::max()))
      fail(name, "a row has %lld keys, too many for indices of 32 bits", static_cast<long long>(job.length));
    execute(backend.call(), job);
  }
};

}  // namespace detail

///     sort([policy,] keys, out [, sort_order])
inline constexpr detail::function_object<detail::sort_overloads> sort;

/// Each value goes with its key. It may be of any trivially copyable type.
///
///     sort_pairs([policy,] keys, values, sorted_keys, sorted_values [, sort_order])
inline constexpr detail::function_object<detail::sort_pairs_overloads> sort_pairs;

/// The indices, within each row, that would sort it. They are integers of 32 or 64 bits.
///
///     argsort([policy,] keys, indices [, sort_order])
inline constexpr detail::function_object<detail::argsort_overloads> argsort;

}  // namespace upsweep

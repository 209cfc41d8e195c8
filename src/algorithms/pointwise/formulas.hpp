// What each formula computes, on either back end.
#pragma once

#include <type_traits>

#include "upsweep/detail/abi/pointwise_job.hpp"
#include "upsweep/detail/core/elementary.hpp"

namespace upsweep::detail {

template <class T>
concept inexact_accumulator = std::is_floating_point_v<T> || complex_number<T>;

template <inexact_accumulator T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T sum_of(const T& x, const T& y) {
  if constexpr (complex_number<T>) {
    return pairwise<plus, decltype(T::first)>{}(x, y);
  } else {
    return plus{}(x, y);
  }
}

template <inexact_accumulator T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T product_of(const T& x, const T& y) {
  if constexpr (complex_number<T>) {
    return complex_product{}(x, y);
  } else {
    return multiplies{}(x, y);
  }
}

constexpr std::size_t operands_of(formula what) {
  return what == formula::product_sum || what == formula::sum_product ? 3 : 2;
}

/// Calls f(function of x, y and z), unless the formula does not take Ts.
template <class T, class F>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE void visit_formula(formula what, F f) {
  if (what == formula::sum) f([](T x, T y, T /*z*/) { return sum_of(x, y); });
  if (what == formula::product) f([](T x, T y, T /*z*/) { return product_of(x, y); });
  if (what == formula::product_sum) f([](T x, T y, T z) { return sum_of(product_of(x, y), z); });
  if (what == formula::sum_product) f([](T x, T y, T z) { return product_of(sum_of(x, y), z); });
  if constexpr (std::is_floating_point_v<T>) {
    if (what == formula::quotient) f([](T x, T y, T /*z*/) { return rounded::div(x, y); });
    if (what == formula::share) {
      f([](T x, T y, T /*z*/) {
        return choose(x == -float_format<T>::infinity, T{0}, detail::exp(rounded::sub(x, y)));
      });
    }
  }
}

/// Calls f(std::type_identity<T>{}) if the type is an inexact_accumulator.
template <class F>
void visit_inexact(dtype accumulator, F f) {
  element_types::visit(accumulator, [&]<class T>(std::type_identity<T> type) {
    if constexpr (inexact_accumulator<T>) f(type);
  });
}

}  // namespace upsweep::detail

// The definition of softmax, which both back ends follow to the bit. See docs/rows.md.
//
// A line is cut by index into *runs* of 32 items, as though -inf followed its end for ever. Each run finds
// its own peak first, so an item needs one exp however long its line is:
//
//   power = exp(x - run.peak)                     for each item
//   run   = {peak, sum of the powers - 1}         a node
//   line  = the runs, merged in the canonical order
//   y     = power * (exp(run.peak - line.peak) * (1 / (1 + line.rest)))
#pragma once

#include <cstdint>
#include <type_traits>

#include "algorithms/softmax/softmax_plan.hpp"
#include "upsweep/detail/core/elementary.hpp"
#include "upsweep/detail/core/log_add_exp.hpp"

namespace upsweep::detail {

inline constexpr unsigned softmax_run = 32;

template <class Element>
using softmax_value_t = std::conditional_t<half_number<Element>, float, Element>;

/// Stands for exp(peak) * (1 + rest), which neither overflows nor loses a small rest beside the 1. So a run's
/// rest is the canonical sum of its powers with 0 for each item that equals the peak, plus the number of
/// those items less one. If the peak is not finite, the rest is any finite number.
template <class T>
struct alignas(2 * sizeof(T)) softmax_node {
  /// The node of masked items, and the identity of merge.
  UPSWEEP_HOST_DEVICE static softmax_node empty() { return {-float_format<T>::infinity, 0}; }

  T peak;
  T rest;
};

template <class T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE softmax_node<T> merge(softmax_node<T> a, softmax_node<T> b) {
  const bool rises = a.peak < b.peak;
  const T peak = greater_or_nan(a.peak, b.peak);
  const T weight = exp_of_gap(choose(rises, a.peak, b.peak) - peak);
  return {peak, rounded::fma(choose(rises, a.rest, b.rest), weight, choose(rises, b.rest, a.rest)) + weight};
}

/// What the items of a line need to know of it. Each member is a NaN if the line has one, or a +inf.
template <class T>
class softmax_line {
 public:
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE explicit softmax_line(softmax_node<T> node) : peak_(node.peak) {
    const bool is_masked = node.peak == -infinity;
    const T otherwise = choose(is_masked, T{0}, float_format<T>::nan);
    is_finite_ = choose(is_masked, infinity, node.peak) < infinity;
    shift_ = choose(is_finite_, node.peak, otherwise);
    rest_ = choose(is_finite_, node.rest, otherwise);
  }

  /// A probability is an item's power times this.
  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T scale(T run_peak) const {
    return exp_of_gap(run_peak - shift_) * reciprocal();
  }

  /// The same where the line is one run.
  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T reciprocal() const {
    return rounded::div(T{1}, 1 + rest_);
  }

  /// The logarithm of a probability is (x - shift()) - log_scale().
  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T shift() const { return shift_; }
  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T log_scale() const { return log1p_in_range(rest_); }

  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T log_sum() const {
    return choose(is_finite_, peak_ + log_scale(), peak_);
  }

 private:
  static constexpr T infinity = float_format<T>::infinity;

  T peak_;
  T shift_;
  T rest_;
  bool is_finite_;
};

}  // namespace upsweep::detail

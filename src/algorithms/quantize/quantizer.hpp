// The arithmetic of quantisation, which fixes its bits.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "recipes/steps.hpp"

namespace upsweep::detail {

/// The codes that values may take.
struct code_range {
  static code_range of(int bits, bool is_symmetric) {
    const auto top = static_cast<float>((1 << (is_symmetric ? bits - 1 : bits)) - 1);
    return {is_symmetric ? -top : 0, top};
  }

  [[nodiscard]] UPSWEEP_STEP UPSWEEP_INLINE bool is_symmetric() const { return bottom != 0; }

  [[nodiscard]] UPSWEEP_STEP UPSWEEP_INLINE float clamp(float code) const {
    return code < bottom ? bottom : code > top ? top : code;
  }

  float bottom;
  float top;
};

/// To nearest, ties to even, for magnitudes below 2^22. Unlike rint, any processor vectorises it.
UPSWEEP_STEP UPSWEEP_INLINE float nearest_integer(float value) { return (value + 0x1.8p23F) - 0x1.8p23F; }

struct quantizer {
  /// For a group with that least and greatest value. The range always takes in zero, so zero has an exact
  /// code.
  UPSWEEP_STEP static quantizer fit(float least, float greatest, code_range codes) {
    const float below = least < 0 ? -least : 0;
    const float above = greatest > 0 ? greatest : 0;
    const float span = codes.is_symmetric() ? (below < above ? above : below) : below + above;
    if (span == 0) return {1, 0};
    float scale = span <= FLT_MAX ? span / codes.top : (below / 2 + above / 2) / (codes.top / 2);
    // A subnormal scale may have been rounded down so far that the codes would not reach the values.
    if (scale < FLT_MIN) scale += FLT_TRUE_MIN;
    return {scale, codes.is_symmetric() ? 0 : codes.clamp(nearest_integer(below / scale))};
  }

  UPSWEEP_STEP static bool can_fit(float least, float greatest) {
    return least >= -FLT_MAX && greatest <= FLT_MAX;
  }

  [[nodiscard]] UPSWEEP_STEP UPSWEEP_INLINE int encode(float value, code_range codes) const {
    return static_cast<int>(codes.clamp(nearest_integer(value / scale) + zero_point));
  }

  /// The nearest code to a type's greatest number may lie beyond it.
  template <class Element>
  [[nodiscard]] UPSWEEP_STEP UPSWEEP_INLINE Element decode(int code) const {
    constexpr float greatest = std::is_same_v<Element, float16>    ? 65504
                               : std::is_same_v<Element, bfloat16> ? 0x1.FEp127F
                                                                   : FLT_MAX;
    return convert<Element>(
        code_range{-greatest, greatest}.clamp((static_cast<float>(code) - zero_point) * scale));
  }

  float scale;
  float zero_point;
};

}  // namespace upsweep::detail

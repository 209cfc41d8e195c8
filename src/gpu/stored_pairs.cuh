// Converts items two at a time.
#pragma once

#include <cstdint>
#include <type_traits>

#include "upsweep/detail/core/bits.hpp"
#include "upsweep/detail/core/builtins.hpp"

namespace upsweep::detail {

/// Two items as memory has them. Halves stay in one word, which the compiler would otherwise take apart.
template <class Element>
using stored_pair = std::conditional_t<half_number<Element>, std::uint32_t, twin<Element>>;

template <class Element>
UPSWEEP_DEVICE twin<half_as_float_t<Element>> widen_pair(stored_pair<Element> pair) {
  if constexpr (std::is_same_v<Element, bfloat16>) {
    return {bits_as<float>(pair << 16), bits_as<float>(pair & 0xFFFF0000)};
  } else {
    const auto both = bits_as<twin<Element>>(pair);
    return {both.first, both.second};
  }
}

/// Two halves take one conversion, and on a faster pipe than one alone does.
template <class Element, class T>
UPSWEEP_DEVICE stored_pair<Element> narrow_pair(T first, T second) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (half_number<Element>) {
    std::uint32_t both;
    if constexpr (std::is_same_v<Element, float16>) {
      asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(first), "f"(second));
    } else {
      asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(first), "f"(second));
    }
    return both;
  } else
#endif
    return bits_as<stored_pair<Element>>(twin<Element>{convert<Element>(first), convert<Element>(second)});
}

}  // namespace upsweep::detail

// Loads and stores of vectors of floats whose elements in memory may be halves.
#if defined(UPSWEEP_FLOAT_ELEMENTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_FLOAT_ELEMENTS_INL
#undef UPSWEEP_FLOAT_ELEMENTS_INL
#else
#define UPSWEEP_FLOAT_ELEMENTS_INL
#endif

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "hwy/highway.h"
#include "upsweep/detail/core/numbers.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Highway's stand-ins for the instructions, on other targets, do not round to nearest.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
inline constexpr bool has_float16_instructions = true;
#else
inline constexpr bool has_float16_instructions = false;
#endif

template <class D, class Element>
HWY_INLINE hn::Vec<D> load_elements(D d, const Element* from) {
  if constexpr (std::is_same_v<Element, bfloat16>) {
    const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, D>(), reinterpret_cast<const std::uint16_t*>(from));
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToSigned<D>(), bits)));
  } else if constexpr (!std::is_same_v<Element, float16>) {
    return hn::LoadU(d, from);
  } else if constexpr (has_float16_instructions) {
    return hn::PromoteTo(
        d, hn::LoadU(hn::Rebind<hwy::float16_t, D>(), reinterpret_cast<const hwy::float16_t*>(from)));
  } else {
    float values[hn::MaxLanes(D())];
    for (float& value : values) value = *from++;
    return hn::LoadU(d, values);
  }
}

/// Rounds as the halves' own constructors do.
template <class D, class Element>
HWY_INLINE void store_elements(hn::Vec<D> values, D d, Element* to) {
  if constexpr (std::is_same_v<Element, bfloat16>) {
    const hn::RebindToSigned<D> words;
    const hn::Rebind<std::int16_t, D> halves;
    const auto bits = hn::BitCast(
        words, hn::IfThenElse(hn::IsNaN(values), hn::BitCast(d, hn::Set(words, 0x7FC00000)), values));
    const auto bias = hn::Add(hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1)), hn::Set(words, 0x7FFF));
    hn::StoreU(hn::DemoteTo(halves, hn::ShiftRight<16>(hn::Add(bits, bias))), halves,
               reinterpret_cast<std::int16_t*>(to));
  } else if constexpr (!std::is_same_v<Element, float16>) {
    hn::StoreU(values, d, to);
  } else if constexpr (has_float16_instructions) {
    const hn::Rebind<hwy::float16_t, D> halves;
    hn::StoreU(hn::DemoteTo(halves, values), halves, reinterpret_cast<hwy::float16_t*>(to));
  } else {
    float wide[hn::MaxLanes(D())];
    hn::StoreU(values, d, wide);
    for (const float value : wide) *to++ = float16(value);
  }
}

/// Calls visit(first) for vectors that cover a run of at least one. The last may overlap the one before it.
template <class D, class Visit>
HWY_INLINE void cover_with_vectors(D /*d*/, std::ptrdiff_t count, Visit visit) {
  constexpr auto width = static_cast<std::ptrdiff_t>(hn::MaxLanes(D()));
  for (std::ptrdiff_t first = 0; first < count - width; first += width) visit(first);
  visit(count - width);
}

/// The two runs share no byte.
template <class D, class From, class To>
HWY_INLINE void copy_elements(D d, const From* from, std::ptrdiff_t count, To* to) {
  if (count >= static_cast<std::ptrdiff_t>(hn::MaxLanes(D()))) {
    cover_with_vectors(
        d, count, [&](std::ptrdiff_t i) HWY_ATTR { store_elements(load_elements(d, from + i), d, to + i); });
  } else {
    for (std::ptrdiff_t i = 0; i < count; ++i) to[i] = convert<To>(from[i]);
  }
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

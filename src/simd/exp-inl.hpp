// The exp of detail/core/elementary.hpp on Highway's vectors, for loops that a compiler cannot vectorise
// itself. Each lane gets the same bits.
#if defined(UPSWEEP_EXP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_EXP_INL
#undef UPSWEEP_EXP_INL
#else
#define UPSWEEP_EXP_INL
#endif

#include <cstddef>
#include <iterator>

#include "hwy/highway.h"
#include "upsweep/detail/core/elementary.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_BMI2_FMA)) || \
    (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON)

/// Replaces each gap by its exp_of_gap. That is one long chain, so the vectors take each step together: a
/// core looks too few instructions ahead to overlap them by itself.
template <class D, std::size_t N>
HWY_INLINE void exp_of_gaps(D d, hn::Vec<D> (&values)[N]) {
  using T = hn::TFromD<D>;
  using constants = elementary_constants<T>;
  using factors = exp_factors<T>;
  constexpr auto& terms = constants::exp_series::terms;
  const auto each = [](auto step) HWY_ATTR {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < N; ++i) step(i);
  };

  // A product that underflows may be slow, and masked items are common. So they move up to this gap, whose
  // power has no bit set. All from there to the constant `underflow` round to 0 as well.
  constexpr T least = -static_cast<T>(float_format<T>::bias + factors::lift) * constants::ln2;
  static_assert(least < constants::underflow);
  hn::Vec<D> powers[N];
  each([&](std::size_t i) HWY_ATTR {
#if HWY_ARCH_X86
    values[i] = hn::Max(values[i], hn::Set(d, least));  // only x86 defines it as the second beside a NaN
#else
    values[i] = hn::IfThenElse(hn::Gt(values[i], hn::Set(d, least)), values[i], hn::Set(d, least));
#endif
    const auto sum = hn::MulAdd(values[i], hn::Set(d, constants::log2_e), hn::Set(d, factors::rounder));
    const auto k = hn::Sub(sum, hn::Set(d, factors::rounder));
    const auto bits = hn::BitCast(hn::RebindToUnsigned<D>(), sum);
    powers[i] = hn::BitCast(d, hn::ShiftLeft<float_format<T>::fraction_bits>(bits));
    values[i] = hn::MulAdd(k, hn::Set(d, -constants::ln2_rest),
                           hn::MulAdd(k, hn::Set(d, -constants::ln2), values[i]));
  });

  hn::Vec<D> series[N];
  each([&](std::size_t i)
           HWY_ATTR { series[i] = hn::Set(d, terms[std::size(terms) - 1] * factors::series_scale); });
#pragma GCC unroll 16
  for (std::size_t term = std::size(terms) - 1; term != 0; --term) {
    each([&](std::size_t i) HWY_ATTR {
      series[i] = hn::MulAdd(series[i], values[i], hn::Set(d, terms[term - 1] * factors::series_scale));
    });
  }
  each([&](std::size_t i) HWY_ATTR { values[i] = hn::Mul(series[i], powers[i]); });
}

#else

/// On these targets, Highway's MulAdd would round twice.
template <class D, std::size_t N>
HWY_NOINLINE void exp_of_gaps(D d, hn::Vec<D> (&values)[N]) {
  for (auto& vector : values) {
    hn::TFromD<D> lanes[hn::MaxLanes(D())];
    hn::StoreU(vector, d, lanes);
    for (auto& lane : lanes) lane = exp_of_gap(lane);
    vector = hn::LoadU(d, lanes);
  }
}

#endif

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

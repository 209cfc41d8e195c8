#include "algorithms/histogram/guess_bins.hpp"

#include <cstdint>
#include <type_traits>

#include "simd/convert.hpp"
#include "simd/targets.hpp"  // before any of Highway's headers

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "algorithms/histogram/guess_bins.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

/// edge_binner::guess, for bins that are few enough to be whole numbers in a float.
template <class Element, class F = compared_t<Element>>
HWY_FLATTEN unsigned guess_bins(const edge_binner<Element>& given, const Element* HWY_RESTRICT values,
                                Element known, unsigned known_bin, unsigned* HWY_RESTRICT guesses) {
  namespace hn = hwy::HWY_NAMESPACE;  // NOLINT(misc-unused-alias-decls): it is used just below
  const hn::CappedTag<F, 64 / sizeof(F)> d;
  const hn::Rebind<std::int32_t, decltype(d)> words;
  const edge_binner<Element> binner = given;
  const F* items = nullptr;
  F converted[guess_batch];
  if constexpr (std::is_same_v<Element, F>) {
    items = values;
  } else {
    find_converter(dtype_of<Element>, dtype_of<F>)(values, 1, converted, 1, guess_batch);
    items = converted;
  }
  const auto whole = [&](auto reals) HWY_ATTR {
    if constexpr (sizeof(F) == 4) {
      return hn::ConvertTo(words, reals);
    } else {
      return hn::DemoteTo(words, reals);
    }
  };
  const F least = binner.edges[0];
  const F greatest = binner.edges[binner.bins];
  auto all = hn::Zero(words);
  for (std::size_t i = 0; i < guess_batch; i += hn::Lanes(d)) {
    const auto x = hn::LoadU(d, items + i);
    const auto place = hn::Add(hn::Mul(hn::Sub(x, hn::Set(d, binner.low)), hn::Set(d, binner.scale)),
                               hn::Set(d, binner.bias));
    const auto bin =
        hn::Floor(hn::Min(hn::IfThenElseZero(hn::Gt(place, hn::Zero(d)), place), hn::Set(d, binner.last)));
    const auto within = hn::Sub(place, bin);
    const auto is_sure = hn::And(hn::Gt(within, hn::Set(d, binner.doubt)), hn::Lt(within, hn::Set(d, 1)));
    // The complement of a bin is negative, and so marks it until it is a word.
    const auto marked = hn::IfThenElse(is_sure, bin, hn::Sub(hn::Set(d, -1), bin));
    const auto is_inside = hn::And(hn::Ge(x, hn::Set(d, least)), hn::Le(x, hn::Set(d, greatest)));
    const auto or_none = hn::IfThenElse(is_inside, marked, hn::Set(d, static_cast<F>(binner.bins)));
    const auto found = whole(hn::IfThenElse(hn::Eq(x, hn::Set(d, convert<F>(known))),
                                            hn::Set(d, static_cast<F>(known_bin)), or_none));
    const auto guess = hn::Xor(found, hn::And(hn::BroadcastSignBit(found), hn::Set(words, INT32_MAX)));
    hn::StoreU(guess, words, reinterpret_cast<std::int32_t*>(guesses + i));
    all = hn::Or(all, guess);
  }
  return hn::AllFalse(words, hn::Lt(all, hn::Zero(words))) ? 0 : unsure;
}

template <class Element>
constexpr batch_guesser<Element> guesser_of = guess_bins<Element>;

const void* find_guesser(dtype element) {
  const void* found = nullptr;
  element_types::visit(element, [&]<class Element>(std::type_identity<Element>) {
    if constexpr (real_number<Element> && !std::is_same_v<Element, bool>) found = &guesser_of<Element>;
  });
  return found;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(find_guesser);

const void* find_batch_guesser(dtype element) { return HWY_DYNAMIC_DISPATCH(find_guesser)(element); }

}  // namespace upsweep::detail
#endif

// A *binner* maps a value to its bin, or to `bins` if it has none. guess(value) is cheap and has no branch;
// where it is not sure, search(value, guess) settles the matter.
#pragma once

#include <cstdint>
#include <type_traits>

#include "recipes/steps.hpp"

namespace upsweep::detail {

/// A guess has this bit too, unless it is sure.
inline constexpr unsigned unsure = 1U << 31;

/// The type in which values meet edges. It holds every value exactly, but for integers past 2^53.
template <class Element>
using compared_t = std::conditional_t<sizeof(Element) <= 2 || std::is_same_v<Element, float>, float, double>;

template <class Element, class F = compared_t<Element>>
struct edge_binner {
  using element = Element;
  static constexpr bool refuses_others = false;

  /// With the bias, the value's place in units of bins is overestimated by less than `doubt`.
  [[nodiscard]] UPSWEEP_STEP UPSWEEP_INLINE unsigned guess(Element value) const {
    const F place = (convert<F>(value) - low) * scale + bias;
#ifdef __CUDA_ARCH__
    const auto bin = static_cast<int>(::fmin(::fmax(place, F{0}), last));
#else
    const auto bin = static_cast<int>(choose(place > 0, choose(place < last, place, last), F{0}));
#endif
    const F within = place - static_cast<F>(bin);
    return static_cast<unsigned>(bin) | (within > doubt ? 0 : unsure) | (within < 1 ? 0 : unsure);
  }

  [[nodiscard]] UPSWEEP_STEP UPSWEEP_INLINE unsigned search(Element value, unsigned guessed) const {
    const F x = convert<F>(value);
    const twin<F> sides{edges[guessed], edges[guessed + 1]};
    if (sides.first <= x && x < sides.second) return guessed;
    if (!(edges[0] <= x && x <= edges[bins])) return bins;
    const unsigned beside = x < edges[guessed] ? guessed - 1 : guessed + 1;
    if (beside < bins && edges[beside] <= x && x < edges[beside + 1]) return beside;
    // The steps depend on the number of bins alone, so there is no branch to mispredict.
    unsigned bin = 0;
    for (unsigned rest = bins; rest > 1; rest -= rest / 2) bin += edges[bin + rest / 2] <= x ? rest / 2 : 0;
    return bin;
  }

  const F* edges;
  unsigned bins;

  // As they stand, no guess is sure.
  F low = 0;
  F scale = 0;
  F bias = 0;
  F doubt = 1;
  F last = 0;
};

/// For 64-bit integers and edges of the same type, which a double would round.
template <class Element>
struct exact_binner : edge_binner<Element, Element> {
  [[nodiscard]] UPSWEEP_STEP UPSWEEP_INLINE unsigned guess(Element /*value*/) const { return unsure; }
};

/// For the bits of an integer. `limit` keeps out those of a negative one.
template <class Element>
struct direct_binner {
  using element = Element;
  static constexpr bool refuses_others = true;

  [[nodiscard]] UPSWEEP_STEP UPSWEEP_INLINE unsigned guess(Element value) const {
    return value < limit ? static_cast<unsigned>(value) : unsure;
  }
  [[nodiscard]] UPSWEEP_STEP UPSWEEP_INLINE unsigned search(Element /*value*/, unsigned /*guessed*/) const {
    return bins;
  }

  unsigned bins;
  unsigned limit;
  fault kind;
};

/// A value on an edge, as zero often is, needs a search. Its repeats do not.
template <class Binner, class Element = typename Binner::element>
class repeat_search {
 public:
  UPSWEEP_STEP explicit repeat_search(const Binner& binner)
      : found_(binner.search(Element{}, binner.guess(Element{}) & ~unsure)) {}

  UPSWEEP_STEP UPSWEEP_INLINE unsigned operator()(const Binner& binner, Element value, unsigned guessed) {
    if (value != searched_) found_ = binner.search(searched_ = value, guessed);
    return found_;
  }

  // Of the last search.
  [[nodiscard]] Element value() const { return searched_; }
  [[nodiscard]] unsigned bin() const { return found_; }

 private:
  Element searched_{};
  unsigned found_;
};

}  // namespace upsweep::detail

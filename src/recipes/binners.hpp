// A *binner* maps a value to its bin, or to `bins` if it has none. guess(value) is cheap and has no branch;
// where it is not sure, search(value, guess) settles the matter.
#pragma once

#include <cstdint>
#include <type_traits>

#include "recipes/arrays.hpp"

namespace upsweep::detail {

struct guessed_bin {
  unsigned bin;
  bool is_sure;
};

/// The type in which values meet edges. It holds every value exactly, but for integers past 2^53.
template <class Element>
using compared_t = std::conditional_t<sizeof(Element) <= 2 || std::is_same_v<Element, float>, float, double>;

template <class Element, class F = compared_t<Element>>
struct edge_binner {
  using element = Element;
  static constexpr bool refuses_others = false;

  /// The value's place in units of bins is overestimated by less than `doubt`.
  [[nodiscard]] UPSWEEP_STEP UPSWEEP_INLINE guessed_bin guess(Element value) const {
    const F place = (convert<F>(value) - low) * scale + doubt / 2;
    const F above = place > 0 ? place : 0;
    const auto bin = static_cast<int>(above < last ? above : last);
    const F within = place - static_cast<F>(bin);
    return {static_cast<unsigned>(bin), static_cast<bool>((within > doubt) & (within < 1))};
  }

  [[nodiscard]] UPSWEEP_STEP UPSWEEP_INLINE unsigned search(Element value, unsigned guessed) const {
    const F x = convert<F>(value);
    if (edges[guessed] <= x && x < edges[guessed + 1]) return guessed;
    if (!(edges[0] <= x && x <= edges[bins])) return bins;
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
  F doubt = 1;
  F last = 0;
};

/// For the bits of an integer. `limit` keeps out those of a negative one.
template <class Element>
struct direct_binner {
  using element = Element;
  static constexpr bool refuses_others = true;

  [[nodiscard]] UPSWEEP_STEP UPSWEEP_INLINE guessed_bin guess(Element value) const { return {static_cast<unsigned>(value), value < limit}; }
  [[nodiscard]] UPSWEEP_STEP UPSWEEP_INLINE unsigned search(Element /*value*/, unsigned /*guessed*/) const { return bins; }

  unsigned bins;
  unsigned limit;
  fault kind;
};

}  // namespace upsweep::detail

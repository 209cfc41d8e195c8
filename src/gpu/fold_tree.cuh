// A tree whose shape is known at compile time, by one thread.
#pragma once

#include "upsweep/detail/core/config.hpp"

namespace upsweep::detail {

/// The canonical tree over leaf(First), ..., leaf(First + Count - 1), as though identities followed them.
template <unsigned Count, unsigned First = 0, class Leaf, class Op>
UPSWEEP_DEVICE auto fold_tree(Leaf leaf, const Op& op) {
  if constexpr (Count == 1) {
    return leaf(First);
  } else {
    constexpr unsigned half = Count > 16 ? 16 : Count > 8 ? 8 : Count > 4 ? 4 : Count > 2 ? 2 : 1;
    const auto earlier = fold_tree<half, First>(leaf, op);
    return op(earlier, fold_tree<Count - half, First + half>(leaf, op));
  }
}

}  // namespace upsweep::detail

// Compiles the tiers of a panel for each built-in and each instruction set.

#include "simd/tier_kernels.hpp"

#include <cstddef>
#include <type_traits>

#include "algorithms/map_reduce/nodes.hpp"
#include "simd/panel_fallback.hpp"
#include "simd/targets.hpp"  // before any of Highway's headers

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/tier_kernels.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "simd/tiers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

template <class Op>
constexpr bool is_pairwise = false;

template <class Op, class T>
constexpr bool is_pairwise<pairwise<Op, T>> = true;

template <class Op, class T>
class tiers {
  HWY_FLATTEN static void join(const T* earlier, T* to, std::size_t width) {
    Op op;
    join_row(earlier, to, width, op);
  }

  /// The compiler vectorises the other operators, so a lane gets the bits that scalar code would.
  template <bool Up>
  HWY_FLATTEN static void sweep(const tier<T>& rows) {
    if constexpr (has_simd_engine<Op, T>) {
      Up ? simd_tiers<Op, T>::sweep_up(rows) : simd_tiers<Op, T>::sweep_down(rows);
    } else if constexpr (is_pairwise<Op>) {
      sweep_parts<Up>(Op{}, rows);
    } else if (Op op; rows.width == 1) {
      Up ? sweep_tier_up<true>(rows, op) : sweep_tier_down<true>(rows, op);
    } else {
      Up ? sweep_tier_up(rows, op) : sweep_tier_down(rows, op);
    }
  }

  /// A line of pairs is two lines.
  template <bool Up, class PartOp, class Part>
  static void sweep_parts(pairwise<PartOp, Part> /*op*/, const tier<T>& rows) {
    const tier<Part> parts{rows.families,        2 * rows.width,       &rows.children->first,
                           2 * rows.pitch,       &rows.parents->first, reinterpret_cast<Part*>(rows.prefixes),
                           2 * rows.prefix_pitch};
    Up ? simd_tiers<PartOp, Part>::sweep_up(parts) : simd_tiers<PartOp, Part>::sweep_down(parts);
  }

 public:
  static constexpr tier_kernels<T> kernels{join, sweep<true>, sweep<false>};
};

/// On the host, the public log_add_exp is a call into the library, which would not vectorise.
template <class Op>
using inlined_t = std::conditional_t<std::is_same_v<Op, log_add_exp>, inline_log_add_exp, Op>;

const void* of_builtin(opcode op, dtype accumulator) {
  const void* found = nullptr;
  visit_builtin(op, accumulator, [&]<class Op, class T>(Op /*op*/, std::type_identity<T>) {
    found = &tiers<inlined_t<Op>, T>::kernels;
  });
  return found;
}

const void* of_map_reduce(map_reduce kind, dtype accumulator) {
  const void* found = nullptr;
  visit_map_reduce(kind, accumulator, true, [&]<class MapReduce>(const MapReduce& /*map_reduce*/) {
    found = &tiers<typename MapReduce::join, typename MapReduce::node>::kernels;
  });
  return found;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(of_builtin);
HWY_EXPORT(of_map_reduce);

const void* find_tier_kernels(opcode op, dtype accumulator) {
  return HWY_DYNAMIC_DISPATCH(of_builtin)(op, accumulator);
}
const void* find_tier_kernels(map_reduce kind, dtype accumulator) {
  return HWY_DYNAMIC_DISPATCH(of_map_reduce)(kind, accumulator);
}

}  // namespace upsweep::detail
#endif

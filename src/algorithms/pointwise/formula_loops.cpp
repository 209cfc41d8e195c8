// Compiles the formulas for each instruction set. They are plain loops, which the compiler vectorises.

#include "algorithms/pointwise/formula_loops.hpp"

#include <cstddef>
#include <type_traits>

#include "algorithms/pointwise/formulas.hpp"
#include "simd/targets.hpp"  // before any of Highway's headers

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "algorithms/pointwise/formula_loops.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

template <class T, class Function>
HWY_FLATTEN void evaluate(const void* x, const void* y, const void* z, void* HWY_RESTRICT out,
                          std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    static_cast<T*>(out)[i] =
        Function{}(static_cast<const T*>(x)[i], static_cast<const T*>(y)[i], static_cast<const T*>(z)[i]);
  }
}

formula_loop find_loop(formula what, dtype accumulator) {
  formula_loop found = nullptr;
  visit_inexact(accumulator, [&]<class T>(std::type_identity<T>) {
    visit_formula<T>(what, [&]<class Function>(Function /*function*/) { found = evaluate<T, Function>; });
  });
  return found;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(find_loop);

formula_loop find_formula_loop(formula what, dtype accumulator) {
  return HWY_DYNAMIC_DISPATCH(find_loop)(what, accumulator);
}

}  // namespace upsweep::detail
#endif

// Compiles the joiners for each instruction set. The compiler vectorises the scalar operators, so a lane
// gets the bits that scalar code would.

#include "cpu/join.hpp"

#include <cstddef>
#include <type_traits>

#include "cpu/targets.hpp"  // before any of Highway's headers
#include "upsweep/compiled/measures.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/join.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

template <class Op, class T>
HWY_FLATTEN void join(void* to, const void* earlier, const void* later, std::size_t count) {
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
  for (std::size_t i = 0; i < count; ++i)
    static_cast<T*>(to)[i] =
        static_cast<T>(Op{}(static_cast<const T*>(earlier)[i], static_cast<const T*>(later)[i]));
}

joiner of_builtin(opcode op, dtype accumulator) {
  joiner found = nullptr;
  visit_builtin(op, accumulator,
                [&]<class Op, class T>(Op /*op*/, std::type_identity<T>) { found = join<Op, T>; });
  return found;
}

joiner of_measure(measure kind, dtype accumulator) {
  joiner found = nullptr;
  visit_measure(kind, accumulator, emit::total, [&]<class Measure>(const Measure& /*measure*/) {
    found = join<typename Measure::join, typename Measure::node>;
  });
  return found;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(of_builtin);
HWY_EXPORT(of_measure);

joiner find_joiner(opcode op, dtype accumulator) { return HWY_DYNAMIC_DISPATCH(of_builtin)(op, accumulator); }
joiner find_joiner(measure kind, dtype accumulator) {
  return HWY_DYNAMIC_DISPATCH(of_measure)(kind, accumulator);
}

}  // namespace upsweep::detail
#endif

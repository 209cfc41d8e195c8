// Compiles the SIMD engine for each built-in and each instruction set, and dispatches to it.

#include "simd/panel_fallback.hpp"
#include "simd/targets.hpp"  // before any of Highway's headers

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/flat_scan.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "simd/engine-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

void scan(const cpu_job& job, opcode op, emit what) {
  void (*engine)(const cpu_job&, emit) = nullptr;
  visit_builtin(op, job.accumulator, [&]<class Op, class T>(Op /*op*/, std::type_identity<T>) {
    if constexpr (has_simd_engine<Op, T>) engine = run_engine<Op, T>;
  });
  engine != nullptr ? engine(job, what) : scan_as_panel(job, op, what);
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(scan);

void cpu_scan(const cpu_job& job, opcode op, emit what) {
  const ieee_mode mode;
  HWY_DYNAMIC_DISPATCH(scan)(job, op, what);
}

}  // namespace upsweep::detail
#endif

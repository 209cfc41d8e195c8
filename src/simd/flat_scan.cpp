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

void scan(const cpu_call& call, const frontier_job& job) {
  void (*engine)(const cpu_call&, const frontier_job&) = nullptr;
  visit_builtin(job.op, job.accumulator, [&]<class Op, class T>(Op /*op*/, std::type_identity<T>) {
    if constexpr (has_simd_engine<Op, T>) engine = run_engine<Op, T>;
  });
  engine != nullptr ? engine(call, job) : scan_as_panel(call, job);
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(scan);

void execute(const cpu_call& call, const frontier_job& job) {
  const ieee_mode mode;
  HWY_DYNAMIC_DISPATCH(scan)(call, job);
}

}  // namespace upsweep::detail
#endif

// Compiles the SIMD engine for each built-in and each instruction set, and dispatches to it.

#include <array>
#include <cstdint>

#include "simd/line_sweeps.hpp"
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

namespace {

/// Sweeps a whole scan of a short array of Ts in registers, and says whether it did.
template <class T>
bool try_line_sweep(const frontier_job& job) {
  const auto& state = *static_cast<const frontier<T>*>(job.frontier);
  const bool is_plain = job.load.fill == nullptr && job.load.array.type == dtype_of<T> &&
                        job.store.drain == nullptr && job.store.array.type == dtype_of<T>;
  if (!is_plain || state.count() != 0 || job.count * sizeof(T) > cpu_tuning::longest_flat_sweep_bytes)
    return false;
  const line_sweep sweep = find_line_sweep(job.op, job.accumulator);
  const std::array<std::int64_t, 2> bounds{0, static_cast<std::int64_t>(job.count)};
  if (sweep != nullptr)
    sweep(job.what, job.load.array.data, job.store.array.data, bounds, {address_of(state.init())});
  return sweep != nullptr;
}

}  // namespace

void execute(const cpu_call& call, const frontier_job& job) {
  const ieee_mode mode;
  if (job.is_last && job.what != emit::total) {
    if (job.accumulator == dtype_of<float> && try_line_sweep<float>(job)) return;
    if (job.accumulator == dtype_of<double> && try_line_sweep<double>(job)) return;
  }
  HWY_DYNAMIC_DISPATCH(scan)(call, job);
}

}  // namespace upsweep::detail
#endif

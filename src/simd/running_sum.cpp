// Sums of integers on one thread. Any grouping gives their bits, so they need no tree: a vector of sums is
// the vector before it, plus a sliding window of the items.

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "simd/targets.hpp"  // before any of Highway's headers
#include "upsweep/detail/abi/callback_job.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/running_sum.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "simd/step-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

/// Each lane's item, plus those before it that would fill a 128-bit block. Loads shift for free.
template <class T>
HWY_INLINE vector<T> block_windows(const T* items) {
  vector<T> windows = hn::LoadU(tag<T>(), items);
#pragma GCC unroll 4
  for (std::size_t back = 1; back < HWY_MIN(lanes<T>, 16 / sizeof(T)); ++back)
    windows = hn::Add(windows, hn::LoadU(tag<T>(), items - back));
  return windows;
}

/// Windows of a vector's width, from those of a block's width for this vector and for the one before it.
template <class V>
HWY_INLINE V whole_windows(V windows, [[maybe_unused]] V earlier) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (sizeof(V) == 32)
    return hn::Add(windows, hn::ConcatLowerUpper(hn::DFromV<V>(), windows, earlier));
#endif
  return windows;
}

/// Scans `count` items, which are whole vectors and at least one. Returns the last sum.
template <bool Exclusive, class T>
HWY_INLINE T sum_vectors(T init, const T* in, std::size_t count, T* out) {
  const tag<T> d;
  std::array<T, 2 * lanes<T>> padded{};
  hn::StoreU(hn::LoadU(d, in), d, padded.data() + lanes<T>);
  vector<T> windows = block_windows(padded.data() + lanes<T>);
  vector<T> earlier = hn::Zero(d);
  vector<T> sums = hn::Set(d, init);
  const auto results_at = [&](std::size_t i) HWY_ATTR {
    sums = hn::Add(sums, whole_windows(windows, earlier));
    earlier = windows;
    return Exclusive ? hn::Sub(sums, hn::LoadU(d, in + i)) : sums;
  };
  const std::size_t last = count - lanes<T>;
#pragma GCC unroll 4
  for (std::size_t i = 0; i != last; i += lanes<T>) {
    const vector<T> results = results_at(i);
    windows = block_windows(in + i + lanes<T>);  // first, since in place the store would overwrite some
    hn::StoreU(results, d, out + i);
  }
  hn::StoreU(results_at(last), d, out + last);
  hn::StoreU(sums, d, padded.data());
  return padded[lanes<T> - 1];
}

template <class T>
void sum_items(T sum, const T* in, std::size_t count, T* out, bool exclusive) {
  std::size_t i = count - count % lanes<T>;
  if (i != 0) sum = exclusive ? sum_vectors<true>(sum, in, i, out) : sum_vectors<false>(sum, in, i, out);
  for (; i != count; ++i) {
    const T before = std::exchange(sum, sum + in[i]);
    out[i] = exclusive ? before : sum;
  }
}

void sum_integers(const running_sum_job& job) {
  const auto as = [&]<class T>(T sum) HWY_ATTR {
    sum_items(sum, static_cast<const T*>(job.in), job.count, static_cast<T*>(job.out), job.is_exclusive);
  };
  job.item_bytes == 4 ? as(static_cast<std::uint32_t>(job.init)) : as(job.init);
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(sum_integers);

void execute(const cpu_call& /*call*/, const running_sum_job& job) {
  HWY_DYNAMIC_DISPATCH(sum_integers)(job);
}

}  // namespace upsweep::detail
#endif

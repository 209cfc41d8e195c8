// The arithmetic of one item of a selective scan. Every constant and the order of every operation here is
// part of the results that users store: docs/selective.md.
#pragma once

#include <cstdint>
#include <limits>

#include "upsweep/detail/core/elementary.hpp"
#include "upsweep/detail/core/log_add_exp.hpp"

namespace upsweep::detail {

/// The states' products with C are added as a chain within each *run* of so many, and two runs make a pair.
inline constexpr int run_states = 4;

/// A decay costs more than all the rest of a step. So it is a power of two, with a shorter series than exp's.
struct decay_series {
  /// 2^f for |f| up to 1/2, within 9.4e-8.
  static constexpr float terms[] = {
      // NOLINTNEXTLINE(modernize-use-std-numbers): it is fitted, and not ln 2
      1, 0x1.62e42ap-1F, 0x1.ebf9c2p-3F, 0x1.c6b6d8p-5F, 0x1.3ce8acp-7F, 0x1.5bda4p-10F};

  /// A sum with this is rounded to an integer, which it has in its low bits.
  static constexpr float rounder = 0x1.8p23F;

  /// Powers of two up to this far from 1 need no care.
  static constexpr float reach = 125;
};

/// An item of A, as the power of two of a step of 1. It stays finite, so that a step of 0 changes nothing.
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float rate_of(float a) {
  constexpr float most = 0x1.fffffep127F;
  const float rate = a * elementary_constants<float>::log2_e;
  return choose(rate > most, most, choose(rate < -most, -most, rate));
}

UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float magnitude_of(float x) { return __builtin_fabsf(x); }

/// Whether decay_of<false> serves a step, for any rate up to that magnitude.
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE bool is_within_reach(float step, float steepest) {
  return magnitude_of(step) * steepest <= decay_series::reach;
}

/// 2^(step * rate). Within reach, that is nine instructions.
template <bool TakesCare = true>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float decay_of(float step, float rate) {
  const float sum = rounded::fma(step, rate, decay_series::rounder);
  const float k = sum - decay_series::rounder;
  const float series = polynomial<decay_series>(rounded::fma(step, rate, -k));
  const auto decay = bits_as<float>(bits_as<std::uint32_t>(series) + (bits_as<std::uint32_t>(sum) << 23));
  if constexpr (!TakesCare) return decay;
  return choose(k < -decay_series::reach, 0.0F, choose(k <= 127, decay, k + float_format<float>::infinity));
}

/// log_add_exp(x, 0), without its branch.
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float softplus(float x) {
  return add_log1p_of_fraction(greater_or_nan(x, 0.0F), exp_of_gap(-magnitude_of(x)));
}

/// 1 / x for x from 1 to 2. On the GPU it is what nvcc makes of that division, less the branch for other x.
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float reciprocal_in_range(float x) {
#ifdef __CUDA_ARCH__
  float guess;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(x));
  return rounded::fma(guess, rounded::fma(-x, guess, 1.0F), guess);
#else
  return 1 / x;
#endif
}

UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float sigmoid(float x) {
  const float small = exp_of_gap(-magnitude_of(x));
  return choose(x < 0, small, 1.0F) * reciprocal_in_range(1 + small);
}

UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float gate_of(float z) { return z * sigmoid(z); }

UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float slope_of_gate(float z) {
  const float share = sigmoid(z);
  return share * rounded::fma(z, 1 - share, 1.0F);
}

/// Kernels pad their steps, states and channels with zeros. That can turn -0 into 0, or an infinity into NaN,
/// so every state and every sum that leaves a kernel has both done to it.
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float settled(float x) { return x + rounded::fma(x, 0.0F, 0.0F); }

/// y before its gate, from the sum over the states.
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float readout_of(float sum, float skip, float x) {
  return rounded::fma(skip, x, settled(sum));
}

}  // namespace upsweep::detail

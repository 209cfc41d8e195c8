// The instruction sets that the library is compiled for. Include it before any of Highway's headers.
#pragma once

// Vectors without a size cannot be members of a class. Where the compiler's flags ask for SVE, we use NEON.
#define UPSWEEP_SIZELESS_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

// Of the rest, every target but the baseline, a portable one, SSE4, AVX2, AVX-512 and NEON. The others would
// add nothing that our kernels use.
#define HWY_DISABLED_TARGETS  \
  (UPSWEEP_SIZELESS_TARGETS | \
   ~(HWY_BASELINE_TARGETS | HWY_SCALAR | HWY_EMU128 | HWY_SSE4 | HWY_AVX2 | HWY_AVX3 | HWY_NEON))

// Without this, Highway 1.0 refuses a baseline of Ice Lake or Zen 4, as -march=native gives there.
#ifndef HWY_WANT_AVX3_DL
#define HWY_WANT_AVX3_DL
#endif

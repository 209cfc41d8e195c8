// The instruction sets that the library is compiled for. Include it before any of Highway's headers.
#pragma once

// Every target but a portable one, SSE4, AVX2, AVX-512 and NEON. The others would add nothing that our
// kernels use, or have vectors without a size, which cannot be members of a class.
#define HWY_DISABLED_TARGETS \
  (~(HWY_SCALAR | HWY_EMU128 | HWY_SSE4 | HWY_AVX2 | HWY_AVX3 | HWY_NEON | HWY_BASELINE_TARGETS))

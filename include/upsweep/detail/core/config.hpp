// The language level, and compiler attributes. Every header comes here before it declares anything.
#pragma once

// An #error would be followed by thousands of others, but a missing file ends the compilation.
#if __cplusplus < 202002L
#include "upsweep needs C++20. Compile with -std=c++20, or link the CMake target upsweep::upsweep"
#endif

#ifdef __CUDACC__
#define UPSWEEP_HOST_DEVICE __host__ __device__
#define UPSWEEP_DEVICE __device__ __forceinline__
#else
#define UPSWEEP_HOST_DEVICE
#endif

#ifdef __CUDACC_RTC__
#define UPSWEEP_API
#else
#define UPSWEEP_API __attribute__((visibility("default")))
#endif

#define UPSWEEP_NOINLINE [[gnu::noinline]]

// With a sanitizer's checks in every inlined copy, a file would compile for minutes.
#ifdef UPSWEEP_SANITIZED
#define UPSWEEP_INLINE inline
#else
#define UPSWEEP_INLINE inline __attribute__((always_inline))
#endif

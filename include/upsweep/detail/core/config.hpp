// Compiler attributes.
#pragma once

#ifdef __CUDACC__
#define UPSWEEP_HOST_DEVICE __host__ __device__
#define UPSWEEP_DEVICE __device__ __forceinline__
#else
#define UPSWEEP_HOST_DEVICE
#endif

#define UPSWEEP_API __attribute__((visibility("default")))
#define UPSWEEP_NOINLINE [[gnu::noinline]]

// With a sanitizer's checks in every inlined copy, a file would compile for minutes.
#ifdef UPSWEEP_SANITIZED
#define UPSWEEP_INLINE inline
#else
#define UPSWEEP_INLINE inline __attribute__((always_inline))
#endif

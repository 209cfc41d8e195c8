// The hardware's prefetcher stops at the end of each page, and rests while a core computes.
#pragma once

#include <cstddef>

#include "upsweep/core/config.hpp"
#include "upsweep/cpu/tuning.hpp"

namespace upsweep::detail {

/// Fetches into L2 the run that lies a fixed distance past this one, or before it, even beyond the array.
UPSWEEP_INLINE void prefetch_ahead(const volatile void* run, std::size_t bytes,
                                   std::ptrdiff_t direction = 1) {
  const auto* from = static_cast<const std::byte*>(const_cast<const void*>(run)) +
                     direction * std::ptrdiff_t{cpu_tuning::prefetch_bytes};
#ifndef __NVCC__
#pragma GCC unroll 4
#endif
  for (std::size_t i = 0; i < bytes; i += 64) __builtin_prefetch(from + i, 0, 2);
}

}  // namespace upsweep::detail

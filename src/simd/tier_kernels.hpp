// The functions of detail/cpu/tiers.hpp for each built-in, which are all the arithmetic of a panel.
#pragma once

#include <cstddef>

#include "upsweep/detail/abi/map_reduce_job.hpp"
#include "upsweep/detail/cpu/tiers.hpp"

namespace upsweep::detail {

template <class T>
struct tier_kernels {
  void (*join)(const T* earlier, T* to, std::size_t width);
  void (*sweep_up)(const tier<T>& rows);
  void (*sweep_down)(const tier<T>& rows);
};

// Each returns the tier_kernels of the kernel's type, for the best instruction set.
const void* find_tier_kernels(opcode op, dtype accumulator);
const void* find_tier_kernels(map_reduce kind, dtype accumulator);

}  // namespace upsweep::detail

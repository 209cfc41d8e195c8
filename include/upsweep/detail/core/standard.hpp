// The standard library, as far as kernels use it. Headers that kernels include get it from here alone, since
// NVRTC has none of the host's headers. There, CUDA's own libcu++ stands in.
#pragma once

#include "upsweep/detail/core/config.hpp"

// IWYU pragma: begin_exports
#ifdef __CUDACC_RTC__
#include <cuda/std/array>
#include <cuda/std/bit>
#include <cuda/std/complex>
#include <cuda/std/concepts>
#include <cuda/std/cstddef>
#include <cuda/std/cstdint>
#include <cuda/std/functional>
#include <cuda/std/iterator>
#include <cuda/std/limits>
#include <cuda/std/type_traits>
#include <cuda/std/utility>

namespace upsweep {
namespace std = ::cuda::std;
}
#else
#include <array>
#include <bit>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <iterator>
#include <limits>
#include <type_traits>
#include <utility>
#endif
// IWYU pragma: end_exports

namespace upsweep::detail {

/// std::min and std::max, which kernels may not call, and whose header libcu++ lacks.
template <class T, std::same_as<T>... Rest>
UPSWEEP_HOST_DEVICE constexpr T least_of(T least, Rest... rest) {
  ((least = rest < least ? rest : least), ...);
  return least;
}

template <class T, std::same_as<T>... Rest>
UPSWEEP_HOST_DEVICE constexpr T greatest_of(T greatest, Rest... rest) {
  ((greatest = greatest < rest ? rest : greatest), ...);
  return greatest;
}

}  // namespace upsweep::detail

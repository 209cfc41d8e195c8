// Values as their bits.
#pragma once

#include "upsweep/detail/core/standard.hpp"

namespace upsweep::detail {

/// The unsigned integer of T's size.
template <class T>
using unsigned_like_t =
    std::conditional_t<sizeof(T) <= 2, std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>,
                       std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

/// std::bit_cast, which kernels may not call.
template <class To, class From>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE To bits_as(const From& from) {
  return __builtin_bit_cast(To, from);
}

/// `condition ? a : b` by masks. Compilers turn a chain of the plain form into branches, and then cannot
/// vectorise it.
template <class T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T choose(bool condition, T a, T b) {
  using bits = unsigned_like_t<T>;
  const bits mask = condition ? ~bits{0} : 0;
  return bits_as<T>((bits_as<bits>(a) & mask) | (bits_as<bits>(b) & ~mask));
}

}  // namespace upsweep::detail

// Items of any trivially copyable type move as *words*: unsigned integers of a size that suits them.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "upsweep/detail/core/builtins.hpp"

namespace upsweep::detail {

inline unsigned widest_word(std::size_t item_bytes, const void* from, const void* to) {
  return 1U << std::countr_zero(item_bytes | reinterpret_cast<std::uintptr_t>(from) |
                                reinterpret_cast<std::uintptr_t>(to) | 8U);
}

/// Calls f(std::type_identity<Word>{}).
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <class F>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE void visit_word(std::size_t bytes, F f) {
  type_list<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>::visit(bytes / 2 - bytes / 8, f);
}

}  // namespace upsweep::detail

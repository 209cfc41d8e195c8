// A list of types, which gives each a number.
#pragma once

#include "upsweep/detail/core/standard.hpp"

namespace upsweep::detail {

template <class... Ts>
struct type_list {
  static constexpr std::size_t size = sizeof...(Ts);

  /// The position of T, or `size` if it is not listed.
  template <class T>
  static constexpr std::size_t index_of = [] {
    std::size_t index = 0;
    (void)((std::is_same_v<T, Ts> || (++index, false)) || ...);
    return index;
  }();

  template <class T>
  static constexpr bool contains = index_of<T> < size;

  /// Calls f(std::type_identity<T>{}) for the type at a position known only at run time.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
  template <class Index, class F>
  UPSWEEP_HOST_DEVICE static UPSWEEP_INLINE void visit(Index index, F f) {
    std::size_t position = 0;
    (void)((position++ == static_cast<std::size_t>(index) && (f(std::type_identity<Ts>{}), true)) || ...);
  }
};

}  // namespace upsweep::detail

// Rules that mark items, as the heads of segments or as the ones to keep. rule(index) reads `items` itself,
// and rule.test takes what has been read.
#pragma once

#include "upsweep/detail/core/numbers.hpp"
#include "upsweep/detail/core/standard.hpp"

#ifdef __NVCC__
#define UPSWEEP_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define UPSWEEP_EITHER_SIDE
#endif

namespace upsweep::detail {

struct non_zero {
  UPSWEEP_EITHER_SIDE
  template <class Flag>
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE bool operator()(const Flag& flag) const {
    if constexpr (complex_number<Flag>) {
      const auto [real, imaginary] = convert<twin<double>>(flag);
      return real != 0 || imaginary != 0;
    } else {
      return detail::as<bool>(flag);
    }
  }
};

struct same_key {
  UPSWEEP_EITHER_SIDE
  template <class Key>
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE bool operator()(const Key& a, const Key& b) const {
    return a == b;
  }
};

template <class Key, class Equal>
auto native_equality(Equal equal) {
  if constexpr (one_of<Equal, std::equal_to<>, std::equal_to<Key>>) {
    return same_key{};
  } else {
    return equal;
  }
}

template <class Iterator, class Test = non_zero>
struct passes {
  static constexpr bool is_by_keys = false;

  UPSWEEP_EITHER_SIDE
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE bool operator()(std::int64_t item) const {
    return static_cast<bool>(test(items[item]));
  }

  Iterator items;
  mutable Test test{};  // the standard's algorithms allow a call operator that is not const
};

/// It is never asked about the first item.
template <class Iterator, class Test = same_key>
struct key_head {
  static constexpr bool is_by_keys = true;

  UPSWEEP_EITHER_SIDE
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE bool operator()(std::int64_t item) const {
    return !test(items[item - 1], items[item]);
  }

  Iterator items;
  mutable Test test{};
};

}  // namespace upsweep::detail

#undef UPSWEEP_EITHER_SIDE

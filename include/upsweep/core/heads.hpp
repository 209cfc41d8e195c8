// Whether an item, other than the first, is the head of a segment.
#pragma once

#include <cstdint>

#include "upsweep/core/config.hpp"

namespace upsweep::detail {

template <class Iterator>
struct flagged_head {
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE bool operator()(std::int64_t item) const {
    return static_cast<bool>(flags[item]);
  }

  Iterator flags;
};

struct same_key {
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
  template <class Key>
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE bool operator()(const Key& a, const Key& b) const {
    return a == b;
  }
};

template <class Iterator, class Equal = same_key>
struct key_head {
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE bool operator()(std::int64_t item) const {
    return !equal(keys[item - 1], keys[item]);
  }

  Iterator keys;
  Equal equal{};
};

}  // namespace upsweep::detail

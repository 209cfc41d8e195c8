#pragma once
#include <algorithm>
#include <cstdint>
#include "/tmp/w/knob.h"
#include "upsweep/detail/core/layout.hpp"

namespace upsweep::detail::selective_tuning {

inline std::int64_t slab_windows(std::int64_t windows, std::int64_t slices, std::int64_t task_bytes,
                                 std::int64_t state_steps, std::int64_t at_once) {
  const std::int64_t budget =
      std::min<std::int64_t>(state_steps * knob("SLAB16", 3) / 16, knob("SLABMAX", 384) << 20);
  const std::int64_t waves = std::max<std::int64_t>(budget / task_bytes / at_once, 1);
  return std::clamp<std::int64_t>(waves * at_once / slices, 1, std::max<std::int64_t>(windows, 1));
}

}  // namespace upsweep::detail::selective_tuning

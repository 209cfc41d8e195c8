// Which passes of a long sort run, and between which arrays. The kernels decide both, since only they see
// the keys and the host must not wait for them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "upsweep/detail/core/config.hpp"

namespace upsweep::detail {

/// A pass among those that run.
struct leg {
  unsigned index;
  unsigned count;  // 0 if this one does not
};

/// A pass by a digit that is the same throughout each row would only copy, so it is left out. Byte p of
/// `varies` tells whether that of pass p differs somewhere.
UPSWEEP_DEVICE leg leg_of(unsigned pass, unsigned passes, std::uint64_t varies, bool is_in_place) {
  unsigned runs = varies == 0 ? 1 : 0;
  for (unsigned p = 0; p < passes; ++p) runs |= (static_cast<unsigned>(varies >> 8 * p) & 1U) << p;
  // The host has chosen where an array in place starts from, for an odd or an even number of passes.
  if (is_in_place && (__popc(runs) ^ passes) % 2 != 0) runs |= runs + 1;
  const unsigned count = __popc(runs);
  return {static_cast<unsigned>(__popc(runs & ((1U << pass) - 1))), (runs >> pass & 1U) != 0 ? count : 0};
}

/// An array on its way from pass to pass. It alternates between the output and a spare, so as to end in the
/// output.
struct relay {
  [[nodiscard]] UPSWEEP_DEVICE const std::byte* source(leg own) const {
    return own.index != 0 ? target({own.index - 1, own.count}) : input;
  }

  [[nodiscard]] UPSWEEP_DEVICE std::byte* target(leg own) const {
    if ((own.count - own.index) % 2 == 0) return spare;
    return output != nullptr || own.index + 1 == own.count ? output : stand_in;
  }

  const std::byte* input;
  std::byte* output;
  std::byte* spare;
  std::byte* stand_in;  // for an output that the caller does not want
};

}  // namespace upsweep::detail

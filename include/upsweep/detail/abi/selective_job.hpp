// The selective scan of Mamba, its decoding step, and its backward pass. upsweep/selective_scan.hpp has the
// shapes.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

inline constexpr int most_selective_states = 256;

/// The shapes of Mamba-1, with a decay for each state of each channel, or of Mamba-2, with one for each head.
enum class selective_form : std::uint8_t { channels, heads };

/// A layer's inputs, or their gradients. The last four may be absent, and so may any gradient.
struct selective_arrays {
  any_array x;
  any_array dt;
  any_array a;
  any_array b;
  any_array c;
  any_array d;
  any_array z;
  any_array bias;
  any_array initial;
};

struct selective_job {
  selective_form form;
  selective_arrays in;
  bool has_softplus;
  any_array offsets;
  any_array y;
  any_array last;
};

/// `in.initial` is the cache, which it updates. The rank of that gives the form.
struct selective_step_job {
  selective_arrays in;
  bool has_softplus;
  any_array slots;
  any_array y;
};

/// `pass` is the forward one, but that its y and last hold their gradients.
struct selective_adjoint_job {
  selective_job pass;
  selective_arrays gradients;
};

/// Throws std::invalid_argument if slots on the host repeat, or lie outside the cache.
UPSWEEP_API void require_slots(const char* function, const any_array& slots, std::int64_t cache_size);

UPSWEEP_API void execute(const call_site& where, const selective_job& job);
UPSWEEP_API void execute(const call_site& where, const selective_step_job& job);
UPSWEEP_API void execute(const call_site& where, const selective_adjoint_job& job);

}  // namespace upsweep::detail

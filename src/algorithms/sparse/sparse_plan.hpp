// The jobs on offsets, once their arguments have been checked.
#pragma once

#include <cstdint>
#include <limits>

#include "upsweep/detail/abi/sparse_job.hpp"

namespace upsweep::detail {

/// Offsets stay below 2^63 whatever their type.
inline std::uint64_t greatest_offset(const any_array& offsets) {
  if (offsets.item_bytes == 8) return std::numeric_limits<std::int64_t>::max();
  return std::numeric_limits<std::uint32_t>::max() >> (offsets.type == dtype_of<std::int32_t> ? 1 : 0);
}

/// Returns the number of segments. Throws std::invalid_argument if there is no offset.
std::int64_t require_segments(const char* function, const any_array& offsets);

void perform(const cpu_call& call, const offsets_job& job);
void perform(const gpu_call& call, const offsets_job& job);
void perform(const cpu_call& call, const pack_job& job);
void perform(const gpu_call& call, const pack_job& job);
void perform(const cpu_call& call, const expand_job& job);
void perform(const gpu_call& call, const expand_job& job);
void perform(const cpu_call& call, const csr_job& job);
void perform(const gpu_call& call, const csr_job& job);

}  // namespace upsweep::detail

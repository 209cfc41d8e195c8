// The constants of searchsorted. None changes a result.
#pragma once

#include <cstdint>

namespace upsweep::detail::cpu_tuning {

/// Searches that take each step together. Their misses of the cache overlap, up to about as many as a core
/// can have in flight.
inline constexpr std::int64_t search_batch = 64;

}  // namespace upsweep::detail::cpu_tuning

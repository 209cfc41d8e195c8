// Scans and reductions with two results.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"
#include "upsweep/view.hpp"

namespace upsweep::detail {

enum class map_reduce : std::uint8_t { indexed_minimum, indexed_maximum, range, moments };

/// What sums are computed in: 64 bits for integers, and at least a float otherwise.
template <class Item>
using sum_t = std::conditional_t<!std::is_integral_v<Item>, half_as_float_t<Item>,
                                 std::conditional_t<std::is_signed_v<Item>, std::int64_t, std::uint64_t>>;

struct map_reduce_job {
  any_array in;
  any_array first;
  any_array second;
  map_reduce kind;
  emit what;
  axis along;
  bool needs_first = true;  // if not, it may be left unwritten, and `second` must be dense
};

UPSWEEP_API void execute(const call_site& where, const map_reduce_job& job);

}  // namespace upsweep::detail

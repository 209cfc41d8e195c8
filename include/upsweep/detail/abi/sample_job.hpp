// One draw from each row of logits in C order.
#pragma once

#include <cstdint>
#include <limits>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

/// A number for each row, or if that array is absent, one for all.
template <class T>
struct row_option {
  T for_all;
  any_array for_each{};
};

inline constexpr std::int64_t no_top_k = std::numeric_limits<std::int64_t>::max();

struct sample_job {
  any_array logits;
  any_array uniforms;
  any_array tokens;
  row_option<float> temperature;
  row_option<std::int64_t> top_k;
  row_option<float> top_p;
  row_option<float> min_p;
  bool reports_faults = true;  // otherwise a bad row shows only by its token, which is -1 either way
};

UPSWEEP_API void execute(const call_site& where, const sample_job& job);

}  // namespace upsweep::detail

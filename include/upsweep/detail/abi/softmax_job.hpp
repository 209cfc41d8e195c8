// Softmax and its logarithms, along an axis of arrays in C order.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

enum class softmax_form : std::uint8_t { probabilities, logarithms, log_sum };

struct softmax_job {
  any_array in;
  any_array out;
  int along;
  softmax_form form;
};

UPSWEEP_API void execute(const call_site& where, const softmax_job& job);

}  // namespace upsweep::detail

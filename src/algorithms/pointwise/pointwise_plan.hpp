// A formula whose operands have been checked.
#pragma once

#include <array>
#include <cstdint>

#include "algorithms/pointwise/formulas.hpp"
#include "upsweep/detail/core/layout.hpp"

namespace upsweep::detail {

/// The dimensions are merged where this operand allows it, and the last comes first. A contiguous one has
/// one.
struct pointwise_operand {
  any_input array;
  int rank = 0;
  std::int64_t extents[most_dimensions]{};
  std::int64_t strides[most_dimensions]{};
};

struct pointwise_plan {
  formula what;
  dtype accumulator;
  std::array<pointwise_operand, 3> operands;
  any_output out;
  std::int64_t size;
};

void perform(const cpu_call& call, const pointwise_plan& job);
void perform(const gpu_call& call, const pointwise_plan& job);

}  // namespace upsweep::detail

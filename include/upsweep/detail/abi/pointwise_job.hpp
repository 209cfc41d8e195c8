// The arithmetic of gradients, item by item. A framework's own would not do: its compiler fuses a product
// with a sum, and its exp, its division and its subnormals differ between devices.
#pragma once

#include <array>
#include <cstdint>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

/// Each operation is rounded on its own. The last two are of real numbers only.
enum class formula : std::uint8_t {
  sum,          // x + y
  product,      // x * y
  product_sum,  // x * y + z
  sum_product,  // (x + y) * z
  quotient,     // x / y
  share         // exp(x - y), but 0 wherever x is -inf
};

/// The operands have the shape of `out`, which is contiguous. Its type gives the accumulator.
struct pointwise_job {
  formula what;
  std::array<any_array, 3> operands;
  any_array out;
};

UPSWEEP_API void execute(const call_site& where, const pointwise_job& job);

}  // namespace upsweep::detail

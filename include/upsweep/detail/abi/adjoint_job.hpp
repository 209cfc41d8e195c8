// The backward pass of the linear recurrence. It is another recurrence, which runs the other way:
//
//     g[t] = a[t + 1] * g[t + 1] + b[t]        products[t] = g[t] * h[t - 1]
//
// If b is the gradient of h, then g is that of the forward pass's b, and the products are that of a.
#pragma once

#include "upsweep/detail/abi/recurrence_job.hpp"

namespace upsweep::detail {

/// `pass` is the forward one, but that its b is the gradient, and its h receives g. At the first step of a
/// sequence, the product is with the initial state, or else 0.
struct adjoint_job {
  recurrence_job pass;

  // These two may be absent. They have the type of g, and all three are contiguous.
  any_array h;
  any_array products;
};

UPSWEEP_API void execute(const call_site& where, const adjoint_job& job);

}  // namespace upsweep::detail

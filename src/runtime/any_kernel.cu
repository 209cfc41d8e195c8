#include "runtime/any_kernel.hpp"

namespace upsweep::detail {

__global__ void empty_kernel() {}

const void* any_kernel() { return reinterpret_cast<const void*>(empty_kernel); }

}  // namespace upsweep::detail

// What the runtime's other files need of devices.cpp.
#pragma once

#include "upsweep/policy.hpp"

namespace upsweep::detail {

/// A stream of the current GPU that waits for no other, not even the default one.
gpu_stream side_stream(const char* function);

}  // namespace upsweep::detail

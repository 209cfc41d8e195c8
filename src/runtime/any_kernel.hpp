// A kernel that does nothing. All are compiled for the same GPUs, so if it loads, the others will.
#pragma once

namespace upsweep::detail {

const void* any_kernel();

}  // namespace upsweep::detail

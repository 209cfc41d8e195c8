// Whether arrays of any strides share memory. Each throws std::invalid_argument unless what its name says is
// so, and passes an array that is absent.
#pragma once

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

void check_apart(const char* function, const any_array& output, const any_array& other);
void check_same_or_apart(const char* function, const any_array& output, const any_array& input);
void check_distinct_items(const char* function, const any_array& output);

}  // namespace upsweep::detail

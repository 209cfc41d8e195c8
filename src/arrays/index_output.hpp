// An output of indices, whose width is known at run time.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {

class index_output {
 public:
  /// Throws std::invalid_argument unless the array is of integers of 32 or 64 bits that can hold `greatest`.
  index_output(const char* function, const any_array& array, std::int64_t greatest)
      : data_(array.data), is_wide_(holds<std::int64_t>(array.type)) {
    if (!is_wide_ && !holds<std::int32_t>(array.type))
      fail(function, "%s must hold integers of 32 or 64 bits", array.name);
    if (!is_wide_ && greatest > (array.type == dtype_of<std::int32_t> ? INT32_MAX : std::int64_t{UINT32_MAX}))
      fail(function, "%s has 32 bits, too few for the index %lld", array.name,
           static_cast<long long>(greatest));
  }

  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE void store(std::int64_t place, std::int64_t index) const {
    if (is_wide_) {
      static_cast<std::int64_t*>(data_)[place] = index;
    } else {
      static_cast<std::int32_t*>(data_)[place] = static_cast<std::int32_t>(index);
    }
  }

 private:
  void* data_;
  bool is_wide_;
};

}  // namespace upsweep::detail

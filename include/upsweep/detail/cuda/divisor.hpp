// A GPU has no instruction to divide integers.
#pragma once

#include "upsweep/detail/core/standard.hpp"

namespace upsweep::detail {

/// Divides numbers below 2^31 by a multiplication.
class divisor {
 public:
  divisor() = default;  // of 1
  explicit divisor(std::int64_t value)
      : value_(static_cast<unsigned>(value)),
        shift_(31 + static_cast<unsigned>(std::bit_width(value_ - 1))),
        factor_(static_cast<unsigned>(((std::uint64_t{1} << shift_) - 1) / value_ + 1)) {}

  // NOLINTNEXTLINE(google-explicit-constructor): it is that number
  UPSWEEP_HOST_DEVICE operator unsigned() const { return value_; }

  friend UPSWEEP_HOST_DEVICE unsigned operator/(unsigned number, const divisor& by) {
    return static_cast<unsigned>(std::uint64_t{number} * by.factor_ >> by.shift_);
  }
  friend UPSWEEP_HOST_DEVICE unsigned operator%(unsigned number, const divisor& by) {
    return number - number / by * by.value_;
  }

 private:
  unsigned value_ = 1;
  unsigned shift_ = 0;
  unsigned factor_ = 1;
};

}  // namespace upsweep::detail

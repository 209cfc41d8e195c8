// Errors in the data, which an asynchronous GPU call cannot throw.
#pragma once

#include <cstdint>

#include "upsweep/core/config.hpp"

namespace upsweep {
namespace detail {

enum class fault : std::uint8_t { offset_outside = 1, offset_decreases, empty_segment, short_output };

/// Throws std::invalid_argument. `index` is where the fault lies, or for a short output, the items needed.
[[noreturn]] UPSWEEP_API void report(const char* function, fault kind, std::uint64_t index);

}  // namespace detail

/// A word in memory that the GPU can write, where calls under gpu{}.status(word) record bad data.
/// It starts as zero bytes, and calls never clear it. Of several faults it keeps the one at the least index.
class gpu_status {
 public:
  [[nodiscard]] bool ok() const { return word_ == 0; }

  /// Throws the std::invalid_argument that a CPU policy would have, unless ok().
  void check() const {
    if (!ok()) detail::report("gpu_status", static_cast<detail::fault>(~word_ & 0xFF), ~word_ >> 8);
  }

 private:
  std::uint64_t word_ = 0;  // ~(index << 8 | fault), so that an atomic maximum keeps the first
};

}  // namespace upsweep

// A quantisation whose arguments have been checked. It has at least one group.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/quantize_job.hpp"

namespace upsweep::detail {

/// Rows of values, each cut into groups that share a scale. A *unit* is the values of one byte of codes.
struct code_layout {
  [[nodiscard]] UPSWEEP_HOST_DEVICE std::int64_t units(std::int64_t values) const {
    return bits == 8 ? values : (values + 1) / 2;
  }

  std::int64_t rows;
  std::int64_t length;
  std::int64_t group_size;  // from 1 to the length, or 1 if that is 0
  std::int64_t row_groups;
  int bits;
};

struct quantize_plan : quantize_job {
  code_layout layout;
};

void perform(const cpu_call& call, const quantize_plan& job);
void perform(const gpu_call& call, const quantize_plan& job);

}  // namespace upsweep::detail

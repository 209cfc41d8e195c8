// The entry points for softmax and quantisation.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

enum class softmax_form : std::uint8_t { probabilities, logarithms, log_sum };

struct softmax_job {
  dense_array in;
  dense_array out;
  dense_axis shape;
  softmax_form form;
};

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

struct quantize_job {
  dense_array values;
  dense_array codes;
  dense_array scales;
  dense_array zero_points;  // absent if the codes are symmetric
  code_layout layout;
  bool is_inverse;
};

/// Throws std::invalid_argument unless the options are valid and the shapes suit them.
UPSWEEP_API code_layout plan_codes(const char* function, int bits, std::int64_t group_size,
                                   const strided_shape& values, const strided_shape& codes,
                                   const strided_shape& scales);

UPSWEEP_API void execute(const cpu_call& call, const softmax_job& job);
UPSWEEP_API void execute(const gpu_call& call, const softmax_job& job);
UPSWEEP_API void execute(const cpu_call& call, const quantize_job& job);
UPSWEEP_API void execute(const gpu_call& call, const quantize_job& job);

}  // namespace upsweep::detail

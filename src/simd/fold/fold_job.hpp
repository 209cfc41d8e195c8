// A reduction of lines as the fold kernels see it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "runtime/passes.hpp"
#include "simd/fold/fold_kernels.hpp"

namespace upsweep::detail {

struct fold_job {
  [[nodiscard]] bool is_exact() const { return kind > fold_kind::real_product; }

  const line_job& lines;
  const builtin_operands& operands;
  fold_kind kind;
  fold_keys keys;
  const fold_kernels& kernels;

  /// As a total: the bits of a real accumulator, a sum, or a key.
  std::optional<std::int64_t> init;
};

/// Does the job unless its layout does not suit the kernels, and says whether it did.
bool fold_lines(const fold_job& job, int threads);

}  // namespace upsweep::detail

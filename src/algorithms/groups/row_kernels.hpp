// A built-in operator on whole rows of accumulators, item by item.
#pragma once

#include <array>
#include <cstddef>

#include "upsweep/detail/core/builtins.hpp"

namespace upsweep::detail {

/// An output may be one of the inputs.
struct row_kernels {
  using four_rows = std::array<const void*, 4>;

  void (*join)(const void* earlier, const void* later, void* to, std::size_t width);
  void (*fold_four)(const four_rows& rows, void* total, std::size_t width);

  /// Also writes the prefixes after one, two and three of the rows.
  void (*scan_four)(const four_rows& rows, const void* before, const std::array<void*, 3>& prefixes,
                    void* total, std::size_t width);
};

/// For the best instruction set.
row_kernels find_row_kernels(opcode op, dtype accumulator);

}  // namespace upsweep::detail

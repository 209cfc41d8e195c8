// Scans and real recurrences in vectors that run across their lines. A *state* is the prefix of a scan, or
// the h of a recurrence, and has 4 or 8 bytes.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "upsweep/detail/core/builtins.hpp"

namespace upsweep::detail {

inline constexpr std::ptrdiff_t column_vector_bytes = 32;

/// What a step of an operand holds. Halves are for states of float, and the rest for the input of 64-bit
/// integers.
enum class row_kind : std::uint8_t {
  dense,   // a state's type for each column
  shared,  // one for all
  float16s,
  bfloat16s,
  bools,
  uint8s,
  int32s
};

/// An array as a kernel reads or writes it. The distances are in bytes.
struct column_operand {
  std::byte* data = nullptr;
  row_kind kind = row_kind::dense;
  std::ptrdiff_t slab_pitch = 0;
  std::ptrdiff_t step_pitch = 0;
  std::ptrdiff_t ahead = 0;  // to what is prefetched
  bool is_in_order = false;  // as in fold_prefetch
};

/// Some steps of some slabs, each of which has so many columns.
struct column_box {
  std::ptrdiff_t slabs;
  std::ptrdiff_t steps;
  std::ptrdiff_t columns;
};

/// Columns that fill no vector are read and written as though they did, so each row spills into the next. Of
/// more columns, the last vector overlaps the one before it.
struct column_pass {
  static std::ptrdiff_t frontier_bytes(std::int64_t steps, std::ptrdiff_t row_bytes) {
    return 3 * static_cast<std::ptrdiff_t>(std::bit_width(static_cast<std::uint64_t>(steps))) *
           (row_bytes / 64 + 1) * 64;
  }

  column_box box;
  column_operand first;    // a scan's items, or a
  column_operand second;   // b
  column_operand out;      // it may be an input only if the columns are whole vectors
  column_operand initial;  // the states before step 0; a scan has some
  std::uint64_t position;  // the steps that the frontier has taken; unless there is one slab, none
  std::byte* frontier;
  bool is_exclusive = false;

  /// If this has data, `out` is not written. With a power of two of steps in all, this gets their total: a
  /// step for each input.
  column_operand totals{};

  const void* nan_stand_in = nullptr;  // if not null, the state that a scan takes for an item that is NaN
};

using column_kernel = void (*)(const column_pass& pass);

/// Those of simd/transpose-inl.hpp, for states of one size.
struct transposers {
  void (*to_columns)(const void* rows, std::ptrdiff_t count, std::ptrdiff_t length, void* columns,
                     std::ptrdiff_t pitch);
  void (*to_rows)(const void* columns, std::ptrdiff_t pitch, void* rows, std::ptrdiff_t count,
                  std::ptrdiff_t length);
  void (*tile)(const void* from, std::ptrdiff_t rows, std::ptrdiff_t columns, void* to, const void* later);
};

// Each is for the best instruction set, and null if there is no such kernel.
column_kernel find_scan_columns(opcode op, dtype accumulator);
column_kernel find_recurrence_columns(dtype accumulator);
transposers find_transposers(std::size_t state_bytes);

}  // namespace upsweep::detail

// One instruction of a program over many lanes.
#pragma once

#include <cstddef>

#include "algorithms/program/program_code.hpp"

namespace upsweep::detail {

/// A loop takes whole groups of lanes, so it needs no tail.
inline constexpr std::ptrdiff_t group_lanes = 16;

using instruction_loop = void (*)(const void* x, const void* y, const void* z, void* result,
                                  std::ptrdiff_t groups);

/// For the best instruction set. Null if the operation does not take those types.
instruction_loop find_instruction_loop(const instruction& what);

/// Moves the numbers of `count` items between one run, where they lie item by item, and a row for each, which
/// are `pitch` numbers apart.
struct item_movers {
  void (*split)(const void* run, void* rows, std::ptrdiff_t pitch, std::ptrdiff_t count);
  void (*join)(const void* rows, std::ptrdiff_t pitch, void* run, std::ptrdiff_t count);
};

/// For numbers of 4 or 8 bytes. They are null if an item has more than four.
item_movers find_item_movers(std::size_t number_bytes, int numbers);

}  // namespace upsweep::detail

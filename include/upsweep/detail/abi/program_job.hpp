// A scan whose operator is known only at run time, as a straight-line *program*. Python traces one from a
// user's function. The CPU interprets it, and the GPU has it compiled.
//
// The values of the tree are *states*, each a few numbers. A program has four routines:
//   start    an item of the inputs -> the state before its line; it may be empty
//   lift     an item of the inputs -> a state
//   combine  an earlier and a later state -> a state
//   finish   an item of the inputs, and its prefix -> an item of the outputs
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

/// Returns a cubin of program_kernel for the code, given the source of its tiling and a number such as 90.
/// With `afresh`, the driver has refused the last answer.
using program_compiler = std::string (*)(const char* function, std::span<const std::byte> code,
                                         std::string_view tiling, int architecture, bool afresh);

/// All arrays are contiguous. Their first `rank` dimensions count the items, and any others the numbers of an
/// item. An input may have extents of 1 before the axis, along it or after it, but for all of that part.
struct program_job {
  std::span<const std::byte> code;       // see program_code.hpp
  std::span<const std::byte> constants;  // 8 bytes each; a narrower one is there twice
  std::span<const any_array> inputs;
  std::span<const any_array> outputs;
  any_array offsets;  // if present, they cut every line into segments
  int rank;
  int axis;
  bool reverse;
  emit what;
  program_compiler compile;
};

UPSWEEP_API void execute(const call_site& where, const program_job& job);

}  // namespace upsweep::detail

// The code of a program, as python/upsweep/_associative/program.py writes it: integers of 32 bits, which are
// a header, the arrays, the types of the state and of the constants, and each routine's instructions.
//
// An instruction names its operands and its result by *register*. These are numbered in this order:
//   | the inputs' numbers | is_first, is_last | earlier | later | results | constants | temporaries |
// The two flags tell of the item's place in its line. `finish` finds its prefix in `earlier`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "upsweep/detail/core/builtins.hpp"

namespace upsweep::detail {

/// The functions of program_operations.hpp.
enum class operation : std::int32_t {  // NOLINT(performance-enum-size): it is a word of the code
  copy,
  convert,
  select,
  add,
  subtract,
  multiply,
  divide,
  minimum,
  maximum,
  less,
  less_equal,
  equal,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
  negate,
  absolute,
  sqrt,
  exp,
  log,
  log1p,
  log_add_exp,
};

struct instruction {
  operation what;
  std::int32_t result_type;   // a dtype
  std::int32_t operand_type;  // that of the last operand
  std::int32_t result;
  std::array<std::int32_t, 3> operands;  // the last is repeated, if there are fewer
};

/// What the program takes an array's item for. A complex number is two real ones.
struct item_format {
  [[nodiscard]] dtype type() const { return static_cast<dtype>(type_code); }
  [[nodiscard]] std::int64_t bytes() const { return numbers * static_cast<std::int64_t>(size_of(type())); }

  std::int32_t type_code;
  std::int32_t numbers;
};

enum routine : std::uint8_t { start_routine, lift_routine, combine_routine, finish_routine, routine_count };

class program_code {
 public:
  /// Throws std::invalid_argument if it is cut short, or names a type or a register that does not exist.
  program_code(const char* function, std::span<const std::byte> code);

  /// Whether the routine reads one of so many registers.
  [[nodiscard]] bool reads(routine which, int first, int count) const;

  [[nodiscard]] int state_numbers() const { return static_cast<int>(state.size()); }

  std::vector<item_format> inputs;
  std::vector<item_format> outputs;
  std::vector<dtype> state;
  std::array<std::vector<instruction>, routine_count> routines;

  // The first register of each kind, and the end of the last.
  int flags = 0;
  int earlier;
  int later;
  int results;
  int constants;
  int temporaries;
  int registers;
};

}  // namespace upsweep::detail

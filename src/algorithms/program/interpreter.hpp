// Runs the routines of a program on the CPU. A register is a row of *lanes*, and an instruction is a loop
// over them, so the cost of its dispatch is shared.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "algorithms/program/instruction_loops.hpp"
#include "algorithms/program/program_plan.hpp"
#include "upsweep/detail/core/layout.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {

inline std::int64_t in_whole_groups(std::int64_t lanes) {
  return divide_up(lanes, group_lanes) * group_lanes;
}

/// Zeroed memory for some rows of lanes. A loop may start at any lane, so each row has a group to spare.
class lane_rows {
 public:
  lane_rows() = default;
  lane_rows(std::int64_t rows, std::int64_t lanes, std::int64_t number_bytes)
      : pitch_((in_whole_groups(lanes) + group_lanes) * number_bytes),
        memory_(static_cast<std::size_t>(rows * pitch_) / sizeof(cache_line)) {}

  [[nodiscard]] std::byte* row(std::int64_t index) const {
    return const_cast<std::byte*>(memory_.front().bytes) + index * pitch_;
  }

 private:
  struct alignas(64) cache_line {
    std::byte bytes[64];
  };

  std::int64_t pitch_ = 0;
  std::vector<cache_line> memory_;
};

/// A state in each lane, from one of them on.
struct lane_states {
  [[nodiscard]] lane_states from(std::int64_t skipped) const { return {rows, first_row, lane + skipped}; }

  const lane_rows* rows;
  std::int64_t first_row = 0;
  std::int64_t lane = 0;
};

/// A program with a loop for each instruction. Threads share it.
struct linked_program {
  struct linked_instruction {
    instruction_loop loop;
    std::int32_t result;
    std::array<std::int32_t, 3> operands;
  };

  linked_program(const char* function, const program_plan& checked) : plan(checked) {
    for (std::size_t i = 0; i < routine_count; ++i) {
      routines[i].reserve(plan.code.routines[i].size());
      for (const instruction& each : plan.code.routines[i]) {
        const instruction_loop loop = find_instruction_loop(each);
        if (loop == nullptr)
          fail(function, "operation %d does not take these types", static_cast<int>(each.what));
        routines[i].push_back({loop, each.result, each.operands});
        for (const std::int32_t type : {each.operand_type, each.result_type})
          widest_bytes = std::max(widest_bytes, static_cast<std::int64_t>(size_of(static_cast<dtype>(type))));
      }
    }
    for (const dtype type : plan.code.state) number_bytes.push_back(static_cast<std::int64_t>(size_of(type)));
  }

  [[nodiscard]] std::int64_t state_numbers() const { return plan.code.state_numbers(); }

  [[nodiscard]] lane_rows make_states(std::int64_t count, std::int64_t lanes) const {
    return {count * state_numbers(), lanes, widest_bytes};
  }

  [[nodiscard]] std::byte* address(const lane_states& states, std::int64_t number) const {
    return states.rows->row(states.first_row + number) + states.lane * number_bytes.data()[number];
  }

  /// to[place(i).first] = from[place(i).second], for each i below `count`.
  template <class Place>
  void move(const lane_states& to, const lane_states& from, std::int64_t count, Place place) const {
    for (std::int64_t number = 0; number < state_numbers(); ++number) {
      std::byte* const target = address(to, number);
      const std::byte* const source = address(from, number);
      const auto move_each = [&](auto bytes) {
        for (std::int64_t i = 0; i < count; ++i) {
          const auto [here, there] = place(i);
          std::memcpy(target + here * bytes, source + there * bytes, bytes);
        }
      };
      number_bytes.data()[number] == 4 ? move_each(std::integral_constant<int, 4>{})
                                       : move_each(std::integral_constant<int, 8>{});
    }
  }

  void copy(const lane_states& to, const lane_states& from, std::int64_t count) const {
    for (std::int64_t number = 0; number < state_numbers(); ++number) {
      std::memcpy(address(to, number), address(from, number),
                  static_cast<std::size_t>(count * number_bytes.data()[number]));
    }
  }

  const program_plan& plan;
  std::array<std::vector<linked_instruction>, routine_count> routines;
  std::vector<std::int64_t> number_bytes;  // of the state
  std::int64_t widest_bytes = 4;
};

/// One thread's registers.
class interpreter {
 public:
  interpreter(const linked_program& program, std::int64_t most_lanes)
      : program_(program),
        code_(program.plan.code),
        own_(code_.registers - code_.constants, most_lanes, program.widest_bytes),
        registers_(static_cast<std::size_t>(code_.registers)) {
    for (int i = code_.constants; i < code_.registers; ++i) bind(i, own_.row(i - code_.constants));
    for (int i = 0; i < code_.temporaries - code_.constants; ++i) {
      for (std::int64_t done = 0; done < in_whole_groups(most_lanes) * program.widest_bytes; done += 8)
        std::memcpy(own_.row(i) + done, program.plan.job.constants.data() + 8 * i, 8);
    }
  }

  void bind(std::int64_t index, std::byte* row) { registers_.data()[index] = row; }

  void bind(std::int64_t first, const lane_states& states) {
    for (std::int64_t number = 0; number < program_.state_numbers(); ++number)
      bind(first + number, program_.address(states, number));
  }

  /// It also computes, and overwrites, the lanes up to the end of a group.
  void run(routine which, std::int64_t lanes) const {
    std::byte* const* const rows = registers_.data();
    const std::int64_t groups = divide_up(lanes, group_lanes);
    for (const auto& [loop, result, operands] : program_.routines[which])
      loop(rows[operands[0]], rows[operands[1]], rows[operands[2]], rows[result], groups);
  }

  /// The result is neither of the operands.
  void combine(const lane_states& result, const lane_states& earlier, const lane_states& later,
               std::int64_t lanes) {
    bind(code_.earlier, earlier);
    bind(code_.later, later);
    bind(code_.results, result);
    run(combine_routine, lanes);
  }

  /// For a frontier, which keeps its values.
  lane_rows combined(const lane_rows& earlier, const lane_rows& later, std::int64_t lanes) {
    lane_rows result = program_.make_states(1, lanes);
    combine({&result}, {&earlier}, {&later}, lanes);
    return result;
  }

 private:
  const linked_program& program_;
  const program_code& code_;
  lane_rows own_;  // the constants and the temporaries
  std::vector<std::byte*> registers_;
};

}  // namespace upsweep::detail

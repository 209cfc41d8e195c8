// The CPU's kernels for selective scans, which are compiled for each instruction set.
#pragma once

#include <cstddef>
#include <cstdint>

#include "algorithms/selective/selective_backward.hpp"

namespace upsweep::detail {

enum class walk_goal : std::uint8_t { outputs, states, adjoints };

/// One slice of one sequence, or of one window.
struct selective_task {
  const selective_plan& job;
  const selective_rows& rows;
  int first_channel;
  int channels;
  float* memory;  // aligned to 64 bytes
};

struct selective_simd {
  static constexpr int most_channels = 64;
  static constexpr int tile_steps = 64;

  /// What a task needs of memory, in floats.
  static constexpr std::size_t memory_for(int states, int steps) {
    return static_cast<std::size_t>(17 * (steps + 1) + 9 * padded_states(states)) * most_channels;
  }

  void (*prepare)(const selective_plan& job, const selective_rows& rows, std::int64_t first,
                  std::int64_t last);

  /// `anchors` are for the goals other than outputs.
  void (*walk)(const selective_task& task, const selective_sequence& sequence, walk_goal goal,
               const float_array& anchors);

  void (*sweep_window)(const selective_task& task, const selective_operands& gradients,
                       const window_scratch& scratch, std::int64_t number);
};

const selective_simd& find_selective_simd();

}  // namespace upsweep::detail

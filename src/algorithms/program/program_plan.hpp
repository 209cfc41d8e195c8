// A program whose arrays have been checked.
#pragma once

#include <cstdint>
#include <vector>

#include "algorithms/program/program_code.hpp"
#include "algorithms/program/program_grid.hpp"
#include "upsweep/detail/abi/program_job.hpp"

namespace upsweep::detail {

/// The items are a box of `outer` by `length` by `inner`, and the lines run along the middle.
struct program_plan {
  [[nodiscard]] bool has_segments() const { return job.offsets.name != nullptr; }
  [[nodiscard]] std::int64_t segments() const { return has_segments() ? job.offsets.size - 1 : 1; }
  [[nodiscard]] std::int64_t items() const { return outer * length * inner; }

  /// Throws std::invalid_argument unless offsets with these ends leave out no item.
  void require_cover(const char* function, std::int64_t first, std::int64_t last) const;

  const program_job& job;
  program_code code;
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t inner = 1;
  std::vector<program_array> arrays{};  // the inputs, and then the outputs
};

void perform(const cpu_call& call, const program_plan& plan);
void perform(const gpu_call& call, const program_plan& plan);

}  // namespace upsweep::detail

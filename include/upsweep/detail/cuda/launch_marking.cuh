// The host's side of a job over lines before its kernel: its tiles, its scratch memory, and the marking of
// its segments.
#pragma once

#include <cstddef>

#include "upsweep/detail/abi/line_job.hpp"
#include "upsweep/detail/cuda/launch.cuh"
#include "upsweep/detail/cuda/segment_marks.cuh"

namespace upsweep::detail {

/// Throws std::invalid_argument if there would be 2^31 tiles.
UPSWEEP_API tile_grid plan_tiles(const line_job& job, const gpu_device& device, std::size_t value_bytes);

/// What it takes to mark by flags or keys.
struct gpu_marking : marking_plan {
  const char* function;
  gpu policy;
};

/// is_head(i) is asked about every item but the first.
template <class IsHead>
void launch_marking(const gpu_marking& job, IsHead is_head) {
  launch(job.function, job.policy, mark_kernel<IsHead>, job.tiles / gpu_tuning::block_warps + 1, 0, false,
         job, is_head);
}

/// The scratch memory of a job over lines: a ticket, the tile states, and the marks if it has segments. The
/// constructor queues the kernels that prepare it, which check the segments too.
class UPSWEEP_API line_scratch {
 public:
  line_scratch(const line_job& job, const gpu& policy, const gpu_device& device, const tile_grid& grid,
               std::size_t state_bytes, bool allows_empty);

  [[nodiscard]] const gpu_marks& marks() const { return marks_; }
  [[nodiscard]] void* tile_states() const { return tile_states_; }

 private:
  cleared_scratch memory_;
  gpu_marks marks_{};
  void* tile_states_ = nullptr;
};

}  // namespace upsweep::detail

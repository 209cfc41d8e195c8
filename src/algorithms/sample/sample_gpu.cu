// Chooses how blocks share the rows of a draw.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "algorithms/sample/sample_kernel.cuh"
#include "upsweep/detail/core/layout.hpp"
#include "upsweep/detail/cuda/launch.cuh"

namespace upsweep::detail {
namespace {

/// As many as can each have a multiprocessor.
unsigned blocks_of_a_row(const gpu_device& device, const sample_plan& plan) {
  const std::int64_t most =
      std::min(device.multiprocessors / plan.rows, plan.length / gpu_tuning::sample_least_slice);
  return std::bit_floor(static_cast<unsigned>(std::clamp<std::int64_t>(most, 1, most_row_blocks)));
}

unsigned threads_of_a_slice(const gpu_device& device, const sample_plan& plan, unsigned blocks) {
  // A cluster lies within one group of multiprocessors. Larger ones do not divide those, so some blocks must
  // share.
  const bool is_alone = plan.rows <= device.multiprocessors && blocks <= 2;
  const unsigned items = gpu_tuning::sample_thread_items * (plan.rows > 4 * device.multiprocessors ? 4 : 1);
  const auto wanted = static_cast<unsigned>(divide_up(plan.length, blocks * items));
  return std::clamp(std::bit_ceil(wanted), 2 * warp_size,
                    gpu_tuning::sample_block_threads * (is_alone ? 2 : 1));
}

}  // namespace

void perform(const gpu_call& call, const sample_plan& plan) {
  const gpu_device device = current_gpu(call.function);
  const bool has_clusters = device.hopper && built_for_hopper<sample_kernel>(call.function, device);
  const unsigned blocks = has_clusters ? blocks_of_a_row(device, plan) : 1;
  const unsigned threads = threads_of_a_slice(device, plan, blocks);
  const unsigned warps = threads / warp_size;
  constexpr unsigned line_quads = 8;  // so runs start alike in the cache's lines
  const auto run_quads = static_cast<unsigned>(
      line_quads * divide_up(divide_up(plan.length + 3, 4), line_quads * blocks * warps));
  const unsigned copies = std::clamp(warps, 4U, gpu_tuning::sample_histogram_copies);

  constexpr std::size_t static_bytes = sizeof(cut_finder::memory) + 2048;
  const std::size_t histogram_bytes = mass_histogram::words(copies) * sizeof(unsigned);
  const auto room = static_cast<unsigned>((device.shared_bytes - static_bytes - histogram_bytes) /
                                          (threads * sizeof(float)));
  const unsigned thread_logits = run_quads / (warp_size / 4);
  const unsigned list_length = std::min({thread_logits / 8 + 6, gpu_tuning::sample_longest_list, room});
  const std::size_t bytes = histogram_bytes + std::size_t{list_length} * threads * sizeof(float);
  // The kernel's own variables are more than `launch` allows for.
  if (bytes <= block_shared_bytes && bytes + static_bytes > block_shared_bytes)
    allow_all_shared_memory(call.function, sample_kernel);

  grid_shape grid(blocks_for(call.function, blocks, static_cast<std::uint64_t>(plan.rows)), threads);
  grid.cluster_blocks = blocks;
  launch(call.function, call.policy, sample_kernel, grid, bytes, false, plan,
         {blocks, run_quads, copies, list_length}, plan.reports_faults ? call.policy.status() : nullptr);
}

}  // namespace upsweep::detail

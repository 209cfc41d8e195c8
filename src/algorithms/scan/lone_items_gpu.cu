// Lines of one item with no init are their own results. Sweeping them would cost narrow items twice a copy.

#include <cstddef>
#include <cstdint>

#include "runtime/passes.hpp"
#include "upsweep/detail/cuda/launch.cuh"

namespace upsweep::detail {
namespace {

/// No byte of the copy is above that byte of `most`, which makes a bool 0 or 1.
__global__ void copy_kernel(const std::uint8_t* from, std::uint8_t* to, std::size_t bytes, unsigned most) {
  const std::size_t first = (std::size_t{blockIdx.x} * blockDim.x + threadIdx.x) * sizeof(uint4);
  if (first + sizeof(uint4) <= bytes) {
    const uint4 words = *reinterpret_cast<const uint4*>(from + first);
    *reinterpret_cast<uint4*>(to + first) = {__vminu4(words.x, most), __vminu4(words.y, most),
                                             __vminu4(words.z, most), __vminu4(words.w, most)};
  } else {
    for (std::size_t i = first; i < bytes; ++i) to[i] = static_cast<std::uint8_t>(__vminu4(from[i], most));
  }
}

}  // namespace

bool try_lone_items(const line_job& job, const gpu& policy, const builtin_operands& operands) {
  const line_layout& layout = job.layout;
  const dtype type = operands.input.type;
  const bool is_kept = operands.output.type == type && operands.start.init == nullptr &&
                       (operands.accumulator == type || operands.accumulator == half_as_float(type));
  const bool is_dense = layout.columns.extent == layout.line_count() && layout.columns.stride.in.first == 1 &&
                        layout.columns.stride.out.first == 1;
  if (layout.steps.extent != 1 || job.is_segmented() || !is_kept || !is_dense) return false;

  const auto item_bytes = static_cast<std::int64_t>(size_of(type));
  const auto* const from =
      static_cast<const std::uint8_t*>(operands.input.data) + layout.origin.in.first * item_bytes;
  auto* const to = static_cast<std::uint8_t*>(operands.output.data) + layout.origin.out.first * item_bytes;
  if ((reinterpret_cast<std::uintptr_t>(from) | reinterpret_cast<std::uintptr_t>(to)) % sizeof(uint4) != 0)
    return false;
  constexpr unsigned threads = 4 * gpu_tuning::block_threads;
  const std::int64_t bytes = layout.line_count() * item_bytes;
  const unsigned blocks =
      blocks_for(job.function, static_cast<std::uint64_t>(divide_up(bytes, threads * sizeof(uint4))), 1);
  launch(job.function, policy, copy_kernel, {blocks, threads}, 0, false, from, to,
         static_cast<std::size_t>(bytes), type == dtype_of<bool> ? 0x01010101 : ~0U);
  return true;
}

}  // namespace upsweep::detail

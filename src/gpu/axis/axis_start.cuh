// What the kernels that follow an axis_plan start from: scratch memory, a ticket, and a staged tile.
#pragma once

#include <cstddef>

#include "gpu/axis/axis_look_back.cuh"
#include "gpu/axis/staged_runs.cuh"
#include "upsweep/detail/cuda/launch.cuh"

namespace upsweep::detail {

/// A counter of tickets and some boards of posts, or nothing if no tile looks back.
template <class Node>
class axis_scratch {
 public:
  static bool can_hold(const axis_plan& plan) { return slots_for(plan) <= posts<Node>::most_slots; }

  axis_scratch(const char* function, const gpu& policy, const gpu_device& device, const axis_plan& plan,
               unsigned boards)
      : slots_(slots_for(plan)), memory_(function, policy, device, slots_ == 0 ? 0 : offset_of(boards)) {}

  [[nodiscard]] unsigned* tickets() const { return static_cast<unsigned*>(memory_.data()); }

  template <class T = Node>
  [[nodiscard]] posts<T> board(unsigned number) const {
    static_assert(sizeof(T) == sizeof(Node));
    if (slots_ == 0) return {};
    return {static_cast<std::byte*>(memory_.data()) + offset_of(number), slots_};
  }

 private:
  /// The last tile of a line posts nothing, and nor does a walk.
  static std::size_t slots_for(const axis_plan& plan) {
    return std::size_t{plan.blocks - plan.abreast} * plan.shapes[0].lines;
  }

  /// The counter has a line of the cache to itself, apart from the polling.
  [[nodiscard]] std::size_t offset_of(unsigned board) const {
    constexpr std::size_t line = gpu_tuning::row_bytes;
    return (1 + board * (posts<Node>::bytes(slots_) / line + 1)) * line;
  }

  std::size_t slots_;
  cleared_scratch memory_;
};

/// Tickets, unlike block indices, are handed out in the order in which blocks start.
UPSWEEP_DEVICE unsigned draw_ticket(unsigned* tickets) {
  __shared__ unsigned drawn;
  if (tickets == nullptr) return blockIdx.x;
  if (threadIdx.x == 0) drawn = atomicAdd(tickets, 1U);
  __syncthreads();
  return drawn;
}

UPSWEEP_DEVICE staged_runs items_of(const axis_tile& tile) {
  return {tile, tile.plan.input, tile.shape().item_runs, 0, tile.shape().steps};
}

/// By one thread.
UPSWEEP_DEVICE void prefetch_items(const axis_tile& tile) {
  const axis_plan& plan = tile.plan;
  if (plan.prefetch_piece == 0) return items_of(tile).prefetch();
  if (tile.ends_lines()) return;  // it may have fewer rows than the pieces cover
  const std::int64_t shift = tile.strip() * (plan.prefetch_piece - plan.input.tile_pitch[0]);
  ptx::prefetch(plan.input.origin + tile.offset_in(plan.input) + shift, plan.prefetch_piece);
}

/// By the whole block. Returns once the items have arrived.
UPSWEEP_DEVICE staged_runs stage_items(const axis_tile& tile, unsigned ticket, bool hopper) {
  const axis_plan& plan = tile.plan;
  const staged_runs items = items_of(tile);
  items.load(plan.input_begin, plan.input_end);
  if (plan.prefetch_tiles != 0 && threadIdx.x == 0 && ticket + plan.prefetch_tiles < gridDim.x)
    prefetch_items({plan, ticket + plan.prefetch_tiles});
  ptx::wait_for_copies();
  __syncthreads();
  // After a small launch, the next one's blocks would crowd onto the few multiprocessors that have room.
  if (hopper && gridDim.x > gpu_tuning::small_launch_tiles && (!plan.walks || tile.ends_lines()))
    ptx::launch_dependents();
  return items;
}

}  // namespace upsweep::detail

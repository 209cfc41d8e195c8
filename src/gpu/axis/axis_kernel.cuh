// The kernel for the common built-ins along an axis, and its launch.
//
// The general kernel for lines computes an address for each item that it moves, and so is bound by
// instructions. This one stages raw bytes, and sweeps them with trees whose shape is known at compile time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "gpu/axis/axis_look_back.cuh"
#include "gpu/axis/axis_sweeps.cuh"
#include "upsweep/detail/cuda/launch.cuh"

namespace upsweep::detail {

template <class Node>
struct axis_launch {
  Node init;          // or the identity
  unsigned* tickets;  // null if no tile looks back
  posts<Node> board;
  bool hopper;
};

/// Tickets, unlike block indices, are handed out in the order in which blocks start.
UPSWEEP_DEVICE unsigned draw_ticket(unsigned* tickets) {
  __shared__ unsigned drawn;
  if (tickets == nullptr) return blockIdx.x;
  if (threadIdx.x == 0) drawn = atomicAdd(tickets, 1U);
  __syncthreads();
  return drawn;
}

template <class Op>
__global__ void __launch_bounds__(gpu_tuning::axis_most_threads, gpu_tuning::axis_least_resident)
    axis_kernel(const __grid_constant__ axis_plan plan, const __grid_constant__ Op op,
                const __grid_constant__ axis_launch<typename Op::node> call) {
  using item = typename Op::item;
  const bool scans = Op::scans && plan.what != emit::total;
  if (call.hopper) ptx::wait_for_previous_kernel();
  const unsigned ticket = draw_ticket(call.tickets);
  const axis_tile tile(plan, ticket);

  const staged_runs input(plan.input, tile, sizeof(item));
  input.load(plan.input_begin, plan.input_end);
  if (plan.prefetch_tiles != 0 && threadIdx.x < warp_size && ticket + plan.prefetch_tiles < gridDim.x)
    staged_runs(plan.input, axis_tile(plan, ticket + plan.prefetch_tiles), sizeof(item)).prefetch();
  axis_sweeps<Op> sweeps(plan, tile, input, op);
  ptx::wait_for_copies();
  __syncthreads();
  if (call.hopper && gridDim.x > gpu_tuning::small_launch_tiles) ptx::launch_dependents();

  sweeps.up_sweep();
  const line_ends<Op> ends(plan, tile, op, call.init);
  if (plan.looks_back())
    ends.look_back(call.board, ticket, scans || tile.ends_lines(), [&](unsigned line) { return sweeps.total(line); });

  if constexpr (Op::scans) {
    if (scans) {
      const staged_runs output(plan.output, tile, sizeof(typename Op::result));
      sweeps.down_sweep(output, ends);
      return output.store<typename Op::result>();
    }
  }
  if (!tile.ends_lines()) return;
  const std::int64_t origin = tile.offset(plan.totals.tile_pitch);
  const line_offsets offsets(tile, plan.totals.stride);
  for_each_in_block(tile.lines(), [&](unsigned line) {
    op.store(plan.totals, origin + offsets(line),
             ends.has_after() ? ends.after(line) : sweeps.fold(line, ends.before(line)));
  });
}

/// Queues the job if its layout suits the kernel, and says whether it did.
template <class Op>
bool launch_axis(const line_job& job, const gpu& policy, const builtin_operands& operands, const Op& op,
                 const typename Op::node& init) {
  using node = typename Op::node;
  constexpr auto kernel = axis_kernel<Op>;
  const gpu_device device = current_gpu(job.function);
  const std::optional<axis_plan> plan =
      plan_axis(job, operands, device,
                {sizeof(typename Op::item), sizeof(typename Op::part), sizeof(node), sizeof(typename Op::result)});
  if (!plan) return false;

  constexpr std::size_t ticket_line = gpu_tuning::row_bytes;  // apart from the polling
  const std::size_t slots = std::size_t{plan->blocks - plan->abreast} * plan->lines;
  const cleared_scratch scratch(job.function, policy, device,
                                slots == 0 ? 0 : ticket_line + posts<node>::bytes(slots));
  axis_launch<node> call{init, static_cast<unsigned*>(scratch.data()), {},
                         device.hopper && built_for_hopper<kernel>(job.function, device)};
  if (slots != 0) call.board = {static_cast<std::byte*>(scratch.data()) + ticket_line, slots};
  launch(job.function, policy, kernel, {plan->blocks, plan->threads}, plan->shared_bytes, call.hopper, *plan, op,
         call);
  return true;
}

// Each queues the job if the axis kernel has its types and suits its layout, and says whether it did.
bool try_axis_scan(const line_job& job, const gpu& policy, const builtin_operands& operands, opcode code);
bool try_axis_map_reduce(const line_job& job, const gpu& policy, const builtin_operands& operands,
                         map_reduce kind);

}  // namespace upsweep::detail

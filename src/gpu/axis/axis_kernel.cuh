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
#include "gpu/axis/staged_runs.cuh"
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

UPSWEEP_DEVICE staged_runs items_of(const axis_tile& tile) {
  return {tile, tile.plan.input, tile.shape().item_runs, 0, tile.shape().steps};
}

template <class Op>
UPSWEEP_DEVICE void store_prefixes(const axis_tile& tile, const axis_sweeps<Op>& sweeps, const line_ends<Op>& ends) {
  const tile_shape& shape = tile.shape();
#pragma unroll 1
  for (unsigned first = 0, last = 0; first != shape.steps; first = last) {
    if (first != 0) __syncthreads();
    last = min(first + tile.plan.slice_steps, shape.steps);
    const staged_runs results(tile, tile.plan.output, shape.result_runs, first, last - first);
    sweeps.scan_items(first, last, results.origin(), ends);
    results.store<typename Op::result>(shape.end_team);
  }
}

template <class Op>
UPSWEEP_DEVICE void store_totals(const axis_tile& tile, const axis_sweeps<Op>& sweeps, const line_ends<Op>& ends,
                                 const Op& op) {
  const tile_shape& shape = tile.shape();
  const std::int64_t origin = tile.offset_in(tile.plan.output);
  const auto store_each = [&](auto total) {
    for_each_in_block(0, shape.lines, [&](unsigned line) {
      op.store(tile.plan.output.origin, tile.plan.second_output, origin + shape.offset(shape.result_strides, line),
               total(line));
    });
  };
  if (tile.plan.has_no_chunks()) return store_each([&](unsigned line) { return sweeps.fold_items(line, ends.init()); });
  store_each([&](unsigned line) {
    return ends.has_after() ? ends.after(line) : sweeps.fold_items(line, sweeps.fold_chunks(line, ends.before(line)));
  });
}

template <class Op>
__global__ void __launch_bounds__(gpu_tuning::block_threads, gpu_tuning::resident_tiles)
    axis_kernel(const __grid_constant__ axis_plan plan, const __grid_constant__ Op op,
                const __grid_constant__ axis_launch<typename Op::node> call) {
  const bool scans = Op::scans && plan.what != emit::total;
  // The first blocks start before the earlier kernels have ended, and warm L2 meanwhile.
  if (blockIdx.x < plan.early_tiles) items_of({plan, blockIdx.x}).prefetch();
  if (call.hopper) ptx::wait_for_previous_kernel();
  const unsigned ticket = draw_ticket(call.tickets);
  const axis_tile tile(plan, ticket);

  const staged_runs items = items_of(tile);
  items.load(plan.input_begin, plan.input_end);
  if (plan.prefetch_tiles != 0 && ticket + plan.prefetch_tiles < gridDim.x)
    items_of({plan, ticket + plan.prefetch_tiles}).prefetch();
  ptx::wait_for_copies();
  __syncthreads();
  if (call.hopper && gridDim.x > gpu_tuning::small_launch_tiles) ptx::launch_dependents();

  axis_sweeps<Op> sweeps(tile, items.origin(), op);
  sweeps.up_sweep();
  const line_ends<Op> ends(tile, op, call.init);
  if (plan.looks_back())
    ends.look_back(call.board, ticket, scans || tile.ends_lines(), [&](unsigned line) { return sweeps.total(line); });

  if constexpr (Op::scans) {
    if (scans) {
      sweeps.down_sweep(ends);
      return store_prefixes(tile, sweeps, ends);
    }
  }
  if (tile.ends_lines()) store_totals(tile, sweeps, ends, op);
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
  const std::size_t slots = std::size_t{plan->blocks - plan->abreast} * plan->shapes[0].lines;
  if (slots > posts<node>::most_slots) return false;
  const cleared_scratch scratch(job.function, policy, device,
                                slots == 0 ? 0 : ticket_line + posts<node>::bytes(slots));
  axis_launch<node> call{init, static_cast<unsigned*>(scratch.data()), {},
                         device.hopper && built_for_hopper<kernel>(job.function, device)};
  if (slots != 0) call.board = {static_cast<std::byte*>(scratch.data()) + ticket_line, slots};
  launch(job.function, policy, kernel, plan->blocks, plan->shared_bytes, call.hopper, *plan, op,
         call);
  return true;
}

// Each queues the job if the axis kernel has its types and suits its layout, and says whether it did.
bool try_axis_scan(const line_job& job, const gpu& policy, const builtin_operands& operands, opcode code);
bool try_axis_map_reduce(const line_job& job, const gpu& policy, const builtin_operands& operands,
                         map_reduce kind);

}  // namespace upsweep::detail

// The kernel for the common built-ins along an axis, and its launch.
//
// The general kernel for lines computes an address for each item that it moves, and so is bound by
// instructions. This one stages raw bytes, and sweeps them with trees whose shape is known at compile time.
#pragma once

#include <cstdint>
#include <optional>

#include "gpu/axis/axis_operators.cuh"
#include "gpu/axis/axis_start.cuh"
#include "gpu/axis/axis_sweeps.cuh"

namespace upsweep::detail {

template <class Node>
struct axis_launch {
  Node init;          // or the identity
  unsigned* tickets;  // null if no tile looks back
  posts<Node> board;
  bool hopper;
};

template <class Op>
UPSWEEP_DEVICE void store_prefixes(const axis_tile& tile, const axis_sweeps<Op>& sweeps,
                                   const line_ends<Op>& ends, const Op& op) {
  using result = typename Op::result;
  const tile_shape& shape = tile.shape();
  const auto write = [&](const step_cursor& at, const auto& prefix) {
    in_shared<result>(at.to) = op.lower(prefix);
  };
#pragma unroll 1
  for (unsigned first = 0, last = 0; first != shape.steps; first = last) {
    if (first != 0) __syncthreads();
    last = min(first + tile.plan.slice_steps, shape.steps);
    const staged_runs results(tile, tile.plan.output, shape.result_runs, first, last - first);
    sweeps.scan_items(first, last, results.origin(), ends, [&](unsigned /*line*/) { return write; });
    results.store<result>(shape.end_team);
  }
}

template <class Op>
UPSWEEP_DEVICE void store_totals(const axis_tile& tile, const axis_sweeps<Op>& sweeps,
                                 const line_ends<Op>& ends, const Op& op) {
  const tile_shape& shape = tile.shape();
  const std::int64_t origin = tile.offset_in(tile.plan.output);
  const auto store_each = [&](auto total) {
    for_each_in_block(0, shape.lines, [&](unsigned line) {
      op.store(tile.plan.output.origin, tile.plan.second_output,
               origin + shape.offset(shape.result_strides, line), total(line));
    });
  };
  if (tile.plan.has_no_chunks())
    return store_each([&](unsigned line) { return sweeps.fold_items(line, ends.init()); });
  store_each([&](unsigned line) {
    return ends.has_after() ? ends.after(line)
                            : sweeps.fold_items(line, sweeps.fold_chunks(line, ends.before(line)));
  });
}

template <class Op>
__global__ void __launch_bounds__(gpu_tuning::block_threads, gpu_tuning::resident_tiles)
    axis_kernel(const __grid_constant__ axis_plan plan, const __grid_constant__ Op op,
                const __grid_constant__ axis_launch<typename Op::node> call) {
  const bool scans = Op::scans && plan.what != emit::total;
  if (call.hopper) ptx::wait_for_previous_kernel();
#pragma unroll 1
  for (unsigned ticket = draw_ticket(call.tickets);; ticket += plan.abreast) {
    const axis_tile tile(plan, ticket);
    const staged_runs items = stage_items(tile, ticket, call.hopper);
    axis_sweeps<Op> sweeps(tile, items.origin(), op);
    sweeps.up_sweep();

    const line_ends<Op> ends(tile, op, call.init);
    const bool needs_ends = scans || tile.ends_lines();
    const auto total = [&](unsigned line) { return sweeps.total(line); };
    if (plan.walks) ends.advance(needs_ends, total);
    if (plan.looks_back()) ends.look_back(call.board, ticket, needs_ends, total);

    if constexpr (Op::scans) {
      if (scans) {
        sweeps.down_sweep(ends);
        store_prefixes(tile, sweeps, ends, op);
      }
    }
    if (!scans && tile.ends_lines()) store_totals(tile, sweeps, ends, op);
    if (!plan.walks || tile.ends_lines()) return;
    if (scans) __syncthreads();
  }
}

/// Queues the job if its layout suits the kernel, and says whether it did.
template <class Op>
bool launch_axis(const line_job& job, const gpu& policy, const builtin_operands& operands, const Op& op,
                 const typename Op::node& init) {
  using node = typename Op::node;
  constexpr auto kernel = axis_kernel<Op>;
  const gpu_device device = current_gpu(job.function);
  const std::optional<axis_plan> plan = plan_axis(job, operands, device, sizes_of<Op>);
  if (!plan || !axis_scratch<node>::can_hold(*plan)) return false;

  const axis_scratch<node> scratch(job.function, policy, device, *plan, 1);
  const axis_launch<node> call{init, scratch.tickets(), scratch.board(0),
                               device.hopper && built_for_hopper<kernel>(job.function, device)};
  launch(job.function, policy, kernel, plan->blocks, plan->shared_bytes, call.hopper, *plan, op, call);
  return true;
}

}  // namespace upsweep::detail

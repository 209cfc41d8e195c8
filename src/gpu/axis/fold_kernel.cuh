// The kernel for reductions of long lines, and its launches. See fold_plan.hpp.
//
// Nothing is staged and no block waits for another, so threads keep their loads in flight nearly all the
// time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/axis/axis_operators.cuh"
#include "gpu/axis/fold_chunks.cuh"
#include "upsweep/detail/cuda/launch.cuh"

namespace upsweep::detail {

/// The operator of the launches after the first, whose items are its nodes.
template <class Op>
struct of_nodes : Op {
  using item = typename Op::node;
  using part = item;

  UPSWEEP_DEVICE static part lift(const item& total, unsigned /*position*/) { return total; }
  UPSWEEP_DEVICE static part widen(const part& total, std::int64_t /*first_step*/) { return total; }
};

/// One block's tile. Its totals are an array of (rows, strip_lines) in shared memory.
template <class Op>
class fold_tile {
  using node = typename Op::node;
  using reader = lane_reader<Op>;
  static constexpr unsigned chunk_rows = reader::chunk_rows;

 public:
  UPSWEEP_DEVICE fold_tile(const fold_plan& plan, const Op& op)
      : plan_(plan),
        op_(op),
        place_(blockIdx.x / plan.strips),
        first_lane_(blockIdx.x % plan.strips * plan.strip_lanes),
        steps_(static_cast<unsigned>(min(plan.length - first_step(), std::int64_t{plan.tile_steps}))) {}

  UPSWEEP_DEVICE void total_chunks() {
    const unsigned slice = threadIdx.x / plan_.strip_lanes;
    const unsigned lane = first_lane_ + threadIdx.x % plan_.strip_lanes;
    if (lane >= plan_.lanes) return;
    const lane_index at = locate(lane);
    const reader rows(plan_, op_,
                      plan_.input + at.offset(plan_.lane_pitch) +
                          std::int64_t{place_} * (plan_.tile_steps / plan_.widening) * plan_.row_pitch);
    if constexpr (Op::is_exact) {
      add_up_chunks(rows, slice, at.near * reader::lines);
    } else {
      keep_chunks(rows, slice);
    }
  }

  /// In place: each row becomes the largest aligned block that ends with it.
  UPSWEEP_DEVICE void up_sweep() const {
    const divisor& lines = plan_.strip_lines;
    __syncthreads();
#pragma unroll 1
    for (unsigned half = 1, blocks = rows() / 2; blocks != 0; half *= 2, blocks /= 2) {
#pragma unroll 1
      for (unsigned task = threadIdx.x; task < blocks * lines; task += blockDim.x) {
        node* const last = totals() + ((task / lines + 1) * 2 * half - 1) * lines + task % lines;
        *last = op_(*(last - half * lines), *last);
      }
      __syncthreads();
    }
  }

  /// Writes the results, or the rows for the next launch.
  UPSWEEP_DEVICE void finish(const node& init) const {
#pragma unroll 1
    for (unsigned line = threadIdx.x; line < plan_.strip_lines; line += blockDim.x) {
      const unsigned lane = first_lane_ + line / reader::lines;
      lane_index at = locate(lane);
      at.near = at.near * reader::lines + line % reader::lines;
      if (lane >= plan_.lanes || at.near >= plan_.columns) continue;
      const unsigned number = (at.far * plan_.extents[1] + at.middle) * plan_.columns + at.near;
      node* next = static_cast<node*>(plan_.output) + (place_ * plan_.lines + number);
      const bool is_last_launch = plan_.tiles == 1;
      node total = is_last_launch ? init : op_.identity();
      for_each_block(line, number, [&](const node& block) {
        total = op_(total, block);
        if (Op::is_exact || is_last_launch) return;
        *next = block;
        next += plan_.lines;
      });
      if (is_last_launch) {
        op_.store(plan_.output, plan_.second_output, at.offset(plan_.output_pitch), total);
      } else if (Op::is_exact) {
        *next = total;
      }
    }
  }

 private:
  struct lane_index {
    [[nodiscard]] UPSWEEP_DEVICE std::int64_t offset(const std::int64_t (&pitch)[line_rank]) const {
      return near * pitch[0] + middle * pitch[1] + far * pitch[2];
    }

    unsigned near;
    unsigned middle;
    unsigned far;
  };

  [[nodiscard]] UPSWEEP_DEVICE lane_index locate(unsigned lane) const {
    const unsigned wraps = lane / plan_.extents[0];
    return {lane % plan_.extents[0], wraps % plan_.extents[1], wraps / plan_.extents[1]};
  }

  [[nodiscard]] UPSWEEP_DEVICE std::int64_t first_step() const {
    return std::int64_t{place_} * plan_.tile_steps;
  }
  [[nodiscard]] UPSWEEP_DEVICE unsigned rows() const {
    return Op::is_exact ? plan_.slices * plan_.widening : steps_ / chunk_rows;
  }
  UPSWEEP_DEVICE static node* totals() { return reinterpret_cast<node*>(ptx::dynamic_shared); }

  /// A thread leaves one total for each of its lines. `column` is the first of them, in a widened row.
  UPSWEEP_DEVICE void add_up_chunks(const reader& rows, unsigned slice, unsigned column) const {
    const unsigned whole_rows = steps_ / plan_.widening;
    const unsigned longer_columns = steps_ % plan_.widening * plan_.columns;
    items<node, reader::lines> sums;
#pragma unroll
    for (node& sum : sums.values) sum = op_.identity();
#pragma unroll 1
    for (unsigned first = slice * chunk_rows; first * plan_.widening < steps_;
         first += plan_.slices * chunk_rows) {
      const auto add = [&](unsigned line, const typename Op::part& total) {
        const unsigned step = first * plan_.widening + (column + line) / plan_.columns;
        sums[line] = op_(sums[line], op_.widen(total, first_step() + step));
      };
      if (first + chunk_rows <= whole_rows && rows.can_read_whole(first)) {
        const auto chunk = rows.whole_chunk(first);
#pragma unroll
        for (unsigned line = 0; line < reader::lines; ++line) add(line, chunk[line]);
        continue;
      }
#pragma unroll
      for (unsigned line = 0; line < reader::lines; ++line) {
        const unsigned count = whole_rows - first + (column + line < longer_columns ? 1 : 0);
        if (count != 0 && column + line < plan_.widening * plan_.columns)
          add(line, rows.ragged_chunk(first, line, count));
      }
    }
#pragma unroll
    for (unsigned line = 0; line < reader::lines; ++line)
      totals()[threadIdx.x * reader::lines + line] = sums[line];
  }

  /// Each chunk leaves a total. The first slice has the fewest, and also takes the rest.
  UPSWEEP_DEVICE void keep_chunks(const reader& rows, unsigned slice) {
    const unsigned chunks = steps_ / chunk_rows;
    node* const own = totals() + threadIdx.x % plan_.strip_lanes;
#pragma unroll 1
    for (unsigned chunk = plan_.slices - 1 - slice; chunk < chunks; chunk += plan_.slices)
      own[chunk * plan_.strip_lanes] = rows.whole_chunk(chunk * chunk_rows)[0];
    if (slice == 0 && steps_ % chunk_rows != 0) rows.blocks_of_rest(chunks * chunk_rows, steps_, rest_);
  }

  /// Visits the frontier at the end of a line of the tile, from its largest block down.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_block(unsigned line, unsigned number, Visit visit) const {
#pragma unroll 1
    for (unsigned end = 0; end != rows();) {
      end += 1U << (31 - __clz(static_cast<int>(rows() - end)));
      visit(totals()[(end - 1) * plan_.strip_lines + line]);
    }
    if constexpr (!Op::is_exact) {
#pragma unroll
      for (unsigned level = reader::chunk_bits; level-- != 0;) {
        if ((steps_ >> level & 1U) != 0) visit(rest_[level]);
      }
      const node* const late =
          reinterpret_cast<const node*>(plan_.input) + (plan_.length * plan_.lines + number);
      const unsigned late_rows = place_ + 1 == plan_.tiles ? plan_.late_rows : 0;
#pragma unroll 4
      for (unsigned row = 0; row < late_rows; ++row) visit(late[row * plan_.lines]);
    }
  }

  const fold_plan& plan_;
  const Op& op_;
  unsigned place_;  // how many tiles come before this one in its lines
  unsigned first_lane_;
  unsigned steps_;
  items<typename Op::part, reader::chunk_bits> rest_;
};

template <class Op>
__global__ void __launch_bounds__(gpu_tuning::fold_threads, gpu_tuning::fold_resident_tiles)
    fold_kernel(const __grid_constant__ fold_plan plan, const __grid_constant__ Op op,
                const __grid_constant__ typename Op::node init, bool hopper) {
  fold_tile<Op> tile(plan, op);
  if (hopper) ptx::wait_for_previous_kernel();
  tile.total_chunks();
  if (hopper) ptx::launch_dependents();
  tile.up_sweep();
  tile.finish(init);
}

/// Queues the job if it is a reduction whose layout suits the kernel, and says whether it did.
template <class Op>
bool launch_fold(const line_job& job, const gpu& policy, const builtin_operands& operands, const Op& op,
                 const typename Op::node& init) {
  const gpu_device device = current_gpu(job.function);
  fold_launches launches = plan_fold(job, operands, device, sizes_of<Op>, Op::is_exact);
  if (launches.plans.empty()) return false;
  const gpu_scratch scratch(job.function, policy, launches.scratch_bytes);
  launches.connect(scratch.data());
  const bool hopper = device.hopper && built_for_hopper<fold_kernel<Op>>(job.function, device);
  const auto run = [&]<class Stage>(const fold_plan& plan, const Stage& stage) {
    launch(job.function, policy, fold_kernel<Stage>,
           {plan.strips * plan.tiles, plan.strip_lanes * plan.slices}, plan.shared_bytes, hopper, plan, stage,
           init, hopper);
  };
  run(launches.plans.front(), op);
  for (std::size_t i = 1; i < launches.plans.size(); ++i) run(launches.plans[i], of_nodes<Op>{op});
  return true;
}

}  // namespace upsweep::detail

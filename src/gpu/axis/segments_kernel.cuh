// The kernel for short segments by offsets, a thread to each, and its launch.
//
// A block stages a window of the items, and as many more as a short segment can have. It takes the segments
// that start in the window, so no block waits for another. The host cannot know that all are short, so the
// general kernel is queued too, and one of the two returns at once.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "gpu/axis/axis_operators.cuh"
#include "gpu/axis/chunk_tree.cuh"
#include "upsweep/detail/cuda/launch_marking.cuh"
#include "upsweep/detail/cuda/stager.cuh"

namespace upsweep::detail {

template <class Op>
struct segments_plan {
  gpu_marks marks;
  const typename Op::item* input;
  typename Op::result* output;
  std::int64_t count;
  std::int64_t segments;
  unsigned window;         // in items
  unsigned window_notes;   // how many of the marks' tiles that is
  unsigned result_offset;  // in shared memory; 0 if the results replace the items
  emit what;
  bool hopper;
  typename Op::node init;
  typename Op::node of_empty;
};

/// The frontier of a short segment's whole chunks, in registers.
template <class Op>
class chunk_frontier {
  using node = typename Op::node;
  static constexpr unsigned levels =
      Op::is_exact ? 1 : std::bit_width(gpu_tuning::longest_short_segment / chunk_size);

 public:
  UPSWEEP_DEVICE chunk_frontier(const Op& op, const node& init) : op_(op), init_(init) {
#pragma unroll
    for (node& block : blocks_.values) block = op.identity();
  }

  /// A level with no block holds the identity, so that a prefix needs no tests.
  UPSWEEP_DEVICE void push(unsigned chunk, node total) {
#pragma unroll
    for (unsigned level = 0; level < levels; ++level) {
      total = op_(blocks_[level], total);
      const bool stays = Op::is_exact || (chunk >> level & 1U) == 0;
      blocks_[level] = stays ? total : op_.identity();
      if (stays) break;
    }
  }

  [[nodiscard]] UPSWEEP_DEVICE node prefix() const {
    node sum = init_;
#pragma unroll
    for (unsigned level = levels; level-- != 0;) sum = op_(sum, blocks_[level]);
    return sum;
  }

 private:
  const Op& op_;
  const node& init_;
  items<node, levels> blocks_;
};

/// Spreads a warp over the banks if its segments all have this length. See chunk_tree.cuh.
template <class T>
UPSWEEP_DEVICE unsigned segment_twist(unsigned length) {
  const unsigned bytes = length * unsigned{sizeof(T)} | gpu_tuning::row_bytes;
  const unsigned period = bytes & -bytes;
  return (lane_index() * period / (sizeof(T) == 8 ? 16 : 32) & (period - 1)) / sizeof(T) % chunk_size;
}

/// Returns a segment's total. A scan also writes its prefixes.
template <bool Scans, class Op>
UPSWEEP_DEVICE auto sweep_segment(const segments_plan<Op>& plan, const Op& op, step_cursor at,
                                  unsigned length) {
  using node = typename Op::node;
  const auto read = [&](const step_cursor& step) {
    return op.lift(in_shared<typename Op::item>(step.from), 0);
  };
  const auto write = [&](const step_cursor& step, const node& prefix) {
    in_shared<typename Op::result>(step.to) = op.lower(prefix);
  };
  const bool is_exclusive = plan.what == emit::exclusive;
  const unsigned twist = segment_twist<typename Op::item>(length);
  chunk_frontier<Op> frontier(op, plan.init);
  node before = plan.init;
#pragma unroll 1
  for (unsigned chunk = 0; chunk < length / chunk_size; ++chunk, at = at.after(chunk_size)) {
    chunk_tree<Op, chunk_size> tree;
    frontier.push(chunk, op.widen(tree.up_sweep(op, at.after(twist), twist, read), 0));
    const node after = frontier.prefix();
    if constexpr (Scans) tree.down_sweep(op, at.after(twist), twist, before, after, is_exclusive, write);
    before = after;
  }
  for_each_block<Op>(at, length, [&](auto tree, const step_cursor& block) {
    const node after = op(before, op.widen(tree.up_sweep(op, block, no_twist{}, read), 0));
    if constexpr (Scans) tree.down_sweep(op, block, no_twist{}, before, after, is_exclusive, write);
    before = after;
  });
  return before;
}

/// By the whole block. The two arrays are misaligned alike.
template <class T>
UPSWEEP_DEVICE void store_run(T* global, unsigned shared, unsigned count) {
  constexpr unsigned vector = gpu_tuning::vector_bytes / sizeof(T);
  const unsigned head = min(-(shared / unsigned{sizeof(T)}) % vector, count);
  const unsigned vectors = (count - head) / vector;
#pragma unroll 4
  for (unsigned i = threadIdx.x; i < vectors; i += gpu_tuning::block_threads) {
    const unsigned first = head + i * vector;
    ptx::store_streaming(reinterpret_cast<uint4*>(global + first),
                         in_shared<uint4>(shared + first * sizeof(T)));
  }
  if (const unsigned i = threadIdx.x + (threadIdx.x < head ? 0 : vectors * vector); i < count)
    global[i] = in_shared<T>(shared + i * sizeof(T));
}

template <class Op>
__global__ void __launch_bounds__(gpu_tuning::block_threads, gpu_tuning::resident_tiles)
    segments_kernel(const __grid_constant__ segments_plan<Op> plan, const __grid_constant__ Op op) {
  using item = typename Op::item;
  using result = typename Op::result;
  __shared__ ptx::arrival arrival;
  const gpu_marks& marks = plan.marks;
  if (plan.hopper) {
    if (threadIdx.x == 0) arrival.init();
    ptx::wait_for_previous_kernel();
    ptx::launch_dependents();
  }
  if (marks.header->failed != 0 || marks.header->has_long_segments != 0) return;

  const std::int64_t origin = std::int64_t{blockIdx.x} * plan.window;
  const unsigned room = plan.window + gpu_tuning::longest_short_segment;
  stager staging(ptx::dynamic_shared, plan.hopper ? &arrival : nullptr, origin, room,
                 {0, static_cast<unsigned>(min(plan.count - origin, std::int64_t{room}))});
  const unsigned staged = ptx::shared_address(staging.copy(plan.input));

  const auto segments_before = [&](unsigned tile) {
    return tile == gridDim.x ? plan.segments
                             : min(marks.notes[tile * plan.window_notes].segments, plan.segments);
  };
  const std::int64_t first = segments_before(blockIdx.x);
  const std::int64_t last = segments_before(blockIdx.x + 1);
  const auto start_of = [&](std::int64_t segment) {
    return static_cast<unsigned>(marks.offsets[min(segment, last)] - origin);
  };
  const unsigned begin = start_of(first);
  const unsigned end = start_of(last);
  unsigned own_begin = start_of(first + threadIdx.x);
  unsigned own_end = start_of(first + threadIdx.x + 1);
  staging.finish();

  const unsigned results = ptx::shared_address(ptx::dynamic_shared) + plan.result_offset +
                           reinterpret_cast<std::uintptr_t>(plan.output) % gpu_tuning::vector_bytes;
#pragma unroll 1
  for (std::int64_t segment = first + threadIdx.x; segment < last; segment += gpu_tuning::block_threads) {
    const step_cursor at = step_cursor{staged, sizeof(item), results, sizeof(result)}.after(own_begin);
    const unsigned length = own_end - own_begin;
    own_begin = start_of(segment + gpu_tuning::block_threads);
    own_end = start_of(segment + gpu_tuning::block_threads + 1);
    if (plan.what == emit::total) {
      const auto total = sweep_segment<false>(plan, op, at, length);
      plan.output[segment] = op.lower(select(length == 0, plan.of_empty, total));
    } else {
      sweep_segment<true>(plan, op, at, length);
    }
  }
  if (plan.what == emit::total || first == last) return;
  __syncthreads();
  store_run(plan.output + origin + begin, results + begin * sizeof(result), end - begin);
}

/// `marks` has a note for each `note_items`. Returns whether the kernel was queued.
template <class Op>
bool launch_segments(const line_job& job, const gpu& policy, const builtin_operands& operands,
                     const gpu_marks& marks, unsigned note_items, const Op& op, const typename Op::node& init,
                     const typename Op::node& of_empty) {
  using item = typename Op::item;
  using result = typename Op::result;
  constexpr auto kernel = segments_kernel<Op>;
  const gpu_device device = current_gpu(job.function);
  const std::int64_t count = job.layout.steps.extent;
  const auto misalignment = [](const void* array) {
    return reinterpret_cast<std::uintptr_t>(array) % gpu_tuning::vector_bytes;
  };
  const bool needs_buffer =
      job.what != emit::total && (sizeof(item) != sizeof(result) ||
                                  misalignment(operands.input.data) != misalignment(operands.output.data));
  const unsigned item_bytes = sizeof(item) + (needs_buffer ? sizeof(result) : 0);
  const unsigned window_notes = std::max(gpu_tuning::tile_bytes / item_bytes / note_items, 1U);
  const unsigned window = window_notes * note_items;
  const unsigned room = window + gpu_tuning::longest_short_segment;
  const unsigned shared_bytes = room * item_bytes + 2 * gpu_tuning::vector_bytes;
  if (shared_bytes >= device.shared_bytes) return false;

  const segments_plan<Op> plan{
      .marks = marks,
      .input = static_cast<const item*>(operands.input.data),
      .output = static_cast<result*>(operands.output.data),
      .count = count,
      .segments = job.segments.count,
      .window = window,
      .window_notes = window_notes,
      .result_offset = needs_buffer ? room * unsigned{sizeof(item)} + gpu_tuning::vector_bytes : 0,
      .what = job.what,
      .hopper = device.hopper && built_for_hopper<kernel>(job.function, device),
      .init = init,
      .of_empty = of_empty};
  launch(job.function, policy, kernel, static_cast<unsigned>(divide_up(count, window)), shared_bytes,
         plan.hopper, plan, op);
  return true;
}

}  // namespace upsweep::detail

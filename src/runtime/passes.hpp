// The passes of the precompiled engines, of which other algorithms are made. They check nothing.
#pragma once

#include <cstddef>

#include "upsweep/detail/abi/map_reduce_job.hpp"
#include "upsweep/detail/abi/scan_job.hpp"

namespace upsweep::detail {

/// The arrays of a pass over lines.
struct builtin_operands {
  dtype accumulator;
  any_input input;
  any_output output;
  any_output second_output{};
  line_start<void> start{};  // in the kernel's type
  const void* io = nullptr;  // on the CPU, a line_io of the kernel's type to use in place of the arrays
  bool needs_output = true;  // see map_reduce_job::needs_first
};

void cpu_scan_lines(const line_job& job, int threads, const builtin_operands& operands, opcode code);
void gpu_scan_lines(const line_job& job, const gpu& policy, const builtin_operands& operands, opcode code);

void cpu_map_reduce(const line_job& job, int threads, const builtin_operands& operands, map_reduce kind);
void gpu_map_reduce(const line_job& job, const gpu& policy, const builtin_operands& operands,
                    map_reduce kind);

// Each does the job if it is a reduction whose types and layout suit the kernels of src/simd/fold, and says
// whether it did.
bool try_cpu_fold(const line_job& job, int threads, const builtin_operands& operands, opcode code);
bool try_cpu_fold(const line_job& job, int threads, const builtin_operands& operands, map_reduce kind);

// Each queues the job if its kernel of src/gpu/axis has the types and suits the layout, and says whether it
// did.
bool try_fold(const line_job& job, const gpu& policy, const builtin_operands& operands, opcode code);
bool try_axis_scan(const line_job& job, const gpu& policy, const builtin_operands& operands, opcode code);
bool try_axis_map_reduce(const line_job& job, const gpu& policy, const builtin_operands& operands,
                         map_reduce kind);

/// The same once the segments are marked. The kernel does the job only if the marks show no long segment.
struct gpu_marks;
bool try_short_segments(const line_job& job, const gpu& policy, const builtin_operands& operands, opcode code,
                        const gpu_marks& marks, unsigned note_items);

/// Queues a copy if each line has one item, which is its own result, and says whether it did.
bool try_lone_items(const line_job& job, const gpu& policy, const builtin_operands& operands);

/// A pass of the GPU's flat kernel.
struct gpu_job {
  const char* function;
  gpu policy;
  dtype accumulator;
  std::size_t count;
  any_input input;
  any_output output;
  const void* init = nullptr;  // in the kernel's type, on the host
  resume_point resume{};
  gpu_rows rows{};
};

void gpu_scan(const gpu_job& job, opcode code, emit what);
void gpu_dot_product(const gpu_job& job, any_input factors);
void gpu_adjacent_difference(const gpu_job& job);

}  // namespace upsweep::detail

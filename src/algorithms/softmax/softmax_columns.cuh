// The nodes of softmax for lines that are interleaved in memory. Neighbouring threads take neighbouring
// lines, and so can load their runs straight into registers.
#pragma once

#include <cstdint>

#include "algorithms/softmax/softmax_kernels.cuh"

namespace upsweep::detail {

/// A block takes a span of a strip of lines. It has several *slices* of threads, which take the runs in turn.
struct column_strips {
  divisor inner;
  divisor strips;
  divisor strip_lines;
  unsigned slices;
  unsigned span_steps;
};

/// The node of up to a run, in the least capacity that holds it.
template <unsigned N, class Element>
UPSWEEP_DEVICE node_of<Element> summarize_rest(const Element* first, unsigned pitch, unsigned count) {
  if constexpr (N > 4) {
    constexpr unsigned smaller = N > 16 ? N - 8 : N - 4;
    if (count <= smaller) return summarize_rest<smaller>(first, pitch, count);
  }
  held_run<Element, N> run;
  run.load(first, pitch, count);
  return run.summarize();
}

/// The nodes of a span, or logsumexp if that is the whole of its lines.
template <class Element>
__global__ void __launch_bounds__(tile_threads<Element>, gpu_tuning::softmax_resident_tiles + 1)
    summarize_columns_kernel(const __grid_constant__ softmax_launch<Element> launch,
                             const __grid_constant__ column_strips plan) {
  const unsigned span = blockIdx.x / plan.strips;
  const unsigned first_line = blockIdx.x % plan.strips * plan.strip_lines;
  const unsigned real_lines = min(static_cast<unsigned>(launch.line_count()) - first_line, plan.strip_lines);
  const unsigned own = threadIdx.x % plan.strip_lines;
  const unsigned line = first_line + own;
  const std::int64_t length = launch.tiling.shape.length;
  const std::int64_t first_step = std::int64_t{span} * plan.span_steps;
  const auto steps = static_cast<unsigned>(min(length - first_step, std::int64_t{plan.span_steps}));
  node_of<Element>* const nodes = launch.block_nodes();

  if (own < real_lines) {
    const Element* const column =
        launch.in + ((line / plan.inner * length + first_step) * plan.inner + line % plan.inner);
    const unsigned pitch = plan.inner * unsigned{sizeof(Element)};
#pragma unroll 1
    for (unsigned step = threadIdx.x / plan.strip_lines * softmax_run; step < steps;
         step += plan.slices * softmax_run) {
      const Element* const first = column + std::uint64_t{step} * plan.inner;
      node_of<Element>& node = nodes[step / softmax_run * plan.strip_lines + own];
      if (steps - step >= softmax_run) {
        held_run<Element> run;
        run.load(first, pitch, softmax_run);
        node = run.summarize();
      } else {
        node = summarize_rest<softmax_run>(first, pitch, steps - step);
      }
    }
  }
  merge_rows(nodes, (steps - 1) / softmax_run + 1, unsigned{plan.strip_lines}, plan.strip_lines, real_lines);

  if (threadIdx.x >= real_lines) return;
  if (launch.span_nodes == nullptr) return launch.put_log_sum(line, nodes[own]);
  launch.span_nodes[span * launch.line_count() + line] = nodes[own];
}

}  // namespace upsweep::detail

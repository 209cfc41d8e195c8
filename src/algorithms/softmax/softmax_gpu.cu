// Softmax of contiguous rows: in one kernel if they stay in the cache, and otherwise with a faster second
// pass than the recipe's. All give the same bits.

#include "algorithms/softmax/softmax_recipe.hpp"

#include <cmath>
#include <cstdint>

#include "gpu/gpu_executor.cuh"
#include "gpu/row_groups.cuh"

namespace upsweep::detail {
namespace {

using exponentials = exponentials_nodes<float>;

template <unsigned Size, class Element>
UPSWEEP_DEVICE void normalize_row(const Element* in, Element* out, int length, normalizer<float> line,
                                  softmax_form form) {
  constexpr unsigned run = gpu_tuning::vector_bytes / sizeof(Element);
  for_each_run<Size, run>(in, aligned_start<run>(out), length, [&](int first, const items<float, run>& x) {
    items<Element, run> y;
#pragma unroll
    for (unsigned i = 0; i < run; ++i)
      y[i] =
          convert<Element>(form == softmax_form::logarithms ? line.logarithm(x[i]) : line.probability(x[i]));
    write_run(out, first, length, y);
  });
}

template <unsigned Size>
__global__ void __launch_bounds__(row_group<Size>::threads, row_group<Size>::resident)
    softmax_kernel(const __grid_constant__ softmax_plan job) {
  constexpr unsigned run = gpu_tuning::row_items;
  __shared__ block_memory<row_group<Size>::threads, exponentials::node> memory;
  auto group = partition<Size>(memory);
  const std::int64_t row = row_group<Size>::row();
  if (row >= job.shape.outer) return;
  const auto length = static_cast<int>(job.shape.length);

  // For two tiles, one value is the whole frontier.
  exponentials::node total = exponentials::join::identity();
#pragma unroll 1
  for (int first = 0; first < length; first += Size * run) {
    items<float, run> x;
    with_typed<float, float16, bfloat16>(job.in, [&](const auto* in) {
      x = read_run<run>(in + row * length, first + static_cast<int>(group.rank() * run), length);
    });
    exponentials::node nodes[run];
#pragma unroll
    for (unsigned i = 0; i < run; ++i) nodes[i] = exponentials::lift(x[i], 0);
    total = group.reduce(leading{nodes, length - first}, exponentials::join{}, total);
  }

  with_typed<float, float16, bfloat16>(job.out, [&]<class Element>(Element* out) {
    if (job.form != softmax_form::log_sum) {
      normalize_row<Size>(job.in.as<Element>() + row * length, out + row * length, length,
                          normalizer<float>::of(total, job.form), job.form);
    } else if (group.rank() == 0) {
      out[row] = convert<Element>(normalizer<float>::log_sum(total));
    }
  });
}

constexpr unsigned tile_threads = 256;
constexpr int tile_size = tile_threads * gpu_tuning::row_items;

/// The second pass over long rows. It goes backwards, to start with what the first has left in L2.
__global__ void __launch_bounds__(tile_threads)
    normalize_kernel(const __grid_constant__ softmax_plan job, divisor row_tiles, const float* shifts,
                     const float* scales) {
  const unsigned tile = gridDim.x - 1 - blockIdx.x;
  const unsigned row = tile / row_tiles;
  const std::int64_t first = std::int64_t{tile % row_tiles} * tile_size;
  const std::int64_t origin = row * job.shape.length + first;
  with_typed<float, float16, bfloat16>(job.out, [&]<class Element>(Element* out) {
    normalize_row<tile_threads>(job.in.as<Element>() + origin, out + origin,
                                static_cast<int>(min(job.shape.length - first, std::int64_t{tile_size})),
                                {shifts[row], scales[row]}, job.form);
  });
}

}  // namespace

void perform(const gpu_call& call, const softmax_plan& job) {
  const auto [rows, length, inner] = job.shape;
  gpu_executor on(call);
  const bool is_rows = inner == 1 && job.in.type != dtype_of<double>;
  if (is_rows && length > longest_grouped_row && job.form != softmax_form::log_sum) {
    const auto lines = on.allocate<float>(2 * rows);
    const divisor row_tiles((length - 1) / tile_size + 1);
    find_normalizers(on, job, lines.data(), lines.data() + rows);
    return launch(call.function, call.policy, normalize_kernel,
                  {static_cast<unsigned>(rows * row_tiles), tile_threads}, 0, false, job, row_tiles,
                  lines.data(), lines.data() + rows);
  }
  if (!is_rows || !suits_row_groups(rows, length)) return follow(on, job);
  with_group_size(length, [&](auto size) {
    launch(call.function, call.policy, softmax_kernel<size()>, row_group<size()>::grid(job.shape.outer), 0,
           false, job);
  });
}

}  // namespace upsweep::detail

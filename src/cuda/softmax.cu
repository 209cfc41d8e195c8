// Softmax in one kernel, for contiguous rows. Other shapes follow the recipe, which gives the same bits.

#include "recipes/softmax.hpp"

#include <cmath>
#include <cstdint>

#include "cuda/executor.cuh"
#include "cuda/row_groups.cuh"

namespace upsweep::detail {
namespace {

using exponentials = exponentials_measure<float>;

template <unsigned Size, class Element>
UPSWEEP_DEVICE void normalize_row(const Element* in, Element* out, int length, twin<float> total,
                                  softmax_form form) {
  constexpr unsigned run = gpu_tuning::vector_bytes / sizeof(Element);
  const auto line = normalizer<float>::of(total, form);
  for_each_run<Size, run>(in, aligned_start<run>(out), length, 0, [&](int first, const items<float, run>& x) {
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
    softmax_kernel(const __grid_constant__ softmax_job job) {
  constexpr unsigned run = gpu_tuning::row_items;
  __shared__ block_memory<row_group<Size>::threads, exponentials::node> memory;
  auto group = partition<Size>(memory);
  const std::int64_t row = row_group<Size>::row();
  if (row >= job.shape.outer) return;
  const auto length = static_cast<int>(job.shape.length);

  const auto add_tile = [&](int first, auto& before) {
    items<exponentials::node, run> nodes;
    with_typed<float, float16, bfloat16>(job.in, [&](const auto* in) {
      const auto x =
          read_run<run>(in + row * length, first + static_cast<int>(group.rank() * run), length, 0);
#pragma unroll
      for (unsigned i = 0; i < run; ++i) nodes[i].first = x[i];
    });
#pragma unroll
    for (unsigned i = 0; i < run; ++i) nodes[i] = exponentials::lift(nodes[i].first, 0);
    return group.reduce(leading{nodes.values, length - first}, exponentials::join{}, before);
  };
  // Smaller groups have two tiles at most, for which one value is the whole frontier.
  exponentials::node total = exponentials::join::identity();
  [[maybe_unused]] carry<exponentials::node, exponentials::join> frontier;
#pragma unroll 1
  for (int first = 0; first < length; first += Size * run)
    total = Size == gpu_tuning::most_row_threads ? add_tile(first, frontier) : add_tile(first, total);

  with_typed<float, float16, bfloat16>(job.out, [&]<class Element>(Element* out) {
    if (job.form != softmax_form::log_sum) {
      normalize_row<Size>(job.in.as<Element>() + row * length, out + row * length, length, total, job.form);
    } else if (group.rank() == 0) {
      out[row] = convert<Element>(normalizer<float>::log_sum(total));
    }
  });
}

}  // namespace

void execute(const gpu_call& call, const softmax_job& job) {
  check(call.function, job);
  if (job.out.size == 0) return;
  const auto [rows, length, inner] = job.shape;
  if (inner != 1 || job.in.type == dtype_of<double> ||
      !suits_row_groups(current_gpu(call.function), rows, length)) {
    gpu_executor on(call);
    return follow(on, job);
  }
  with_group_size(length, [&](auto size) {
    launch(call.function, call.policy, softmax_kernel<size()>, row_group<size()>::grid(job.shape.outer), 0,
           false, job);
  });
}

}  // namespace upsweep::detail

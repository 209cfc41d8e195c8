// Quantisation in one kernel, which takes each group for a row. The inverse, and long groups, follow the
// recipe.

#include "algorithms/quantize/quantize_recipe.hpp"

#include <cstdint>

#include "gpu/gpu_executor.cuh"
#include "gpu/row_groups.cuh"

namespace upsweep::detail {
namespace {

constexpr unsigned run = 4;

template <unsigned Size, class Element>
UPSWEEP_DEVICE void encode_row(const Element* in, std::uint8_t* out, int length, int bits, quantizer fitted,
                               code_range range) {
  for_each_run<Size, run>(in, 0, length, [&](int first, const items<float, run>& x) {
    items<std::uint8_t, run> codes;
#pragma unroll
    for (unsigned i = 0; i < run; ++i) codes[i] = static_cast<std::uint8_t>(fitted.encode(x[i], range));
    if (bits == 8) return write_run(out, first, length, codes);
    items<std::uint8_t, run / 2> pairs;
#pragma unroll
    for (int i = 0; i < int{run}; i += 2)
      pairs[i / 2] =
          static_cast<std::uint8_t>((codes[i] & 15) | (first + i + 1 < length ? codes[i + 1] << 4 : 0));
    write_run(out, first / 2, (length + 1) / 2, pairs);
  });
}

template <unsigned Size>
__global__ void __launch_bounds__(row_group<Size>::threads, row_group<Size>::resident)
    quantize_kernel(const __grid_constant__ quantize_plan job, divisor row_groups, code_range range,
                    gpu_status* status) {
  __shared__ block_memory<row_group<Size>::threads, float, float> memory;
  auto threads = partition<Size>(memory);
  const auto group = static_cast<unsigned>(row_group<Size>::row());
  if (group >= job.scales.size) return;
  const code_layout& layout = job.layout;
  const std::int64_t row = group / row_groups;
  const std::int64_t start = group % row_groups * layout.group_size;
  const auto length = static_cast<int>(min(layout.group_size, layout.length - start));

  with_typed<float, float16, bfloat16>(job.values, [&]<class Element>(const Element* values) {
    const Element* const in = values + (row * layout.length + start);
    float least = 0;  // every range takes in zero
    float greatest = 0;
    const auto take_in = [&](int /*first*/, const items<float, run>& x) {
#pragma unroll
      for (const float value : x.values)
        least = minimum{}(least, value), greatest = maximum{}(greatest, value);
    };
    for_each_run<Size, run>(in, aligned_start<run>(in), length, take_in);
    threads.reduce_each(operand{least, minimum{}}, operand{greatest, maximum{}});
    if (!quantizer::can_fit(least, greatest)) return record_fault(status, fault::not_finite, group);

    const quantizer fitted = quantizer::fit(least, greatest, range);
    if (threads.rank() == 0) record(job, group, fitted);
    encode_row<Size>(in,
                     job.codes.as<std::uint8_t>() + (row * layout.units(layout.length) + layout.units(start)),
                     length, layout.bits, fitted, range);
  });
}

}  // namespace

void perform(const gpu_call& call, const quantize_plan& job) {
  const std::int64_t length = std::min(job.layout.group_size, job.layout.length);
  if (job.is_inverse || !suits_row_groups(job.scales.size, length)) {
    gpu_executor on(call);
    return follow(on, job);
  }
  with_group_size(length, [&](auto size) {
    launch(call.function, call.policy, quantize_kernel<size()>, row_group<size()>::grid(job.scales.size), 0,
           false, job, divisor(job.layout.row_groups), codes_of(job), call.policy.status());
  });
}

}  // namespace upsweep::detail

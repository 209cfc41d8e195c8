// One step of a selective scan on the GPU, which is all about reading and writing the states.
//
// A thread has one run of states of a few channels, so neighbours' loads are contiguous. While those are in
// flight, a thread for each channel prepares its step. The same one later adds up the runs.

#include <algorithm>
#include <cstdint>

#include "/tmp/w/knob.h"
#include "algorithms/selective/selective_tile.cuh"
#include "upsweep/detail/cuda/divisor.hpp"

namespace upsweep::detail {
namespace {

constexpr int step_threads = 256;
constexpr int step_rounds = 4;

struct step_job {
  selective_plan plan;
  slicing slices;
  divisor runs;
  gpu_status* status;
};

/// Each row compares its slot with those before it.
UPSWEEP_DEVICE void check_slot(const step_job& job, std::int64_t row, std::int64_t slot) {
  if (slot < -1 || slot >= job.plan.cache_size) record_fault(job.status, fault::slot_outside, row);
  for (std::int64_t other = threadIdx.x; slot >= 0 && other < row; other += step_threads) {
    if (job.plan.slot(other) == slot) record_fault(job.status, fault::slot_repeats, row);
  }
}

template <bool IsPerHead>
__global__ void __launch_bounds__(step_threads, 4)
    selective_step_kernel(const __grid_constant__ step_job job) {
  __shared__ float2 inputs[step_threads];  // a channel's step or its decay, and its drive
  __shared__ float sums[(step_rounds + 1) * step_threads];
  const selective_plan& plan = job.plan;
  const selective_operands& in = plan.in;
  const std::int64_t row = blockIdx.x / static_cast<unsigned>(job.slices.count);
  const auto slice = static_cast<int>(blockIdx.x % static_cast<unsigned>(job.slices.count));
  const int first = job.slices.first(slice);
  const int channels = job.slices.size(slice);
  const int me = static_cast<int>(threadIdx.x);

  const std::int64_t slot = plan.slot(row);
  if (slice == 0 && job.status != nullptr) check_slot(job, row, slot);
  if (plan.slots.size != 0 && (slot < 0 || slot >= plan.cache_size)) {
    if (me < channels) plan.y.put(plan.y.place(row, first + me), 0);
    return;
  }

  const auto runs = static_cast<int>(job.runs);
  const auto per_round = static_cast<int>(step_threads / job.runs);
  const auto own = static_cast<int>(threadIdx.x / job.runs);
  const int state = (me - own * runs) * run_states;
  const auto count = [&](int round) {
    return own < per_round && own + round * per_round < channels ? plan.states - state : 0;
  };
  const auto origin = [&](const float_array& array, std::int64_t index) {
    return array.place(index, first) + own * array.channel + state * array.state;
  };
  const auto fetch = [&](const float_array& array, std::int64_t at, int round) {
    return fetched_quad(array, at + round * per_round * array.channel, array.state, count(round));
  };

  quad h[step_rounds];
  const std::int64_t from = origin(in.initial, slot);
#pragma unroll
  for (int round = 0; round < step_rounds; ++round)
    h[round] =
        load_states(in.initial, from + round * per_round * in.initial.channel, in.initial ? count(round) : 0);
  const std::int64_t origins[] = {origin(in.b, row), origin(in.c, row), IsPerHead ? 0 : origin(in.a, 0)};
  fetched_quad b = fetch(in.b, origins[0], 0);
  fetched_quad c = fetch(in.c, origins[1], 0);
  fetched_quad a = IsPerHead ? fetched_quad{} : fetch(in.a, origins[2], 0);

  float x = 0;
  float gate = 1;
  float skip = 0;
  if (me < channels) {
    const auto item = [&](const float_array& array, std::int64_t index) {
      return array ? array.get(array.place(index, first) + me * array.channel) : 0;
    };
    const float given[] = {item(in.dt, row), item(in.bias, 0), item(in.z, row),
                           IsPerHead ? item(in.a, 0) : 0};
    x = item(in.x, row), skip = item(in.d, 0);
    const float step = plan.has_softplus ? softplus(given[0] + given[1]) : given[0] + given[1];
    inputs[me] = {IsPerHead ? decay_of(step, rate_of(given[3])) : step, step * x};
    if (in.z) gate = gate_of(given[2]);
  }
  __syncthreads();

  const std::int64_t to = origin(plan.last, slot);
  quad writes = b.widen(in.b);
  quad reads = c.widen(in.c);
#pragma unroll
  for (int round = 0; round < step_rounds; ++round) {
    if (count(round) <= 0) break;
    if (round != 0 && in.b.channel != 0) writes = fetch(in.b, origins[0], round).widen(in.b);
    if (round != 0 && in.c.channel != 0) reads = fetch(in.c, origins[1], round).widen(in.c);
    const quad rates = a.widen(in.a);
    if (!IsPerHead && round + 1 < step_rounds) a = fetch(in.a, origins[2], round + 1);
    const int channel = own + round * per_round;
    const float2 input = inputs[channel];
    float chain = 0;
#pragma unroll
    for (int s = 0; s < run_states; ++s) {
      h[round][s] =
          fmaf(IsPerHead ? input.x : decay_of(input.x, rate_of(rates[s])), h[round][s], input.y * writes[s]);
      chain = fmaf(reads[s], h[round][s], chain);
    }
    if (plan.last)
      store_states(plan.last, to + round * per_round * plan.last.channel, count(round), h[round]);
    sums[channel * (runs | 1) + state / run_states] = chain;
  }
  __syncthreads();

  if (me >= channels) return;
  const float* const chains = sums + me * (runs | 1);
  float total = 0;
#pragma unroll 4
  for (int run = 0; run < runs; run += 2) total += chains[run] + (run + 1 < runs ? chains[run + 1] : 0);
  plan.y.put(plan.y.place(row, first) + me * plan.y.channel, readout_of(total, skip, x) * gate);
}

}  // namespace

void take_one_step(const gpu_call& call, selective_plan job) {
  // Here a slice may span groups of one channel each.
  for (float_array* array : {&job.in.b, &job.in.c}) {
    if (array->unit_channels == 1) array->unit_channels = job.channels, array->channel += array->unit;
  }
  const std::int64_t runs = divide_up(job.states, run_states);
  const int rounds = static_cast<int>(knob("ROUNDS", step_rounds));
  const slicing slices(job.channels, job.span(),
                       std::min(step_threads / static_cast<int>(runs) * rounds, step_threads));
  const unsigned blocks = blocks_for(call.function, static_cast<std::uint64_t>(job.batch),
                                     static_cast<std::uint64_t>(slices.count));
  launch(call.function, call.policy,
         job.is_per_head ? selective_step_kernel<true> : selective_step_kernel<false>, {blocks, step_threads},
         0, false,
         step_job{job, slices, divisor(runs), job.slots.size != 0 ? call.policy.status() : nullptr});
}

}  // namespace upsweep::detail

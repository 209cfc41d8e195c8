// One step of a selective scan on the GPU, which is all about reading and writing dense states.
//
// A thread has one run of states of a few channels, so neighbours' loads are contiguous. While those are in
// flight, a thread for each channel prepares its step. The same one later adds up the runs.

#include <algorithm>
#include <cstdint>

#include "algorithms/selective/selective_tile.cuh"
#include "upsweep/detail/abi/selective_job.hpp"
#include "upsweep/detail/cuda/divisor.hpp"

namespace upsweep::detail {
namespace {

constexpr unsigned step_threads = gpu_tuning::decoding_threads;
constexpr unsigned step_rounds = gpu_tuning::decoding_rounds;

struct step_job {
  selective_plan plan;
  gpu_status* status;
  unsigned slice_channels;
  unsigned lead;   // how many blocks ahead states are prefetched
  divisor slices;  // of a row
  divisor span;
  divisor per_span;
  divisor head_channels;
  divisor group_channels[2];
  divisor runs;
};

/// An item on its way from memory, or zero. To widen it at once would wait for it, before the next could
/// start.
class fetched_item {
 public:
  UPSWEEP_DEVICE fetched_item(const float_array& array, std::int64_t offset, bool exists)
      : type_(array.type) {
    if (exists && array && type_ == dtype_of<float>) word_ = static_cast<const float*>(array.data)[offset];
    if (exists && array && type_ != dtype_of<float>)
      half_ = static_cast<const std::uint16_t*>(array.data)[offset];
  }

  [[nodiscard]] UPSWEEP_DEVICE float widen() const {
    const auto half = static_cast<std::uint16_t>(ptx::opaque(half_));
    const float choices[] = {bfloat16_format::widen(half), binary16_format::widen(half)};
    return type_ == dtype_of<float> ? word_ : type_ == dtype_of<bfloat16> ? choices[0] : choices[1];
  }

 private:
  dtype type_;
  float word_ = 0;
  unsigned half_ = 0;
};

/// Of a run of states.
UPSWEEP_DEVICE quad decays_of(float step, const quad& a) {
  const quad rates = make_quad([&](int s) { return a[s] * elementary_constants<float>::log2_e; });
  if (is_within_reach(step, greatest_magnitude(rates)))
    return make_quad([&](int s) { return decay_of<false>(step, rates[s]); });
  return make_quad([&](int s) { return decay_of(step, rate_of(a[s])); });
}

struct step_slice {
  UPSWEEP_DEVICE step_slice(const step_job& job, unsigned block) : row(block / job.slices) {
    const unsigned slice = block % job.slices;
    const unsigned skipped = slice % job.per_span * job.slice_channels;
    first = slice / job.per_span * static_cast<unsigned>(job.span) + skipped;
    channels = min(job.slice_channels, static_cast<unsigned>(job.span) - skipped);
  }

  unsigned row;
  unsigned first;
  unsigned channels;
};

/// Memory would be idle while a wave of blocks computes, so each prefetches the states of a later one.
UPSWEEP_DEVICE void prefetch_states(const step_job& job, unsigned block) {
  const float_array& cache = job.plan.in.initial;
  const auto [row, first, channels] = step_slice(job, block);
  const std::int64_t slot = job.plan.slot(row);
  if (cache && job.plan.is_in_cache(slot)) {
    ptx::prefetch(
        static_cast<const float*>(cache.data) + slot * cache.batch + std::int64_t{first} * job.plan.states,
        channels * job.runs * sizeof(quad));
  }
}

template <bool IsPerHead>
__global__ void __launch_bounds__(step_threads, 4)
    selective_step_kernel(const __grid_constant__ step_job job) {
  __shared__ quad rows[2][most_selective_states / run_states];  // B and C
  __shared__ float2 inputs[step_threads];  // a channel's step or its decay, and its drive
  __shared__ float sums[(step_rounds + 1) * step_threads];
  const selective_plan& plan = job.plan;
  const selective_operands& in = plan.in;
  const unsigned me = threadIdx.x;
  const step_slice slice(job, blockIdx.x);
  const unsigned row = slice.row;
  const unsigned first = slice.first;
  const unsigned channels = slice.channels;
  const auto place_in_batch_row = [&](const float_array& array) {
    return first / job.head_channels * array.unit + (first % job.head_channels + me) * array.channel;
  };
  const auto place = [&](const float_array& array) { return row * array.batch + place_in_batch_row(array); };

  const unsigned state = step_threads - 1 - me;
  const auto of_state = [&](const float_array& array, const divisor& group) {
    return fetched_item(array, row * array.batch + first / group * array.unit + state * array.state,
                        state < static_cast<unsigned>(plan.states));
  };
  const auto of_channel = [&](const float_array& array) {
    return fetched_item(array, place(array), me < channels);
  };
  const auto parameter = [&](const float_array& array) {
    return fetched_item(array, place_in_batch_row(array), me < channels);
  };
  const fetched_item shared[] = {of_state(in.b, job.group_channels[0]),
                                 of_state(in.c, job.group_channels[1])};
  const fetched_item own_x = of_channel(in.x);
  const fetched_item own_dt = of_channel(in.dt);
  const fetched_item own_z = of_channel(in.z);
  const fetched_item own_bias = parameter(in.bias);
  const fetched_item own_d = parameter(in.d);
  const fetched_item own_a = parameter(IsPerHead ? in.a : float_array{});

  const std::int64_t slot = plan.slot(row);
  if (first == 0) check_slot(plan, row, me, step_threads, job.status);
  if (!plan.is_in_cache(slot)) {
    if (me < channels) plan.y.put(place(plan.y), 0);
    return;
  }

  // In each round, the threads take the next runs of the slice.
  const auto runs = static_cast<unsigned>(job.runs);
  const unsigned per_round = step_threads / job.runs;
  const unsigned own = me / job.runs;
  const auto is_real = [&](unsigned round) { return own < per_round && own + round * per_round < channels; };
  const auto runs_of = [&](const float_array& array, std::int64_t index) {
    return reinterpret_cast<float4*>(static_cast<float*>(array.data) + index * array.batch) +
           std::int64_t{first} * runs + me;
  };
  float4 h[step_rounds]{};
  float4 a[step_rounds];
#pragma unroll
  for (unsigned round = 0; round < step_rounds; ++round) {
    if (is_real(round) && in.initial) h[round] = runs_of(in.initial, slot)[round * per_round * runs];
    if (is_real(round) && !IsPerHead) a[round] = runs_of(in.a, 0)[round * per_round * runs];
  }

  if (me == step_threads / 2 && blockIdx.x + job.lead < gridDim.x)
    prefetch_states(job, blockIdx.x + job.lead);
  for (int which = 0; state < runs * run_states && which < 2; ++which)
    reinterpret_cast<float*>(rows[which])[state] = shared[which].widen();
  const float x = own_x.widen();
  if (me < channels) {
    const float raw = own_dt.widen() + own_bias.widen();
    const float step = plan.has_softplus ? softplus(raw) : raw;
    inputs[me] = {IsPerHead ? decay_of(step, rate_of(own_a.widen())) : step, step * x};
  }
  const float skip = own_d.widen();
  const float z = own_z.widen();
  __syncthreads();

  const quad writes = rows[0][me % job.runs];
  const quad reads = rows[1][me % job.runs];
#pragma unroll
  for (unsigned round = 0; round < step_rounds; ++round) {
    if (!is_real(round)) break;
    const unsigned channel = own + round * per_round;
    const float2 input = inputs[channel];
    const quad decays =
        IsPerHead ? quad{{input.x, input.x, input.x, input.x}} : decays_of(input.x, bits_as<quad>(a[round]));
    float chain = 0;
    const quad states = make_quad([&](int s) {
      const float state = fmaf(decays[s], bits_as<quad>(h[round])[s], input.y * writes[s]);
      chain = fmaf(reads[s], state, chain);
      return settled(state);
    });
    if (plan.last) runs_of(plan.last, slot)[round * per_round * runs] = bits_as<float4>(states);
    sums[channel * (runs | 1) + me % job.runs] = chain;
  }
  __syncthreads();

  if (me >= channels) return;
  const float* const chains = sums + me * (runs | 1);
  float total = 0;
#pragma unroll 4
  for (unsigned run = 0; run < runs; run += 2) total += chains[run] + (run + 1 < runs ? chains[run + 1] : 0);
  const float y = readout_of(total, skip, x);
  plan.y.put(place(plan.y), in.z ? y * gate_of(z) : y);
}

/// Whether it is absent, or holds each row's runs end to end as aligned floats.
bool has_dense_runs(const selective_plan& job, const float_array& array) {
  const bool has_one_head = array.unit_channels == job.channels;
  return !array ||
         (array.type == dtype_of<float> && array.state == 1 && array.channel == job.states &&
          (has_one_head || array.unit == std::int64_t{job.states} * array.unit_channels) &&
          array.batch % run_states == 0 && reinterpret_cast<std::uintptr_t>(array.data) % sizeof(quad) == 0);
}

}  // namespace

bool try_one_step(const gpu_call& call, const selective_plan& job) {
  if (job.length != 1 || job.cuts.offset_count() != 0 || job.states % run_states != 0 ||
      !job.in.b.has_steps || !job.in.c.has_steps || !has_dense_runs(job, job.in.initial) ||
      !has_dense_runs(job, job.last) || !(job.is_per_head || has_dense_runs(job, job.in.a)))
    return false;
  const auto runs = static_cast<unsigned>(job.states / run_states);
  const auto most = std::min(step_threads / runs * step_rounds, step_threads);
  const slicing slices(job.channels, job.span(), static_cast<int>(most));
  const unsigned blocks = blocks_for(call.function, static_cast<std::uint64_t>(job.batch),
                                     static_cast<std::uint64_t>(slices.count));
  launch(call.function, call.policy,
         job.is_per_head ? selective_step_kernel<true> : selective_step_kernel<false>, {blocks, step_threads},
         0, false,
         step_job{job,
                  call.policy.status(),
                  most,
                  current_gpu(call.function).multiprocessors * gpu_tuning::decoding_lead,
                  divisor(slices.count),
                  divisor(slices.span),
                  divisor(slices.per_span),
                  divisor(job.in.x.unit_channels),
                  {divisor(job.in.b.unit_channels), divisor(job.in.c.unit_channels)},
                  divisor(runs)});
  return true;
}

}  // namespace upsweep::detail

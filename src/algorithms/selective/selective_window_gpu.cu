// The two sweeps over a window, of the backward pass that selective_backward.hpp describes.
//
// Besides item threads and walkers, a block has a *keeper* for each channel, which carries the sums that run
// through the steps.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "algorithms/selective/selective_backward.hpp"
#include "algorithms/selective/selective_tile.cuh"

namespace upsweep::detail {
namespace {

template <bool IsPerHead>
using window_walker = walker_kind<IsPerHead ? gradient_slice_channels(true, 0) / gradient_columns : 1,
                                  gradient_run_states(IsPerHead)>;

/// The further arrays in shared memory.
struct window_tiling : selective_tiling {
  int probes;
  int rated_sums;  // without heads: sums over the states, weighted by their rates
  int across;      // for each state: its value in each channel, or with heads each column's chain
  int across_pitch;

  // For the keepers.
  int changes;  // of the gradient of the exponent; in the first sweep, the terms of D's
  int directs;  // the gradient of the step by way of the drive
  int slopes;
  int kept_steps;
};

struct window_job {
  selective_adjoint_plan plan;
  selective_rows rows;
  window_tiling tile;
  window_scratch scratch;
};

template <bool IsPerHead>
class window_sweeps {
  using kind = window_walker<IsPerHead>;
  using states = typename walker<kind>::states;
  static constexpr int window_quads = window_steps(IsPerHead) / quad::steps;

 public:
  UPSWEEP_DEVICE window_sweeps(const window_job& job, const selective_block& block)
      : job_(job.plan),
        tile_(job.tile),
        scratch_(job.scratch),
        block_(block),
        item_(job_, block),
        walker_(job_, block) {}

  UPSWEEP_DEVICE void run(std::int64_t index, const gradient_window& window) {
    const float_array none{};
    walker_.load(window.exists ? scratch_.anchors[0] : none, index, h_);
    sweep<false>(index);
    turn(window.exists ? scratch_.anchors[1] : none, index);
    sweep<true>(index);
    if (window.exists && window.first == 0) walker_.store(job_.of.initial, window.sequence.index, h_);
    if constexpr (!IsPerHead) walker_.store(scratch_.anchors[0], index, of_a_);
    if (is_keeper()) {
      const std::int64_t place = scratch_.sum_place(index, keeper_channel());
      scratch_.skip_sums[place] = settled(of_skip_);
      scratch_.bias_sums[place] = settled(of_bias_);
      if constexpr (IsPerHead) scratch_.head_sums[place] = settled(of_head_a_);
    }
    if constexpr (IsPerHead) share_steps();
  }

 private:
  /// What an item thread has of its quad, from staging it to writing its gradients.
  struct item_values {
    quad x;
    quad steps;
    quad probes;
    quad factors;  // that give the gradient of z from y; in the second sweep, the slopes of the softplus
  };

  [[nodiscard]] UPSWEEP_DEVICE bool is_keeper() const {
    return static_cast<int>(threadIdx.x) < block_.channels;
  }
  [[nodiscard]] UPSWEEP_DEVICE int keeper_channel() const {
    return block_.first_channel + static_cast<int>(threadIdx.x);
  }

  [[nodiscard]] UPSWEEP_DEVICE quad& note(int time, int channel) const {
    return scratch_.notes[(std::int64_t{blockIdx.x} * window_quads + time) * tile_.slices.channels + channel];
  }

  template <bool IsReversed>
  UPSWEEP_DEVICE void sweep(std::int64_t window) {
    const int tiles = block_.tiles();
    states of_constant{};
    if (tiles != 0) fetch(IsReversed ? tiles - 1 : 0);
    for (int done = 0; done < tiles; ++done) {
      const int index = IsReversed ? tiles - 1 - done : done;
      item_values values;
      const bool needs_care = stage<IsReversed>(index, values);
      ptx::wait_for_copies();
      const bool any_needs_care = __syncthreads_or(needs_care) != 0;
      if (done + 1 < tiles) fetch(IsReversed ? index - 1 : index + 1);
      const bool has_items = item_.exists && item_.time < block_.quads_in(index);
      quad noted{};
      if (IsReversed && has_items) noted = note(index * tile_.quads + item_.time, item_.own);
      if (walker_.exists)
        with_care<kind>(any_needs_care,
                        [&](auto care) { walk<IsReversed, decltype(care)::value>(index, of_constant); });
      __syncthreads();
      if (has_items) finish_item<IsReversed>(index, values, noted);
      if (output_row<IsReversed>().has_steps) share_row<IsReversed>(index);
      __syncthreads();
      if (is_keeper()) IsReversed ? keep_back(index) : keep_forth(index);
    }
    if constexpr (!IsPerHead) walker_.store(scratch_.constant_sums[IsReversed ? 0 : 1], window, of_constant);
  }

  /// The one of B and C that a sweep reads its states through, and finds the gradient of.
  template <bool IsReversed>
  [[nodiscard]] UPSWEEP_DEVICE const float_array& output_row() const {
    return IsReversed ? job_.in.b : job_.in.c;
  }

  UPSWEEP_DEVICE void fetch(int index) {
    x_ = item_.fetch(job_.in.x, origins_[0], index);
    of_y_ = item_.fetch(job_.y, origins_[1], index);
    z_ = item_.fetch(job_.in.z, origins_[2], index);
    if constexpr (IsPerHead) {
      head_steps_ = item_.of_head(&head_quad::steps, index);
      head_decays_ = item_.of_head(&head_quad::decays, index, 1);
    } else {
      dt_ = item_.fetch(job_.in.dt, origins_[3], index);
    }
    if (job_.in.b.has_steps) block_.fetch_rows(0, index);
    if (job_.in.c.has_steps) block_.fetch_rows(1, index);
  }

  template <bool IsReversed>
  UPSWEEP_DEVICE bool stage(int index, item_values& values) const {
    if (!item_.exists) return false;
    values.x = x_.widen(job_.in.x);
    values.factors = values.probes = of_y_.widen(job_.y);
    if (job_.in.z) {
      const quad z = z_.widen(job_.in.z);
      if (!IsReversed)
        values.factors = make_quad([&](int j) { return values.probes[j] * slope_of_gate(z[j]); });
      values.probes = make_quad([&](int j) { return values.probes[j] * gate_of(z[j]); });
    }
    if constexpr (IsPerHead) {
      values.steps = head_steps_;
      if (item_.own == 0) item_.cell(tile_.steps) = head_decays_;
      if (IsReversed) values.factors = item_.of_head(&head_quad::slopes, index);
    } else {
      const quad dt = dt_.widen(job_.in.dt);
      item_.cell(tile_.steps) = values.steps = item_.steps_of(job_, dt, index);
      if (IsReversed)
        values.factors =
            make_quad([&](int j) { return job_.has_softplus ? sigmoid(dt[j] + item_.bias) : 1; });
    }
    item_.cell(tile_.drives) = make_quad([&](int j) { return values.steps[j] * values.x[j]; });
    item_.cell(tile_.probes) = values.probes;
    return !IsPerHead && item_.needs_care(values.steps);
  }

  template <bool IsReversed, bool TakesCare>
  UPSWEEP_DEVICE void walk(int index, states& of_constant) {
    const int count = block_.quads_in(index);
#pragma unroll 1
    for (int done = 0; done < count; ++done) {
      const int time = IsReversed ? count - 1 - done : done;
      take_quad<IsReversed, TakesCare>(time, block_.staged_rows(IsReversed ? 1 : 0, index) + time * tile_.row,
                                       block_.staged_rows(IsReversed ? 0 : 1, index) + time * tile_.row,
                                       of_constant);
    }
  }

  /// A sweep *pushes* one of the drive and the probe into its states, and *pulls* with the other.
  template <bool IsReversed, bool TakesCare>
  UPSWEEP_DEVICE void take_quad(int time, const quad* inputs, const quad* outputs, states& of_constant) {
    const auto step_at = [](int i) { return IsReversed ? quad::steps - 1 - i : i; };
    const quad steps = walker_.steps(time);
    quad pushes[kind::channels];
    quad pulls[kind::channels];
    quad sums[kind::channels]{};
#pragma unroll
    for (int k = 0; k < kind::channels; ++k) {
      pushes[k] = walker_.cell(IsReversed ? tile_.probes : tile_.drives, time, k);
      pulls[k] = walker_.cell(IsReversed ? tile_.drives : tile_.probes, time, k);
    }
    quad weights{};
    quad rated{};
#pragma unroll
    for (int i = 0; !IsPerHead && i < quad::steps; ++i) {
      const int j = step_at(i);
      if (!IsReversed) elapsed_ += steps[j];
      weights[j] = (IsReversed ? -elapsed_ : elapsed_) * pulls[0][j];
      if (IsReversed) elapsed_ -= steps[j];
    }
    quad across[kind::states]{};
    quad* const first_across =
        shared_quads(tile_.across + (time * tile_.lanes + walker_.lane) * kind::states * tile_.across_pitch +
                     walker_.column);
#pragma unroll
    for (int s = 0; s < kind::states; ++s) {
      const quad in = walker_.template from_row<IsReversed ? 1 : 0>(job_, inputs, s);
      const quad out = walker_.template from_row<IsReversed ? 0 : 1>(job_, outputs, s);
#pragma unroll
      for (int i = 0; i < quad::steps; ++i) {
        const int j = step_at(i);
        const float decay = walker_.template decay<TakesCare>(steps[j], s);
#pragma unroll
        for (int k = 0; k < kind::channels; ++k) {
          const float before = IsReversed ? h_[k][s] : decay * h_[k][s];
          const float after = fmaf(pushes[k][j], in[j], before);
          h_[k][s] = IsReversed ? decay * after : after;
          sums[k][j] = fmaf(out[j], IsPerHead ? before : after, sums[k][j]);
          across[s][j] = IsPerHead ? fmaf(pulls[k][j], after, across[s][j]) : after;
          if constexpr (!IsPerHead) {
            const float term = out[j] * before;
            rated[j] = fmaf(walker_.rates[s], term, rated[j]);
            of_a_[k][s] = fmaf(weights[j], term, of_a_[k][s]);
          }
        }
      }
      if constexpr (IsPerHead) first_across[s * tile_.across_pitch] = across[s];
    }
#pragma unroll
    for (int k = 0; k < kind::channels; ++k) walker_.sum(tile_.sums, time, k) = sums[k];
    if constexpr (!IsPerHead) {
      walker_.sum(tile_.rated_sums, time) = rated;
      if (output_row<IsReversed>().has_steps) {
#pragma unroll
        for (int s = 0; s < kind::states; ++s) first_across[s * tile_.across_pitch] = across[s];
      } else {
#pragma unroll
        for (int i = 0; i < kind::states * quad::steps; ++i) {
          const int s = i / quad::steps;
          const int j = step_at(i % quad::steps);
          of_constant[0][s] = fmaf(pulls[0][j], across[s][j], of_constant[0][s]);
        }
      }
    }
  }

  template <bool IsReversed>
  UPSWEEP_DEVICE void finish_item(int index, const item_values& values, const quad& noted) const {
    const quad drives = make_quad([&](int j) { return values.steps[j] * values.x[j]; });
    quad total = item_.total(tile_.sums);
    const quad rated = IsPerHead ? total : item_.total(tile_.rated_sums);
    if constexpr (IsPerHead) {  // whose sums lack the step's own push
      const quad dots = block_.staged_rows(0, index)[item_.time * tile_.row + place_of_dot];
      total = make_quad(
          [&](int j) { return fmaf(IsReversed ? values.probes[j] : drives[j], dots[j], total[j]); });
    }
    if constexpr (!IsReversed) {
      note(index * tile_.quads + item_.time, item_.own) =
          make_quad([&](int j) { return values.probes[j] * rated[j]; });
      item_.cell(tile_.changes) = make_quad([&](int j) { return values.probes[j] * values.x[j]; });
      if (!job_.of.z) return;
      item_.store(job_.of.z, origins_[4], index, make_quad([&](int j) {
                    return values.factors[j] * readout_of(total[j], item_.skip, values.x[j]);
                  }));
    } else {
      item_.cell(tile_.changes) = make_quad([&](int j) { return fmaf(-drives[j], rated[j], noted[j]); });
      item_.cell(tile_.directs) = make_quad([&](int j) { return values.x[j] * total[j]; });
      item_.cell(tile_.slopes) = values.factors;
      if (IsPerHead) item_.cell(tile_.kept_steps) = values.steps;
      if (!job_.of.x) return;
      item_.store(job_.of.x, origins_[5], index, make_quad([&](int j) {
                    return settled(fmaf(values.steps[j], total[j], values.probes[j] * item_.skip));
                  }));
    }
  }

  /// This slice's share of the gradient of B or C.
  template <bool IsReversed>
  UPSWEEP_DEVICE void share_row(int index) const {
    quad* const shares = scratch_.row_shares[IsReversed ? 0 : 1] +
                         (std::int64_t{blockIdx.x} * window_quads + index * tile_.quads) * job_.states;
#pragma unroll 1
    for (int i = static_cast<int>(blockDim.x - 1 - threadIdx.x); i < block_.quads_in(index) * job_.states;
         i += static_cast<int>(blockDim.x)) {
      const int time = i / job_.states;
      const quad* const values = shared_quads(
          tile_.across + (time * (tile_.lanes * kind::states - job_.states) + i) * tile_.across_pitch);
      const quad* const pulls =
          shared_quads((IsReversed ? tile_.drives : tile_.probes) + time * tile_.item_pitch);
      quad chains[gradient_columns]{};
#pragma unroll 1
      for (int first = 0; first < tile_.columns; first += gradient_columns) {
#pragma unroll
        for (int column = 0; column < gradient_columns; ++column) {
          const quad value = values[first + column];
          const quad pull = IsPerHead ? value : pulls[first + column];
          chains[column] = IsPerHead
                               ? value
                               : make_quad([&](int j) { return fmaf(pull[j], value[j], chains[column][j]); });
        }
      }
#pragma unroll
      for (int column = 1; column < gradient_columns; ++column) chains[0] += chains[column];
      shares[i] = chains[0];
    }
  }

  [[nodiscard]] UPSWEEP_DEVICE quad kept(int place, int time) const {
    return *shared_quads(place + time * tile_.item_pitch + static_cast<int>(threadIdx.x));
  }

  UPSWEEP_DEVICE void keep_forth(int index) {
    for (int time = 0; time < block_.quads_in(index); ++time) {
      const quad terms = kept(tile_.changes, time);
#pragma unroll
      for (int j = 0; j < quad::steps; ++j) of_skip_ += terms[j];
    }
  }

  UPSWEEP_DEVICE void keep_back(int index) {
#pragma unroll 1
    for (int time = block_.quads_in(index) - 1; time >= 0; --time) {
      const int first = (index * tile_.quads + time) * quad::steps;
      const int count = static_cast<int>(block_.length) - first;
      const quad changes = kept(tile_.changes, time);
      const quad directs = kept(tile_.directs, time);
      const quad slopes = kept(tile_.slopes, time);
      const quad steps = IsPerHead ? kept(tile_.kept_steps, time) : slopes;
      quad of_dt{};
#pragma unroll
      for (int j = quad::steps - 1; j >= 0; --j) {
        if (j >= count) continue;
        of_exponent_ += changes[j];
        of_dt[j] = settled(fmaf(of_exponent_, exponent_scale_, directs[j]) * slopes[j]);
        of_bias_ += of_dt[j];
        if (IsPerHead) of_head_a_ = fmaf(steps[j], of_exponent_, of_head_a_);
      }
      if (IsPerHead) {
        note(first / quad::steps, static_cast<int>(threadIdx.x)) = of_dt;
      } else if (job_.of.dt) {
        store_quad(job_.of.dt, origin_of_dt_ + first * job_.of.dt.step, job_.of.dt.step, count, of_dt);
      }
    }
  }

  /// At the window's end, where both h and q are known.
  UPSWEEP_DEVICE void turn(const float_array& anchors, std::int64_t index) {
    states q;
    walker_.load(anchors, index, q);
#pragma unroll
    for (int k = 0; k < kind::channels; ++k) {
      float chain = 0;
#pragma unroll
      for (int s = 0; s < kind::states; ++s) {
        const float term = q[k][s] * h_[k][s];
        chain = fmaf(IsPerHead ? 1 : walker_.rates[s], term, chain);
        if constexpr (!IsPerHead) of_a_[k][s] = fmaf(elapsed_, term, of_a_[k][s]);
        h_[k][s] = q[k][s];
      }
      if (walker_.exists) walker_.sum(tile_.sums, 0, k)[0] = chain;
    }
    __syncthreads();
    if (!is_keeper()) return;
    for (int lane = 0; lane < tile_.lanes; ++lane)
      of_exponent_ += kept(tile_.sums + lane * tile_.slices.channels, 0)[0];
    exponent_scale_ =
        elementary_constants<float>::ln2 * (IsPerHead ? rate_of(job_.in.a.of_channel(keeper_channel())) : 1);
    origin_of_dt_ = job_.of.dt.place(block_.batch_row, keeper_channel()) + block_.begin * job_.of.dt.step;
  }

  /// This slice's share of the gradient of a head's dt, from what its keepers have noted.
  UPSWEEP_DEVICE void share_steps() const {
    __syncthreads();
    for (int time = static_cast<int>(threadIdx.x); time * quad::steps < block_.length;
         time += static_cast<int>(blockDim.x)) {
      quad total{};
#pragma unroll 8
      for (int channel = 0; channel < block_.channels; ++channel) total += note(time, channel);
      scratch_.step_shares[std::int64_t{blockIdx.x} * window_quads + time] = total;
    }
  }

  const selective_adjoint_plan& job_;
  const window_tiling& tile_;
  const window_scratch& scratch_;
  const selective_block& block_;

  item_thread item_;
  std::int64_t origins_[6]{item_.origin(job_.in.x),  item_.origin(job_.y),    item_.origin(job_.in.z),
                           item_.origin(job_.in.dt), item_.origin(job_.of.z), item_.origin(job_.of.x)};
  fetched_quad x_;
  fetched_quad of_y_;
  fetched_quad z_;
  fetched_quad dt_;
  quad head_steps_;
  quad head_decays_;

  walker<kind> walker_;
  states h_;
  states of_a_{};
  float elapsed_ = 0;  // the sum of the window's steps so far

  // A keeper's.
  float of_exponent_ = 0;
  float exponent_scale_ = 0;
  float of_skip_ = 0;
  float of_bias_ = 0;
  float of_head_a_ = 0;
  std::int64_t origin_of_dt_ = 0;
};

template <bool IsPerHead, unsigned MostThreads>
__global__ void __launch_bounds__(MostThreads) window_kernel(const __grid_constant__ window_job job) {
  const auto slices = static_cast<unsigned>(job.tile.slices.count);
  const std::int64_t index = job.scratch.first_window + blockIdx.x / slices;
  const gradient_window window = window_at(job.plan, index);
  const selective_block block(job.plan, job.rows, job.tile, static_cast<int>(blockIdx.x % slices),
                              window.sequence, window.first, window.steps);
  window_sweeps<IsPerHead>(job, block).run(index, window);
}

template <bool IsPerHead>
window_tiling choose_window_tile(const selective_plan& job, const gpu_device& device) {
  using kind = window_walker<IsPerHead>;
  for (int quads = static_cast<int>(knob("WQD", IsPerHead ? 2 : 4));; quads /= 2) {
    window_tiling tile{selective_tiling::of<kind>(job, gradient_slice_channels(IsPerHead, job.states), quads),
                       0,
                       0,
                       0,
                       0,
                       0,
                       0,
                       0,
                       0};
    tile.across_pitch = tile.columns + 1;
    tile.across = tile.take(tile.lanes * kind::states * tile.across_pitch);
    tile.sums = tile.take(tile.sum_pitch);
    tile.rated_sums = tile.take(IsPerHead ? 0 : tile.sum_pitch);
    for (int* place : {&tile.probes, &tile.changes, &tile.directs, &tile.slopes})
      *place = tile.take(tile.item_pitch);
    tile.kept_steps = tile.take(IsPerHead ? tile.item_pitch : 0);
    if (tile.shared_bytes() + 1024 <= device.shared_bytes / 2 || quads == 1) return tile;
  }
}

class gpu_window_kernels {
 public:
  gpu_window_kernels(const gpu_call& call, const selective_adjoint_plan& job)
      : call_(call),
        job_(job),
        device_(current_gpu(call.function)),
        tile_(job.is_per_head ? choose_window_tile<true>(job, device_)
                              : choose_window_tile<false>(job, device_)) {
    if (tile_.shared_bytes() > device_.shared_bytes) {
      fail(call.function,
           "the backward pass of %d states needs %zu bytes of shared memory, but this GPU has %u", job.states,
           tile_.shared_bytes(), device_.shared_bytes);
    }
  }

  [[nodiscard]] std::int64_t tasks_at_once() const {
    const std::size_t resident =
        std::clamp<std::size_t>(device_.shared_bytes / (tile_.shared_bytes() + 1024), 1, 4);
    return static_cast<std::int64_t>(device_.multiprocessors * resident);
  }

  void prepare(const selective_rows& rows) const { prepare_rows(call_, job_, rows); }

  void find_anchors(const selective_rows& rows, const window_scratch& scratch) const {
    detail::find_anchors(call_, job_, rows, scratch);
  }

  void sweep_windows(const selective_rows& rows, const window_scratch& scratch, std::int64_t count) const {
    const unsigned blocks = blocks_for(call_.function, static_cast<std::uint64_t>(count),
                                       static_cast<std::uint64_t>(tile_.slices.count));
    launch(call_.function, call_.policy,
           job_.is_per_head ? window_kernel<true, 256> : window_kernel<false, 512>, {blocks, tile_.threads()},
           tile_.shared_bytes(), false, window_job{job_, rows, tile_, scratch});
  }

 private:
  const gpu_call& call_;
  const selective_adjoint_plan& job_;
  gpu_device device_;
  window_tiling tile_;
};

}  // namespace

void perform(const gpu_call& call, const selective_adjoint_plan& job) {
  gpu_executor on(call);
  run_selective_backward(on, job, gpu_window_kernels(call, job));
}

}  // namespace upsweep::detail

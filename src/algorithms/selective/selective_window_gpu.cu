// The two sweeps over a window, of the backward pass that selective_backward.hpp describes.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "algorithms/selective/selective_backward.hpp"
#include "algorithms/selective/selective_tile.cuh"
#include "upsweep/detail/cuda/divisor.hpp"

namespace upsweep::detail {
namespace {

template <bool IsPerHead>
using window_walker = walker_kind<IsPerHead ? gradient_slice_channels(true, 0) / gradient_columns : 1,
                                  gradient_run_states(IsPerHead)>;

/// The further arrays. A tile has at most four quads, so one quad has a total for each.
struct window_tiling : selective_tiling {
  int probes;
  int rated_sums;  // without heads: sums over the states, weighted by their rates
  int across;      // for each state: its value in each channel, or with heads each column's chain
  int across_pitch;
  int changes;  // for each channel, its quads' changes of the gradient of the exponent
  int totals;   // and their totals for D or the bias, and then for a head's A
  divisor states;
  quad_access of_x;
  quad_access of_dt;
  quad_access of_z;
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
    const auto post = [&](float* sums, float total) {
      if (item_.is_real && item_.time == 0) sums[scratch_.sum_place(index, item_.channel)] = settled(total);
    };
    if (item_.exists && item_.time == 0)
      own_[tile_.changes] = own_[tile_.totals] = own_[tile_.totals + tile_.slices.channels] = {};
    walker_.load(window.exists ? scratch_.anchors[0] : none, index, h_);
    post(scratch_.skip_sums, sweep<false>(index).first);
    turn(window.exists ? scratch_.anchors[1] : none, index);
    const twin<float> totals = sweep<true>(index);
    post(scratch_.bias_sums, totals.first);
    if (window.exists && window.first == 0) walker_.store(job_.of.initial, window.sequence.index, h_);
    if constexpr (IsPerHead) {
      post(scratch_.head_sums, totals.second);
      share_steps();
    } else {
      walker_.store(scratch_.anchors[0], index, of_a_);
    }
  }

 private:
  /// What an item thread has of its quad, from staging it to writing its gradients.
  struct item_values {
    quad x;
    quad steps;
    quad probes;
    quad factors;  // that give the gradient of z from y; in the second sweep, the slopes of the softplus
  };

  [[nodiscard]] UPSWEEP_DEVICE quad& note(int time, int channel) const {
    return scratch_.notes[(std::int64_t{blockIdx.x} * window_quads + time) * tile_.slices.channels + channel];
  }

  /// Returns the sums of the totals.
  template <bool IsReversed>
  UPSWEEP_DEVICE twin<float> sweep(std::int64_t window) {
    std::byte* const result =
        IsReversed ? item_.origin(job_.of.x, tile_.of_x) : item_.origin(job_.of.z, tile_.of_z);
    std::byte* const of_dt = item_.origin(job_.of.dt, tile_.of_dt);
    states of_constant{};
    twin<float> sums{};
    const auto add_totals = [&] {
      add_in_turn<IsReversed>(sums.first, own_[tile_.totals]);
      if (IsPerHead && IsReversed) add_in_turn<true>(sums.second, own_[tile_.totals + tile_.slices.channels]);
    };
    if (block_.tiles != 0) fetch(IsReversed ? block_.tiles - 1 : 0);
    for (int done = 0; done < block_.tiles; ++done) {
      const int index = IsReversed ? block_.tiles - 1 - done : done;
      item_values values;
      const bool needs_care = stage<IsReversed>(index, values);
      ptx::wait_for_copies();
      const bool any_needs_care = __syncthreads_or(needs_care) != 0;
      if (done != 0) add_totals();
      if (done + 1 < block_.tiles) fetch(IsReversed ? index - 1 : index + 1);
      quad& noted = note(index * tile_.quads + item_.time, item_.own);
      quad changes{};
      if (IsReversed && item_.count(index) > 0) changes = noted;
      with_care<kind>(any_needs_care,
                      [&](auto care) { walk<IsReversed, decltype(care)::value>(index, of_constant); });
      __syncthreads();
      if (item_.exists)
        IsReversed ? finish_back(index, result, values, changes) : finish_forth(index, result, values, noted);
      if (job_.shared(IsReversed ? 0 : 1).has_steps) share_row<IsReversed>(index);
      __syncthreads();
      if (IsReversed && item_.exists) finish_steps(index, of_dt, values, changes, noted);
    }
    __syncthreads();
    if (block_.tiles != 0) add_totals();
    if constexpr (!IsPerHead) walker_.store(scratch_.constant_sums[IsReversed ? 0 : 1], window, of_constant);
    return sums;
  }

  template <bool IsReversed>
  UPSWEEP_DEVICE static int step_at(int i) {
    return IsReversed ? quad::steps - 1 - i : i;
  }

  template <bool IsReversed>
  UPSWEEP_DEVICE static void add_in_turn(float& sum, const quad terms) {
#pragma unroll
    for (int i = 0; i < quad::steps; ++i) sum += terms[step_at<IsReversed>(i)];
  }

  UPSWEEP_DEVICE void fetch(int index) {
    item_.fetch(next_x_, tile_.x, x_, index);
    item_.fetch(next_of_y_, tile_.y, of_y_, index);
    item_.fetch(next_z_, tile_.z, z_, index);
    if constexpr (IsPerHead) {
      head_steps_ = item_.of_head(&head_quad::steps, index);
      head_decays_ = item_.of_head(&head_quad::decays, index);
    } else {
      item_.fetch(next_dt_, tile_.dt, dt_, index);
    }
    block_.template fetch_rows<IsPerHead ? 5 : 2>(index);
  }

  /// Returns whether its decays need care.
  template <bool IsReversed>
  UPSWEEP_DEVICE bool stage(int index, item_values& values) const {
    values.x = next_x_.widen(tile_.x);
    values.factors = values.probes = next_of_y_.widen(tile_.y);
    if (tile_.z.item_bytes != 0) {
      const quad z = next_z_.widen(tile_.z);
      if (!IsReversed)
        values.factors = make_quad([&](int j) { return values.probes[j] * slope_of_gate(z[j]); });
      values.probes = make_quad([&](int j) { return values.probes[j] * gate_of(z[j]); });
    }
    if constexpr (IsPerHead) {
      values.steps = head_steps_;
      if (IsReversed) values.factors = item_.of_head(&head_quad::slopes, index);
    } else {
      const quad dt = next_dt_.widen(tile_.dt);
      values.steps = item_.steps_of(job_, dt, index);
      if (IsReversed) values.factors = {{1, 1, 1, 1}};
      if (IsReversed && job_.has_softplus)
        values.factors = make_quad([&](int j) { return sigmoid(dt[j] + item_.bias); });
    }
    if (!item_.exists) return false;
    item_.cells[tile_.steps] = IsPerHead ? head_decays_ : values.steps;
    item_.cells[tile_.drives] = make_quad([&](int j) { return values.steps[j] * values.x[j]; });
    item_.cells[tile_.probes] = values.probes;
    return !IsPerHead && item_.needs_care(values.steps);
  }

  template <bool IsReversed, bool TakesCare>
  UPSWEEP_DEVICE void walk(int index, states& of_constant) {
    const int count = walker_.exists ? block_.quads_in(index) : 0;
#pragma unroll 1
    for (int done = 0; done < count; ++done) {
      const int time = IsReversed ? count - 1 - done : done;
      take_quad<IsReversed, TakesCare>(walker_.places(index, time),
                                       across_ + time * tile_.lanes * kind::states * across_pitch(),
                                       of_constant);
    }
  }

  [[nodiscard]] UPSWEEP_DEVICE int across_pitch() const {
    return IsPerHead ? gradient_columns + 1 : tile_.across_pitch;
  }

  /// A sweep *pushes* one of the drive and the probe into its states, and *pulls* with the other.
  template <bool IsReversed, bool TakesCare>
  UPSWEEP_DEVICE void take_quad(const walker_places& at, shared_quads first_across, states& of_constant) {
    constexpr int out_row = IsReversed ? 0 : 1;
    const quad steps = at.cells[tile_.steps];
    quad pushes[kind::channels];
    quad pulls[kind::channels];
    quad sums[kind::channels]{};
#pragma unroll
    for (int k = 0; k < kind::channels; ++k) {
      pushes[k] = at.cells[(IsReversed ? tile_.probes : tile_.drives) + k * kind::head_columns];
      pulls[k] = at.cells[(IsReversed ? tile_.drives : tile_.probes) + k * kind::head_columns];
    }
    quad weights{};
    quad rated{};
#pragma unroll
    for (int i = 0; !IsPerHead && i < quad::steps; ++i) {
      const int j = step_at<IsReversed>(i);
      if (!IsReversed) elapsed_ += steps[j];
      weights[j] = (IsReversed ? -elapsed_ : elapsed_) * pulls[0][j];
      if (IsReversed) elapsed_ -= steps[j];
    }
    quad across[kind::states]{};
#pragma unroll
    for (int s = 0; s < kind::states; ++s) {
      const quad in = crossed(at.rows[1 - out_row][s]);
      const quad out = crossed(at.rows[out_row][s]);
#pragma unroll
      for (int i = 0; i < quad::steps; ++i) {
        const int j = step_at<IsReversed>(i);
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
      if (IsPerHead) first_across[s * across_pitch()] = across[s];
    }
#pragma unroll
    for (int k = 0; k < kind::channels; ++k) at.sums[tile_.sums + k * kind::head_columns] = sums[k];
    if constexpr (!IsPerHead) {
#pragma unroll
      for (int s = 0; s < kind::states; ++s) first_across[s * across_pitch()] = across[s];
      at.sums[tile_.rated_sums] = rated;
      if (job_.shared(out_row).has_steps) return;
#pragma unroll
      for (int i = 0; i < kind::states * quad::steps; ++i) {
        const int s = i / quad::steps;
        const int j = step_at<IsReversed>(i % quad::steps);
        of_constant[0][s] = fmaf(pulls[0][j], across[s][j], of_constant[0][s]);
      }
    }
  }

  /// The sums over all states: of the states themselves, and of what is left of the earlier ones, by rate.
  [[nodiscard]] UPSWEEP_DEVICE twin<quad> sums_of_states(int index, const quad& pushes) const {
    const quad total = item_.total<kind>(tile_.sums);
    if constexpr (!IsPerHead) return {total, item_.total<kind>(tile_.rated_sums)};
    const quad dots =
        shared_quads(tile_.rows + place_of_dot)[block_.rows_of(index) + item_.time * 2 * tile_.row];
    return {make_quad([&](int j) { return fmaf(pushes[j], dots[crossed(j)], total[j]); }), total};
  }

  UPSWEEP_DEVICE void finish_forth(int index, std::byte* of_z, const item_values& values, quad& noted) const {
    const twin<quad> sums =
        sums_of_states(index, make_quad([&](int j) { return values.steps[j] * values.x[j]; }));
    if (item_.count(index) > 0) noted = make_quad([&](int j) { return values.probes[j] * sums.second[j]; });
    float of_skip = 0;
#pragma unroll
    for (int j = 0; j < quad::steps; ++j) of_skip = fmaf(values.probes[j], values.x[j], of_skip);
    own_[tile_.totals][item_.time] = of_skip;
    item_.store(tile_.of_z, of_z, index, make_quad([&](int j) {
                  return values.factors[j] * readout_of(sums.first[j], item_.skip, values.x[j]);
                }));
  }

  /// Leaves in `changes` their sums from the quad's end, and in x the gradient of the step by way of the
  /// drive.
  UPSWEEP_DEVICE void finish_back(int index, std::byte* of_x, item_values& values, quad& changes) const {
    const twin<quad> sums = sums_of_states(index, values.probes);
    item_.store(tile_.of_x, of_x, index, make_quad([&](int j) {
                  return settled(fmaf(values.steps[j], sums.first[j], values.probes[j] * item_.skip));
                }));
    float change = 0;
#pragma unroll
    for (int j = quad::steps - 1; j >= 0; --j) {
      if (j < item_.count(index))
        change += fmaf(-(values.steps[j] * values.x[j]), sums.second[j], changes[j]);
      changes[j] = change;
      values.x[j] *= sums.first[j];
    }
    own_[tile_.changes][item_.time] = change;
  }

  /// Each of a channel's item threads carries the gradient of the exponent through the tile.
  UPSWEEP_DEVICE void finish_steps(int index, std::byte* of_dt, const item_values& values,
                                   const quad& changes, quad& noted) {
    const quad of_quads = own_[tile_.changes];
    float at_end = 0;
#pragma unroll
    for (int time = quad::steps - 1; time >= 0; --time) {
      if (time == item_.time) at_end = of_exponent_;
      of_exponent_ += of_quads[time];
    }
    quad found{};
    twin<float> totals{};
#pragma unroll
    for (int j = quad::steps - 1; j >= 0; --j) {
      const bool exists = j < item_.count(index);
      const float here = exists ? at_end + changes[j] : 0;
      found[j] = exists ? settled(fmaf(here, exponent_scale_, values.x[j]) * values.factors[j]) : 0;
      totals = {totals.first + found[j], fmaf(values.steps[j], here, totals.second)};
    }
    own_[tile_.totals][item_.time] = totals.first;
    if constexpr (IsPerHead) {
      own_[tile_.totals + tile_.slices.channels][item_.time] = totals.second;
      if (item_.count(index) > 0) noted = found;
    } else {
      item_.store(tile_.of_dt, of_dt, index, found);
    }
  }

  /// This slice's share of the gradient of B or C.
  template <bool IsReversed>
  UPSWEEP_DEVICE void share_row(int index) const {
    quad* const shares = scratch_.row_shares[IsReversed ? 0 : 1] +
                         (std::int64_t{blockIdx.x} * window_quads + index * tile_.quads) * job_.states;
    const int count = block_.quads_in(index) * job_.states;
#pragma unroll 1
    for (auto i = static_cast<int>(threadIdx.x); i < count; i += static_cast<int>(blockDim.x)) {
      const auto time = static_cast<int>(static_cast<unsigned>(i) / tile_.states);
      const shared_quads values(tile_.across +
                                (time * (tile_.lanes * kind::states - job_.states) + i) * across_pitch());
      quad chains[gradient_columns]{};
      if constexpr (IsPerHead) {
#pragma unroll
        for (int column = 0; column < gradient_columns; ++column) chains[column] = values[column];
      } else {
        const shared_quads pulls((IsReversed ? tile_.drives : tile_.probes) + time * tile_.item_pitch);
        constexpr int half = gradient_columns / 2;  // which is all that the narrowest slice has
        const auto add_half = [&](int first, quad* to) {
#pragma unroll
          for (int k = 0; k < half; ++k) {
            const quad value = values[first + k];
            const quad pull = pulls[first + k];
            to[k] = make_quad([&](int j) { return fmaf(pull[j], value[j], to[k][j]); });
          }
        };
        if (tile_.columns == half) add_half(0, chains);
#pragma unroll 1
        for (int first = 0; first + half < tile_.columns; first += gradient_columns)
          add_half(first, chains), add_half(first + half, chains + half);
      }
#pragma unroll
      for (int column = 1; column < gradient_columns; ++column) chains[0] += chains[column];
      shares[i] = chains[0];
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
      if (walker_.exists) walker_.places(0, 0).sums[tile_.sums + k * kind::head_columns][0] = chain;
    }
    __syncthreads();
    for (int lane = 0; lane < tile_.lanes; ++lane)
      of_exponent_ += own_[tile_.sums + lane * tile_.slices.channels][0];
    exponent_scale_ =
        elementary_constants<float>::ln2 * (IsPerHead ? rate_of(job_.in.a.of_channel(item_.channel)) : 1);
  }

  /// This slice's share of the gradient of a head's dt, from what has been noted for its channels.
  UPSWEEP_DEVICE void share_steps() const {
    for (auto time = static_cast<int>(threadIdx.x); time < block_.quads;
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
  shared_quads own_{item_.own};  // its channel, in the arrays that have one quad for each
  std::byte* x_ = item_.origin(job_.in.x, tile_.x);
  std::byte* of_y_ = item_.origin(job_.y, tile_.y);
  std::byte* z_ = item_.origin(job_.in.z, tile_.z);
  std::byte* dt_ = item_.origin(job_.in.dt, tile_.dt);
  fetched_quad next_x_;
  fetched_quad next_of_y_;
  fetched_quad next_z_;
  fetched_quad next_dt_;
  quad head_steps_;
  quad head_decays_;
  float of_exponent_ = 0;
  float exponent_scale_ = 0;

  walker<kind> walker_;
  shared_quads across_{tile_.across + walker_.lane * kind::states * across_pitch() + walker_.column};
  states h_;
  states of_a_{};
  float elapsed_ = 0;  // the sum of the window's steps so far
};

/// The blocks of 128 threads that a multiprocessor has registers for.
constexpr int resident_windows(bool is_per_head) { return is_per_head ? 2 : 3; }

template <bool IsPerHead>
__global__ void __launch_bounds__(128 * resident_windows(IsPerHead))
    window_kernel(const __grid_constant__ window_job job) {
  const auto slices = static_cast<unsigned>(job.tile.slices.count);
  const std::int64_t index = job.scratch.first_window + blockIdx.x / slices;
  const gradient_window window = window_at(job.plan, index);
  const selective_block block(job.plan, job.rows, job.tile, static_cast<int>(blockIdx.x % slices),
                              window.sequence, window.first, window.steps);
  window_sweeps<IsPerHead>(job, block).run(index, window);
}

template <bool IsPerHead>
window_tiling choose_window_tile(const selective_adjoint_plan& job, const gpu_device& device) {
  using kind = window_walker<IsPerHead>;
  const int channels = gradient_slice_channels(IsPerHead, job.states);
  for (int quads = IsPerHead ? 2 : quad::steps;; quads /= 2) {
    window_tiling tile{};
    static_cast<selective_tiling&>(tile) = selective_tiling::of<kind>(job, channels, quads);
    tile.across_pitch = tile.columns + 1;
    tile.across = tile.take(quads * tile.lanes * kind::states * tile.across_pitch);
    tile.sums = tile.take(quads * tile.sum_pitch);
    tile.rated_sums = tile.take(IsPerHead ? 0 : quads * tile.sum_pitch);
    tile.probes = tile.take(quads * tile.item_pitch);
    tile.changes = tile.take(channels);
    tile.totals = tile.take(2 * channels);
    tile.states = divisor(job.states);
    tile.of_x = {job.of.x, quads}, tile.of_dt = {job.of.dt, quads}, tile.of_z = {job.of.z, quads};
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
        std::clamp<std::size_t>(device_.shared_bytes / (tile_.shared_bytes() + 1024), 1,
                                static_cast<std::size_t>(resident_windows(job_.is_per_head)));
    return static_cast<std::int64_t>(device_.multiprocessors * resident);
  }

  void prepare(const selective_rows& rows) const { prepare_rows(call_, job_, rows); }

  void find_anchors(const selective_rows& rows, const window_scratch& scratch) const {
    detail::find_anchors(call_, job_, rows, scratch);
  }

  void sweep_windows(const selective_rows& rows, const window_scratch& scratch, std::int64_t count) const {
    const unsigned blocks = blocks_for(call_.function, static_cast<std::uint64_t>(count),
                                       static_cast<std::uint64_t>(tile_.slices.count));
    launch(call_.function, call_.policy, job_.is_per_head ? window_kernel<true> : window_kernel<false>,
           {blocks, tile_.threads()}, tile_.shared_bytes(), false, window_job{job_, rows, tile_, scratch});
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

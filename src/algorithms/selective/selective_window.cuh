// The two sweeps over a window, of the backward pass that selective_backward.hpp describes.
#pragma once

#include <cstdint>

#include "algorithms/selective/selective_backward.hpp"
#include "algorithms/selective/selective_walker.cuh"
#include "upsweep/detail/cuda/divisor.hpp"

namespace upsweep::detail {

struct window_tiling : selective_tiling {
  window_tiling(const selective_adjoint_plan& job, int channels)
      : selective_tiling(job, channels),
        of_x(access_to(job.of.x)),
        of_dt(access_to(job.is_per_head ? float_array{} : job.of.dt)),
        of_z(access_to(job.of.z)) {}

  quad_access of_x;
  quad_access of_dt;
  quad_access of_z;
};

struct window_job {
  selective_adjoint_plan plan;
  selective_rows rows;
  window_tiling tiling;
  window_layout tile;
  divisor states;
  window_scratch scratch;
};

template <bool IsPerHead>
class window_sweeps {
  using kind = window_walker<IsPerHead>;
  using states = typename walker<kind>::states;
  static constexpr int window_quads = window_steps(IsPerHead) / quad::steps;

 public:
  UPSWEEP_DEVICE window_sweeps(const window_job& job, const selective_slice& slice)
      : job_(job.plan),
        tiling_(job.tiling),
        tile_(static_cast<const window_layout&>(slice.tile)),
        states_(job.states),
        scratch_(job.scratch),
        slice_(slice),
        item_(job_, slice),
        walker_(job_, slice) {}

  UPSWEEP_DEVICE void run(std::int64_t index, const gradient_window& window) {
    const float_array none{};
    const auto post = [&](float* sums, float total) {
      if (item_.is_real && item_.time == 0) sums[scratch_.sum_place(index, item_.channel)] = settled(total);
    };
    if (item_.exists && item_.time == 0)
      own_[tile_.changes] = own_[tile_.totals] = own_[tile_.totals + tile_.channels] = {};
    quad notes[window_quads];  // for each tile, from one sweep to the other; they are in local memory
    walker_.load(window.exists ? scratch_.anchors[0] : none, index, h_);
    post(scratch_.skip_sums, sweep<false>(index, notes).first);
    turn(window.exists ? scratch_.anchors[1] : none, index);
    const twin<float> totals = sweep<true>(index, notes);
    post(scratch_.bias_sums, totals.first);
    if (window.exists && window.first == 0) walker_.store(job_.of.initial, window.sequence.index, h_);
    if constexpr (IsPerHead) {
      post(scratch_.head_sums, totals.second);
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

  /// Returns the sums of the totals.
  template <bool IsReversed>
  UPSWEEP_DEVICE twin<float> sweep(std::int64_t window, quad* notes) {
    const quad_stream result =
        IsReversed ? item_.stream(job_.of.x, tiling_.of_x) : item_.stream(job_.of.z, tiling_.of_z);
    const quad_stream of_dt = item_.stream(job_.of.dt, tiling_.of_dt);
    states of_constant{};
    twin<float> sums{};
    const auto add_totals = [&](int index) {
      if (IsPerHead && IsReversed) share_steps(index);
      add_in_turn<IsReversed>(sums.first, own_[tile_.totals]);
      if (IsPerHead && IsReversed) add_in_turn<true>(sums.second, own_[tile_.totals + tile_.channels]);
    };
    if (slice_.tiles != 0) fetch(IsReversed ? slice_.tiles - 1 : 0);
    for (int done = 0; done < slice_.tiles; ++done) {
      const int index = IsReversed ? slice_.tiles - 1 - done : done;
      item_values values;
      const bool needs_care = stage<IsReversed>(index, values);
      ptx::wait_for_copies();
      const bool any_needs_care = __syncthreads_or(needs_care) != 0;
      if (done != 0) add_totals(IsReversed ? index + 1 : index - 1);
      if (done + 1 < slice_.tiles) fetch(IsReversed ? index - 1 : index + 1);
      quad& noted = notes[index];
      quad changes{};
      if (IsReversed && item_.count(index) > 0) changes = noted;
      with_care<kind>(any_needs_care,
                      [&](auto care) { walk<IsReversed, decltype(care)::value>(index, of_constant); });
      __syncthreads();
      if (item_.exists)
        IsReversed ? finish_back(index, result, values, changes) : finish_forth(index, result, values, noted);
      if (tile_.varies[IsReversed ? 0 : 1]) share_row<IsReversed>(index);
      __syncthreads();
      if (IsReversed && item_.exists) finish_steps(index, of_dt, values, changes);
    }
    __syncthreads();
    if (slice_.tiles != 0) add_totals(IsReversed ? 0 : slice_.tiles - 1);
    if (!IsPerHead && !tile_.varies[IsReversed ? 0 : 1])
      walker_.store(scratch_.constant_sums[IsReversed ? 0 : 1], window, of_constant);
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
    if constexpr (IsPerHead) {
      item_.fetch(index, x_, of_y_, z_);
      head_steps_ = item_.of_head(&head_quad::steps, index);
      slice_.fetch_decays(index);
    } else {
      item_.fetch(index, x_, of_y_, z_, dt_);
    }
    slice_.template fetch_rows<IsPerHead ? 5 : 2>(index);
  }

  /// Returns whether its decays need care.
  template <bool IsReversed>
  UPSWEEP_DEVICE bool stage(int index, item_values& values) {
    IsPerHead ? item_.widen(x_, of_y_, z_) : item_.widen(x_, of_y_, z_, dt_);
    values.x = x_.items;
    values.factors = values.probes = of_y_.items;
    if (z_) {
      const quad& z = z_.items;
      if (!IsReversed)
        values.factors = make_quad([&](int j) { return values.probes[j] * slope_of_gate(z[j]); });
      values.probes = make_quad([&](int j) { return values.probes[j] * gate_of(z[j]); });
    }
    if constexpr (IsPerHead) {
      values.steps = head_steps_;
      if (IsReversed) values.factors = item_.of_head(&head_quad::slopes, index);
    } else {
      const quad& dt = dt_.items;
      values.steps = item_.steps_of(job_, dt, index);
      if (IsReversed) values.factors = {{1, 1, 1, 1}};
      if (IsReversed && job_.has_softplus)
        values.factors = make_quad([&](int j) { return sigmoid(dt[j] + item_.bias); });
    }
    if (!item_.exists) return false;
    if (!IsPerHead) item_.cells[tile_.steps] = values.steps;
    item_.cells[tile_.drives] = make_quad([&](int j) { return values.steps[j] * values.x[j]; });
    item_.cells[tile_.probes] = values.probes;
    return !IsPerHead && item_.needs_care(values.steps);
  }

  template <bool IsReversed, bool TakesCare>
  UPSWEEP_DEVICE void walk(int index, states& of_constant) {
    const int count = walker_.exists ? slice_.quads_in(index) : 0;
#pragma unroll 1
    for (int done = 0; done < count; ++done) {
      const int time = IsReversed ? count - 1 - done : done;
      take_quad<IsReversed, TakesCare>(walker_.places(index, time),
                                       across_ + time * tile_.bands * kind::states * across_pitch(),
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
    const quad steps = at.steps[0];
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
      if (tile_.varies[out_row]) return;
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
        shared_quads(tile_.rows + place_of_dot)[slice_.rows_of(index) + item_.time * tile_.row_pitch];
    return {make_quad([&](int j) { return fmaf(pushes[j], dots[crossed(j)], total[j]); }), total};
  }

  UPSWEEP_DEVICE void finish_forth(int index, const quad_stream& of_z, const item_values& values,
                                   quad& noted) const {
    const twin<quad> sums =
        sums_of_states(index, make_quad([&](int j) { return values.steps[j] * values.x[j]; }));
    if (item_.count(index) > 0) noted = make_quad([&](int j) { return values.probes[j] * sums.second[j]; });
    float of_skip = 0;
#pragma unroll
    for (int j = 0; j < quad::steps; ++j) of_skip = fmaf(values.probes[j], values.x[j], of_skip);
    own_[tile_.totals][item_.time] = of_skip;
    item_.store(of_z, index, make_quad([&](int j) {
                  return values.factors[j] * readout_of(sums.first[j], item_.skip, values.x[j]);
                }));
  }

  /// Leaves in `changes` their sums from the quad's end, and in x the gradient of the step by way of the
  /// drive.
  UPSWEEP_DEVICE void finish_back(int index, const quad_stream& of_x, item_values& values,
                                  quad& changes) const {
    const twin<quad> sums = sums_of_states(index, values.probes);
    item_.store(of_x, index, make_quad([&](int j) {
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
  UPSWEEP_DEVICE void finish_steps(int index, const quad_stream& of_dt, const item_values& values,
                                   const quad& changes) {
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
      own_[tile_.totals + tile_.channels][item_.time] = totals.second;
      item_.cells[tile_.of_steps] = found;
    } else {
      item_.store(of_dt, index, found);
    }
  }

  /// This slice's share of the gradient of B or C.
  template <bool IsReversed>
  UPSWEEP_DEVICE void share_row(int index) const {
    quad* const shares = scratch_.row_shares[IsReversed ? 0 : 1] +
                         (std::int64_t{blockIdx.x} * window_quads + index * tile_.quads) * tile_.states;
    const int count = slice_.quads_in(index) * tile_.states;
#pragma unroll 1
    for (auto i = static_cast<int>(threadIdx.x); i < count; i += tile_.threads) {
      const auto time = static_cast<int>(static_cast<unsigned>(i) / states_);
      const shared_quads values(tile_.across +
                                (time * (tile_.bands * kind::states - tile_.states) + i) * across_pitch());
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
#pragma unroll 4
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
    for (int band = 0; band < tile_.bands; ++band)
      of_exponent_ += own_[tile_.sums + band * tile_.channels][0];
    exponent_scale_ =
        elementary_constants<float>::ln2 * (IsPerHead ? rate_of(job_.in.a.of_channel(item_.channel)) : 1);
  }

  /// This slice's share of the gradient of a head's dt. The last threads take a step of the tile each.
  UPSWEEP_DEVICE void share_steps(int index) const {
    const int step = tile_.threads - 1 - slice_.me;
    if (step >= slice_.quads_in(index) * quad::steps) return;
    const shared_quads terms(tile_.of_steps + step / quad::steps * tile_.item_pitch);
    float total = 0;
#pragma unroll 16
    for (int channel = 0; channel < tile_.channels; ++channel) total += terms[channel][step % quad::steps];
    scratch_.step_shares[std::int64_t{blockIdx.x} * window_quads + index * tile_.quads + step / quad::steps]
                        [step % quad::steps] = total;
  }

  const selective_adjoint_plan& job_;
  const window_tiling& tiling_;
  const window_layout& tile_;
  const divisor& states_;
  const window_scratch& scratch_;
  const selective_slice& slice_;

  item_thread item_;
  shared_quads own_{item_.own};  // its channel, in the arrays that have one quad for each
  quad_stream x_ = item_.stream(job_.in.x, tiling_.x);
  quad_stream of_y_ = item_.stream(job_.y, tiling_.y);
  quad_stream z_ = item_.stream(job_.in.z, tiling_.z);
  quad_stream dt_ = item_.stream(job_.in.dt, tiling_.dt);
  quad head_steps_;
  float of_exponent_ = 0;
  float exponent_scale_ = 0;

  walker<kind> walker_;
  shared_quads across_{tile_.across + walker_.band * kind::states * across_pitch() + walker_.column};
  states h_;
  states of_a_{};
  float elapsed_ = 0;  // the sum of the window's steps so far
};

}  // namespace upsweep::detail

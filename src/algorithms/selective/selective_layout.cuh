// The shape of a tile of a selective scan on the GPU, and where its arrays lie in shared memory.
//
// A layout is a constant where a kernel is compiled for one number of states. Then every place in shared
// memory is part of an instruction, and every loop over a tile has a known length.
#pragma once

#include <cstddef>

#include "algorithms/selective/selective_backward.hpp"
#include "algorithms/selective/selective_rows.hpp"
#include "upsweep/detail/cuda/gpu_tuning.cuh"

namespace upsweep::detail {

/// What a walker holds: so many states, of so many channels. Walkers with the same states make a *band*, and
/// those with the same channels a *column*. Several channels are of one head, and there are 8 columns.
template <int Channels, int States>
struct walker_kind {
  static constexpr int channels = Channels;
  static constexpr int states = States;
  static constexpr bool is_per_head = Channels != 1;
  static constexpr int head_columns = 8;

  /// Of nearly all models of this kind.
  static constexpr int usual_states = is_per_head ? 128 : 16;
};

struct tile_extents {
  bool operator==(const tile_extents&) const = default;

  int states;
  int channels;
  int quads;
  bool varies[2] = {true, true};  // whether B and C have steps
};

/// Places are counted in quads.
struct selective_layout : tile_extents {
  /// A walker's own copy of a constant B or C takes one quad more than its states, for the sake of the banks.
  static constexpr int constant_pitch = run_states + 1;

  static constexpr int least_threads = 128;

  selective_layout() = default;

  /// A block has rows for this tile and the next, as they lie in memory. A warp has only this tile's.
  template <class Kind>
  UPSWEEP_HOST_DEVICE constexpr selective_layout(Kind /*kind*/, const tile_extents& shape,
                                                 bool is_of_a_warp = false)
      : tile_extents(shape),
        columns(channels / Kind::channels),
        bands((states + Kind::states - 1) / Kind::states),
        threads(is_of_a_warp ? int{warp_size} : block_threads()),
        row(row_size(states)),
        row_pitch(2 * row + (is_of_a_warp ? 1 : 0)),
        next_rows(is_of_a_warp ? 0 : quads * row_pitch),
        item_pitch(pitch_for(channels)),
        sum_pitch(pitch_for(channels * bands)),
        rows(take(quads * row_pitch + next_rows)),
        steps(take(quads * (Kind::is_per_head ? 2 : item_pitch))),
        drives(take(quads * item_pitch)),
        constants{take_constants(0), take_constants(1)} {}

  UPSWEEP_HOST_DEVICE constexpr int take(int count) { return (size += count) - count; }

  [[nodiscard]] std::size_t shared_bytes() const { return static_cast<std::size_t>(size) * sizeof(quad); }

  int size = 0;
  int columns = 0;
  int bands = 0;
  int threads = 0;
  int row = 0;
  int row_pitch = 0;  // from one quad of time to the next
  int next_rows = 0;
  int item_pitch = 0;
  int sum_pitch = 0;
  int rows = 0;   // of B and C
  int steps = 0;  // with heads, the head's decays, for this tile and the next
  int drives = 0;
  int constants[2]{};
  int sums = 0;  // each walker's, over its states

 private:
  [[nodiscard]] UPSWEEP_HOST_DEVICE constexpr int block_threads() const {
    const int most = columns * bands > channels * quads ? columns * bands : channels * quads;
    return most > least_threads ? (most + int{warp_size} - 1) & -int{warp_size} : least_threads;
  }

  /// Eight item threads in a row must find their quads in different banks.
  [[nodiscard]] UPSWEEP_HOST_DEVICE constexpr int pitch_for(int count) const {
    const int shift = quads < 8 ? 8 / quads : 1;
    return count <= shift ? shift : (count + 7) / 8 * 8 + shift;
  }

  UPSWEEP_HOST_DEVICE constexpr int take_constants(int which) {
    return take(varies[which] ? 0 : channels * bands * constant_pitch);
  }
};

template <bool IsPerHead>
using window_walker = walker_kind<IsPerHead ? gradient_slice_channels(true, 0) / gradient_columns : 1,
                                  gradient_run_states(IsPerHead)>;

/// The further arrays of a window of the backward pass. A tile has at most four quads, so one quad has a
/// total for each.
struct window_layout : selective_layout {
  template <class Kind>
  UPSWEEP_HOST_DEVICE constexpr window_layout(Kind kind, const tile_extents& shape)
      : selective_layout(kind, shape),
        across_pitch(columns + 1),
        across(take(quads * bands * Kind::states * across_pitch)),
        rated_sums(take(Kind::is_per_head ? 0 : quads * sum_pitch)),
        probes(take(quads * item_pitch)),
        of_steps(take(Kind::is_per_head ? quads * item_pitch : 0)),
        changes(take(channels)),
        totals(take(2 * channels)) {
    sums = take(quads * sum_pitch);
  }

  int across_pitch;
  int across;      // for each state: its value in each channel, or with heads each column's chain
  int rated_sums;  // without heads: sums over the states, weighted by their rates
  int probes;
  int of_steps;  // with heads: each channel's part of the gradient of dt
  int changes;   // for each channel, its quads' changes of the gradient of the exponent
  int totals;    // and their totals for D or the bias, and then for a head's A
};

/// The largest tile for so many states.
UPSWEEP_HOST_DEVICE constexpr tile_extents window_extents(bool is_per_head, int states) {
  return {states, gradient_slice_channels(is_per_head, states), is_per_head ? 2 : quad::steps};
}

}  // namespace upsweep::detail

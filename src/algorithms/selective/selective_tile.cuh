// What the GPU's kernels for selective scans share.
//
// A block takes one slice of channels through time, a tile of some quads at a time. Its threads have two
// parts. As an *item thread*, one has a quad of one channel: it stages the inputs in shared memory, and later
// writes the results. As a *walker*, it has some states of some channels in registers, and takes them through
// all the tile's steps.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "algorithms/selective/selective_rows.hpp"
#include "gpu/gpu_executor.cuh"

namespace upsweep::detail {

/// What a walker holds: so many states, of so many channels. With several channels they share their decay.
template <int Channels, int States>
struct walker_kind {
  static constexpr int channels = Channels;
  static constexpr int states = States;
  static constexpr bool is_per_head = Channels != 1;
};

/// A tile, and the places of its arrays in shared memory, counted in quads.
struct selective_tiling {
  /// Walkers with the same channels are *lanes*, and those with the same states are *columns*.
  template <class Kind>
  static selective_tiling of(const selective_plan& job, int channels, int quads) {
    selective_tiling tile{};
    tile.slices = {job.channels, job.span(), channels};
    tile.quads = quads;
    tile.columns = channels / Kind::channels;
    tile.lanes = static_cast<int>(divide_up(divide_up(job.states, run_states) * run_states, Kind::states));
    tile.row = row_size(job.states);
    tile.is_along_time = std::abs(job.in.x.step) < std::abs(job.in.x.channel);
    tile.item_pitch = tile.pitch_for(channels);
    tile.sum_pitch = tile.pitch_for(channels * tile.lanes);
    tile.rows = tile.take(4 * tile.row);
    tile.steps = tile.take(tile.item_pitch);
    tile.drives = tile.take(tile.item_pitch);
    return tile;
  }

  /// Room for an array with that pitch between its quads.
  int take(int pitch) { return (size += pitch * quads) - pitch * quads; }

  /// Eight item threads in a row must find their quads in different banks.
  [[nodiscard]] int pitch_for(int count) const {
    return (count + 7) / 8 * 8 + (is_along_time ? std::max(8 / quads, 1) : slices.channels % 8);
  }

  [[nodiscard]] unsigned threads() const {
    return static_cast<unsigned>(divide_up(std::max(columns * lanes, slices.channels * quads), warp_size)) *
           warp_size;
  }
  [[nodiscard]] std::size_t shared_bytes() const { return static_cast<std::size_t>(size) * sizeof(quad); }

  slicing slices;
  int quads;
  int columns;
  int lanes;
  int row;
  bool is_along_time;  // whether neighbouring item threads have neighbouring quads, or channels
  int item_pitch;
  int sum_pitch;
  int size;
  int rows;   // of B and of C, for this tile and the next
  int steps;  // with heads, the decays
  int drives;
  int sums;  // each walker's, over its states
};

UPSWEEP_DEVICE quad* shared_quads(int place) { return reinterpret_cast<quad*>(ptx::dynamic_shared) + place; }

template <class F>
UPSWEEP_DEVICE quad make_quad(F of_step) {
  return {{of_step(0), of_step(1), of_step(2), of_step(3)}};
}

template <class Item>
UPSWEEP_DEVICE bool is_whole_vector(const Item* first, std::int64_t stride, int count) {
  return stride == 1 && count >= 4 && reinterpret_cast<std::uintptr_t>(first) % (4 * sizeof(Item)) == 0;
}

/// Four items on their way from memory. Nothing is done to them before they are needed, as that would wait.
class fetched_quad {
 public:
  fetched_quad() = default;

  /// Those past `count` are zeros.
  UPSWEEP_DEVICE fetched_quad(const float_array& array, std::int64_t offset, std::int64_t stride, int count) {
    if (array.type == dtype_of<float>) {
      const auto* const first = static_cast<const unsigned*>(array.data) + offset;
      is_whole_vector(first, stride, count) ? void(words_ = *reinterpret_cast<const uint4*>(first))
                                            : gather(first, stride, count);
    } else if (const auto* first = static_cast<const std::uint16_t*>(array.data) + offset;
               is_whole_vector(first, stride, count)) {
      const uint2 pairs = *reinterpret_cast<const uint2*>(first);
      words_.x = pairs.x, words_.y = pairs.y, is_packed_ = true;
    } else {
      gather(first, stride, count);
    }
  }

  [[nodiscard]] UPSWEEP_DEVICE quad widen(const float_array& array) const {
    if (array.type == dtype_of<float>) return bits_as<quad>(words_);
    const uint2 pairs =
        is_packed_ ? uint2{words_.x, words_.y} : uint2{words_.x | words_.y << 16, words_.z | words_.w << 16};
    const auto half = [&](int j) {
      return static_cast<std::uint16_t>((j < 2 ? pairs.x : pairs.y) >> j % 2 * 16);
    };
    if (array.type == dtype_of<bfloat16>)
      return make_quad([&](int j) { return bfloat16_format::widen(half(j)); });
    return make_quad([&](int j) { return binary16_format::widen(half(j)); });
  }

 private:
  template <class Item>
  UPSWEEP_DEVICE void gather(const Item* first, std::int64_t stride, int count) {
    if (count > 0) words_.x = first[0];
    if (count > 1) words_.y = first[stride];
    if (count > 2) words_.z = first[2 * stride];
    if (count > 3) words_.w = first[3 * stride];
  }

  uint4 words_{};
  bool is_packed_ = false;
};

template <class Item>
UPSWEEP_DEVICE void store_items(Item* first, std::int64_t stride, int count, const quad& values) {
  struct alignas(4 * sizeof(Item)) {
    Item at[4];
  } narrow;
#pragma unroll
  for (int j = 0; j < 4; ++j) narrow.at[j] = Item(values[j]);
  if (is_whole_vector(first, stride, count)) {
    using vector = std::conditional_t<sizeof(Item) == 4, uint4, uint2>;
    *reinterpret_cast<vector*>(first) = bits_as<vector>(narrow);
  } else {
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      if (j < count) first[j * stride] = narrow.at[j];
    }
  }
}

UPSWEEP_DEVICE void store_quad(const float_array& array, std::int64_t offset, std::int64_t stride, int count,
                               const quad& values) {
  if (array.type == dtype_of<float>)
    return store_items(static_cast<float*>(array.data) + offset, stride, count, values);
  if (array.type == dtype_of<bfloat16>)
    return store_items(static_cast<bfloat16*>(array.data) + offset, stride, count, values);
  store_items(static_cast<float16*>(array.data) + offset, stride, count, values);
}

/// Up to four states of one channel, which are always floats. Those past `count` are zeros.
UPSWEEP_DEVICE quad load_states(const float_array& array, std::int64_t offset, int count) {
  const float* const first = static_cast<const float*>(array.data) + offset;
  if (is_whole_vector(first, array.state, count))
    return bits_as<quad>(*reinterpret_cast<const uint4*>(first));
  return make_quad([&](int j) { return j < count ? first[j * array.state] : 0; });
}

UPSWEEP_DEVICE void store_states(const float_array& array, std::int64_t offset, int count,
                                 const quad& values) {
  store_items(static_cast<float*>(array.data) + offset, array.state, count,
              make_quad([&](int j) { return settled(values[j]); }));
}

/// The steps and the channels of a block.
struct selective_block {
  UPSWEEP_DEVICE selective_block(const selective_plan& job, const selective_rows& all_rows,
                                 const selective_tiling& shape, int slice, const selective_sequence& of,
                                 std::int64_t first, std::int64_t count)
      : tile(shape),
        batch_row(of.row),
        begin(of.begin + first),
        length(count),
        first_channel(shape.slices.first(slice)),
        channels(shape.slices.size(slice)) {
    const std::int64_t time = job.first_part(of, quad::steps) + first / quad::steps;
    for (int which = 0; which < 2; ++which)
      rows_[which] = all_rows.row(which, batch_row, first_channel, time);
    head = all_rows.head(batch_row, first_channel, time);
  }

  [[nodiscard]] UPSWEEP_DEVICE int tiles() const {
    return static_cast<int>((length + tile.quads * quad::steps - 1) / (tile.quads * quad::steps));
  }

  [[nodiscard]] UPSWEEP_DEVICE int quads_in(int index) const {
    return static_cast<int>(
        min((length + 3) / quad::steps - std::int64_t{index} * tile.quads, std::int64_t{tile.quads}));
  }

  /// A tile's rows of B (0) or C (1) in shared memory.
  [[nodiscard]] UPSWEEP_DEVICE quad* staged_rows(int which, int index) const {
    return shared_quads(tile.rows + (index % 2 * 2 + which) * tile.quads * tile.row);
  }

  /// Starts to copy them there.
  UPSWEEP_DEVICE void fetch_rows(int which, int index) const {
    const auto* const from =
        reinterpret_cast<const uint4*>(rows_[which] + std::int64_t{index} * tile.quads * tile.row);
    auto* const to = reinterpret_cast<uint4*>(staged_rows(which, index));
    const int count = quads_in(index) * tile.row;
    int i = static_cast<int>(threadIdx.x);
#pragma unroll 1
    for (; i < count; i += static_cast<int>(blockDim.x)) ptx::stream_async(to + i, from + i);
#pragma unroll 1
    for (; i < tile.quads * tile.row; i += static_cast<int>(blockDim.x)) to[i] = {};
  }

  const selective_tiling& tile;
  std::int64_t batch_row;
  std::int64_t begin;
  std::int64_t length;
  int first_channel;
  int channels;
  const head_quad* head;

 private:
  const quad* rows_[2];
};

class item_thread {
 public:
  UPSWEEP_DEVICE item_thread(const selective_plan& job, const selective_block& block) : block_(block) {
    const int me = static_cast<int>(threadIdx.x);
    const selective_tiling& tile = block.tile;
    own = tile.is_along_time ? me / tile.quads : me % tile.slices.channels;
    time = tile.is_along_time ? me % tile.quads : me / tile.slices.channels;
    exists = me < tile.slices.channels * tile.quads;
    is_real_ = exists && own < block.channels;
    channel_ = block.first_channel + (is_real_ ? own : 0);
    bias = job.in.bias.of_channel(channel_);
    skip = job.in.d.of_channel(channel_);
    if (job.is_per_head) return;
    const std::int64_t first = job.in.a.place(0, channel_);
    for (int n = 0; n < job.states; ++n)
      steepest_ = greater_or_nan(steepest_, magnitude_of(rate_of(job.in.a.get(first + n * job.in.a.state))));
  }

  /// Of its quad of the first tile.
  [[nodiscard]] UPSWEEP_DEVICE std::int64_t origin(const float_array& array) const {
    return array.place(block_.batch_row, channel_) + (block_.begin + time * quad::steps) * array.step;
  }

  /// Its steps in a tile, or a number that is not above 0.
  [[nodiscard]] UPSWEEP_DEVICE int count(int index) const {
    const std::int64_t left = block_.length - (std::int64_t{index} * block_.tile.quads + time) * quad::steps;
    return is_real_ ? static_cast<int>(min(left, std::int64_t{quad::steps})) : 0;
  }

  [[nodiscard]] UPSWEEP_DEVICE fetched_quad fetch(const float_array& array, std::int64_t first,
                                                  int index) const {
    return {array, offset(array, first, index), array.step, array ? count(index) : 0};
  }

  UPSWEEP_DEVICE void store(const float_array& array, std::int64_t first, int index,
                            const quad& values) const {
    store_quad(array, offset(array, first, index), array.step, count(index), values);
  }

  /// With heads: one of the quads that have been prepared for its own, or else `otherwise`.
  [[nodiscard]] UPSWEEP_DEVICE quad of_head(quad head_quad::* which, int index, float otherwise = 0) const {
    if (count(index) > 0) return block_.head[std::int64_t{index} * block_.tile.quads + time].*which;
    return make_quad([&](int /*step*/) { return otherwise; });
  }

  /// Without heads.
  [[nodiscard]] UPSWEEP_DEVICE quad steps_of(const selective_plan& job, const quad& dt, int index) const {
    quad steps = make_quad([&](int j) { return dt[j] + bias; });
    if (job.has_softplus) steps = make_quad([&](int j) { return softplus(steps[j]); });
    return make_quad([&, real = count(index)](int j) { return j < real ? steps[j] : 0; });
  }

  [[nodiscard]] UPSWEEP_DEVICE bool needs_care(const quad& steps) const {
    return !(is_within_reach(steps[0], steepest_) && is_within_reach(steps[1], steepest_) &&
             is_within_reach(steps[2], steepest_) && is_within_reach(steps[3], steepest_));
  }

  /// Its quad of an array of items in shared memory.
  [[nodiscard]] UPSWEEP_DEVICE quad& cell(int place) const {
    return *shared_quads(place + time * block_.tile.item_pitch + own);
  }

  /// Its quad of the first lane's sums. The next lane's is a slice's channels further.
  [[nodiscard]] UPSWEEP_DEVICE const quad* sums(int place) const {
    return shared_quads(place + time * block_.tile.sum_pitch + own);
  }

  /// Adds them up from the first lane to the last.
  [[nodiscard]] UPSWEEP_DEVICE quad total(int place) const {
    quad found{};
    const quad* const first = sums(place);
#pragma unroll 4
    for (int lane = 0; lane < block_.tile.lanes; ++lane) found += first[lane * block_.tile.slices.channels];
    return found;
  }

  int own;   // channel of the slice
  int time;  // quad of a tile
  bool exists;
  float bias;
  float skip;

 private:
  [[nodiscard]] UPSWEEP_DEVICE std::int64_t offset(const float_array& array, std::int64_t first,
                                                   int index) const {
    return first + index * (block_.tile.quads * quad::steps * array.step);
  }

  const selective_block& block_;
  bool is_real_;
  int channel_;
  float steepest_ = 0;
};

/// Channel k of a walker is its column, plus k times the number of columns.
template <class Kind>
class walker {
 public:
  using states = float[Kind::channels][Kind::states];

  UPSWEEP_DEVICE walker(const selective_plan& job, const selective_block& block)
      : column(static_cast<int>(threadIdx.x) % block.tile.columns),
        lane(static_cast<int>(threadIdx.x) / block.tile.columns),
        exists(lane < block.tile.lanes),
        block_(block),
        state_count_(exists ? job.states - lane * Kind::states : 0) {
    if constexpr (!Kind::is_per_head) {
      const auto own = [&](const float_array& array, int s) {
        if (s >= count(0)) return 0.0F;
        return array.get(array.place(0, block.first_channel + column) +
                         (lane * Kind::states + s) * array.state);
      };
#pragma unroll
      for (int s = 0; s < Kind::states; ++s) {
        rates[s] = rate_of(own(job.in.a, s));
        const float constants[] = {job.in.b.has_steps ? 0 : own(job.in.b, s),
                                   job.in.c.has_steps ? 0 : own(job.in.c, s)};
        rows_[0][s] = make_quad([&](int /*step*/) { return constants[0]; });
        rows_[1][s] = make_quad([&](int /*step*/) { return constants[1]; });
      }
    }
  }

  /// Zeros if there is no such array.
  UPSWEEP_DEVICE void load(const float_array& array, std::int64_t index, states& to) const {
    for_each_run(array, index, [&](int k, int first, std::int64_t offset) {
      const quad found = load_states(array, offset, array ? min(count(k) - first, Kind::states) : 0);
#pragma unroll
      for (int s = 0; s < run; ++s) to[k][first + s] = found[s];
    });
  }

  UPSWEEP_DEVICE void store(const float_array& array, std::int64_t index, const states& from) const {
    if (!array) return;
    for_each_run(array, index, [&](int k, int first, std::int64_t offset) {
      store_states(array, offset, min(count(k) - first, Kind::states),
                   make_quad([&](int s) { return from[k][first + s % run]; }));
    });
  }

  /// State s of B (0) or C (1), from a staged row. A constant one stays in registers.
  template <int Which>
  UPSWEEP_DEVICE quad from_row(const selective_plan& job, const quad* row, int s) {
    const quad* const own = row + place_in_row(lane * Kind::states) + s;
    if constexpr (Kind::is_per_head || Kind::states == 1) return *own;
    if ((Which == 0 ? job.in.b : job.in.c).has_steps) rows_[Which][s] = *own;
    return rows_[Which][s];
  }

  /// Its channel k in an array of items, or among the sums.
  [[nodiscard]] UPSWEEP_DEVICE const quad& cell(int place, int time, int k = 0) const {
    return *shared_quads(place + time * block_.tile.item_pitch + k * block_.tile.columns + column);
  }
  [[nodiscard]] UPSWEEP_DEVICE quad& sum(int place, int time, int k = 0) const {
    const selective_tiling& tile = block_.tile;
    return *shared_quads(place + time * tile.sum_pitch + lane * tile.slices.channels + k * tile.columns +
                         column);
  }

  /// The steps of its channel, or its head's decays.
  [[nodiscard]] UPSWEEP_DEVICE const quad& steps(int time) const {
    return Kind::is_per_head ? *shared_quads(block_.tile.steps + time * block_.tile.item_pitch)
                             : cell(block_.tile.steps, time);
  }

  template <bool TakesCare>
  [[nodiscard]] UPSWEEP_DEVICE float decay(float step, int s) const {
    return Kind::is_per_head ? step : decay_of<TakesCare>(step, rates[s]);
  }

  int column;
  int lane;
  bool exists;
  float rates[Kind::states];

 private:
  static constexpr int run = Kind::states < run_states ? Kind::states : run_states;

  /// The real states of channel k, from this lane's first on.
  [[nodiscard]] UPSWEEP_DEVICE int count(int k) const {
    return column + k * block_.tile.columns < block_.channels ? state_count_ : 0;
  }

  template <class Visit>
  UPSWEEP_DEVICE void for_each_run(const float_array& array, std::int64_t index, Visit visit) const {
    const std::int64_t origin =
        array.place(index, block_.first_channel) + column * array.channel + lane * Kind::states * array.state;
#pragma unroll
    for (int k = 0; k < Kind::channels; ++k) {
#pragma unroll
      for (int first = 0; first < Kind::states; first += run)
        visit(k, first, origin + k * block_.tile.columns * array.channel + first * array.state);
    }
  }

  const selective_block& block_;
  int state_count_;
  quad rows_[2][Kind::states];
};

/// Calls f(std::bool_constant) with whether the decays need care.
template <class Kind, class F>
UPSWEEP_DEVICE void with_care(bool is_needed, F f) {
  if constexpr (!Kind::is_per_head) {
    if (is_needed) return f(std::true_type{});
  }
  f(std::false_type{});
}

struct window_scratch;

void prepare_rows(const gpu_call& call, const selective_plan& job, const selective_rows& rows);
void find_anchors(const gpu_call& call, const selective_plan& job, const selective_rows& rows,
                  const window_scratch& scratch);
void take_one_step(const gpu_call& call, selective_plan job);

}  // namespace upsweep::detail

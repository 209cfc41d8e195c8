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

#include "algorithms/selective/selective_items.cuh"
#include "algorithms/selective/selective_rows.hpp"
#include "gpu/gpu_executor.cuh"

namespace upsweep::detail {

/// What a walker holds: so many states, of so many channels. Walkers with the same channels are *lanes*, and
/// those with the same states are *columns*. Several channels are of one head, and there are 8 columns.
template <int Channels, int States>
struct walker_kind {
  static constexpr int channels = Channels;
  static constexpr int states = States;
  static constexpr bool is_per_head = Channels != 1;
  static constexpr int head_columns = 8;
};

/// A tile, and the places of its arrays in shared memory, counted in quads.
struct selective_tiling {
  /// A walker's own copy of a constant B or C takes one quad more than its states, for the sake of the banks.
  static constexpr int constant_pitch = run_states + 1;

  static constexpr int least_threads = 128;

  template <class Kind>
  static selective_tiling of(const selective_plan& job, int channels, int quads) {
    selective_tiling tile{};
    tile.slices = {job.channels, job.span(), channels};
    tile.quads = quads;
    tile.columns = channels / Kind::channels;
    tile.lanes =
        (Kind::states == 1 ? padded_states(job.states) : job.states + Kind::states - 1) / Kind::states;
    tile.teams = 1;
    tile.row = row_size(job.states);
    tile.is_along_time = std::abs(job.in.x.step) < std::abs(job.in.x.channel);
    tile.item_pitch = tile.pitch_for(channels);
    tile.sum_pitch = tile.pitch_for(channels * tile.lanes);
    tile.rows = tile.take(2 * quads * 2 * tile.row);
    tile.steps = tile.take(quads * tile.item_pitch);
    tile.drives = tile.take(quads * tile.item_pitch);
    for (int which = 0; which < 2; ++which)
      tile.constants[which] =
          tile.take(job.shared(which).has_steps ? 0 : channels * tile.lanes * constant_pitch);
    tile.x = {job.in.x, quads}, tile.dt = {job.in.dt, quads}, tile.z = {job.in.z, quads},
    tile.y = {job.y, quads};
    return tile;
  }

  int take(int count) { return (size += count) - count; }

  /// Eight item threads in a row must find their quads in different banks.
  [[nodiscard]] int pitch_for(int count) const {
    return (count + 7) / 8 * 8 + (is_along_time ? std::max(8 / quads, 1) : slices.channels % 8);
  }

  [[nodiscard]] unsigned threads() const {
    return static_cast<unsigned>(divide_up(
               std::max({teams * columns * lanes, slices.channels * quads, least_threads}), warp_size)) *
           warp_size;
  }
  [[nodiscard]] std::size_t shared_bytes() const { return static_cast<std::size_t>(size) * sizeof(quad); }

  slicing slices;
  int quads;
  int columns;
  int lanes;
  int teams;  // full sets of walkers, which take turns
  int row;
  bool is_along_time;  // whether neighbouring item threads have neighbouring quads, or channels
  int item_pitch;
  int sum_pitch;
  int size;
  int rows;   // of B and C, for this tile and the next
  int steps;  // with heads, the decays
  int drives;
  int constants[2];
  int sums;   // each walker's, over its states
  int baton;  // the states that teams hand on
  quad_access x;
  quad_access dt;
  quad_access z;
  quad_access y;
};

/// The steps and the channels of a block.
class selective_block {
 public:
  UPSWEEP_DEVICE selective_block(const selective_plan& job, const selective_rows& rows,
                                 const selective_tiling& shape, int slice, const selective_sequence& of,
                                 std::int64_t first, std::int64_t count)
      : tile(shape),
        batch_row(of.row),
        begin(of.begin + first),
        length(static_cast<int>(count)),
        quads((length + quad::steps - 1) / quad::steps),
        tiles((quads + tile.quads - 1) / tile.quads),
        first_channel(shape.slices.first(slice)),
        channels(shape.slices.size(slice)),
        own_row_(tile.rows + static_cast<int>(threadIdx.x)) {
    const std::int64_t time = job.first_part(of, quad::steps) + first / quad::steps;
    rows_ = rows.row(batch_row, first_channel, time) + threadIdx.x;
    head = rows.head(batch_row, first_channel, time);
  }

  [[nodiscard]] UPSWEEP_DEVICE int quads_in(int index) const {
    return min(quads - index * tile.quads, tile.quads);
  }

  /// How far a tile's rows lie past the place of the first tile's.
  [[nodiscard]] UPSWEEP_DEVICE int rows_of(int index) const {
    return (index & 1) * tile.quads * 2 * tile.row;
  }

  /// Starts to copy them there. If it `Pads`, those past the last step become zeros.
  template <int Batch, bool Pads = false>
  UPSWEEP_DEVICE void fetch_rows(int index) const {
    constexpr int threads = selective_tiling::least_threads;
    const int size = tile.quads * 2 * tile.row;
    const int me = threadIdx.x < threads ? static_cast<int>(threadIdx.x) : size;
    const int real = quads_in(index) * 2 * tile.row - me;
    const int all = Pads ? size - me : real;
    const quad* from = rows_ + std::int64_t{index} * size;
    unsigned to = (own_row_ + rows_of(index)).address();
#pragma unroll 1
    for (int first = 0; first < all;
         first += Batch * threads, from += Batch * threads, to += Batch * threads * sizeof(quad)) {
#pragma unroll
      for (int i = 0; i < Batch * threads; i += threads)
        copy_quad(to + i * sizeof(quad), from + i, i < all - first, !Pads || i < real - first);
    }
  }

  const selective_tiling& tile;
  std::int64_t batch_row;
  std::int64_t begin;
  int length;
  int quads;
  int tiles;
  int first_channel;
  int channels;
  const head_quad* head;

 private:
  const quad* rows_;
  shared_quads own_row_;
};

/// A thread past the last item thread has the cells of the first, but no steps.
class item_thread {
 public:
  UPSWEEP_DEVICE item_thread(const selective_plan& job, const selective_block& block) : block_(block) {
    const selective_tiling& tile = block.tile;
    exists = static_cast<int>(threadIdx.x) < tile.slices.channels * tile.quads;
    const int me = exists ? static_cast<int>(threadIdx.x) : 0;
    own = tile.is_along_time ? me / tile.quads : me % tile.slices.channels;
    time = tile.is_along_time ? me % tile.quads : me / tile.slices.channels;
    is_real = exists && own < block.channels;
    channel = block.first_channel + (is_real ? own : 0);
    steps_left_ = is_real ? block.length - time * quad::steps : 0;
    cells = shared_quads(time * tile.item_pitch + own);
    sums = shared_quads(time * tile.sum_pitch + own);
    bias = job.in.bias.of_channel(channel);
    skip = job.in.d.of_channel(channel);
    if (job.is_per_head) return;
    const std::int64_t first = job.in.a.place(0, channel);
    for (int n = 0; n < job.states; ++n)
      steepest_ = greater_or_nan(steepest_, magnitude_of(rate_of(job.in.a.get(first + n * job.in.a.state))));
  }

  /// Of its quad of the first tile.
  [[nodiscard]] UPSWEEP_DEVICE std::byte* origin(const float_array& array, const quad_access& access) const {
    const std::int64_t offset =
        array.place(block_.batch_row, channel) + (block_.begin + time * quad::steps) * array.step;
    return static_cast<std::byte*>(array.data) + offset * access.item_bytes;
  }

  /// The steps from its quad of a tile on.
  [[nodiscard]] UPSWEEP_DEVICE int count(int index) const {
    return steps_left_ - index * block_.tile.quads * quad::steps;
  }

  UPSWEEP_DEVICE void fetch(fetched_quad& to, const quad_access& access, const std::byte* first,
                            int index) const {
    to.fetch(access, first + index * access.tile_bytes, count(index));
  }

  UPSWEEP_DEVICE void store(const quad_access& access, std::byte* first, int index,
                            const quad& values) const {
    store_quad(access, first + index * access.tile_bytes, count(index), values);
  }

  /// With heads: one of the quads that have been prepared for its own, or else zeros.
  [[nodiscard]] UPSWEEP_DEVICE quad of_head(quad head_quad::* which, int index) const {
    const quad* const place = &(block_.head[index * block_.tile.quads + time].*which);
    return bits_as<quad>(count(index) > 0 ? __ldg(reinterpret_cast<const float4*>(place)) : float4{});
  }

  /// Without heads.
  [[nodiscard]] UPSWEEP_DEVICE quad steps_of(const selective_plan& job, const quad& dt, int index) const {
    quad steps = make_quad([&](int j) { return dt[j] + bias; });
    if (job.has_softplus) steps = make_quad([&](int j) { return softplus(steps[j]); });
    return make_quad([&, real = count(index)](int j) { return j < real ? steps[j] : 0; });
  }

  [[nodiscard]] UPSWEEP_DEVICE bool needs_care(const quad& steps) const {
    const auto of_pair = [&](int j) { return greater_or_nan(fabsf(steps[j]), fabsf(steps[j + 1])); };
    return !is_within_reach(greater_or_nan(of_pair(0), of_pair(2)), steepest_);
  }

  /// Adds up the lanes' sums from the first to the last, or in pairs.
  template <class Kind, bool InPairs = false>
  [[nodiscard]] UPSWEEP_DEVICE quad total(int place) const {
    constexpr int batch = Kind::is_per_head ? 8 : 4;
    constexpr int each = InPairs ? 2 : 1;
    const int pitch = Kind::is_per_head ? Kind::channels * Kind::head_columns : block_.tile.slices.channels;
    shared_quads next = sums + place;
    int left = block_.tile.lanes;
    quad found{};
    const auto add = [&](int k, bool has_partner) {
      quad term = next[k * pitch];
      if (InPairs && has_partner) term += next[(k + 1) * pitch];
      found += term;
    };
#pragma unroll 1
    for (; left >= batch; left -= batch, next = next + batch * pitch) {
#pragma unroll
      for (int k = 0; k < batch; k += each) add(k, true);
    }
#pragma unroll 1
    for (int k = 0; k < left; k += each) add(k, k + 1 < left);
    return found;
  }

  int own;   // channel of the slice
  int time;  // quad of a tile
  int channel;
  bool exists;
  bool is_real;
  shared_quads cells;  // its quad of each array of items
  shared_quads sums;   // and of the first lane's sums
  float bias;
  float skip;

 private:
  const selective_block& block_;
  int steps_left_;
  float steepest_ = 0;
};

/// Where a walker finds the operands of one quad, and leaves its sums.
struct walker_places {
  shared_quads cells;  // of its first channel, in each array of items
  shared_quads rows[2];
  shared_quads sums;
};

/// Channel k of a walker is its column, plus k times the number of columns.
template <class Kind>
class walker {
 public:
  using states = float[Kind::channels][Kind::states];

  UPSWEEP_DEVICE walker(const selective_plan& job, const selective_block& block)
      : block_(block),
        column(static_cast<int>(threadIdx.x) % columns()),
        lane(static_cast<int>(threadIdx.x) / columns() % block.tile.lanes),
        team(static_cast<int>(threadIdx.x) / columns() / block.tile.lanes),
        exists(team < block.tile.teams),
        state_count_(job.states - lane * Kind::states) {
    const selective_tiling& tile = block.tile;
    const auto own = [&](const float_array& array, int s) {
      if (s >= count(0)) return 0.0F;
      return array.get(array.place(0, block.first_channel + column) +
                       (lane * Kind::states + s) * array.state);
    };
    first_.cells = shared_quads(column);
    first_.sums = shared_quads(lane * tile.slices.channels + column);
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      varies_[which] = Kind::states != run_states || job.shared(which).has_steps ? 1 : 0;
      first_.rows[which] = shared_quads(
          varies_[which] != 0 ? tile.rows + which * tile.row + place_in_row(lane * Kind::states)
                              : tile.constants[which] + static_cast<int>(threadIdx.x) * tile.constant_pitch);
      for (int s = 0; varies_[which] == 0 && exists && s < Kind::states; ++s)
        first_.rows[which][s] =
            make_quad([value = own(job.shared(which), s)](int /*step*/) { return value; });
    }
#pragma unroll
    for (int s = 0; !Kind::is_per_head && s < Kind::states; ++s) rates[s] = rate_of(own(job.in.a, s));
  }

  [[nodiscard]] UPSWEEP_DEVICE int columns() const {
    return Kind::is_per_head ? Kind::head_columns : block_.tile.columns;
  }

  /// Of a quad of a tile.
  [[nodiscard]] UPSWEEP_DEVICE walker_places places(int index, int time) const {
    const int rows = block_.rows_of(index) + time * 2 * block_.tile.row;
    return {first_.cells + time * block_.tile.item_pitch,
            {first_.rows[0] + varies_[0] * rows, first_.rows[1] + varies_[1] * rows},
            first_.sums + time * block_.tile.sum_pitch};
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
    if (!array || team != 0) return;
    for_each_run(array, index, [&](int k, int first, std::int64_t offset) {
      store_states(array, offset, min(count(k) - first, Kind::states),
                   make_quad([&](int s) { return from[k][first + s % run]; }));
    });
  }

  /// `step` is with heads the decay itself.
  template <bool TakesCare>
  [[nodiscard]] UPSWEEP_DEVICE float decay(float step, int s) const {
    return Kind::is_per_head ? step : decay_of<TakesCare>(step, rates[s]);
  }

 private:
  const selective_block& block_;

 public:
  int column;
  int lane;
  int team;
  bool exists;
  float rates[Kind::states];

 private:
  static constexpr int run = Kind::states < run_states ? Kind::states : run_states;

  /// The real states of channel k, from this lane's first on.
  [[nodiscard]] UPSWEEP_DEVICE int count(int k) const {
    return column + k * columns() < block_.channels ? state_count_ : 0;
  }

  template <class Visit>
  UPSWEEP_DEVICE void for_each_run(const float_array& array, std::int64_t index, Visit visit) const {
    const std::int64_t origin =
        array.place(index, block_.first_channel) + column * array.channel + lane * Kind::states * array.state;
#pragma unroll
    for (int k = 0; k < Kind::channels; ++k) {
#pragma unroll
      for (int first = 0; first < Kind::states; first += run)
        visit(k, first, origin + k * columns() * array.channel + first * array.state);
    }
  }

  int state_count_;
  int varies_[2];
  walker_places first_;
};

/// Calls f(std::bool_constant) with whether the decays need care.
template <class Kind, class F>
UPSWEEP_DEVICE void with_care(bool is_needed, F f) {
  if constexpr (!Kind::is_per_head) {
    if (is_needed) return f(std::true_type{});
  }
  f(std::false_type{});
}

/// So many threads compare a row's slot with those before it.
UPSWEEP_DEVICE void check_slot(const selective_plan& job, std::int64_t row, unsigned me, unsigned threads,
                               gpu_status* status) {
  if (job.slots.size == 0 || status == nullptr) return;
  const std::int64_t slot = job.slot(row);
  if (slot != -1 && !job.is_in_cache(slot)) record_fault(status, fault::slot_outside, row);
#pragma unroll 1
  for (std::int64_t other = me; slot >= 0 && other < row; other += threads) {
    if (job.slot(other) == slot) record_fault(status, fault::slot_repeats, row);
  }
}

struct window_scratch;

void prepare_rows(const gpu_call& call, const selective_plan& job, const selective_rows& rows);
void find_anchors(const gpu_call& call, const selective_plan& job, const selective_rows& rows,
                  const window_scratch& scratch);

/// Queues the job if it has one step and dense states, and says whether it did.
bool try_one_step(const gpu_call& call, const selective_plan& job);

}  // namespace upsweep::detail

// What the GPU's kernels for selective scans share.
//
// A *crew*, which is a block or a warp, takes one slice of channels through time, a tile of some quads at a
// time. Its threads have two parts. As an *item thread*, one has a quad of one channel: it stages the inputs
// in shared memory, and later writes the results. As a *walker* (selective_walker.cuh), it has some states of
// some channels in registers, and takes them through all the tile's steps.
#pragma once

#include <climits>
#include <cstdint>
#include <cstdlib>

#include "algorithms/selective/selective_items.cuh"
#include "algorithms/selective/selective_layout.cuh"
#include "gpu/gpu_executor.cuh"

namespace upsweep::detail {

/// How a job's items reach its tiles.
struct selective_tiling {
  selective_tiling() = default;
  selective_tiling(const selective_plan& job, int channels)
      : slices(job.channels, job.span(), channels),
        is_along_time(channels < 8 || std::abs(job.in.x.step) < std::abs(job.in.x.channel)),
        x(access_to(job.in.x)),
        dt(access_to(job.is_per_head ? float_array{} : job.in.dt)),
        z(access_to(job.in.z)),
        y(access_to(job.y)) {}

  quad_access access_to(const float_array& array) { return common.add(array), quad_access(array); }

  slicing slices;
  bool is_along_time;  // whether neighbouring item threads have neighbouring quads, or channels
  common_access common;
  quad_access x;
  quad_access dt;
  quad_access z;
  quad_access y;
};

inline tile_extents extents_of(const selective_plan& job, int channels, int quads) {
  return {job.states, channels, quads, {job.in.b.has_steps, job.in.c.has_steps}};
}

struct selective_crew {
  [[nodiscard]] UPSWEEP_DEVICE shared_quads at(int place) const { return shared_quads(base + place); }

  const selective_layout& tile;
  int me = static_cast<int>(threadIdx.x);
  int base = 0;  // of its part of shared memory
};

/// The steps and the channels of a crew.
class selective_slice : public selective_crew {
 public:
  UPSWEEP_DEVICE selective_slice(const selective_crew& crew, const selective_plan& job,
                                 const selective_rows& prepared, const selective_tiling& items, int slice,
                                 const selective_sequence& of, std::int64_t first, std::int64_t count)
      : selective_crew(crew),
        tiling(items),
        batch_row(of.row),
        begin(of.begin + first),
        length(static_cast<int>(count)),
        quads((length + quad::steps - 1) / quad::steps),
        tiles((quads + tile.quads - 1) / tile.quads),
        first_channel(items.slices.first(slice)),
        channels(items.slices.size(slice)),
        own_row_(at(tile.rows + me)) {
    const std::int64_t time = job.first_part(of, quad::steps) + first / quad::steps;
    rows = prepared.row(batch_row, first_channel, time);
    head = prepared.head(batch_row, first_channel, time);
  }

  [[nodiscard]] UPSWEEP_DEVICE int quads_in(int index) const {
    return min(quads - index * tile.quads, tile.quads);
  }

  /// How far a tile's rows lie past the place of the first tile's.
  [[nodiscard]] UPSWEEP_DEVICE int rows_of(int index) const { return (index & 1) * tile.next_rows; }

  /// A block starts to copy them there.
  template <int Batch>
  UPSWEEP_DEVICE void fetch_rows(int index) const {
    constexpr int threads = selective_layout::least_threads;
    const int all = tile.threads == threads || me < threads ? quads_in(index) * tile.row_pitch - me : 0;
    const quad* from = rows + me + std::int64_t{index} * tile.next_rows;
    unsigned to = (own_row_ + rows_of(index)).address();
#pragma unroll 1
    for (int first = 0; first < tile.next_rows;
         first += Batch * threads, from += Batch * threads, to += Batch * threads * sizeof(quad)) {
#pragma unroll
      for (int i = 0; i < Batch * threads; i += threads)
        copy_quad(to + i * sizeof(quad), from + i, i < all - first, true);
    }
  }

  /// With heads, and by a block.
  UPSWEEP_DEVICE void fetch_decays(int index) const {
    copy_quad(at(tile.steps + (index & 1) * tile.quads + me).address(), &head[index * tile.quads + me].decays,
              me < quads_in(index), true);
  }

  const selective_tiling& tiling;
  std::int64_t batch_row;
  std::int64_t begin;
  int length;
  int quads;
  int tiles;
  int first_channel;
  int channels;
  const quad* rows;
  const head_quad* head;

 private:
  shared_quads own_row_;
};

/// A thread past the last item thread has the cells of the first, but no steps.
class item_thread {
 public:
  UPSWEEP_DEVICE item_thread(const selective_plan& job, const selective_slice& slice) : slice_(slice) {
    const selective_layout& tile = slice.tile;
    exists = tile.threads == tile.channels * tile.quads || slice.me < tile.channels * tile.quads;
    const int me = exists ? slice.me : 0;
    own = slice.tiling.is_along_time ? me / tile.quads : me % tile.channels;
    time = slice.tiling.is_along_time ? me % tile.quads : me / tile.channels;
    is_real = exists && own < slice.channels;
    channel = slice.first_channel + (is_real ? own : 0);
    steps_left_ = is_real ? slice.length - time * quad::steps : 0;
    least_vector_ = slice.tiling.common.has_vectors && slice.begin % quad::steps == 0 ? quad::steps : INT_MAX;
    cells = slice.at(time * tile.item_pitch + own);
    sums = slice.at(time * tile.sum_pitch + own);
    bias = job.in.bias.of_channel(channel);
    skip = job.in.d.of_channel(channel);
    if (job.is_per_head) return;
    const std::int64_t first = job.in.a.place(0, channel);
    for (int n = 0; n < job.states; ++n)
      steepest_ = greater_or_nan(steepest_, magnitude_of(rate_of(job.in.a.get(first + n * job.in.a.state))));
  }

  [[nodiscard]] UPSWEEP_DEVICE quad_stream stream(const float_array& array, const quad_access& access) const {
    return {access, array.data,
            array.place(slice_.batch_row, channel) + (slice_.begin + time * quad::steps) * array.step};
  }

  /// The steps from its quad of a tile on.
  [[nodiscard]] UPSWEEP_DEVICE int count(int index) const {
    return steps_left_ - index * slice_.tile.quads * quad::steps;
  }

  template <class... Streams>
  UPSWEEP_DEVICE void fetch(int index, Streams&... streams) const {
    if (count(index) < least_vector_) {
      (streams.fetch_items(first_quad(index), count(index)), ...);
    } else if (slice_.tiling.common.format == quad_format::floats) {
      (streams.template fetch_vector<uint4>(first_quad(index)), ...);
    } else {
      (streams.template fetch_vector<uint2>(first_quad(index)), ...);
    }
  }

  template <class... Streams>
  UPSWEEP_DEVICE void widen(Streams&... streams) const {
    const auto tries = [&](quad_format format) {
      return slice_.tiling.common.format == format && ((streams.widen(format), ...), true);
    };
    if (!tries(quad_format::bfloats) && !tries(quad_format::floats) && !tries(quad_format::halves))
      (streams.widen(quad_format::mixed), ...);
  }

  UPSWEEP_DEVICE void store(const quad_stream& stream, int index, const quad& values) const {
    count(index) < least_vector_ ? stream.store_items(first_quad(index), count(index), values)
                                 : stream.store_vector(first_quad(index), values);
  }

  /// With heads: one of the quads that have been prepared for its own, or else zeros.
  [[nodiscard]] UPSWEEP_DEVICE quad of_head(quad head_quad::* which, int index) const {
    const quad* const place = &(slice_.head[index * slice_.tile.quads + time].*which);
    return bits_as<quad>(count(index) > 0 ? __ldg(reinterpret_cast<const float4*>(place)) : float4{});
  }

  /// Without heads.
  [[nodiscard]] UPSWEEP_DEVICE quad steps_of(const selective_plan& job, const quad& dt, int index) const {
    quad steps = make_quad([&](int j) { return dt[j] + bias; });
    if (job.has_softplus) steps = make_quad([&](int j) { return softplus(steps[j]); });
    return make_quad([&, real = count(index)](int j) { return j < real ? steps[j] : 0; });
  }

  [[nodiscard]] UPSWEEP_DEVICE bool needs_care(const quad& steps) const {
    return !is_within_reach(greatest_magnitude(steps), steepest_);
  }

  /// Adds up the bands' sums from the first to the last, or in pairs.
  template <class Kind, bool InPairs = false>
  [[nodiscard]] UPSWEEP_DEVICE quad total(int place) const {
    constexpr int batch = Kind::is_per_head ? 8 : 4;
    constexpr int each = InPairs ? 2 : 1;
    const int pitch = Kind::is_per_head ? Kind::channels * Kind::head_columns : slice_.tile.channels;
    shared_quads next = sums + place;
    int left = slice_.tile.bands;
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
  shared_quads sums;   // and of the first band's sums
  float bias;
  float skip;

 private:
  [[nodiscard]] UPSWEEP_DEVICE unsigned first_quad(int index) const {
    return static_cast<unsigned>(index * slice_.tile.quads);
  }

  const selective_slice& slice_;
  int steps_left_;
  int least_vector_;  // the steps that must be left for its quad to be a vector
  float steepest_ = 0;
};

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

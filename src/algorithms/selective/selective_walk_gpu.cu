// The selective scan on the GPU, and the two walks that find the anchors of its backward pass.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "algorithms/selective/selective_backward.hpp"
#include "algorithms/selective/selective_tile.cuh"
#include "upsweep/detail/abi/data_check.hpp"

namespace upsweep::detail {
namespace {

/// With few channels, only a walker for each state fills the GPU. Item threads then apply C.
using lone_walker = walker_kind<1, 1>;
using run_walker = walker_kind<1, run_states>;
using head_walker = walker_kind<4, 2 * run_states>;

enum class walk_for : std::uint8_t { outputs, states, adjoints };

struct walk_job {
  selective_plan plan;
  selective_rows rows;
  selective_tiling tile;
  float_array anchors[2];
};

template <class Kind, walk_for Goal>
class state_walk {
  static constexpr bool is_reversed = Goal == walk_for::adjoints;
  static constexpr int input_row = is_reversed ? 1 : 0;

  /// A lone walker has one chain, so it reads this many quads ahead to have other work beside it.
  static constexpr int batch = Kind::states == 1 ? 4 : 1;

 public:
  UPSWEEP_DEVICE state_walk(const walk_job& job, const selective_block& block)
      : job_(job.plan), block_(block), item_(job_, block), walker_(job_, block) {
    origins_[0] = item_.origin(driver());
    origins_[1] = item_.origin(job_.in.dt);
    origins_[2] = item_.origin(job_.in.z);
    origins_[3] = item_.origin(job_.y);
  }

  UPSWEEP_DEVICE void load(const float_array& states, std::int64_t index) { walker_.load(states, index, h_); }
  UPSWEEP_DEVICE void store(const float_array& states, std::int64_t index) const {
    walker_.store(states, index, h_);
  }

  /// Takes `count` tiles from `first` on, or back. Calls after(index) for each.
  template <class After>
  UPSWEEP_DEVICE void run(int first, int count, After after) {
    if (count > 0) fetch(first);
    for (int index = first; count > 0; --count, index += is_reversed ? -1 : 1) {
      const quad x = x_.widen(driver());
      const bool needs_care = stage(index, x);
      ptx::wait_for_copies();
      const bool any_needs_care = __syncthreads_or(needs_care) != 0;
      if constexpr (Goal == walk_for::outputs) z_ = item_.fetch(job_.in.z, origins_[2], index);
      if (count > 1) fetch(index + (is_reversed ? -1 : 1));
      if (walker_.exists)
        with_care<Kind>(any_needs_care, [&](auto care) { walk<decltype(care)::value>(index); });
      __syncthreads();
      if constexpr (Goal == walk_for::outputs) write_outputs(index, x);
      after(index);
    }
  }

 private:
  [[nodiscard]] UPSWEEP_DEVICE const float_array& driver() const { return is_reversed ? job_.y : job_.in.x; }

  UPSWEEP_DEVICE void fetch(int index) {
    x_ = item_.fetch(driver(), origins_[0], index);
    if constexpr (is_reversed) z_ = item_.fetch(job_.in.z, origins_[2], index);
    if constexpr (Kind::is_per_head) {
      head_steps_ = item_.of_head(&head_quad::steps, index);
      head_decays_ = item_.of_head(&head_quad::decays, index, 1);
    } else {
      dt_ = item_.fetch(job_.in.dt, origins_[1], index);
    }
    if (job_.in.b.has_steps && !is_reversed) block_.fetch_rows(0, index);
    if (job_.in.c.has_steps && Goal != walk_for::states) block_.fetch_rows(1, index);
  }

  /// Returns whether its decays need care.
  UPSWEEP_DEVICE bool stage(int index, const quad& x) const {
    if (!item_.exists) return false;
    const quad steps = Kind::is_per_head ? head_steps_ : item_.steps_of(job_, dt_.widen(job_.in.dt), index);
    if (!Kind::is_per_head || item_.own == 0)
      item_.cell(block_.tile.steps) = Kind::is_per_head ? head_decays_ : steps;
    item_.cell(block_.tile.drives) =
        is_reversed ? gated(x) : make_quad([&](int j) { return steps[j] * x[j]; });
    return !Kind::is_per_head && item_.needs_care(steps);
  }

  [[nodiscard]] UPSWEEP_DEVICE quad gated(const quad& values) const {
    if (!job_.in.z) return values;
    const quad z = z_.widen(job_.in.z);
    return make_quad([&](int j) { return values[j] * gate_of(z[j]); });
  }

  template <bool TakesCare>
  UPSWEEP_DEVICE void walk(int index) {
    const int count = (block_.quads_in(index) + batch - 1) / batch * batch;
    const quad* const rows[] = {block_.staged_rows(input_row, index), block_.staged_rows(1, index)};
#pragma unroll 1
    for (int done = 0; done < count; done += batch) {
      quad sums[batch][Kind::channels];
      const auto time = [&](int i) { return is_reversed ? count - 1 - done - i : done + i; };
#pragma unroll
      for (int i = 0; i < batch; ++i)
        take_quad<TakesCare>(time(i), rows[0] + time(i) * block_.tile.row,
                             rows[1] + time(i) * block_.tile.row, sums[i]);
      if constexpr (Goal == walk_for::outputs) {
#pragma unroll
        for (int i = 0; i < batch * Kind::channels; ++i)
          walker_.sum(block_.tile.sums, time(i % batch), i / batch) = sums[i % batch][i / batch];
      }
    }
  }

  template <bool TakesCare>
  UPSWEEP_DEVICE void take_quad(int time, const quad* inputs, const quad* outputs,
                                quad (&sums)[Kind::channels]) {
    const quad steps = walker_.steps(time);
    quad drives[Kind::channels];
    quad chains[Kind::channels];
#pragma unroll
    for (int k = 0; k < Kind::channels; ++k) drives[k] = walker_.cell(block_.tile.drives, time, k);
#pragma unroll
    for (int s = 0; s < Kind::states; ++s) {
      const quad in = walker_.template from_row<input_row>(job_, inputs, s);
      const quad out = Goal == walk_for::outputs && Kind::states != 1
                           ? walker_.template from_row<1>(job_, outputs, s)
                           : in;
#pragma unroll
      for (int i = 0; i < quad::steps; ++i) {
        const int j = is_reversed ? quad::steps - 1 - i : i;
        const float decay = walker_.template decay<TakesCare>(steps[j], s);
#pragma unroll
        for (int k = 0; k < Kind::channels; ++k) {
          float& h = h_[k][s];
          h = is_reversed ? decay * fmaf(drives[k][j], in[j], h) : fmaf(decay, h, drives[k][j] * in[j]);
          chains[k][j] = Kind::states == 1     ? h
                         : s % run_states == 0 ? out[j] * h
                                               : fmaf(out[j], h, chains[k][j]);
        }
      }
#pragma unroll
      for (int k = 0; k < Kind::channels; ++k) {
        if (s < run_states) sums[k] = chains[k];
        if (s == 2 * run_states - 1) sums[k] += chains[k];
      }
    }
  }

  /// The sum over all states: pairs of runs, from the first pair to the last.
  [[nodiscard]] UPSWEEP_DEVICE quad sum_of_states(int index) const {
    if constexpr (Kind::is_per_head) return item_.total(block_.tile.sums);
    const quad* const sums = item_.sums(block_.tile.sums);
    const int pitch = block_.tile.slices.channels;
    const auto run = [&](int number) {
      if constexpr (Kind::states != 1) return sums[number * pitch];
      const quad* const c =
          block_.staged_rows(1, index) + item_.time * block_.tile.row + place_in_row(number * run_states);
      quad chain{};
#pragma unroll
      for (int s = 0; s < run_states; ++s) {
        const quad h = sums[(number * run_states + s) * pitch];
        const quad out = c[s];
        chain = make_quad([&](int j) { return fmaf(out[j], h[j], chain[j]); });
      }
      return chain;
    };
    quad total{};
    const int runs = block_.tile.lanes * Kind::states / run_states;
#pragma unroll 1
    for (int number = 0; number < runs; number += 2) {
      quad pair = run(number);
      if (number + 1 < runs) pair += run(number + 1);
      total += pair;
    }
    return total;
  }

  UPSWEEP_DEVICE void write_outputs(int index, const quad& x) const {
    if (item_.count(index) <= 0) return;
    const quad total = sum_of_states(index);
    item_.store(job_.y, origins_[3], index,
                gated(make_quad([&](int j) { return readout_of(total[j], item_.skip, x[j]); })));
  }

  const selective_plan& job_;
  const selective_block& block_;
  item_thread item_;
  walker<Kind> walker_;
  typename walker<Kind>::states h_;
  std::int64_t origins_[4];  // of the driver, dt, z and y
  fetched_quad x_;
  fetched_quad dt_;
  fetched_quad z_;
  quad head_steps_;
  quad head_decays_;
};

UPSWEEP_DEVICE selective_sequence sequence_of(const walk_job& job, unsigned block) {
  const unsigned index = block / static_cast<unsigned>(job.tile.slices.count);
  const auto in_row = static_cast<unsigned>(job.plan.cuts.count());
  return job.plan.sequence(index / in_row, index % in_row);
}

UPSWEEP_DEVICE selective_block whole_of(const walk_job& job, unsigned block,
                                        const selective_sequence& sequence) {
  const auto slice = static_cast<int>(block % static_cast<unsigned>(job.tile.slices.count));
  return {job.plan, job.rows, job.tile, slice, sequence, 0, sequence.length};
}

template <class Kind>
__global__ void __launch_bounds__(Kind::is_per_head ? 384 : 512)
    selective_kernel(const __grid_constant__ walk_job job) {
  const selective_sequence sequence = sequence_of(job, blockIdx.x);
  const selective_block block = whole_of(job, blockIdx.x, sequence);
  state_walk<Kind, walk_for::outputs> walk(job, block);
  walk.load(job.plan.in.initial, sequence.index);
  walk.run(0, block.tiles(), [](int /*index*/) {});
  walk.store(job.plan.last, sequence.index);
}

/// Neither walk needs the window at its far end.
template <class Kind, walk_for Goal>
UPSWEEP_DEVICE void walk_to_anchors(const walk_job& job, const selective_sequence& sequence,
                                    const selective_block& block) {
  constexpr bool is_reversed = Goal == walk_for::adjoints;
  constexpr int steps = window_steps(Kind::is_per_head);
  const float_array& anchors = job.anchors[is_reversed ? 1 : 0];
  const std::int64_t first = sequence.row * job.plan.parts(steps) + job.plan.first_part(sequence, steps);
  const int each = steps / quad::steps / job.tile.quads;
  const int last = max(block.tiles() - 1, 0) / each;
  state_walk<Kind, Goal> walk(job, block);
  walk.load(is_reversed ? job.plan.last : job.plan.in.initial, sequence.index);
  walk.store(anchors, first + (is_reversed ? last : 0));
  walk.run(is_reversed ? block.tiles() - 1 : 0, is_reversed ? block.tiles() - each : last * each,
           [&](int index) {
             const int border = is_reversed ? index : index + 1;
             if ((border & (each - 1)) == 0)
               walk.store(anchors, first + border / each - (is_reversed ? 1 : 0));
           });
}

template <class Kind>
__global__ void __launch_bounds__(Kind::is_per_head ? 384 : 512)
    anchor_kernel(const __grid_constant__ walk_job job) {
  const selective_sequence sequence = sequence_of(job, blockIdx.x / 2);
  const selective_block block = whole_of(job, blockIdx.x / 2, sequence);
  blockIdx.x % 2 == 0 ? walk_to_anchors<Kind, walk_for::states>(job, sequence, block)
                      : walk_to_anchors<Kind, walk_for::adjoints>(job, sequence, block);
}

struct offset_faults {
  UPSWEEP_DEVICE void fail(fault kind, std::int64_t index) const { record_fault(status, kind, index); }
  gpu_status* status;
};

/// A warp takes a quad of time.
__global__ void prepare_kernel(const __grid_constant__ selective_plan job,
                               const __grid_constant__ selective_rows rows, gpu_status* status) {
  const std::int64_t thread = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (thread < job.cuts.offset_count()) job.cuts.check(thread, offset_faults{status});
  if (thread / warp_size < job.batch * rows.quads())
    rows.prepare(job, thread / warp_size, static_cast<int>(lane_index()), warp_size);
}

int floor_of_power(std::int64_t count) {
  return static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(count, 1))));
}

/// A block has about 128 walkers, or fewer if that would leave multiprocessors idle. Its tile then has a quad
/// for each thread.
template <class Kind>
selective_tiling choose_walk_tile(const selective_plan& job, const gpu_device& device, std::int64_t walks,
                                  bool has_sums) {
  const int lanes = selective_tiling::of<Kind>(job, Kind::channels, 1).lanes;
  const int least_quads = Kind::states == 1 ? 4 : 1;
  int channels = std::min({floor_of_power(128 / lanes) * Kind::channels,
                           floor_of_power(2 * std::int64_t{job.span()} - 1), Kind::is_per_head ? 64 : 32});
  const int least = std::max(Kind::channels, floor_of_power(warp_size / lanes) * Kind::channels);
  while (channels > least && walks * job.channels < std::int64_t{device.multiprocessors} * channels)
    channels /= 2;
  channels = std::max<int>(knob(has_sums ? "CH" : "ACH", channels), Kind::channels);
  const std::int64_t mean_quads = divide_up(job.length, job.cuts.count() * quad::steps);
  int quads = std::min({128 / channels, floor_of_power(2 * mean_quads - 1), has_sums ? 64 : 32});
  if (Kind::states != 1) quads = std::min(quads, 8);
  quads = knob(has_sums ? "QD" : "AQD", quads);
  const std::int64_t blocks_each =
      divide_up(walks * divide_up(job.channels, channels), device.multiprocessors);
  const std::size_t room = device.shared_bytes / static_cast<std::size_t>(std::min<std::int64_t>(
                                                     blocks_each, Kind::states == 1 ? 6 : 3)) -
                           1024;
  for (quads = std::max(quads, least_quads);; quads /= 2) {
    selective_tiling tile = selective_tiling::of<Kind>(job, channels, quads);
    if (has_sums) tile.sums = tile.take(tile.sum_pitch);
    if (tile.shared_bytes() <= room || quads == least_quads) return tile;
  }
}

/// Calls f(kind of walker).
template <class F>
void choose_walker(const selective_plan& job, const gpu_device& device, std::int64_t walks, F f) {
  if (job.is_per_head) return f(head_walker{});
  const bool is_short_of_warps = walks * job.channels * divide_up(job.states, run_states) <
                                 std::int64_t{device.multiprocessors} * knob("LONE", 192);
  if (is_short_of_warps && job.in.b.has_steps && job.in.c.has_steps && job.states <= 64)
    return f(lone_walker{});
  f(run_walker{});
}

void launch_walks(const gpu_call& call, const selective_plan& job, const selective_rows& rows,
                  const window_scratch* scratch) {
  const gpu_device device = current_gpu(call.function);
  const std::int64_t walks = job.sequence_count() * (scratch != nullptr ? 2 : 1);
  choose_walker(job, device, walks, [&]<class Kind>(Kind /*kind*/) {
    walk_job given{job, rows, choose_walk_tile<Kind>(job, device, walks, scratch == nullptr), {}};
    if (scratch != nullptr) std::ranges::copy(scratch->anchors, given.anchors);
    const selective_tiling& tile = given.tile;
    blocks_for(call.function, static_cast<std::uint64_t>(job.length / quad::steps / tile.quads + 1), 1);
    const unsigned blocks = blocks_for(call.function, static_cast<std::uint64_t>(walks),
                                       static_cast<std::uint64_t>(tile.slices.count));
    launch(call.function, call.policy, scratch != nullptr ? anchor_kernel<Kind> : selective_kernel<Kind>,
           {blocks, tile.threads()}, tile.shared_bytes(), false, given);
  });
}

}  // namespace

void prepare_rows(const gpu_call& call, const selective_plan& job, const selective_rows& rows) {
  const auto tiles = static_cast<std::uint64_t>(divide_up(job.batch * rows.quads(), gpu_tuning::block_warps));
  launch(call.function, call.policy, prepare_kernel, blocks_for(call.function, tiles, 1), 0, false, job, rows,
         call.policy.status());
  data_check::end(call.policy);
}

void find_anchors(const gpu_call& call, const selective_plan& job, const selective_rows& rows,
                  const window_scratch& scratch) {
  launch_walks(call, job, rows, &scratch);
}

void perform(const gpu_call& call, const selective_plan& job) {
  if (job.length == 1 && job.cuts.offset_count() == 0) return take_one_step(call, job);
  const auto memory = gpu_executor(call).allocate<quad>(selective_rows::size_for(job));
  const selective_rows rows(job, memory.data());
  prepare_rows(call, job, rows);
  launch_walks(call, job, rows, nullptr);
}

}  // namespace upsweep::detail

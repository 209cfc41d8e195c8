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

/// The blocks of 128 threads that a multiprocessor has registers for.
template <class Kind>
constexpr int resident_walks = Kind::is_per_head   ? 3
                               : Kind::states == 1 ? 5
                                                   : 4;

/// A lone walker has one chain. So it finds the decays of this many quads first, and other teams meanwhile
/// find those of the next. Only the chain itself waits for its turn.
constexpr int turn_quads = 4;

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
  static constexpr bool is_lone = Kind::states == 1;
  static constexpr int input_row = is_reversed ? 1 : 0;

 public:
  UPSWEEP_DEVICE state_walk(const walk_job& job, const selective_block& block)
      : job_(job.plan),
        tile_(job.tile),
        block_(block),
        item_(job_, block),
        walker_(job_, block),
        baton_(job.tile.baton + walker_.lane * walker_.columns() + walker_.column) {}

  UPSWEEP_DEVICE void load(const float_array& states, std::int64_t index) {
    walker_.load(states, index, h_);
    if (is_lone && walker_.team == 0) baton_[0][0] = h_[0][0];
  }
  UPSWEEP_DEVICE void store(const float_array& states, std::int64_t index) const {
    walker_.store(states, index, h_);
  }

  /// For a row of a decoding step that is padding.
  UPSWEEP_DEVICE void write_zeros() const { item_.store(tile_.y, y_, 0, {}); }

  /// Takes `count` tiles from `first` on, or back. Calls after(index) for each.
  template <class After>
  UPSWEEP_DEVICE void run(int first, int count, After after) {
    if (count > 0) fetch(first);
    for (int index = first; count > 0; --count, index += is_reversed ? -1 : 1) {
      const quad x = next_x_.widen(driver());
      const bool needs_care = item_.exists && stage(index, x);
      ptx::wait_for_copies();
      const bool any_needs_care = __syncthreads_or(needs_care) != 0;
      if (Goal == walk_for::outputs) item_.fetch(next_z_, tile_.z, z_, index);
      if (count > 1) fetch(index + (is_reversed ? -1 : 1));
      with_care<Kind>(any_needs_care, [&](auto care) {
        if constexpr (is_lone) {
          take_turns<decltype(care)::value>(index);
        } else {
          walk<decltype(care)::value>(index);
        }
      });
      __syncthreads();
      if (is_lone && tile_.teams != 1) h_[0][0] = baton_[0][0];
      if (Goal == walk_for::outputs && item_.exists) write_outputs(index, x);
      after(index);
    }
  }

 private:
  [[nodiscard]] UPSWEEP_DEVICE const quad_access& driver() const { return is_reversed ? tile_.y : tile_.x; }

  UPSWEEP_DEVICE void fetch(int index) {
    item_.fetch(next_x_, driver(), is_reversed ? y_ : x_, index);
    if (is_reversed) item_.fetch(next_z_, tile_.z, z_, index);
    if constexpr (Kind::is_per_head) {
      if (!is_reversed) head_steps_ = item_.of_head(&head_quad::steps, index);
      head_decays_ = item_.of_head(&head_quad::decays, index);
    } else {
      item_.fetch(next_dt_, tile_.dt, dt_, index);
    }
    block_.template fetch_rows<Kind::is_per_head ? 9 : is_lone ? 5 : 2, is_lone>(index);
  }

  /// Returns whether its decays need care.
  UPSWEEP_DEVICE bool stage(int index, const quad& x) const {
    const quad steps =
        Kind::is_per_head ? head_steps_ : item_.steps_of(job_, next_dt_.widen(tile_.dt), index);
    item_.cells[tile_.steps] = Kind::is_per_head ? head_decays_ : steps;
    item_.cells[tile_.drives] = is_reversed ? gated(x) : make_quad([&](int j) { return steps[j] * x[j]; });
    return !Kind::is_per_head && item_.needs_care(steps);
  }

  [[nodiscard]] UPSWEEP_DEVICE quad gated(const quad& values) const {
    if (tile_.z.item_bytes == 0) return values;
    const quad z = next_z_.widen(tile_.z);
    return make_quad([&](int j) { return values[j] * gate_of(z[j]); });
  }

  UPSWEEP_DEVICE static int step_at(int i) { return is_reversed ? quad::steps - 1 - i : i; }

  UPSWEEP_DEVICE static float advance(float h, float decay, float drive, float in) {
    return is_reversed ? decay * fmaf(drive, in, h) : fmaf(decay, h, drive * in);
  }

  template <bool TakesCare>
  UPSWEEP_DEVICE void walk(int index) {
    const int count = walker_.exists ? block_.quads_in(index) : 0;
#pragma unroll 1
    for (int done = 0; done < count; ++done)
      take_quad<TakesCare>(walker_.places(index, is_reversed ? count - 1 - done : done));
  }

  template <bool TakesCare>
  UPSWEEP_DEVICE void take_quad(const walker_places& at) {
    const quad steps = at.cells[tile_.steps];
    quad drives[Kind::channels];
    quad chains[Kind::channels];
    quad sums[Kind::channels];
#pragma unroll
    for (int k = 0; k < Kind::channels; ++k) drives[k] = at.cells[tile_.drives + k * Kind::head_columns];
#pragma unroll
    for (int s = 0; s < Kind::states; ++s) {
      const quad in = crossed(at.rows[input_row][s]);
      const quad out = crossed(at.rows[1][s]);
#pragma unroll
      for (int i = 0; i < quad::steps; ++i) {
        const int j = step_at(i);
        const float decay = walker_.template decay<TakesCare>(steps[j], s);
#pragma unroll
        for (int k = 0; k < Kind::channels; ++k) {
          const float h = h_[k][s] = advance(h_[k][s], decay, drives[k][j], in[j]);
          chains[k][j] = s % run_states == 0 ? out[j] * h : fmaf(out[j], h, chains[k][j]);
        }
      }
#pragma unroll
      for (int k = 0; k < Kind::channels; ++k) {
        if (s == run_states - 1) sums[k] = chains[k];
        if (s == 2 * run_states - 1) sums[k] += chains[k];
      }
    }
#pragma unroll
    for (int k = 0; Goal == walk_for::outputs && k < Kind::channels; ++k)
      at.sums[tile_.sums + k * Kind::head_columns] = sums[k];
  }

  /// Its sums are its states themselves.
  template <bool TakesCare>
  UPSWEEP_DEVICE void take_turns(int index) {
    const int round = tile_.teams * turn_quads;
    const int count = (block_.quads_in(index) + round - 1) & -round;
#pragma unroll 1
    for (int done = 0; done < count; done += round) {
      const int first = done + (walker_.exists ? walker_.team : 0) * turn_quads;
      const auto places = [&](int i) {
        return walker_.places(index, is_reversed ? count - 1 - first - i : first + i);
      };
      quad decays[turn_quads];
      quad drives[turn_quads];
      quad ins[turn_quads];
#pragma unroll
      for (int i = 0; i < turn_quads; ++i) {
        const walker_places at = places(i);
        const quad steps = at.cells[tile_.steps];
        decays[i] = make_quad([&](int j) { return walker_.template decay<TakesCare>(steps[j], 0); });
        drives[i] = at.cells[tile_.drives], ins[i] = crossed(at.rows[input_row][0]);
        if (!is_reversed) drives[i] = make_quad([&](int j) { return drives[i][j] * ins[i][j]; });
      }
      const auto take_turn = [&](float h) {
#pragma unroll
        for (int k = 0; k < turn_quads * quad::steps; ++k) {
          const int i = k / quad::steps;
          const int j = step_at(k % quad::steps);
          h = is_reversed ? advance(h, decays[i][j], drives[i][j], ins[i][j])
                          : fmaf(decays[i][j], h, drives[i][j]);
          drives[i][j] = h;
        }
        return h;
      };
      if (tile_.teams == 1) {
        h_[0][0] = take_turn(h_[0][0]);
      } else {
#pragma unroll 1
        for (int turn = 0; turn < tile_.teams; ++turn) {
          if (turn == walker_.team) baton_[0][0] = take_turn(baton_[0][0]);
          __syncthreads();
        }
      }
#pragma unroll
      for (int i = 0; Goal == walk_for::outputs && i < turn_quads; ++i) {
        if (walker_.exists) places(i).sums[tile_.sums] = drives[i];
      }
    }
  }

  /// The sum over all states: pairs of runs, from the first pair to the last.
  [[nodiscard]] UPSWEEP_DEVICE quad sum_of_states(int index) const {
    if constexpr (!is_lone) return item_.total<Kind, !Kind::is_per_head>(tile_.sums);
    const shared_quads c(tile_.rows + block_.rows_of(index) + (2 * item_.time + 1) * tile_.row);
    quad total{};
#pragma unroll 1
    for (int first = 0; first < tile_.lanes; first += 2 * run_states) {
      quad chains[2]{};
#pragma unroll
      for (int s = 0; s < 2 * run_states; ++s) {
        const quad h = item_.sums[tile_.sums + (first + s) * tile_.slices.channels];
        const quad out = crossed(c[place_in_row(first) + s]);
        quad& chain = chains[s / run_states];
        chain = make_quad([&](int j) { return fmaf(out[j], h[j], chain[j]); });
      }
      total += chains[0] += chains[1];
    }
    return total;
  }

  UPSWEEP_DEVICE void write_outputs(int index, const quad& x) const {
    const quad total = sum_of_states(index);
    item_.store(tile_.y, y_, index,
                gated(make_quad([&](int j) { return readout_of(total[j], item_.skip, x[j]); })));
  }

  const selective_plan& job_;
  const selective_tiling& tile_;
  const selective_block& block_;

  item_thread item_;
  std::byte* x_ = item_.origin(job_.in.x, tile_.x);
  std::byte* dt_ = item_.origin(job_.in.dt, tile_.dt);
  std::byte* z_ = item_.origin(job_.in.z, tile_.z);
  std::byte* y_ = item_.origin(job_.y, tile_.y);
  fetched_quad next_x_;  // or the gradient of y
  fetched_quad next_dt_;
  fetched_quad next_z_;
  quad head_steps_{};
  quad head_decays_;

  walker<Kind> walker_;
  typename walker<Kind>::states h_;
  shared_quads baton_;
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
__global__ void __launch_bounds__(128 * resident_walks<Kind>)
    selective_kernel(const __grid_constant__ walk_job job) {
  const selective_sequence sequence = sequence_of(job, blockIdx.x);
  const selective_block block = whole_of(job, blockIdx.x, sequence);
  state_walk<Kind, walk_for::outputs> walk(job, block);
  const std::int64_t slot = job.plan.slot(sequence.index);
  if (!job.plan.is_in_cache(slot)) return walk.write_zeros();
  walk.load(job.plan.in.initial, slot);
  walk.run(0, block.tiles, [](int /*index*/) {});
  walk.store(job.plan.last, slot);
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
  const int last = max(block.tiles - 1, 0) / each;
  state_walk<Kind, Goal> walk(job, block);
  walk.load(is_reversed ? job.plan.last : job.plan.in.initial, sequence.index);
  walk.store(anchors, first + (is_reversed ? last : 0));
  walk.run(is_reversed ? block.tiles - 1 : 0, is_reversed ? block.tiles - each : last * each, [&](int index) {
    const int border = is_reversed ? index : index + 1;
    if ((border & (each - 1)) == 0) walk.store(anchors, first + border / each - (is_reversed ? 1 : 0));
  });
}

template <class Kind>
__global__ void __launch_bounds__(128 * resident_walks<Kind>)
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
  if (thread / warp_size >= job.batch * rows.quads()) return;
  check_slot(job, thread / warp_size, lane_index(), warp_size, status);  // with slots, a row has one quad
  rows.prepare(job, thread / warp_size, static_cast<int>(lane_index()), warp_size);
}

int floor_of_power(std::int64_t count) {
  return static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(count, 1))));
}

/// A block has about 128 walkers, and a tile with a quad for each thread. Where channels are too few for that
/// to fill the GPU, lone walkers make up for them with teams.
template <class Kind>
selective_tiling choose_walk_tile(const selective_plan& job, const gpu_device& device, std::int64_t walks,
                                  bool has_sums) {
  constexpr bool is_lone = Kind::states == 1;
  constexpr int threads = selective_tiling::least_threads;
  constexpr int least_quads = is_lone ? turn_quads : 1;
  const int lanes = selective_tiling::of<Kind>(job, Kind::channels, 1).lanes;
  const std::int64_t lines = walks * job.channels;
  int channels = Kind::channels * Kind::head_columns;
  if constexpr (!Kind::is_per_head) {
    channels =
        std::min({floor_of_power(threads / lanes), floor_of_power(2 * std::int64_t{job.span()} - 1), 32});
    while (channels * lanes > 32 && channels > 1 &&
           lines < std::int64_t{device.multiprocessors} * channels * 3 / 4)
      channels /= 2;
  }
  const int teams =
      2 * channels * lanes <= threads
          ? std::min(floor_of_power(2 * threads / (channels * lanes)), gpu_tuning::most_selective_teams)
          : 1;

  // A walk to anchors stops at the end of each window, so its tile is no longer than one.
  const int most_quads = !is_lone ? 8 : has_sums ? 64 : window_steps(false) / quad::steps;
  const std::int64_t mean_quads = divide_up(job.length, job.cuts.count() * quad::steps);
  const std::int64_t blocks_each =
      divide_up(walks * divide_up(job.channels, channels), device.multiprocessors);
  const std::size_t room = device.shared_bytes / static_cast<std::size_t>(std::min<std::int64_t>(
                                                     blocks_each, resident_walks<Kind>));
  for (int quads = std::max(std::min({threads / channels, floor_of_power(2 * mean_quads - 1), most_quads}),
                            least_quads);
       ; quads /= 2) {
    selective_tiling tile = selective_tiling::of<Kind>(job, channels, quads);
    tile.teams = is_lone ? std::min(teams, quads / turn_quads) : 1;
    tile.sums = tile.take(has_sums ? quads * tile.sum_pitch : 0);
    tile.baton = tile.take(is_lone ? channels * lanes : 0);
    if (tile.shared_bytes() + 1024 <= room || quads == least_quads) return tile;
  }
}

/// Calls f(kind of walker).
template <class F>
void choose_walker(const selective_plan& job, const gpu_device& device, std::int64_t walks, F f) {
  if (job.is_per_head) return f(head_walker{});
  const bool is_short_of_warps = walks * job.channels * divide_up(job.states, run_states) <
                                 std::int64_t{device.multiprocessors} * gpu_tuning::least_run_walkers;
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
  if (try_one_step(call, job)) return;
  const auto memory = gpu_executor(call).allocate<quad>(selective_rows::size_for(job));
  const selective_rows rows(job, memory.data());
  prepare_rows(call, job, rows);
  launch_walks(call, job, rows, nullptr);
}

}  // namespace upsweep::detail

// The single-pass kernel of a program: load and lift, up-sweep, look back, down-sweep, finish and store.
//
// NVRTC compiles it with two structs. `Program` is printed by python/upsweep/_associative/cuda_source.py, and
// has the four routines. `Tiling` is printed by program_gpu.cu. The shape of the arrays is in neither, so one
// compilation serves flat arrays, rows, columns and segments.
#pragma once

#include "algorithms/program/program_operations.hpp"
#include "algorithms/program/program_tree.cuh"

namespace upsweep::detail {

template <class Program>
struct program_arguments {
  program_grid grid;
  program_array arrays[Program::arrays];
  std::uint64_t constants[Program::constants + 1];
};

/// What a routine knows of an item, besides its numbers.
struct item_flags {
  operations::truth is_first;
  operations::truth is_last;
};

template <class T>
UPSWEEP_DEVICE T constant_of(std::uint64_t bits) {
  return bits_as<T>(static_cast<unsigned_like_t<T>>(bits));
}

template <class Program, class Tiling>
class program_block {
  using state = typename Program::state;
  static_assert(sizeof(state) == Tiling::state_bytes);

  static constexpr unsigned chunk_steps = 1U << Tiling::chunk_bits;
  static constexpr shared_layout layout{Tiling::threads, chunk_steps, sizeof(state), Tiling::written_bytes};
  static constexpr unsigned buffer_offset = layout.buffer;
  static constexpr unsigned tiles_offset = layout.tiles;
  using states = shared_states<state, layout.slots>;
  using slots = team_slots<chunk_steps>;

 public:
  UPSWEEP_DEVICE explicit program_block(const program_arguments<Program>& arguments)
      : arguments_(arguments), grid_(arguments.grid) {}

  UPSWEEP_DEVICE void run() const {
    if (grid_.failed != nullptr && *grid_.failed != 0) return;
    const std::int64_t first_tile = std::int64_t{claim()} * teams();
    if (threadIdx.x < teams()) tile_of(threadIdx.x) = locate(first_tile + threadIdx.x);
    __syncthreads();
    load();
    __syncthreads();

    const auto combine = [this](const state& earlier, const state& later) {
      return Program::combine(arguments_.constants, earlier, later);
    };
    const team_tree<states, Tiling::threads, chunk_steps, decltype(combine)> tree(grid_.team_bits, combine);
    const unsigned team = threadIdx.x >> grid_.team_bits;
    const team_tile& tile = tile_of(team);
    const bool stores = Tiling::is_total ? tile.ends_line : tile.steps != 0;
    tree.up_sweep();
    tree.look_back(tile, reinterpret_cast<state_mailbox<state>*>(grid_.mailboxes) + (first_tile + team),
                   grid_.inner, grid_.tiers, stores, [&] { return start(tile); });
    if (!any_in_block(stores)) return;
    tree.down_sweep([](unsigned any_team) { return Program::has_start || tile_of(any_team).index != 0; });
    __syncthreads();
    if constexpr (Tiling::is_total) {
      store_totals();
    } else {
      store();
    }
  }

 private:
  /// An item of one of the block's tiles.
  struct place {
    const team_tile& tile;
    slots team;
    unsigned step;
  };

  [[nodiscard]] UPSWEEP_DEVICE unsigned teams() const { return Tiling::threads >> grid_.team_bits; }
  [[nodiscard]] UPSWEEP_DEVICE unsigned tile_bits() const { return grid_.team_bits + Tiling::chunk_bits; }

  UPSWEEP_DEVICE static team_tile& tile_of(unsigned team) {
    return reinterpret_cast<team_tile*>(ptx::dynamic_shared + tiles_offset)[team];
  }

  /// Tickets, unlike block indices, are handed out in the order in which blocks start.
  [[nodiscard]] UPSWEEP_DEVICE unsigned claim() const {
    __shared__ unsigned drawn;
    if (grid_.tickets == nullptr) return blockIdx.x;
    if (threadIdx.x == 0) drawn = atomicAdd(grid_.tickets, 1U);
    __syncthreads();
    return drawn;
  }

  [[nodiscard]] UPSWEEP_DEVICE team_tile locate(std::int64_t number) const {
    const std::int64_t rest = number / grid_.inner;
    const std::int64_t outer = rest / grid_.line_tiles;
    const std::int64_t along = rest - outer * grid_.line_tiles;
    const tile_of_line line =
        grid_.segments != nullptr ? grid_.segments[along] : tile_of_line{0, grid_.length, along};
    const std::int64_t done = line.index << tile_bits();
    const std::int64_t left = line.end - line.begin - done;
    if (outer >= grid_.outer || left <= 0) return {};
    const std::int64_t step = grid_.reverse ? line.end - 1 - done : line.begin + done;
    const std::int64_t column = number - rest * grid_.inner;
    const std::int64_t size = std::int64_t{1} << tile_bits();
    return {.first_item = (outer * grid_.length + step) * grid_.inner + column,
            .steps = static_cast<unsigned>(least_of(left, size)),
            .index = static_cast<unsigned>(line.index),
            .outer = outer,
            .first_step = step,
            .column = column,
            .ends_line = left <= size};
  }

  [[nodiscard]] UPSWEEP_DEVICE std::int64_t dense_index(const team_tile& tile, unsigned step) const {
    return tile.first_item + (grid_.reverse ? -grid_.inner : grid_.inner) * step;
  }

  UPSWEEP_DEVICE static item_flags flags_of(const place& at) {
    return {at.tile.index == 0 && at.step == 0 ? 1U : 0U,
            at.tile.ends_line && at.step + 1 == at.tile.steps ? 1U : 0U};
  }

  /// Past the end of a line it reads the tile's first item, so that no load needs a branch.
  template <class Inputs>
  [[nodiscard]] UPSWEEP_DEVICE Inputs read(const team_tile& tile, unsigned step) const {
    if (step >= tile.steps) step = 0;
    const std::int64_t along = grid_.reverse ? tile.first_step - step : tile.first_step + step;
    Inputs inputs;
    inputs.for_each([&](auto& item, unsigned index) {
      const program_array& array = arguments_.arrays[index];
      read_item<Tiling::is_aligned>(item, array.data,
                                    Tiling::is_broadcast(index)
                                        ? array.index_of(tile.outer, along, tile.column)
                                        : dense_index(tile, step));
    });
    return inputs;
  }

  /// Calls visit(place, inputs) for this thread's item of each round. Several are read before any is used.
  template <class Inputs, class Place, class Visit>
  UPSWEEP_DEVICE void for_each_round(Place place_in, Visit visit) const {
    constexpr unsigned batch = [] {
      unsigned count = least_of(chunk_steps, gpu_tuning::program_batch_items);
      while (count > 1 && count * sizeof(Inputs) > gpu_tuning::program_batch_bytes) count /= 2;
      return count;
    }();
#pragma unroll 1
    for (unsigned round = 0; round < chunk_steps; round += batch) {
      Inputs inputs[batch];
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) {
        const place at = place_in(round + k);
        inputs[k] = read<Inputs>(at.tile, at.step);
      }
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) visit(place_in(round + k), inputs[k]);
    }
  }

  /// Neighbouring threads get neighbours in memory: they go across the columns, then along the tiles, and
  /// then on to other lines. If the block has no others, a thread stays in one tile, which halves its
  /// instructions.
  template <class Inputs, class Visit>
  UPSWEEP_DEVICE void for_each_item(Visit visit) const {
    const unsigned across = grid_.across_bits;
    const unsigned column = threadIdx.x & ((1U << across) - 1);
    const auto steps_before = [=](unsigned round) {
      return (threadIdx.x >> across) + round * (Tiling::threads >> across);
    };
    if (teams() >> across == 1) {
      const team_tile own = tile_of(column);
      const slots team(column, grid_.team_bits);
      for_each_round<Inputs>([&](unsigned round) { return place{own, team, steps_before(round)}; }, visit);
      return;
    }
    const auto place_in = [&](unsigned round) {
      const unsigned team = (steps_before(round) >> tile_bits() << across) + column;
      return place{tile_of(team), {team, grid_.team_bits}, steps_before(round) & ((1U << tile_bits()) - 1)};
    };
    for_each_round<Inputs>(place_in, visit);
  }

  UPSWEEP_DEVICE void load() const {
    for_each_item<typename Program::lift_inputs>([&](const place& at, const auto& inputs) {
      states::set(at.team.of(at.step), Program::lift(arguments_.constants, inputs, flags_of(at)));
    });
  }

  [[nodiscard]] UPSWEEP_DEVICE maybe<state> start(const team_tile& tile) const {
    if constexpr (Program::has_start) {
      return {Program::start(arguments_.constants, read<typename Program::start_inputs>(tile, 0), {}), true};
    } else {
      return {};
    }
  }

  /// By whole warps.
  UPSWEEP_DEVICE void finish(const place& at, const typename Program::finish_inputs& inputs,
                             std::int64_t index, bool is_real) const {
    const state prefix = states::get(Tiling::is_exclusive ? at.team.before(at.step) : at.team.of(at.step));
    std::byte* const buffer =
        ptx::dynamic_shared + buffer_offset + (threadIdx.x - lane_index()) * Tiling::written_bytes;
    Program::finish(arguments_.constants, inputs, flags_of(at), prefix)
        .for_each([&](const auto& item, unsigned array) {
          write_item<Tiling::is_aligned>(item, arguments_.arrays[array].data, index, is_real, buffer);
        });
  }

  UPSWEEP_DEVICE void store() const {
    for_each_item<typename Program::finish_inputs>([&](const place& at, const auto& inputs) {
      finish(at, inputs, dense_index(at.tile, at.step), at.step < at.tile.steps);
    });
  }

  UPSWEEP_DEVICE void store_totals() const {
    const unsigned team = min(threadIdx.x, teams() - 1);
    const team_tile& tile = tile_of(team);
    const place last{tile, {team, grid_.team_bits}, max(tile.steps, 1U) - 1};
    finish(last, read<typename Program::finish_inputs>(tile, last.step),
           tile.outer * grid_.inner + tile.column, team == threadIdx.x && tile.ends_line);
  }

  const program_arguments<Program>& arguments_;
  const program_grid& grid_;
};

}  // namespace upsweep::detail

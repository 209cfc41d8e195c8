// Moves a tile between global and shared memory as raw bytes, in aligned vectors, whatever its alignment.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/axis/axis_tile.cuh"
#include "upsweep/detail/cuda/gpu_tuning.cuh"

namespace upsweep::detail {

/// Starts to copy an aligned vector past L1. ptx::wait_for_copies ends it. `with_neighbours` brings the 256
/// bytes around it into L2, so that memory is read in whole bursts wherever two strips meet.
UPSWEEP_DEVICE void fetch_vector(unsigned shared, const std::byte* global,
                                 [[maybe_unused]] bool with_neighbours) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const std::size_t from = __cvta_generic_to_global(global);
  if (with_neighbours) {
    asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16;" ::"r"(shared), "l"(from) : "memory");
  } else {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(from) : "memory");
  }
#else
  in_shared<uint4>(shared) = *reinterpret_cast<const uint4*>(global);
#endif
}

/// Some steps of a tile, in one array.
class staged_runs {
  static constexpr unsigned vector = gpu_tuning::vector_bytes;
  static constexpr unsigned sector = gpu_tuning::sector_bytes;
  static constexpr unsigned cache_line = gpu_tuning::row_bytes;
  static constexpr unsigned threads = gpu_tuning::block_threads;
  static constexpr unsigned batch = 4;  // vectors to a round of a loop
  static constexpr unsigned past_any_run = 1U << 30;

 public:
  UPSWEEP_DEVICE staged_runs(const axis_tile& tile, const axis_array& array, const run_shape& runs,
                             unsigned first, unsigned steps)
      : array_(array),
        team_(runs.vector_team),
        bytes_(runs.bytes(steps)),
        counts_{runs.counts[0](steps), runs.counts[1](steps), runs.counts[2](steps)},
        lowest_step_(array.step < 0 ? first + steps - 1 : first),
        lowest_{array.origin + tile.offset_in(array) + lowest_step_ * array.step,
                tile.shared(array.shared_offset)} {
    lowest_.shared += lowest_.past(vector);
  }

  /// Where the tile's first step is in shared memory, or would be.
  [[nodiscard]] UPSWEEP_DEVICE unsigned origin() const {
    return lowest_.shared - lowest_step_ * array_.shared_step;
  }

  /// Starts to fetch every vector that the runs touch, within the bounds of the array.
  UPSWEEP_DEVICE void load(const std::byte* begin, const std::byte* end) const {
    const position last =
        moved(moved(moved(lowest_, 0, counts_[0] - 1), 1, counts_[1] - 1), 2, counts_[2] - 1);
    const auto load_short_runs = [&](bool with_neighbours) {
      for_each_run(team_, vector, [&](const position& at, unsigned offset) {
        if (offset < at.past(vector) + bytes_) at.aligned_down().fetch(with_neighbours);
      });
    };
    if (lowest_.global - begin < vector || end - last.global < bytes_ + vector) {
      load_near_bounds(begin, end);
    } else if (team_ == threads) {
      for_each_start(0, 1, [&](const position& start) {
        for_each_vector(start.aligned_down(), start.past(vector) + bytes_,
                        [](const position& at) { at.fetch(true); });
      });
    } else {
      array_.has_gaps ? load_short_runs(false) : load_short_runs(true);
    }
  }

  /// The place in global memory of a byte of the runs, if at most two dimensions count them.
  [[nodiscard]] UPSWEEP_DEVICE const std::byte* global_address(unsigned shared) const {
    const unsigned outer = array_.shared_run_pitch[1] > array_.shared_run_pitch[0] ? 1 : 0;
    const std::byte* global = lowest_.global;
    unsigned offset = shared - lowest_.shared;
    for (unsigned i = 0; i < 2; ++i) {
      const unsigned pitch = array_.shared_run_pitch[outer ^ i];
      if (pitch == 0) continue;
      global += offset / pitch * array_.run_pitch[outer ^ i];
      offset %= pitch;
    }
    return global + offset;
  }

  /// Of a tile that is one run.
  UPSWEEP_DEVICE void prefetch() const { ptx::prefetch(lowest_.global, bytes_); }

  /// Whole sectors go as vectors, and the ends of each run as items, a lane for each. So no sector is written
  /// in more pieces than it has to be.
  template <class Item>
  UPSWEEP_DEVICE void store(const tile_divisor& end_team) const {
    const auto write = [](const position& at) {
      ptx::store_streaming(reinterpret_cast<uint4*>(at.global), in_shared<uint4>(at.shared));
    };
    if (team_ == threads) {
      for_each_start(0, 1, [&](const position& start) {
        const unsigned head = min(start.before(sector), bytes_);
        for_each_vector(start + head, (bytes_ - head) / sector * sector, write);
      });
    } else {
      for_each_run(team_, vector, [&](const position& at, unsigned offset) {
        const unsigned head = (at.before(sector) + offset) % sector;
        if (head + (offset | (sector - 1)) < bytes_) write(at + head);
      });
    }
    const std::int64_t pitches = array_.run_pitch[0] | array_.run_pitch[1] | array_.run_pitch[2];
    if (((lowest_.past(sector) | bytes_ | pitches) & (sector - 1)) == 0) return;
    for_each_run(end_team, sizeof(Item), [&](const position& at, unsigned offset) {
      const unsigned head = (at.before(sector) + offset) % sector;
      const unsigned body = offset < head ? 0 : (bytes_ - min(head, bytes_)) / sector * sector;
      if (offset + body < bytes_)
        *reinterpret_cast<Item*>(at.global + body) = in_shared<Item>(at.shared + body);
    });
  }

 private:
  /// A byte, in both memories.
  struct position {
    UPSWEEP_DEVICE position operator+(unsigned bytes) const { return {global + bytes, shared + bytes}; }

    /// How far it is from the aligned address before it, and to the one after.
    [[nodiscard]] UPSWEEP_DEVICE unsigned past(unsigned alignment) const {
      return static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(global)) % alignment;
    }
    [[nodiscard]] UPSWEEP_DEVICE unsigned before(unsigned alignment) const {
      return -past(alignment) % alignment;
    }

    [[nodiscard]] UPSWEEP_DEVICE position aligned_down() const {
      return {global - past(vector), shared / vector * vector};
    }

    UPSWEEP_DEVICE void fetch(bool with_neighbours) const { fetch_vector(shared, global, with_neighbours); }

    std::byte* global;
    unsigned shared;
  };

  /// So many runs further in one of the dimensions that count them.
  [[nodiscard]] UPSWEEP_DEVICE position moved(const position& from, unsigned dimension, unsigned runs) const {
    return {from.global + runs * array_.run_pitch[dimension],
            from.shared + runs * array_.shared_run_pitch[dimension]};
  }

  /// Calls visit(start) for the first run of each row of them. Most tiles have one row.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_row(Visit visit) const {
#pragma unroll 1
    for (unsigned far = 0; far < counts_[2]; ++far) {
#pragma unroll 1
      for (unsigned middle = 0; middle < counts_[1]; ++middle)
        visit(moved(moved(lowest_, 2, far), 1, middle));
    }
  }

  /// Calls visit(start) for the runs first, first + step, ... of each row.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_start(unsigned first, unsigned step, Visit visit) const {
    for_each_row([&](const position& row) {
#pragma unroll 1
      for (unsigned near = first; near < counts_[0]; near += step) visit(moved(row, 0, near));
    });
  }

  /// Gives each run to a team of threads, and calls visit(position, offset) with an offset into the run of
  /// `width` bytes for each earlier member. The block takes as many runs at a time as it has teams. Where
  /// those run out, the offset is past the run's end: with one test and no branch, a batch's accesses
  /// overlap.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_run(const tile_divisor& team, unsigned width, Visit visit) const {
    const unsigned teams = threads / team;
    const unsigned first = threadIdx.x / team;
    const unsigned offset = threadIdx.x % team * width;
    if (first == teams) return;
    for_each_row([&](const position& row) {
      position at = moved(row, 0, first) + offset;
#pragma unroll 1
      for (unsigned near = first; near < counts_[0];) {
#pragma unroll
        for (unsigned k = 0; k < batch; ++k, near += teams, at = moved(at, 0, teams))
          visit(at, near < counts_[0] ? offset : past_any_run);
      }
    });
  }

  /// Shares out the vectors from an aligned position on, so that each warp starts at a line of the cache.
  template <class Visit>
  UPSWEEP_DEVICE static void for_each_vector(const position& start, unsigned bytes, Visit visit) {
    constexpr unsigned stride = threads * vector;
    unsigned offset = (threadIdx.x * vector - start.past(cache_line)) % stride;
#pragma unroll 1
    for (; offset < bytes; offset += batch * stride) {
      const position at = start + offset;
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) {
        if (offset + k * stride < bytes) visit(at + k * stride);
      }
    }
  }

  /// For the first and the last tiles of an array. A vector that sticks out of it goes byte by byte.
  UPSWEEP_DEVICE void load_near_bounds(const std::byte* begin, const std::byte* end) const {
    const unsigned teams = threads / team_;
    if (threadIdx.x / team_ == teams) return;
    for_each_start(threadIdx.x / team_, teams, [&](const position& start) {
#pragma unroll 1
      for (unsigned i = threadIdx.x % team_ * vector; i < start.past(vector) + bytes_; i += team_ * vector) {
        const position at = start.aligned_down() + i;
        if (at.global >= begin && end - at.global >= vector) {
          at.fetch(false);
          continue;
        }
#pragma unroll 1
        for (unsigned k = 0; k < vector; ++k) {
          if (at.global + k >= begin && at.global + k < end)
            in_shared<std::byte>(at.shared + k) = at.global[k];
        }
      }
    });
  }

  const axis_array& array_;
  const tile_divisor& team_;
  unsigned bytes_;             // of a run
  unsigned counts_[run_rank];  // NOLINT(modernize-use-default-member-init): they depend on the arguments
  unsigned lowest_step_;       // in memory
  position lowest_;
};

}  // namespace upsweep::detail

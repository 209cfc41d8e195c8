// Moves a tile between global and shared memory as raw bytes, in aligned vectors, whatever its alignment.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/axis/axis_tile.cuh"
#include "upsweep/detail/cuda/gpu_tuning.cuh"

namespace upsweep::detail {

/// Starts to copy an aligned vector past L1. ptx::wait_for_copies ends it.
UPSWEEP_DEVICE void fetch_vector(unsigned shared_offset, const std::byte* global) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(ptx::shared_address(ptx::dynamic_shared) +
                                                                 shared_offset),
               "l"(__cvta_generic_to_global(global))
               : "memory");
#else
  in_shared<uint4>(shared_offset) = *reinterpret_cast<const uint4*>(global);
#endif
}

/// A tile's part of one array.
class staged_runs {
  static constexpr int vector = gpu_tuning::vector_bytes;
  static constexpr int sector = gpu_tuning::sector_bytes;

 public:
  UPSWEEP_DEVICE staged_runs(const axis_array& array, const axis_tile& tile, unsigned item_bytes)
      : array_(array),
        near_runs_(tile.extent(array.runs[0].index)),
        far_runs_(tile.extent(array.runs[1].index)),
        backwards_steps_(array.step < 0 ? tile.steps() - 1 : 0),
        global_(array.origin + tile.offset(array.tile_pitch) + backwards_steps_ * array.step),
        shared_(array.shared_offset + misalignment(global_, vector)),
        run_bytes_(static_cast<int>(item_bytes)) {
#pragma unroll
    for (unsigned d = 0; d < box_rank; ++d)
      run_bytes_ += static_cast<int>((tile.extent(d) - 1) * array.stride_in_run[d]);
  }

  /// In shared memory: the first step of the first line, and the way to the next step, modulo 2^32.
  [[nodiscard]] UPSWEEP_DEVICE unsigned origin() const {
    return shared_ + backwards_steps_ * array_.stride[along];
  }
  [[nodiscard]] UPSWEEP_DEVICE unsigned step() const {
    return array_.step < 0 ? -array_.stride[along] : array_.stride[along];
  }

  /// Starts to fetch every vector that the runs touch. Only one at an end of the array goes byte by byte.
  UPSWEEP_DEVICE void load(const std::byte* begin, const std::byte* end) const {
    const bool is_inside = global_ - begin >= vector && end - run(near_runs_ - 1, far_runs_ - 1).global >=
                                                            run_bytes_ + vector;
    const auto for_each_touched = [&](auto fetch) {
      for_each_vector([&](const position& start, int offset) {
        if (offset > -vector && offset < run_bytes_) fetch(start.shared + offset, start.global + offset);
      });
    };
    if (is_inside) return for_each_touched([](unsigned to, const std::byte* from) { fetch_vector(to, from); });
    for_each_touched([&](unsigned to, const std::byte* from) {
      if (from >= begin && end - from >= vector) return fetch_vector(to, from);
#pragma unroll 1
      for (int i = 0; i < vector; ++i) {
        if (from + i >= begin && from + i < end) in_shared<std::byte>(to + i) = from[i];
      }
    });
  }

  /// By the first warp.
  UPSWEEP_DEVICE void prefetch() const {
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < near_runs_ * far_runs_; i += warp_size)
      ptx::prefetch(run(i % near_runs_, i / near_runs_).global, run_bytes_);
  }

  /// Whole sectors go as vectors, and the ends of each run as items, a lane for each. So no sector is written
  /// in more pieces than it has to be.
  template <class Item>
  UPSWEEP_DEVICE void store() const {
    for_each_vector([&](const position& start, int offset) {
      const int first = offset - static_cast<int>(threadIdx.x % 2) * vector;  // of the sector
      if (first >= 0 && first + sector <= run_bytes_) {
        ptx::store_streaming(reinterpret_cast<uint4*>(start.global + offset),
                             in_shared<uint4>(start.shared + offset));
      }
    });
    for_each_slot(sector / sizeof(Item), [&](const position& start, unsigned slot) {
      const auto store_item = [&](int offset) {
        *reinterpret_cast<Item*>(start.global + offset) = in_shared<Item>(start.shared + offset);
      };
      const auto offset = static_cast<int>(slot * sizeof(Item));
      const int head = min(-misalignment(start.global, sector) & (sector - 1), run_bytes_);
      const int tail = head + (run_bytes_ - head) / sector * sector;
      if (offset < head) store_item(offset);
      if (tail + offset < run_bytes_) store_item(tail + offset);
    });
  }

 private:
  struct position {
    std::byte* global;
    unsigned shared;
  };

  UPSWEEP_DEVICE static int misalignment(const std::byte* address, int alignment) {
    return static_cast<int>(reinterpret_cast<std::uintptr_t>(address)) & (alignment - 1);
  }

  [[nodiscard]] UPSWEEP_DEVICE position run(unsigned near, unsigned far) const {
    return {global_ + near * array_.runs[0].global_pitch + far * array_.runs[1].global_pitch,
            shared_ + near * array_.runs[0].shared_pitch + far * array_.runs[1].shared_pitch};
  }

  /// Calls visit(start of a run, slot) for `slots` slots of each run. Neighbouring threads take neighbouring
  /// slots, and the block takes as many runs at a time as it can.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_slot(unsigned slots, Visit visit) const {
    const tile_divisor team(min(slots, blockDim.x));
    const unsigned teams = blockDim.x / team;
    if (threadIdx.x / team == teams) return;
#pragma unroll 1
    for (unsigned i = threadIdx.x / team; i < near_runs_ * far_runs_; i += teams) {
      const position start = run(i % near_runs_, i / near_runs_);
      unsigned slot = threadIdx.x % team;
#pragma unroll 1
      do {
        visit(start, slot);
        slot += team;
      } while (slot < slots);
    }
  }

  /// Calls visit(start of a run, offset from there) for the aligned vectors around each run. Two lanes share a
  /// sector, and in a long run a warp starts at a line of the cache.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_vector(Visit visit) const {
    const int alignment = run_bytes_ >= gpu_tuning::axis_long_run_bytes ? gpu_tuning::row_bytes : sector;
    const unsigned sectors = (run_bytes_ + alignment + sector - 2U) / sector;
    for_each_slot(2 * sectors, [&](const position& start, unsigned slot) {
      visit(start, static_cast<int>(slot) * vector - misalignment(start.global, alignment));
    });
  }

  const axis_array& array_;
  tile_divisor near_runs_;
  unsigned far_runs_;
  unsigned backwards_steps_;  // from the first step to the one that is lowest in memory
  std::byte* global_;         // the lowest byte
  unsigned shared_;
  int run_bytes_;
};

}  // namespace upsweep::detail

// One block's tile: which it is, and where it lies.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/axis/axis_plan.hpp"
#include "upsweep/detail/collective/registers.cuh"
#include "upsweep/detail/cuda/gpu_tuning.cuh"
#include "upsweep/detail/cuda/ptx.cuh"

namespace upsweep::detail {

template <class T>
UPSWEEP_DEVICE T& in_shared(unsigned address) {
  return *ptx::shared_pointer<T>(address);
}

/// Calls visit(i) for this thread's share of [first, last).
template <class Visit>
UPSWEEP_DEVICE void for_each_in_block(unsigned first, unsigned last, Visit visit) {
#pragma unroll 1
  for (unsigned i = first + threadIdx.x; i < last; i += gpu_tuning::block_threads) visit(i);
}

class axis_tile {
 public:
  /// Tickets go across all the lines before they go along them, so that a tile's predecessors are far behind.
  UPSWEEP_DEVICE axis_tile(const axis_plan& whole, unsigned ticket)
      : plan(whole), shared_(ptx::opaque(ptx::shared_address(ptx::dynamic_shared))) {
#pragma unroll
    for (unsigned d = 0; d < box_rank; ++d) {
      index_[d] = d == along ? ticket : ticket % plan.tiles[d];
      ticket = ticket / plan.tiles[d];
      if (index_[d] + 1 == plan.tiles[d]) shape_ += plan.last_shape[d];
    }
  }

  [[nodiscard]] UPSWEEP_DEVICE const tile_shape& shape() const { return plan.shapes[shape_]; }

  /// How many tiles come before this one in the nearest dimension.
  [[nodiscard]] UPSWEEP_DEVICE unsigned strip() const { return index_[0]; }

  /// How many tiles come before this one in its lines.
  [[nodiscard]] UPSWEEP_DEVICE unsigned place() const { return index_[along]; }
  [[nodiscard]] UPSWEEP_DEVICE bool ends_lines() const { return place() + 1 == plan.tiles[along]; }
  [[nodiscard]] UPSWEEP_DEVICE std::int64_t first_step() const {
    return std::int64_t{place()} * plan.shapes[0].steps;
  }

  [[nodiscard]] UPSWEEP_DEVICE std::int64_t offset_in(const axis_array& array) const {
    std::int64_t sum = 0;
#pragma unroll
    for (unsigned d = 0; d < box_rank; ++d) sum += index_[d] * array.tile_pitch[d];
    return sum;
  }

  /// The address of one of the plan's offsets. The base is hidden from the compiler, which would otherwise
  /// read it from a special register again in every loop.
  [[nodiscard]] UPSWEEP_DEVICE unsigned shared(unsigned offset) const { return shared_ + offset; }

  const axis_plan& plan;

 private:
  unsigned shared_;
  unsigned index_[box_rank];
  unsigned shape_ = 0;
};

}  // namespace upsweep::detail

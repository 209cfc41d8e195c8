// One block's tile: where it lies in the array, and how its lines are numbered.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/axis/axis_plan.hpp"
#include "upsweep/detail/collective/registers.cuh"
#include "upsweep/detail/cuda/ptx.cuh"

namespace upsweep::detail {

template <class T>
UPSWEEP_DEVICE T& in_shared(unsigned offset) {
  return *reinterpret_cast<T*>(ptx::dynamic_shared + offset);
}

/// Divides numbers up to most_tile_items. Unlike a `divisor`, it is cheap to make in a kernel.
class tile_divisor {
 public:
  UPSWEEP_DEVICE explicit tile_divisor(unsigned value) : value_(value), factor_(factor_for(value)) {}

  // NOLINTNEXTLINE(google-explicit-constructor): it is that number
  UPSWEEP_DEVICE operator unsigned() const { return value_; }

  friend UPSWEEP_DEVICE unsigned operator/(unsigned number, const tile_divisor& by) {
    return __umulhi(2 * number, by.factor_);
  }
  friend UPSWEEP_DEVICE unsigned operator%(unsigned number, const tile_divisor& by) {
    return number - number / by * by.value_;
  }

 private:
  /// It must not fall short of 2^31 / value, nor pass it by one part in 2^15.
  UPSWEEP_DEVICE static unsigned factor_for(unsigned value) {
    return __float2uint_ru(__fdividef(0x1.00001p31F, static_cast<float>(value)));
  }

  unsigned value_;
  unsigned factor_;
};

/// Calls visit(i) for this thread's share of [0, count).
template <class Visit>
UPSWEEP_DEVICE void for_each_in_block(unsigned count, Visit visit) {
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) visit(i);
}

class axis_tile {
 public:
  /// Tickets go across all the lines before they go along them, so that a tile's predecessors are far behind.
  UPSWEEP_DEVICE axis_tile(const axis_plan& plan, unsigned ticket) : plan_(plan) {
#pragma unroll
    for (unsigned d = 0; d < box_rank; ++d) {
      const divisor& tiles = plan.cuts[d].tiles;
      index_[d] = d == along ? ticket : ticket % tiles;
      ticket = ticket / tiles;
      is_last_ |= (index_[d] + 1 == tiles ? 1U : 0U) << d;
    }
  }

  [[nodiscard]] UPSWEEP_DEVICE unsigned extent(unsigned d) const {
    return (is_last_ >> d & 1U) != 0 ? plan_.cuts[d].last_extent : plan_.cuts[d].extent;
  }
  [[nodiscard]] UPSWEEP_DEVICE unsigned steps() const { return extent(along); }

  /// The lines that the first `rank` dimensions count.
  [[nodiscard]] UPSWEEP_DEVICE unsigned lines(unsigned rank = line_rank) const {
    return (rank > 0 ? extent(0) : 1) * (rank > 1 ? extent(1) : 1) * (rank > 2 ? extent(2) : 1);
  }

  /// How many tiles come before this one in its lines.
  [[nodiscard]] UPSWEEP_DEVICE unsigned place() const { return index_[along]; }
  [[nodiscard]] UPSWEEP_DEVICE bool ends_lines() const { return (is_last_ >> along & 1U) != 0; }
  [[nodiscard]] UPSWEEP_DEVICE std::int64_t first_step() const {
    return std::int64_t{place()} * plan_.cuts[along].extent;
  }

  template <unsigned Rank>
  [[nodiscard]] UPSWEEP_DEVICE std::int64_t offset(const std::int64_t (&tile_pitch)[Rank]) const {
    std::int64_t sum = 0;
#pragma unroll
    for (unsigned d = 0; d < Rank; ++d) sum += index_[d] * tile_pitch[d];
    return sum;
  }

 private:
  const axis_plan& plan_;
  unsigned index_[box_rank];
  unsigned is_last_ = 0;  // a bit for each dimension
};

/// From the number of a line in its tile to its offset in an array.
class line_offsets {
 public:
  UPSWEEP_DEVICE line_offsets(const axis_tile& tile, const unsigned* stride)
      : near_(tile.extent(0)),
        middle_(tile.extent(1)),
        stride_(stride[0]),
        middle_jump_(stride[1] - near_ * stride[0]),
        far_jump_(stride[2] - middle_ * stride[1]) {}

  UPSWEEP_DEVICE unsigned operator()(unsigned line) const {
    const unsigned wraps = line / near_;
    return line * stride_ + wraps * middle_jump_ + wraps / middle_ * far_jump_;
  }

 private:
  tile_divisor near_;
  tile_divisor middle_;
  unsigned stride_;
  unsigned middle_jump_;  // what is added each time that the dimension before wraps around
  unsigned far_jump_;
};

}  // namespace upsweep::detail

// Offsets, flags and keys all become one form before a segmented scan: a bit at the *head* of each
// segment and at the end of the last, and a note for each tile on what came before it.
#pragma once

#include "upsweep/detail/collective/scopes.cuh"
#include "upsweep/detail/core/builtins.hpp"
#include "upsweep/detail/cuda/gpu_tuning.cuh"
#include "upsweep/detail/cuda/tile_grid.hpp"
#include "upsweep/status.hpp"

namespace upsweep::detail {

struct tile_note {
  std::int64_t last_head;  // before the tile
  std::int64_t segments;   // that start before the tile, empty ones too
};

struct add_notes : transparent_operator {
  UPSWEEP_HOST_DEVICE static tile_note identity() { return {}; }
  UPSWEEP_DEVICE tile_note operator()(const tile_note& a, const tile_note& b) const {
    return {max(a.last_head, b.last_head), a.segments + b.segments};
  }
};

UPSWEEP_DEVICE void record_fault(gpu_status* status, fault kind, std::int64_t index) {
  if (status != nullptr) atomicMax(reinterpret_cast<unsigned long long*>(status), fault_word(kind, index));
}

/// Integers of a type known at run time.
struct any_offsets {
  UPSWEEP_DEVICE std::int64_t operator[](std::int64_t index) const {
    if (holds<std::int64_t>(array.type)) return static_cast<const std::int64_t*>(array.data)[index];
    const std::int32_t narrow = static_cast<const std::int32_t*>(array.data)[index];
    return array.type == dtype_of<std::int32_t> ? narrow : std::int64_t{static_cast<std::uint32_t>(narrow)};
  }

  any_input array;
};

/// The start of a launch's scratch memory, which is zeroed.
struct alignas(128) scratch_header {
  unsigned ticket;
  unsigned failed;             // the marks are bad, and nothing may rely on them
  unsigned has_long_segments;  // by offsets; a long run of empty ones counts too
  std::int64_t begin;          // the segments cover the items [begin, end)
  std::int64_t end;
};

struct gpu_marks {
  scratch_header* header;
  std::uint16_t* heads;  // a word per cell; null if there are no segments
  tile_note* notes;      // one more than there are tiles, as for the heads
  any_offsets offsets;   // null unless the segments are by offsets
};

struct marking_plan {
  gpu_marks marks;
  std::int64_t count;
  unsigned tiles;
  unsigned tile_size;
};

/// A warp to a tile. Its note is of the tile itself, until a scan of the notes makes it of those before.
template <class IsHead>
__global__ void mark_kernel(const marking_plan job, IsHead is_head) {
  const unsigned tile = blockIdx.x * gpu_tuning::block_warps + warp_index();
  if (tile > job.tiles) return;
  const std::int64_t start = std::int64_t{tile} * job.tile_size;
  const unsigned words = job.tile_size / warp_size;
  constexpr unsigned batch = 16;  // loads in flight
  unsigned count = 0;
  unsigned last = 0;
  for (unsigned first = 0; first < words; first += batch) {
    const std::int64_t own = start + first * warp_size + lane_index();
    items<bool, batch> head;
    if (const std::int64_t low = own - lane_index(); low != 0 && low + batch * warp_size <= job.count) {
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) head[k] = is_head(own + k * warp_size);
    } else {
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) {
        const std::int64_t item = own + k * warp_size;
        head[k] = item < job.count && (item == 0 || is_head(item));
      }
    }
    unsigned word = 0;
#pragma unroll
    for (unsigned k = 0; k < batch; ++k) word = select(lane_index() == k, lanes_where(head[k]), word);
    const unsigned index = first + lane_index();
    if (lane_index() >= batch || index >= words) continue;
    count += __popc(word);
    if (word != 0) last = index * warp_size + (31 - __clz(static_cast<int>(word)));
    if (start / warp_size + index == job.count / warp_size) word |= 1U << job.count % warp_size;
    reinterpret_cast<unsigned*>(job.marks.heads)[start / warp_size + index] = word;
  }
  warp<>{}.reduce_each(operand{count, plus{}}, operand{last, maximum{}});
  if (lane_index() == 0) job.marks.notes[tile] = {count != 0 ? start + last : 0, count};
}

}  // namespace upsweep::detail

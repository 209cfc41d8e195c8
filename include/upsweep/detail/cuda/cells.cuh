// Where the lines of a tile begin and end.
//
// Every line is *cut* at each 16th of its own items, into *chunks*. A tile is cut into *cells* of 16
// positions. A chunk belongs to the cell where it starts, so a cell has at most one full chunk, and a line's
// full chunks lie in consecutive cells. Their totals thus form a dense array, however the lines are aligned
// and whatever their lengths.
#pragma once

#include "upsweep/detail/collective/tree.cuh"
#include "upsweep/detail/cuda/segment_marks.cuh"
#include "upsweep/detail/cuda/tile_grid.hpp"

namespace upsweep::detail {

UPSWEEP_DEVICE unsigned lowest_bit(unsigned bits) { return __ffs(static_cast<int>(bits)) - 1; }
UPSWEEP_DEVICE unsigned lowest_bit(std::uint64_t bits) { return __ffsll(static_cast<long long>(bits)) - 1; }
UPSWEEP_DEVICE unsigned highest_bit(unsigned bits) {
  unsigned found = 0;
  asm("bfind.u32 %0, %1;" : "=r"(found) : "r"(bits));
  return found;
}
UPSWEEP_DEVICE unsigned highest_bit(std::uint64_t bits) { return 63 - __clzll(static_cast<long long>(bits)); }

/// A bit for each position of a cell that lies before `end`, which is counted from the cell's start.
UPSWEEP_DEVICE unsigned positions_before(int end) { return (1U << min(max(end, 0), int{cell_size})) - 1; }

/// An offset from a tile's start, or one just outside the largest tile if it is further.
UPSWEEP_DEVICE int near_offset(std::int64_t offset) {
  return static_cast<int>(min(max(offset, std::int64_t{0}), std::int64_t{1} << 14));
}

/// Keeps the arithmetic of cells in 32 bits. For the index at which a line enters a tile, it gives a stand-in
/// with the same low bits, whose blocks are alike up to `highest_known_level`, and never seem to start the
/// line.
inline constexpr unsigned highest_known_level = 10;
inline constexpr unsigned entering_base = 5 * cell_size << (highest_known_level + 1);

UPSWEEP_DEVICE unsigned entering_index(std::uint64_t index) {
  return index == 0 ? 0
                    : entering_base + static_cast<unsigned>(index) % (cell_size << (highest_known_level + 1));
}

struct alignas(4) cell {
  std::uint16_t cuts;          // a bit where each of its chunks starts
  std::uint8_t last_size : 5;  // of the last of them; the others end at the next cut
  bool continues : 1;          // the first is not the first of its line
  bool closes : 1;             // the last is the last of its line
  bool leads : 1;              // the last is full, and the largest block that ends with it starts its line
  std::uint8_t height;         // 1 + the level of that block, or 0 if the last is not full
};

/// Where a tile's cells are kept, with what they say about its two ends.
struct cell_table {
  /// The chunks in earlier tiles of the line that enters this one.
  [[nodiscard]] UPSWEEP_DEVICE std::uint64_t chunks_before() const {
    return cells[0].continues ? (entry + cell_size - 1) / cell_size : 0;
  }

  /// The chunks so far of the line that goes on into later tiles.
  [[nodiscard]] UPSWEEP_DEVICE std::uint64_t chunks_after() const {
    if (cells[count - 1].height == 0 || cells[count - 1].closes) return 0;
    return *last_chunks < entering_base / cell_size ? *last_chunks : chunks_before() + count;
  }

  /// The tile's chunks cover the positions [begin(), end()). They may also be taken to cover some that are
  /// not real.
  [[nodiscard]] UPSWEEP_DEVICE unsigned begin() const {
    return cells[0].cuts != 0 ? lowest_bit(unsigned{cells[0].cuts}) : cell_size;
  }

  [[nodiscard]] UPSWEEP_DEVICE unsigned end() const {
    const cell last = cells[count - 1];
    return (count - 1) * cell_size +
           (last.cuts != 0 ? highest_bit(unsigned{last.cuts}) + last.last_size : cell_size);
  }

  /// `heads` is that of the cell and, above it, of the next. `index` is that of its position 0 in the line
  /// that is open there. Chunks outside `real` are left out.
  UPSWEEP_DEVICE void describe(unsigned c, unsigned heads, unsigned index, unsigned real) {
    const unsigned own = heads & 0xFFFF;
    const unsigned periodic = 1U << -index % cell_size;
    const unsigned continued = (own & (2 * periodic - 1)) == 0 ? periodic & real : 0;
    const unsigned cuts = (own & real) | continued;
    const unsigned last = highest_bit(cuts | 1);
    const unsigned to_head = 1 + lowest_bit(heads >> last >> 1 | 1U << cell_size);
    const unsigned chunks = cuts == 0 || to_head < cell_size ? 0
                            : cuts != continued              ? 1
                                                             : (index + last) / cell_size + 1;
    cells[c] = {.cuts = static_cast<std::uint16_t>(cuts),
                .last_size = static_cast<std::uint8_t>(min(to_head, cell_size)),
                .continues = continued != 0,
                .closes = to_head <= cell_size,
                .leads = __popc(chunks) == 1,
                .height = static_cast<std::uint8_t>(__ffs(static_cast<int>(chunks)))};
    closings |= to_head <= cell_size ? cuts : cuts & (cuts - 1);
    if (c + 1 == count) *last_chunks = chunks;
  }

  /// For lines of one length. A block barrier must follow.
  UPSWEEP_DEVICE void describe_lines(const tile_grid& grid, const tile_box& box) {
    entry = static_cast<std::uint64_t>(box.first_step);
    const int length = near_offset(grid.layout.steps.extent - box.first_step);
    const unsigned base = entering_index(entry);
#pragma unroll 1
    for (unsigned c = threadIdx.x; c < count; c += gpu_tuning::block_threads) {
      const unsigned step = grid.lines == 1 ? c * cell_size : c * cell_size % grid.period;
      const unsigned to_head = base + step == 0 ? 0 : length - step;
      describe(c, to_head < 32 ? grid.comb << to_head : 0, base + step,
               positions_before(static_cast<int>(box.lines * box.steps - c * cell_size)));
    }
  }

  cell* cells;            // in shared memory, for all the columns
  unsigned* last_chunks;  // there too: those of the last cell's line, up to it
  unsigned count;
  std::uint64_t entry = 0;  // the index of position 0 in its line
  unsigned closings = 0;    // not zero if this thread has seen the last chunk of a line
};

/// The heads in one thread's 64 positions of a window on segments.
class head_word {
 public:
  static constexpr unsigned cells = 4;

  /// By the whole block, with a barrier inside.
  UPSWEEP_DEVICE void read(const gpu_marks& marks, const tile_grid& grid, const tile_box& box,
                           cell_table& table) {
    const std::uint16_t* words = marks.heads + box.first_step / cell_size;
    const unsigned first = threadIdx.x * cells;
    const unsigned last = min(first + cells, table.count);
    tile_ = static_cast<unsigned>(box.first_step / cell_size >> grid.cell_bits);
    table.entry = box.first_step - marks.notes[tile_].last_head;
    const int begin = near_offset(marks.header->begin - box.first_step);
    const int end = near_offset(marks.header->end - box.first_step);
    const unsigned next = words[last];
#pragma unroll
    for (unsigned i = 0; i < cells; ++i) {
      if (first + i < last) heads_ |= std::uint64_t{words[first + i]} << (i * cell_size);
    }

    const unsigned after_last = count_earlier_heads();
    unsigned index = first * cell_size + (after_last != 0 ? 1 - after_last : entering_index(table.entry));
    std::uint64_t rest = heads_;
#pragma unroll 1
    for (unsigned c = first; c < last; ++c, rest >>= cell_size) {
      const unsigned own = rest & 0xFFFF;
      const auto position = static_cast<int>(c * cell_size);
      table.describe(c, c + 1 == last ? own | next << cell_size : static_cast<unsigned>(rest), index,
                     positions_before(end - position) & ~positions_before(begin - position));
      index = own != 0 ? cell_size - highest_bit(own) : index + cell_size;
    }
  }

  /// Calls close(segment, position) for this thread's share of the segments whose last item the tile has.
  template <class Close>
  UPSWEEP_DEVICE void for_each_close(const gpu_marks& marks, const tile_grid& grid, const tile_box& box,
                                     const cell_table& table, Close close) const {
    const std::int64_t earlier = marks.notes[tile_].segments;
    const std::int64_t later = marks.notes[tile_ + 1].segments;
    const std::int64_t empties = marks.offsets.array.data != nullptr ? later - earlier - tile_heads_ : 0;
    std::int64_t next = earlier + rank_;  // the first segment that starts at a head
#pragma unroll 1
    for (std::uint64_t rest = heads_; rest != 0; rest &= rest - 1, ++next) {
      const unsigned head = threadIdx.x * cells * cell_size + lowest_bit(rest);
      for (std::int64_t high = min(next + empties, later - 1); next < high;) {
        const std::int64_t middle = (next + high) / 2;
        marks.offsets[middle] < box.first_step + head ? next = middle + 1 : high = middle;
      }
      if (head > table.begin() && next != 0) close(next - 1, head - 1);
    }
    // The last chunk may end at a head in the next window.
    const unsigned size = grid.cells * cell_size;
    if (threadIdx.x != 0 || later == 0 || table.end() < size) return;
    if ((marks.heads[(box.first_step + size) / cell_size] >> (table.end() - size) & 1U) != 0)
      close(later - 1, table.end() - 1);
  }

 private:
  /// A count of heads in the high half, and in the low half, 1 + the position of the last.
  struct tally : transparent_operator {
    UPSWEEP_DEVICE static unsigned identity() { return 0; }
    UPSWEEP_DEVICE unsigned operator()(unsigned a, unsigned b) const {
      return (a & 0xFFFF0000) + (b & 0xFFFF0000) + max(a & 0xFFFF, b & 0xFFFF);
    }
  };

  /// Returns 1 + the position of the last of them, or 0.
  UPSWEEP_DEVICE unsigned count_earlier_heads() {
    __shared__ unsigned warp_totals[gpu_tuning::block_warps];
    const unsigned own =
        heads_ == 0 ? 0
                    : __popcll(heads_) << 16 | (threadIdx.x * cells * cell_size + highest_bit(heads_) + 1);
    tally op;
    warp_tree<unsigned> tree(lane_index(), 0);
    const unsigned of_warp = tree.up_sweep(own, op, whole{});
    if (lane_index() == 0) warp_totals[threadIdx.x / warp_size] = of_warp;
    __syncthreads();
    unsigned total = 0;
    unsigned before = 0;
#pragma unroll
    for (unsigned warp = 0; warp < gpu_tuning::block_warps; ++warp) {
      if (warp == threadIdx.x / warp_size) before = total;
      total = op(total, warp_totals[warp]);
    }
    before = tree.down_sweep(before, op, whole{});
    rank_ = before >> 16;
    tile_heads_ = total >> 16;
    return before & 0xFFFF;
  }

  std::uint64_t heads_ = 0;
  unsigned tile_ = 0;
  unsigned rank_ = 0;  // the heads before these in the tile
  unsigned tile_heads_ = 0;
};

}  // namespace upsweep::detail

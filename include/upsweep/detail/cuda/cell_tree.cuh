// The canonical trees of all the lines in a tile, in shared memory.
//
// cells.cuh cuts each line into chunks of 16 items, and gives each *cell* of 16 positions at most one full
// chunk. A thread sweeps a chunk in registers. The levels above are a Fenwick tree with one *node* to a cell:
// if the cell has the line's k-th chunk, its node stands for the last 2^h chunks, where 2^h is the lowest set
// bit of k. The up-sweep leaves their total there, and the down-sweep the prefix after them.
//
// A line that is longer than a tile needs some nodes of earlier tiles. look_back() fetches them.
#pragma once

#include "upsweep/detail/cuda/cells.cuh"
#include "upsweep/detail/cuda/tile_states.cuh"
#include "upsweep/detail/cuda/transfer.cuh"

namespace upsweep::detail {

/// init(column, position) is that of the line there. Either all lines have one, or none.
template <class T, class Op, class Init>
class cell_tree {
  static constexpr unsigned cells_per_thread = gpu_tuning::most_cells(sizeof(T)) / gpu_tuning::block_threads;
  static constexpr unsigned chunk_unrolled = fits_registers<T> ? cell_size : 1;

 public:
  UPSWEEP_DEVICE cell_tree(const tile_grid& grid, unsigned columns, tile_slots<T> tile,
                           const cell_table& table, Init init, Op& op)
      : grid_(grid), columns_(columns), tile_(tile), table_(table), init_(init), op_(op) {}

  /// As far as the nodes lie within the tile.
  UPSWEEP_DEVICE void up_sweep() {
    for_each_cell([&](T* slots, cell own, place /*at*/) {
      if (own.height != 0) slots[cell_size] = chunk_total({slots, highest_bit(unsigned{own.cuts})});
    });
    unsigned tallest = 0;
#pragma unroll
    for (unsigned i = 0; i < cells_per_thread; ++i) {
      const place at = locate(threadIdx.x + i * gpu_tuning::block_threads);
      const cell own = at.column < columns_ ? table_.cells[at.cell] : cell{};
      const unsigned level = max(unsigned{own.height}, 1U) - 1;
      const unsigned room = highest_bit(at.cell + 1);
      nodes_[i] = {.slot = at.column * tile_.pitch + at.cell * cell_slots + cell_slots,
                   .climbs = min(level, room),
                   .descends_at = own.leads                          ? leading
                                  : own.height != 0 && level <= room ? level
                                                                     : never};
      tallest = max(tallest, nodes_[i].climbs);
    }
    for (levels_ = 0; any_in_block(tallest > levels_); ++levels_)
      follow(levels_, [&](const node& own) { return own.climbs > levels_; });
  }

  /// Exchanges nodes with the other tiles of the line that enters this tile, and of the one that leaves it.
  ///
  /// The entering line has had `before` chunks, so its frontier has a block for each set bit of that number.
  /// Earlier tiles have posted their totals, and the block copies them to `frontier`, in shared memory:
  ///
  /// 1. Post the nodes of the leaving line's frontier that are smaller than a tile. They need nothing else.
  /// 2. Fetch the small blocks, which complete the nodes that start before this tile and end in it. Post the
  ///    largest of those nodes.
  /// 3. If the job `needs_prefixes`, fetch the remaining blocks, and turn those nodes into prefixes.
  ///
  /// A post waits only for smaller nodes, so a chain of waits is logarithmic, and only for tiles with earlier
  /// tickets, so there is no deadlock. No barrier need follow, since down_sweep has one before it touches the
  /// entering line.
  UPSWEEP_DEVICE void look_back(mailbox<T>* tile_states, unsigned ticket, T* frontier, bool needs_prefixes) {
    const std::uint64_t before = table_.chunks_before();
    const std::uint64_t after = table_.chunks_after();
    if (before == 0 && after == 0) return;
    tile_states += grid_.first_mailbox(ticket);
    // The mailbox for a node of that level, of the tile that is `distance` tiles back along the line.
    const auto box = [&](unsigned distance, unsigned level, unsigned column) -> mailbox<T>& {
      const unsigned post = grid_.cell_bits - min(level, grid_.cell_bits);
      const auto rows = static_cast<int>(distance * (grid_.abreast / grid_.column_tiles));
      return tile_states[(post - std::int64_t{rows} * grid_.posts) * grid_.layout.columns.extent + column];
    };
    const auto post = [&](unsigned level, unsigned column) {
      box(0, level, column).post_alone(node_at(column, grid_.cells - 1 - (after & low_bits(level))));
    };
    for_each_level(after & low_bits(grid_.cell_bits), post);

    // Blocks of up to this level that hold the first chunk end within the tile.
    const unsigned top = highest_bit(before ^ (before + grid_.cells));
#pragma unroll 1
    for (unsigned round = 0; round < 2; ++round) {
      const bool is_late = round != 0;  // step 3
      for_each_level(before & (is_late ? ~low_bits(top) : low_bits(top)), [&](unsigned level,
                                                                              unsigned column) {
        const auto distance = static_cast<unsigned>(1 + ((before & low_bits(level)) >> grid_.cell_bits));
        frontier[(level - grid_.lowest_level) * grid_.columns + column] = box(distance, level, column).wait();
      });
      __syncthreads();
      if (threadIdx.x < columns_) {
        const auto block = [&](unsigned level) -> const T& {
          return frontier[(level - grid_.lowest_level) * grid_.columns + threadIdx.x];
        };
        if (is_late) {
          if (before != 0) descend_spine(before, top, block);
        } else {
          if (before != 0) climb_spine(before, top, block);
          if (after >= grid_.cells) post(grid_.cell_bits, threadIdx.x);
        }
      }
      if (!needs_prefixes) return;
    }
  }

  /// Replaces the items with their prefixes. For emit::total, only those in the last chunk of each line.
  UPSWEEP_DEVICE void down_sweep(emit what) {
#pragma unroll
    for (unsigned i = 0; i < cells_per_thread; ++i) {
      if (nodes_[i].descends_at != leading) continue;
      const place at = locate(threadIdx.x + i * gpu_tuning::block_threads);
      T& total = tile_.slots[nodes_[i].slot];
      total = extend(init_(at.column, at.cell * cell_size + cell_size - 1), total);
    }
    for (unsigned level = levels_ + 1; level-- != 0;) {
      __syncthreads();
      follow(level, [&](const node& own) { return own.descends_at == level; });
    }
    __syncthreads();
    // A line's first item is its own inclusive prefix.
    const bool skips_singles = !init_(0, 0).present && what != emit::exclusive;
    for_each_cell([&](T* slots, cell own, place at) {
      const unsigned continued = own.continues ? own.cuts & -unsigned{own.cuts} : 0;
      const unsigned ends = own.cuts | 1U << (highest_bit(own.cuts | 1U) + own.last_size);
      unsigned cuts = skips_singles ? own.cuts & (~(ends >> 1) | continued) : own.cuts;
      if (what == emit::total && !own.closes) cuts &= ~(1U << highest_bit(own.cuts | 1U));
      // The last first: the lanes of a warp then take their full chunks together.
#pragma unroll 1
      while (cuts != 0) {
        const unsigned first = highest_bit(cuts);
        cuts ^= 1U << first;
        const maybe<T> before = continued == 1U << first ? maybe<T>{slots[-1], true}
                                                         : init_(at.column, at.cell * cell_size + first);
        chunk_scan({slots, first}, 1 + lowest_bit(ends >> first >> 1), before, what == emit::exclusive);
      }
    });
  }

 private:
  static constexpr unsigned leading = 64;
  static constexpr unsigned never = 65;

  struct node {
    unsigned slot;
    unsigned climbs;       // its levels that lie within the tile
    unsigned descends_at;  // its level, unless it is `leading` or is left to the spine
  };

  struct place {
    unsigned column;
    unsigned cell;
  };

  /// The items from a position of a cell on, which step over its node.
  class chunk {
   public:
    UPSWEEP_DEVICE chunk(T* slots, unsigned first)
        : node(slots[cell_size]),
          here_(ptx::shared_address(slots + first)),
          beyond_(ptx::opaque(here_ + sizeof(T))),
          own_items_(cell_size - first) {}

    UPSWEEP_DEVICE T& operator[](unsigned i) const {
      return ptx::shared_pointer<T>(i == 0 || i < own_items_ ? here_ : beyond_)[i];
    }

    T& node;

   private:
    // A choice between two addresses takes half the instructions of the arithmetic that the compiler prefers.
    unsigned here_;
    unsigned beyond_;
    unsigned own_items_;
  };

  UPSWEEP_DEVICE static std::uint64_t low_bits(unsigned count) { return (std::uint64_t{1} << count) - 1; }

  [[nodiscard]] UPSWEEP_DEVICE place locate(unsigned index) const {
    return {index / grid_.cells, index % grid_.cells};
  }

  [[nodiscard]] UPSWEEP_DEVICE T& node_at(unsigned column, std::uint64_t c) const {
    return tile_.column(column)[static_cast<unsigned>(c) * cell_slots + cell_size];
  }

  UPSWEEP_DEVICE T join(const T& earlier, const T& later) { return static_cast<T>(op_(earlier, later)); }

  UPSWEEP_DEVICE T extend(const maybe<T>& before, const T& block) {
    return transparent<Op, T> || before.present ? join(before.value, block) : block;
  }

  /// Both sweeps put the node 2^level cells back in front of a node. All the loads go first, to overlap.
  template <class IsDue>
  UPSWEEP_DEVICE void follow(unsigned level, IsDue is_due) {
    items<T, cells_per_thread> joined;
#pragma unroll
    for (unsigned i = 0; i < cells_per_thread; ++i) {
      if (is_due(nodes_[i]))
        joined[i] = join(tile_.slots[nodes_[i].slot - (cell_slots << level)], tile_.slots[nodes_[i].slot]);
    }
#pragma unroll
    for (unsigned i = 0; i < cells_per_thread; ++i) {
      if (is_due(nodes_[i])) tile_.slots[nodes_[i].slot] = joined[i];
    }
  }

  template <class Visit>
  UPSWEEP_DEVICE void for_each_cell(Visit visit) const {
#pragma unroll 1
    for (unsigned index = threadIdx.x; index < columns_ * grid_.cells; index += gpu_tuning::block_threads) {
      const place at = locate(index);
      visit(tile_.column(at.column) + at.cell * cell_slots, table_.cells[at.cell], at);
    }
  }

  /// Calls visit(level, column) for each bit of `levels` and each column, across the block.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_level(std::uint64_t levels, Visit visit) const {
    const unsigned abreast = gpu_tuning::block_threads / columns_;
    if (levels == 0 || threadIdx.x >= abreast * columns_) return;
#pragma unroll 1
    for (unsigned level = lowest_bit(levels) + threadIdx.x / columns_; level <= highest_bit(levels);
         level += abreast) {
      if ((levels >> level & 1U) != 0) visit(level, threadIdx.x % columns_);
    }
  }

  // The nodes that start before the tile and end in it are all ancestors of its first chunk, so they lie on
  // one path, the *spine*. One thread for each column walks it. block(level) is a total of the frontier.

  template <class Block>
  UPSWEEP_DEVICE void climb_spine(std::uint64_t before, unsigned top, Block block) {
#pragma unroll 1
    for (unsigned level = lowest_bit(before); level < top; ++level) {
      const std::uint64_t c = ~before & low_bits(level + 1);
      if (!reaches(c, level + 1)) return;
      const T& left = (before >> level & 1U) != 0 ? block(level) : node_at(threadIdx.x, c - (1U << level));
      node_at(threadIdx.x, c) = join(left, node_at(threadIdx.x, c));
    }
  }

  template <class Block>
  UPSWEEP_DEVICE void descend_spine(std::uint64_t before, unsigned top, Block block) {
    maybe<T> prefix = init_(threadIdx.x, 0);
    // A level has a block of the frontier, or else a node that starts before the tile and ends in it.
#pragma unroll 1
    for (std::uint64_t levels = before | (low_bits(top + 1) & ~low_bits(lowest_bit(before))); levels != 0;) {
      const unsigned level = highest_bit(levels);
      levels &= low_bits(level);
      if ((before >> level & 1U) != 0) {
        prefix = {extend(prefix, block(level)), true};
      } else if (const std::uint64_t c = ~before & low_bits(level); reaches(c, level)) {
        node_at(threadIdx.x, c) = extend(prefix, node_at(threadIdx.x, c));
      }
    }
    tile_.column(threadIdx.x)[-1] = prefix.value;
  }

  /// Whether the entering line has a block of that level that ends at cell c. No other line could, since it
  /// would not fit between the tile's start and there.
  [[nodiscard]] UPSWEEP_DEVICE bool reaches(std::uint64_t c, unsigned level) const {
    return table_.cells[c].height > min(level, highest_known_level);
  }

  /// Takes the item at index i of a chunk into a binary counter of totals, and returns its level.
  UPSWEEP_DEVICE unsigned push(items<T, 5>& totals, unsigned i, T total) {
    unsigned level = 0;
#pragma unroll unrolled < T>
    for (unsigned k = 0; k < 4; ++k) {
      if ((~i & ((2U << k) - 1)) == 0) total = join(totals[k], total), ++level;
    }
    totals[level] = total;
    return level;
  }

  UPSWEEP_DEVICE T chunk_total(chunk leaves) {
    items<T, 5> totals;
#pragma unroll chunk_unrolled
    for (unsigned i = 0; i < cell_size; ++i) push(totals, i, leaves[i]);
    return totals[4];
  }

  /// In groups whose loads overlap. Past the chunk's end they have junk, which only a transparent operator
  /// meets.
  UPSWEEP_DEVICE void chunk_scan(chunk leaves, unsigned size, const maybe<T>& before, bool is_exclusive) {
    constexpr unsigned group = sizeof(T) <= 8 ? 4 : 1;
    items<T, 5> totals;
    items<T, cell_size + 1> prefixes;
    prefixes[0] = before.value;
#pragma unroll chunk_unrolled
    for (unsigned first = 0; first < cell_size; first += group) {
#pragma unroll
      for (unsigned k = 0; k < group; ++k) {
        const unsigned i = first + k;
        if (i + 1 == cell_size) {
          prefixes[i + 1] = leaves.node;
        } else if (transparent<Op, T> || k == 0 || i < size) {
          const unsigned level = push(totals, i, k == 0 || i < size ? leaves[i] : junk<T>());
          const unsigned rest = (i + 1) & i;
          prefixes[i + 1] = rest == 0 ? extend(before, totals[level]) : join(prefixes[rest], totals[level]);
        }
      }
#pragma unroll
      for (unsigned k = 0; k < group; ++k) {
        const unsigned i = first + k;
        if (k == 0 || i < size) leaves[i] = select(is_exclusive, prefixes[i], prefixes[i + 1]);
      }
      if (first + group >= size) return;
    }
  }

  const tile_grid& grid_;
  unsigned columns_;
  tile_slots<T> tile_;
  const cell_table& table_;
  Init init_;
  Op& op_;
  node nodes_[cells_per_thread];
  unsigned levels_ = 0;  // that the up-sweep climbed
};

}  // namespace upsweep::detail

// Decoupled look-back for each line of a tile, in the canonical order.
//
// Each tile posts one total for each of its lines, and never a prefix. Most post their own. The last of an
// aligned group of 8 tiles posts the group's, the last of 64 theirs, and so on. A block of the frontier is
// then 1, 2 or 4 posts. A post depends only on the loads of the tiles under it, which hold earlier tickets
// and so are running. There is no chain of prefixes to wait for, and no deadlock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "gpu/axis/axis_tile.cuh"
#include "upsweep/detail/cuda/gpu_tuning.cuh"

namespace upsweep::detail {

/// Values that one thread posts and others wait for, in zeroed memory. A `mailbox` would take twice the room.
/// Here a word is its own flag: it is posted complemented, and the one word that this leaves zero is
/// announced by a bit in a map.
template <class T>
class posts {
  using word = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;
  static constexpr unsigned words = (sizeof(T) + 7) / 8;

 public:
  static constexpr std::size_t most_slots = (std::size_t{1} << 32) / words;

  static std::size_t bytes(std::size_t count) {
    return count * sizeof(T) + (count * words / 32 + 1) * sizeof(unsigned);
  }

  posts() = default;
  posts(void* memory, std::size_t count)
      : words_(static_cast<word*>(memory)), all_ones_(reinterpret_cast<unsigned*>(words_ + count * words)) {}

  UPSWEEP_DEVICE void post(unsigned slot, const T& value) const {
    word split[words];
    memcpy(split, &value, sizeof(T));
#pragma unroll
    for (unsigned k = 0; k < words; ++k) {
      const unsigned i = slot * words + k;
      ~split[k] != 0 ? void(atomicOr(words_ + i, ~split[k]))
                     : void(atomicOr(all_ones_ + i / 32, 1U << i % 32));
    }
  }

  /// Fills the first `count` values from slots that are `stride` apart. Their loads are in flight together.
  template <unsigned N>
  UPSWEEP_DEVICE void wait(unsigned slot, unsigned stride, unsigned count, T (&values)[N]) const {
    const auto index = [first = ptx::opaque(slot * words), pitch = ptx::opaque(stride * words)](unsigned k) {
      return first + k / words * pitch + k % words;
    };
    word seen[N * words]{};
    unsigned announced = ~0U << count * words;  // the words that are not waited for
    for (unsigned map = 0, late = 0;;) {
#pragma unroll
      for (unsigned k = 0; k < N * words; ++k) {
        if (k / words < count) seen[k] = load(words_ + index(k));
      }
      announced |= (map & 1U) << late;
      unsigned ready = announced;
#pragma unroll
      for (unsigned k = 0; k < N * words; ++k) ready |= seen[k] != 0 ? 1U << k : 0;
      if (ready == ~0U) break;
      late = __ffs(static_cast<int>(~ready)) - 1;
      map = load(all_ones_ + index(late) / 32) >> index(late) % 32;
      __nanosleep(gpu_tuning::axis_poll_nanoseconds);
    }
#pragma unroll
    for (word& each : seen) each = ~each;
    memcpy(values, seen, sizeof(values));
  }

 private:
  template <class Word>
  UPSWEEP_DEVICE static Word load(const Word* address) {
    return *static_cast<const volatile Word*>(address);
  }

  word* words_ = nullptr;
  unsigned* all_ones_ = nullptr;
};

/// The prefixes at the two ends of each line of a tile.
template <class Op>
class line_ends {
  using node = typename Op::node;

 public:
  UPSWEEP_DEVICE line_ends(const axis_tile& tile, const Op& op, const node& init)
      : tile_(tile), plan_(tile.plan), op_(op), init_(init) {}

  [[nodiscard]] UPSWEEP_DEVICE node init() const { return init_; }
  [[nodiscard]] UPSWEEP_DEVICE node before(unsigned line) const {
    return plan_.splits_lines() ? node{row(before_row, line)} : node{init_};
  }

  /// Only a full tile of a longer line has one.
  [[nodiscard]] UPSWEEP_DEVICE bool has_after() const {
    return plan_.splits_lines() && tile_.shape().steps == plan_.shapes[0].steps;
  }
  [[nodiscard]] UPSWEEP_DEVICE node after(unsigned line) const { return row(after_row, line); }

  /// By the whole block. `total(line)` is that of a full tile. It is posted before the tile waits for
  /// anything but the groups that it closes, or the groups would form a chain.
  template <class Total>
  UPSWEEP_DEVICE void look_back(const posts<node>& board, unsigned ticket, bool needs_ends,
                                Total total) const {
    if (has_after()) publish(board, ticket, total);
    if (needs_ends) fold_frontiers(board, ticket);
  }

  /// The same for a block that walks, and so still has the frontiers. A full tile joins them.
  template <class Total>
  UPSWEEP_DEVICE void advance(bool needs_ends, Total total) const {
    const unsigned completed = completed_levels();
    const unsigned inner = (1U << completed) - 1;
    for_each_in_block(0, tile_.shape().lines, [&](unsigned line) {
      node outer = init_;
      if (needs_ends) {
        outer = extend(line, outer, tile_.place() - inner);
        row(before_row, line) = extend(line, outer, inner);
      }
      if (!has_after()) return;
      const node merged = merge(line, total(line), 0, completed);
      block(completed, line) = merged;
      row(after_row, line) = op_(outer, merged);
    });
    __syncthreads();
  }

 private:
  static constexpr unsigned before_row = 0;
  static constexpr unsigned after_row = 1;

  [[nodiscard]] UPSWEEP_DEVICE node& row(unsigned number, unsigned line) const {
    return in_shared<node>(tile_.shared(plan_.frontier) +
                           (number * plan_.shapes[0].lines + line) * unsigned{sizeof(node)});
  }

  /// A block of a line's frontier. The level counts from the lowest that was last gathered.
  [[nodiscard]] UPSWEEP_DEVICE node& block(unsigned level, unsigned line) const {
    return row(2 + level, line);
  }

  /// The levels of the frontier that a full tile completes, and how many of those make whole groups.
  [[nodiscard]] UPSWEEP_DEVICE unsigned completed_levels() const {
    return __ffs(static_cast<int>(~tile_.place())) - 1;
  }
  [[nodiscard]] UPSWEEP_DEVICE unsigned closed_levels() const {
    return completed_levels() / group_bits * group_bits;
  }

  /// Leaves the total of the largest group that the tile closes in the row for `after`.
  template <class Total>
  UPSWEEP_DEVICE void publish(const posts<node>& board, unsigned ticket, Total total) const {
    const unsigned closed = closed_levels();
    const auto keep_each = [&](unsigned levels, auto group_of) {
      for_each_in_block(0, tile_.shape().lines, [&](unsigned line) {
        const node group = group_of(line);
        if (levels == closed && !tile_.ends_lines()) board.post(slot(ticket, line), group);
        row(after_row, line) = group;
      });
    };
    keep_each(0, total);
#pragma unroll 1
    for (unsigned low = 0; low < closed; low += plan_.frontier_levels) {
      const unsigned high = min(low + plan_.frontier_levels, closed);
      gather(board, ticket, low, high);
      keep_each(high, [&](unsigned line) { return merge(line, after(line), 0, high - low); });
      __syncthreads();
    }
  }

  /// Folds the blocks before the tile onto the init, the largest first. The prefix after the tile branches
  /// off above the blocks that the tile completes.
  UPSWEEP_DEVICE void fold_frontiers(const posts<node>& board, unsigned ticket) const {
    const unsigned completed = completed_levels();
    const unsigned top = ((31 - __clz(static_cast<int>(tile_.place() + 1))) / group_bits + 1) * group_bits;
#pragma unroll 1
    for (unsigned high = top, low = 0; high != 0; high = low) {
      low = high - min(high, plan_.frontier_levels);
      gather(board, ticket, low, high);
      const bool branches = has_after() && low <= completed && completed < high;
      const unsigned levels = (tile_.place() & ((std::uint64_t{1} << high) - 1)) >> low;
      const unsigned inner = branches ? (1U << (completed - low)) - 1 : 0;
      for_each_in_block(0, tile_.shape().lines, [&](unsigned line) {
        const node outer = extend(line, high == top ? init() : before(line), levels - inner);
        row(before_row, line) = extend(line, outer, inner);
        if (branches)
          row(after_row, line) = op_(outer, merge(line, after(line), closed_levels() - low, completed - low));
      });
      __syncthreads();
    }
  }

  [[nodiscard]] UPSWEEP_DEVICE unsigned slot(unsigned ticket, unsigned line) const {
    return ticket * plan_.shapes[0].lines + line;
  }

  /// Fills the levels [low, high) of the frontiers. A thread takes three levels of one line, from the earlier
  /// members of a group. Where lines are few, the round trips of all the levels overlap.
  UPSWEEP_DEVICE void gather(const posts<node>& board, unsigned ticket, unsigned low, unsigned high) const {
    static_assert(group_bits == 3);
    const tile_divisor& lines = tile_.shape().lines;
    const unsigned groups = (high - low) / group_bits;
    for_each_in_block(0, groups * lines, [&](unsigned i) {
      const unsigned level = low + (groups - 1 - i / lines) * group_bits;  // the oldest first
      const unsigned line = i % lines;
      const unsigned earlier = tile_.place() >> level & 7U;
      if (earlier == 0) return;
      const unsigned first_poster =
          (tile_.place() & ((8U << level) - 1)) - ((1U << level) - 1);  // tiles back
      node totals[7];
      board.wait(slot(ticket - first_poster * plan_.abreast, line), slot(plan_.abreast << level, 0), earlier,
                 totals);

      const bool has_four = (earlier & 4U) != 0;
      const bool has_two = (earlier & 2U) != 0;
      const node first_two = op_(totals[0], totals[1]);
      if (has_four) block(level - low + 2, line) = op_(first_two, op_(totals[2], totals[3]));
      if (has_two) block(level - low + 1, line) = select(has_four, op_(totals[4], totals[5]), first_two);
      if ((earlier & 1U) != 0) {
        block(level - low, line) =
            select(has_four, select(has_two, totals[6], totals[4]), select(has_two, totals[2], totals[0]));
      }
    });
    __syncthreads();
  }

  /// A total with the blocks that it completes, the smallest first.
  [[nodiscard]] UPSWEEP_DEVICE node merge(unsigned line, node total, unsigned low, unsigned high) const {
#pragma unroll 1
    for (unsigned level = low; level < high; ++level) total = op_(block(level, line), total);
    return total;
  }

  /// A prefix with the blocks that follow it, the largest first. `levels` has a bit for each.
  [[nodiscard]] UPSWEEP_DEVICE node extend(unsigned line, node prefix, unsigned levels) const {
    while (levels != 0) {
      const unsigned level = 31 - __clz(static_cast<int>(levels));
      prefix = op_(prefix, block(level, line));
      levels ^= 1U << level;
    }
    return prefix;
  }

  const axis_tile& tile_;
  const axis_plan& plan_;
  const Op& op_;
  const node& init_;
};

}  // namespace upsweep::detail

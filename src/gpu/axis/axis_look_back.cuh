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
/// Here a word is its own flag: it is posted complemented, and the one word that this leaves zero is announced
/// by a bit in a map.
template <class T>
class posts {
  using word = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;
  static constexpr unsigned words = sizeof(T) / sizeof(word);

 public:
  static std::size_t bytes(std::size_t count) { return count * sizeof(T) + count * words / 8 + 16; }

  posts() = default;
  posts(void* memory, std::size_t count)
      : words_(static_cast<word*>(memory)), all_ones_(reinterpret_cast<unsigned*>(words_ + count * words)) {}

  UPSWEEP_DEVICE void post(std::size_t slot, const T& value) const {
    word split[words];
    memcpy(split, &value, sizeof(T));
#pragma unroll
    for (unsigned k = 0; k < words; ++k) {
      const std::size_t i = slot * words + k;
      ~split[k] != 0 ? void(atomicOr(words_ + i, ~split[k])) : void(atomicOr(all_ones_ + i / 32, 1U << i % 32));
    }
  }

  /// Fills the first `count` values from slots that are `stride` apart. Their loads are in flight together.
  template <unsigned N>
  UPSWEEP_DEVICE void wait(std::size_t slot, std::size_t stride, unsigned count, items<T, N>& values) const {
    const auto index = [&](unsigned k) { return (slot + k / words * stride) * words + k % words; };
    word seen[N * words];
    unsigned missing = (1U << count * words) - 1;
    while (true) {
#pragma unroll
      for (unsigned k = 0; k < N * words; ++k) {
        if ((missing >> k & 1U) != 0) seen[k] = load(words_ + index(k));
      }
#pragma unroll
      for (unsigned k = 0; k < N * words; ++k) {
        if ((missing >> k & 1U) != 0 && seen[k] != 0) missing ^= 1U << k;
      }
      if (missing == 0) break;
      const unsigned k = __ffs(static_cast<int>(missing)) - 1;
      missing ^= (load(all_ones_ + index(k) / 32) >> index(k) % 32 & 1U) << k;
    }
#pragma unroll
    for (unsigned k = 0; k < N; ++k) {
      if (k >= count) break;
      word split[words];
#pragma unroll
      for (unsigned i = 0; i < words; ++i) split[i] = ~seen[k * words + i];
      memcpy(&values[k], split, sizeof(T));
    }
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
  static constexpr unsigned group_bits = gpu_tuning::axis_group_bits;

 public:
  UPSWEEP_DEVICE line_ends(const axis_plan& plan, const axis_tile& tile, const Op& op, const node& init)
      : plan_(plan), tile_(tile), op_(op), init_(init) {}

  [[nodiscard]] UPSWEEP_DEVICE node before(unsigned line) const {
    return plan_.looks_back() ? node{row(before_row, line)} : node{init_};
  }

  /// Only a full tile of a longer line has one.
  [[nodiscard]] UPSWEEP_DEVICE bool has_after() const {
    return plan_.looks_back() && tile_.steps() == plan_.cuts[along].extent;
  }
  [[nodiscard]] UPSWEEP_DEVICE node after(unsigned line) const { return row(after_row, line); }

  /// By the whole block. Posts before it waits for anything but the group that the tile closes, or the groups
  /// would form a chain.
  template <class Total>
  UPSWEEP_DEVICE void look_back(const posts<node>& board, unsigned ticket, bool needs_ends, Total total) const {
    const unsigned place = tile_.place();
    const unsigned merged = __ffs(static_cast<int>(~place)) - 1;  // the levels that a full tile completes
    const unsigned closed = has_after() ? merged / group_bits * group_bits : 0;
    if (closed != 0) gather(board, ticket, 0, closed);
    for_each_in_block(has_after() ? tile_.lines() : 0, [&](unsigned line) {
      const node group = merge(line, total(line), 0, closed);
      if (!tile_.ends_lines()) board.post(std::size_t{ticket} * plan_.lines + line, group);
      row(after_row, line) = group;
    });
    if (!needs_ends) return;

    const unsigned levels = 32 - __clz(static_cast<int>(place));
    gather(board, ticket, closed, levels);
    for_each_in_block(tile_.lines(), [&](unsigned line) {
      const node outer = extend(line, init_, merged, levels);
      row(before_row, line) = extend(line, outer, 0, merged);
      if (has_after()) row(after_row, line) = op_(outer, merge(line, after(line), closed, merged));
    });
    __syncthreads();
  }

 private:
  static constexpr unsigned before_row = 0;
  static constexpr unsigned after_row = 1;

  [[nodiscard]] UPSWEEP_DEVICE node& row(unsigned number, unsigned line) const {
    return in_shared<node>(plan_.frontier + (number * plan_.lines + line) * sizeof(node));
  }

  /// The block of 2^level tiles in a line's frontier.
  [[nodiscard]] UPSWEEP_DEVICE node& block(unsigned level, unsigned line) const { return row(2 + level, line); }

  /// Fills the levels [low, high) of the frontiers, a thread to a block, so that the round trips overlap.
  UPSWEEP_DEVICE void gather(const posts<node>& board, unsigned ticket, unsigned low, unsigned high) const {
    constexpr unsigned most = 1U << (group_bits - 1);
    const tile_divisor lines(tile_.lines());
    for_each_in_block((high - low) * lines, [&](unsigned i) {
      const unsigned level = low + i / lines;
      const unsigned line = i % lines;
      items<node, most> totals;
#pragma unroll
      for (unsigned k = 0; k < most; ++k) totals[k] = op_.identity();
      if ((tile_.place() >> level & 1U) != 0) {
        const unsigned group = 1U << level / group_bits * group_bits;        // the tiles under each post
        const unsigned back = (tile_.place() & ((2U << level) - 1)) - (group - 1);  // to the first that posts
        board.wait(std::size_t{ticket - back * plan_.abreast} * plan_.lines + line,
                   std::size_t{group * plan_.abreast} * plan_.lines, 1U << level % group_bits, totals);
      }
#pragma unroll
      for (unsigned width = 1; width < most; width *= 2) {
#pragma unroll
        for (unsigned k = 0; k < most; k += 2 * width) totals[k] = op_(totals[k], totals[k + width]);
      }
      block(level, line) = totals[0];
    });
    __syncthreads();
  }

  /// A total with the blocks that it completes, the smallest first.
  [[nodiscard]] UPSWEEP_DEVICE node merge(unsigned line, node total, unsigned low, unsigned high) const {
#pragma unroll 1
    for (unsigned level = low; level < high; ++level) total = op_(block(level, line), total);
    return total;
  }

  /// A prefix with the blocks that follow it, the largest first. A level with no block holds the identity.
  [[nodiscard]] UPSWEEP_DEVICE node extend(unsigned line, node prefix, unsigned low, unsigned high) const {
#pragma unroll 1
    for (unsigned level = high; level > low; --level) prefix = op_(prefix, block(level - 1, line));
    return prefix;
  }

  const axis_plan& plan_;
  const axis_tile& tile_;
  const Op& op_;
  const node& init_;
};

}  // namespace upsweep::detail

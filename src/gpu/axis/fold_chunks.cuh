// A thread's chunks of the fold kernel, from global memory to their totals.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/axis/fold_plan.hpp"
#include "gpu/fold_tree.cuh"
#include "upsweep/detail/collective/registers.cuh"

namespace upsweep::detail {

/// The rows of one lane, from the first of a tile on. Each function has all its loads in flight at once.
template <class Op>
class lane_reader {
  using item = typename Op::item;
  using part = typename Op::part;

 public:
  static constexpr unsigned lines = lane_lines(sizeof(item));
  static constexpr unsigned chunk_bits = fold_chunk_bits(sizeof(item));
  static constexpr unsigned chunk_rows = 1U << chunk_bits;

  UPSWEEP_DEVICE lane_reader(const fold_plan& plan, const Op& op, const std::byte* origin)
      : plan_(plan), op_(op), origin_(origin) {}

  /// Bytes are read in aligned words, which must not stick out of the array.
  [[nodiscard]] UPSWEEP_DEVICE bool can_read_whole(unsigned first) const {
    if constexpr (lines == 1) return true;
    const bool starts_inside =
        reinterpret_cast<std::uintptr_t>(row(first)) / 4 * 4 >= reinterpret_cast<std::uintptr_t>(plan_.input);
    return starts_inside && plan_.input_end - row(first + chunk_rows - 1) >= 8;
  }

  /// The total of each line in the chunk that starts at row `first`.
  [[nodiscard]] UPSWEEP_DEVICE items<part, lines> whole_chunk(unsigned first) const {
    items<part, lines> totals;
    if constexpr (lines == 1) {
      totals[0] = total_of<chunk_rows>(read<chunk_rows>(row(first), chunk_rows), chunk_rows);
    } else {
      const items<std::uint32_t, chunk_rows> words = read_words(row(first));
#pragma unroll
      for (unsigned line = 0; line < lines; ++line) {
        totals[line] = fold_tree<chunk_rows>(
            [&](unsigned k) {
              return op_.lift(static_cast<item>(__byte_perm(words[k], 0, 0x4440 + line)), k * plan_.widening);
            },
            op_);
      }
    }
    return totals;
  }

  /// For an exact operator: the total of up to a chunk of one line.
  [[nodiscard]] UPSWEEP_DEVICE part ragged_chunk(unsigned first, unsigned line, unsigned count) const {
    return total_of<chunk_rows>(read<chunk_rows>(row(first) + line, count), count);
  }

  /// For any other: the blocks of fewer rows than a chunk, by level. 13 rows have blocks of 8, 4 and 1.
  template <unsigned Level = chunk_bits - 1>
  UPSWEEP_DEVICE void blocks_of_rest(unsigned first, unsigned count, items<part, chunk_bits>& blocks) const {
    constexpr unsigned size = 1U << Level;
    const items<item, size> held = read<size>(row(first), (count & size) != 0 ? size : 0);
    if constexpr (Level != 0) blocks_of_rest<Level - 1>(first + (count & size), count, blocks);
    blocks[Level] = total_of<size>(held, size);
  }

 private:
  [[nodiscard]] UPSWEEP_DEVICE const std::byte* below(const std::byte* at, unsigned rows) const {
    return at + std::uint64_t{rows} * plan_.row_pitch;
  }
  [[nodiscard]] UPSWEEP_DEVICE const std::byte* row(unsigned number) const { return below(origin_, number); }

  template <unsigned N>
  UPSWEEP_DEVICE items<item, N> read(const std::byte* at, unsigned count) const {
    items<item, N> held;
#pragma unroll
    for (unsigned k = 0; k < N; ++k)
      held[k] = k < count ? *reinterpret_cast<const item*>(below(at, k)) : item{};
    return held;
  }

  /// Rows that are four apart are misaligned alike.
  UPSWEEP_DEVICE items<std::uint32_t, chunk_rows> read_words(const std::byte* at) const {
    items<std::uint32_t, chunk_rows> words;
#pragma unroll
    for (unsigned first = 0; first < 4; ++first) {
      const unsigned past = reinterpret_cast<std::uintptr_t>(below(at, first)) % 4;
#pragma unroll
      for (unsigned k = 0; k < chunk_rows; k += 4) {
        const auto* const pair = reinterpret_cast<const std::uint32_t*>(below(below(at, first) - past, k));
        words[first + k] = __funnelshift_r(pair[0], pair[1], 8 * past);
      }
    }
    return words;
  }

  template <unsigned N>
  UPSWEEP_DEVICE part total_of(const items<item, N>& held, unsigned count) const {
    const auto identity = static_cast<part>(op_.identity());
    return fold_tree<N>(
        [&](unsigned k) { return select(k < count, op_.lift(held[k], k * plan_.widening), identity); }, op_);
  }

  const fold_plan& plan_;
  const Op& op_;
  const std::byte* origin_;
};

}  // namespace upsweep::detail

// Short lines in scalar code, with nothing to set up for each.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "upsweep/detail/abi/line_job.hpp"
#include "upsweep/detail/cpu/sweep.hpp"

namespace upsweep::detail {

/// Lines that lie end to end. Line i has bounds[i + 1] - bounds[i] items.
struct line_batch {
  std::span<const std::int64_t> bounds;
  std::int64_t uniform_length = 0;  // if they are known to share one
};

/// A line that starts at index 0 needs no frontier: it is a block for each bit of its length, the largest
/// first, and none of them merge.
template <emit What, class T, class Op>
class short_lines {
 public:
  explicit short_lines(Op& op) : op_(op) {}

  void sweep(const T* in, T* out, const line_batch& lines, line_start<T> start) {
    cursor at{in, out};
    std::span<const std::int64_t> bounds = lines.bounds;
    if constexpr (is_cheap) {
      const T init =
          start.init != nullptr ? *start.init : identity<T>(op_);  // a register, safe from the writes
      if (lines.uniform_length != 0 && lines.uniform_length <= 4) return sweep_tiny<4>(at, lines, init);
      if constexpr (What != emit::total) bounds = sweep_rounded(at, bounds, init);
      sweep(at, bounds, &init, start.of_empty);
    } else {
      sweep(at, bounds, start.init, start.of_empty);
    }
  }

 private:
  static constexpr bool is_cheap = arithmetic<T> && builtin_operator<Op>;
  static constexpr int unrolled = is_cheap && What == emit::total ? 4 : 2;

  struct cursor {
    UPSWEEP_INLINE T next() { return *in++; }
    UPSWEEP_INLINE void put(const T& prefix) { *out++ = prefix; }

    UPSWEEP_INLINE void prefetch() const {
      constexpr std::size_t ahead = cpu_tuning::sweep_prefetch_bytes / sizeof(T);
      __builtin_prefetch(in + ahead);
      __builtin_prefetch(out + ahead);
    }

    /// Past a block, whose last `unwritten` prefixes are yet to come in an inclusive scan.
    UPSWEEP_INLINE void skip(int level, std::size_t unwritten = 1) {
      in += std::size_t{1} << level;
      if (What != emit::total) out += (std::size_t{1} << level) - (What == emit::inclusive ? unwritten : 0);
    }

    const T* in;
    T* out;
  };

  UPSWEEP_INLINE void sweep(cursor at, std::span<const std::int64_t> bounds, const T* init,
                            const T* of_empty) {
    for (std::size_t i = 1; i < bounds.size(); ++i) {
      auto rest = static_cast<std::uint64_t>(bounds[i] - bounds[i - 1]);
      at.prefetch();
      if (What == emit::total && rest == 0) {
        *at.out++ = *of_empty;
      } else if (What == emit::exclusive || init != nullptr) {
        finish(at, rest, *init);
      } else if (rest != 0) {
        const int level = block_level(0, rest);
        T prefix = leading_block(at, level);
        at.skip(level, 0);
        finish(at, rest ^ std::uint64_t{1} << level, std::move(prefix));
      }
    }
  }

  /// With the length at compile time, a line has no branch.
  template <int Length>
  UPSWEEP_INLINE void sweep_tiny(cursor at, const line_batch& lines, T init) {
    if constexpr (Length > 1) {
      if (lines.uniform_length != Length) return sweep_tiny<Length - 1>(at, lines, init);
    }
    std::size_t rest = lines.bounds.size() - 1;
    for (; rest >= 4; rest -= 4) {
      at.prefetch();
      for (int i = 0; i < 2; ++i) finish(at, Length, init), finish(at, Length, init);
    }
    for (; rest != 0; --rest) finish(at, Length, init);
  }

  /// On lines of mixed lengths, the branches on each bit would cost more than the arithmetic. So this scans
  /// on past a line's end, to a whole block, and the next line writes over the excess. It returns the last
  /// few lines, which leave no room for that.
  UPSWEEP_INLINE std::span<const std::int64_t> sweep_rounded(cursor& at, std::span<const std::int64_t> bounds,
                                                             T init) {
    constexpr int level = 3;
    std::array<T, 64> totals;
    std::array<T, 64> prefixes;
    prefixes[0] = init;
    const std::int64_t last = bounds.back() - (1 << level);
    const std::int64_t* bound = bounds.data();
    for (; bound[1] <= last; ++bound) {
      cursor own = at;
      at = {at.in + (bound[1] - bound[0]), at.out + (bound[1] - bound[0])};
      T prefix = init;
      for (std::size_t pairs = 0, depth = 0;; ++pairs) {
        own.prefetch();
        const T left = block<level>(own, prefix);
        extend(own, prefix, left);
        if (own.in >= at.in) break;
        T total = detail::combine<T>(op_, left, block<level>(own, prefix));
        for (std::size_t carries = pairs; (carries & 1U) != 0; carries /= 2)
          total = detail::combine<T>(op_, totals[--depth], total);
        totals[depth] = total;
        prefix = prefixes[depth];
        extend(own, prefix, total);
        prefixes[++depth] = prefix;
        if (own.in >= at.in) break;
      }
    }
    return {bound, bounds.data() + bounds.size()};
  }

  UPSWEEP_INLINE void finish(cursor& at, std::uint64_t rest, T prefix) {
    while (rest >> unrolled != 0) {
      const int level = block_level(0, rest);
      if (level == unrolled) break;
      const T total = any_block(at, level, prefix);
      at.skip(level);
      extend(at, prefix, total);
      rest ^= std::uint64_t{1} << level;
    }
    short_blocks<unrolled>(at, rest, prefix);
    if constexpr (What == emit::total) at.put(prefix);
  }

  template <int Level>
  UPSWEEP_INLINE void short_blocks(cursor& at, std::uint64_t rest, T& prefix) {
    if ((rest >> Level & 1U) != 0) extend(at, prefix, block<Level>(at, prefix));
    if constexpr (Level != 0) short_blocks<Level - 1>(at, rest, prefix);
  }

  UPSWEEP_INLINE void extend(cursor& at, T& prefix, const T& total) {
    prefix = detail::combine<T>(op_, prefix, total);
    if constexpr (What == emit::inclusive) at.put(prefix);
  }

  /// Returns the total. As block_scan does, it leaves an inclusive scan's last prefix to the caller.
  template <int Level>
  UPSWEEP_INLINE T block(cursor& at, T& before) {
    if constexpr (What != emit::total && Level != 0) {
      return block_scan<Level, What == emit::exclusive>(before, at, at, op_);
    } else {
      T total = block_total<Level, T>(at, op_);
      if constexpr (What == emit::exclusive) at.put(before);
      return total;
    }
  }

  UPSWEEP_NOINLINE T any_block(cursor at, int level, T before) {
    if (level == unrolled) return block<unrolled>(at, before);
    if (level == 0) return block<0>(at, before);
    const T left = any_block(at, level - 1, before);
    at.skip(level - 1);
    if constexpr (What != emit::total) extend(at, before, left);
    return detail::combine<T>(op_, left, any_block(at, level - 1, before));
  }

  /// The first block of a line with no init. It writes all its prefixes.
  T leading_block(cursor at, int levels) {
    T total = at.next();
    if constexpr (What == emit::inclusive) at.put(total);
    for (int level = 0; level < levels; ++level) {
      const T right = any_block(at, level, total);
      at.skip(level);
      extend(at, total, right);
    }
    return total;
  }

  Op& op_;
};

template <class T, class Op>
void sweep_short_lines(emit what, const T* in, T* out, const line_batch& lines, line_start<T> start, Op& op) {
  if (what == emit::inclusive) short_lines<emit::inclusive, T, Op>(op).sweep(in, out, lines, start);
  if (what == emit::exclusive) short_lines<emit::exclusive, T, Op>(op).sweep(in, out, lines, start);
  if (what == emit::total) short_lines<emit::total, T, Op>(op).sweep(in, out, lines, start);
}

}  // namespace upsweep::detail

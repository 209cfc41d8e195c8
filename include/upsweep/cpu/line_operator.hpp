// All that the engine for lines asks of an operator. Only this much is compiled for each one.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>

#include "upsweep/compiled/lines.hpp"
#include "upsweep/cpu/sweep.hpp"
#include "upsweep/cpu/tuning.hpp"

namespace upsweep::detail {

template <class T>
class line_operator {
 public:
  /// to[i] = op(earlier[i], later[i]). `to` may be `later`.
  virtual void join(T* to, const T* earlier, const T* later, std::size_t count) const = 0;

  /// Scans lines that lie end to end, from `in` to `out`, which may be the same. Line i has
  /// bounds[i + 1] - bounds[i] items. For emit::total, it writes one value for each.
  virtual void sweep(emit what, const T* in, T* out, std::span<const std::int64_t> bounds,
                     line_start<T> start) const = 0;

  virtual ~line_operator() = default;

  /// Set where the flat SIMD engine has this operator.
  std::optional<opcode> simd;

  /// Longer lines are faster through SIMD, despite its cost per line.
  std::int64_t longest_sweep = cpu_tuning::longest_plain_sweep;
};

/// Short lines in scalar code. A line that starts at index 0 needs no frontier: it is a block for each bit
/// of its length, the largest first, and none of them merge.
template <emit What, class T, class Op>
class short_lines {
 public:
  explicit short_lines(Op& op) : op_(op) {}

  void sweep(const T* in, T* out, std::span<const std::int64_t> bounds, line_start<T> start) {
    if constexpr (transparent<Op, T>) {
      const T init =
          start.init != nullptr ? *start.init : identity<T>(op_);  // a register, safe from the writes
      sweep({in, out}, bounds, &init, start.of_empty);
    } else {
      sweep({in, out}, bounds, start.init, start.of_empty);
    }
  }

 private:
  static constexpr int unrolled = std::is_trivially_copyable_v<T> && sizeof(T) <= 8 ? 4 : 2;

  struct cursor {
    UPSWEEP_INLINE T next() { return *in++; }
    UPSWEEP_INLINE void put(const T& prefix) { *out++ = prefix; }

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
class basic_line_operator : public line_operator<T> {
 public:
  explicit basic_line_operator(Op op) : op_(std::move(op)) {}

  void join(T* to, const T* earlier, const T* later, std::size_t count) const override {
    for (std::size_t i = 0; i < count; ++i) to[i] = detail::combine<T>(op_, earlier[i], later[i]);
  }

  void sweep(emit what, const T* in, T* out, std::span<const std::int64_t> bounds,
             line_start<T> start) const override {
    if (what == emit::inclusive) short_lines<emit::inclusive, T, Op>(op_).sweep(in, out, bounds, start);
    if (what == emit::exclusive) short_lines<emit::exclusive, T, Op>(op_).sweep(in, out, bounds, start);
    if (what == emit::total) short_lines<emit::total, T, Op>(op_).sweep(in, out, bounds, start);
  }

 private:
  mutable Op op_;  // <numeric> allows a call operator that is not const
};

}  // namespace upsweep::detail

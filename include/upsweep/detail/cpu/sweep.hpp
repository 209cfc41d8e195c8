// The canonical order on one thread, for any type and operator.
//
// Items come from a *reader*, whose next() returns the next leaf, and prefixes go to a *writer*, whose
// put(prefix) takes the next one. Both move strictly forward, so any iterator will do, and a prefix
// is written only after the item that it may overwrite has been read. Leaves need not be Ts: as in
// <numeric>, they meet the operator as op(leaf, leaf) and op(T, leaf).
#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "upsweep/detail/core/frontier.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

namespace upsweep::detail {

/// The total of the next 2^Level leaves.
template <int Level, class T, class Reader, class Op>
UPSWEEP_INLINE decltype(auto) block_total(Reader& in, Op& op) {
  if constexpr (Level == 0) {
    return in.next();
  } else {
    auto&& left = block_total<Level - 1, T>(in, op);
    auto&& right = block_total<Level - 1, T>(in, op);
    return detail::combine<T>(op, std::forward<decltype(left)>(left), std::forward<decltype(right)>(right));
  }
}

/// Both sweeps of the next 2^Level leaves in one recursion. Writes the prefix before each leaf if
/// Exclusive, and otherwise after each but the last. Returns the total.
template <int Level, bool Exclusive, class T, class Reader, class Writer, class Op>
UPSWEEP_INLINE T block_scan(T& before, Reader& in, Writer& out, Op& op) {
  if constexpr (Level == 1) {
    auto&& left = in.next();
    auto&& right = in.next();
    T middle = detail::combine<T>(op, before, left);
    T total =
        detail::combine<T>(op, std::forward<decltype(left)>(left), std::forward<decltype(right)>(right));
    if constexpr (Exclusive) out.put(before);
    out.put(middle);
    return total;
  } else {
    T left = block_scan<Level - 1, Exclusive>(before, in, out, op);
    T middle = detail::combine<T>(op, before, left);
    if constexpr (!Exclusive) out.put(middle);
    return detail::combine<T>(op, std::move(left), block_scan<Level - 1, Exclusive>(middle, in, out, op));
  }
}

/// Sweeps runs of leaves into a frontier. A reader's ahead() is a lower bound on what it has left,
/// and 0 only at its end.
template <class T, class Op>
class sweeper {
 public:
  sweeper(frontier<T>& state, Op& op) : state_(state), op_(op) {}

  template <class Reader>
  void reduce(Reader in) {
    while (in.ahead() != 0) {
      if (fits_block(in)) {
        state_.push(block_total<unrolled, T>(in, op_), unrolled, op_);
        continue;
      }
      auto&& left = in.next();
      if (pairs_up(in)) {
        state_.push(detail::combine<T>(op_, std::forward<decltype(left)>(left), in.next()), 1, op_);
      } else if constexpr (leaves_are_totals<Reader>) {
        state_.push(std::forward<decltype(left)>(left), 0, op_);
      } else {
        state_.finish(std::forward<decltype(left)>(left), op_);
      }
    }
  }

  /// Returns the writer. An exclusive scan needs a prefix to start from.
  template <bool Exclusive, class Reader, class Writer>
  Writer scan(Reader in, Writer out) {
    for (T* before = state_.prefix(op_); in.ahead() != 0;) {
      if (before != nullptr && fits_block(in)) {
        std::conditional_t<std::is_scalar_v<T>, T, T&> prefix = *before;  // a register, safe from the writes
        state_.push(block_scan<unrolled, Exclusive>(prefix, in, out, op_), unrolled, op_);
      } else if (auto&& left = in.next(); before != nullptr && pairs_up(in)) {
        T middle = detail::combine<T>(op_, *before, left);
        T total = detail::combine<T>(op_, std::forward<decltype(left)>(left), in.next());
        if constexpr (Exclusive) out.put(*before);
        out.put(middle);
        state_.push(std::move(total), 1, op_);
      } else if constexpr (leaves_are_totals<Reader>) {
        T total = std::forward<decltype(left)>(left);
        if constexpr (Exclusive) out.put(*before);
        state_.push(std::move(total), 0, op_);
      } else {
        if constexpr (Exclusive) {
          out.put(*before);
        } else {
          T last = detail::combine<T>(op_, *before, left);
          out.put(last);
        }
        break;
      }
      if (Exclusive && in.ahead() == 0) break;
      before = state_.prefix(op_);
      if constexpr (!Exclusive) out.put(*before);
    }
    return out;
  }

 private:
  static constexpr int unrolled = std::is_trivially_copyable_v<T> ? cpu_tuning::unrolled_bits : 2;

  /// Otherwise a lone leaf cannot enter the frontier. Such a scan has an init and starts at 0, so
  /// only its very last leaf can be alone.
  template <class Reader, class Leaf = decltype(std::declval<Reader&>().next())>
  static constexpr bool leaves_are_totals =
      std::same_as<std::remove_cvref_t<Leaf>, T> && std::convertible_to<Leaf, T>;

  [[nodiscard]] bool fits_block(const auto& in) const {
    return in.ahead() >> unrolled != 0 && state_.count() % (1U << unrolled) == 0;
  }
  [[nodiscard]] bool pairs_up(const auto& in) const { return in.ahead() != 0 && state_.count() % 2 == 0; }

  frontier<T>& state_;
  Op& op_;
};

}  // namespace upsweep::detail

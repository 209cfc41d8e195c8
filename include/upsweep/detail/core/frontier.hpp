// The state of a scan in the canonical order (docs/reproducibility.md).
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "upsweep/detail/core/config.hpp"

namespace upsweep::detail {

/// op(earlier, later) as a T. Expiring operands are moved in, if the operator takes them so.
template <class T, class Op, class A, class B>
UPSWEEP_INLINE T combine(Op& op, A&& earlier, B&& later) {
  if constexpr (std::is_invocable_v<Op&, A, B>) {
    return static_cast<T>(op(std::forward<A>(earlier), std::forward<B>(later)));
  } else if constexpr (std::is_invocable_v<Op&, A&, B&>) {
    return static_cast<T>(op(earlier, later));
  } else {
    std::pair copies(earlier, later);  // it takes references that are not const
    return static_cast<T>(op(copies.first, copies.second));
  }
}

/// The level of the largest aligned block that starts at `index` and has at most `count` items.
constexpr int block_level(std::uint64_t index, std::uint64_t count) {
  return std::countr_zero(index | std::bit_floor(count));
}

/// Calls f(level) for each block of the frontier after `count` items, the first and largest first.
template <class F>
void for_each_level(std::uint64_t count, F f) {
  for (; count != 0; count -= std::bit_floor(count)) f(block_level(0, count));
}

/// Room for one T per bit of an index. The owner keeps track of which are alive.
template <class T>
class level_slots {
 public:
  level_slots() {
    if constexpr (on_heap) slots_.reset(new slots);
  }

  T& operator[](int level) { return at(*this, level); }
  const T& operator[](int level) const { return at(*this, level); }

  void emplace(int level, auto&& value) {
    std::construct_at(std::addressof((*this)[level]), std::forward<decltype(value)>(value));
  }

  void destroy(std::uint64_t levels) {
    if constexpr (!std::is_trivially_destructible_v<T>) {
      for (; levels != 0; levels &= levels - 1) (*this)[std::countr_zero(levels)].~T();
    }
  }

 private:
  union slot {
    slot() {}
    ~slot() {}
    T value;
  };
  using slots = std::array<slot, 64>;
  static constexpr bool on_heap = sizeof(T) > 128;

  static auto& at(auto& self, int level) {
    if constexpr (on_heap) {
      return (*self.slots_)[static_cast<std::size_t>(level)].value;
    } else {
      return self.slots_[static_cast<std::size_t>(level)].value;
    }
  }

  std::conditional_t<on_heap, std::unique_ptr<slots>, slots> slots_;
};

/// What a scan must remember of its first count() items: for each set bit of the count, the total
/// of one aligned block and the prefix at its end. It is a binary counter whose carries call the
/// operator. Prefixes are computed on demand, so a reduction never pays for them.
template <class T>
class frontier {
 public:
  frontier() {}  // NOLINT(modernize-use-equals-default): that would zero the slots
  explicit frontier(std::optional<T> init) : init_(std::move(init)) {}

  frontier(const frontier& other)
    requires std::copy_constructible<T>
      : frontier(other, [](const T& value) { return value; }) {}

  /// The same state, with map(value) for each value.
  template <class Other, class Map>
  frontier(const frontier<Other>& other, Map map)
      : frontier(other.init() ? std::optional<T>(map(*other.init())) : std::nullopt) {
    for (std::uint64_t rest = other.count(); rest != 0; rest &= rest - 1) {
      const int level = std::countr_zero(rest);
      totals_.emplace(level, map(other.total(level)));
      count_ |= bit(level);
    }
  }

  frontier& operator=(const frontier&) = delete;

  ~frontier() {
    totals_.destroy(count_);
    prefixes_.destroy(known_);
  }

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] const std::optional<T>& init() const { return init_; }

  /// The total of the block of 2^level items. That bit of count() must be set.
  [[nodiscard]] const T& total(int level) const { return totals_[level]; }

  /// Appends a block that is smaller than all before it, and so completes none.
  void restore(T total, int level) {
    totals_.emplace(level, std::move(total));
    count_ |= bit(level);
  }

  /// Appends a block of 2^level items. count() must be a multiple of that.
  template <class Op>
  UPSWEEP_INLINE void push(T total, int level, Op& op) {
    for (; (count_ & bit(level)) != 0; ++level) {
      total = detail::combine<T>(op, std::move(totals_[level]), std::move(total));
      totals_.destroy(bit(level));
      prefixes_.destroy(known_ & bit(level));
      count_ &= ~bit(level);
      known_ &= ~bit(level);
    }
    totals_.emplace(level, std::move(total));
    count_ |= bit(level);
  }

  /// P(count()), valid until the next push. Null if there is neither an item nor an init.
  template <class Op>
  UPSWEEP_INLINE T* prefix(Op& op) {
    T* before = init_ ? std::addressof(*init_) : nullptr;
    if (known_ != 0) before = std::addressof(prefixes_[std::countr_zero(known_)]);
    while (known_ != count_) {
      const int level = highest(count_ & ~known_);
      if (before != nullptr) {
        prefixes_.emplace(level, detail::combine<T>(op, *before, totals_[level]));
      } else if constexpr (std::copy_constructible<T>) {  // any other T comes with an init
        prefixes_.emplace(level, totals_[level]);
      }
      known_ |= bit(level);
      before = std::addressof(prefixes_[level]);
    }
    return before;
  }

  /// What the last call of prefix() returned, if there has been no push since.
  [[nodiscard]] const T* known_prefix() const {
    return known_ != 0 ? std::addressof(prefixes_[std::countr_zero(known_)])
           : init_     ? std::addressof(*init_)
                       : nullptr;
  }

  /// Appends a last item that cannot become a T. Only fold() may follow.
  template <class Leaf, class Op>
  void finish(Leaf&& leaf, Op& op) {
    T before = *std::move(*this).fold(op);
    totals_.destroy(std::exchange(count_, 0));
    prefixes_.destroy(std::exchange(known_, 0));
    init_.emplace(detail::combine<T>(op, std::move(before), std::forward<Leaf>(leaf)));
  }

  /// P(count()) without a copy, for types that only move.
  template <class Op>
  std::optional<T> fold(Op& op) && {
    std::optional<T> result;
    if (init_) result.emplace(std::move(*init_));
    for (std::uint64_t rest = count_; rest != 0; rest &= ~bit(highest(rest))) {
      T& block = totals_[highest(rest)];
      result.emplace(result ? detail::combine<T>(op, std::move(*result), std::move(block))
                            : std::move(block));
    }
    return result;
  }

 private:
  static constexpr std::uint64_t bit(int level) { return std::uint64_t{1} << level; }
  static constexpr int highest(std::uint64_t bits) { return 63 - std::countl_zero(bits); }

  std::uint64_t count_ = 0;
  std::uint64_t known_ = 0;  // the high bits of count_ whose prefixes have been computed
  std::optional<T> init_;
  level_slots<T> totals_;
  level_slots<T> prefixes_;
};

}  // namespace upsweep::detail

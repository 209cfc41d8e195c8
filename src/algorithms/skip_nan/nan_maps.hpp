// Turns a job that skips NaNs into a plain one, by mapping its items on the way in and its results on the way
// out.
#pragma once

#include <limits>
#include <optional>
#include <type_traits>

#include "runtime/nan_plan.hpp"
#include "upsweep/detail/core/elementary.hpp"

namespace upsweep::detail {

/// For an operator that has a total of no items.
template <class T>
struct nan_replacer {
  using value = T;
  using mapped = T;

  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T map(T item) const {
    if constexpr (complex_number<T>) {
      return item.first != item.first || item.second != item.second ? stand_in : item;
    } else {
      return choose(item != item, stand_in, item);  // NOLINT(misc-redundant-expression)
    }
  }
  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T unmap(T result) const { return result; }

  /// An init is no item, so a NaN there stays.
  [[nodiscard]] T map_init(T init) const { return init; }

  T stand_in;
  opcode op;
};

/// For a minimum or a maximum. No float is left over to stand for NaN, so floats become integers of which the
/// greatest wins, and NaN the least of all.
template <class T>
struct nan_ranker {
  using value = T;
  using mapped = std::make_signed_t<unsigned_like_t<T>>;
  static constexpr mapped magnitude = std::numeric_limits<mapped>::max();

  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE mapped map(T item) const {
    // NOLINTNEXTLINE(misc-redundant-expression)
    return choose(item != item, ~magnitude, unfold(bits_as<mapped>(item)) ^ flip);
  }
  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T unmap(mapped rank) const {
    return bits_as<T>(unfold(rank ^ flip));
  }
  [[nodiscard]] mapped map_init(T init) const { return map(init); }

  /// Its own inverse.
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE static mapped unfold(mapped bits) {
    return bits ^ (bits >> (8 * sizeof(T) - 1) & magnitude);
  }

  mapped flip;
  opcode op = opcode_of<maximum>;
};

/// Calls f(map, start), where `start` has the mapped init and total of no items.
template <class F>
void visit_nan_map(const nan_plan& job, F f) {
  const auto with_start = [&]<class Map>(const Map& map) {
    const auto mapped = [&](const void* given) {
      return given != nullptr ? std::optional(map.map_init(*static_cast<const typename Map::value*>(given)))
                              : std::nullopt;
    };
    const std::optional init = mapped(job.operands.start.init);
    const std::optional of_empty = mapped(job.operands.start.of_empty);
    f(map, line_start<void>{address_of(init), address_of(of_empty)});
  };
  element_types::visit(job.operands.accumulator, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_floating_point_v<T>) {
      if (job.picks()) return with_start(nan_ranker<T>{job.op == opcode_of<maximum> ? 0 : -1});
    }
    if constexpr (std::is_floating_point_v<T> || complex_number<T>) {
      builtin_operators::visit(job.op, [&]<class Op>(std::type_identity<Op>) {
        if (const std::optional nothing = total_of_nothing<T, Op>())
          with_start(nan_replacer<T>{*nothing, job.op});
      });
    }
  });
}

}  // namespace upsweep::detail

// Compiles the fold kernel and the axis kernel for an extremum with its index, and for the two extremes.

#include <cstdint>
#include <type_traits>

#include "algorithms/map_reduce/nodes.hpp"
#include "gpu/axis/axis_kernel.cuh"
#include "gpu/axis/axis_operators.cuh"
#include "gpu/axis/fold_kernel.cuh"

namespace upsweep::detail {
namespace {

struct exact_reduction {
  static constexpr bool is_exact = true;
  static constexpr bool scans = false;
};

/// The least or the greatest item, and the first index at which it stands. A total is the item's key above
/// the complement of its index, and the greater total wins.
template <class Bits>
struct axis_indexed_extremum : exact_reduction {
  using item = Bits;
  using result = Bits;
  using key = typename sort_keys<Bits>::key;
  using node = std::conditional_t<sizeof(Bits) == 8, twin<std::uint64_t>, std::uint64_t>;
  using part = std::conditional_t<sizeof(Bits) <= 2, std::uint32_t, node>;

  /// The bits of a node that hold the index.
  static constexpr std::uint64_t index_mask = ~std::uint64_t{0} >> 8 * (sizeof(Bits) % 8);

  [[nodiscard]] UPSWEEP_DEVICE part lift(item value, unsigned position) const {
    if constexpr (sizeof(Bits) <= 2) {
      return keys.tied(value) | (position ^ 0xFFFF);
    } else if constexpr (sizeof(Bits) == 4) {
      return node{keys.tied(value)} << 32 | ~position;
    } else {
      return {~std::uint64_t{position}, keys.tied(value)};
    }
  }

  UPSWEEP_DEVICE static node widen(part total, std::int64_t first_step) {
    if constexpr (sizeof(Bits) <= 2) {
      return (node{total} << 32 | index_mask) - (~total & 0xFFFF) - first_step;
    } else if constexpr (sizeof(Bits) == 4) {
      return total - first_step;
    } else {
      return {total.first - first_step, total.second};
    }
  }

  template <class T>
  UPSWEEP_DEVICE T operator()(T a, T b) const {
    return std::conditional_t<sizeof(Bits) == 8, greater_pair, maximum>{}(a, b);
  }
  UPSWEEP_HOST_DEVICE static node identity() { return {}; }

  UPSWEEP_DEVICE void store(void* first, void* second, std::int64_t index, node total) const {
    twin<std::uint64_t> found;
    if constexpr (sizeof(Bits) == 8) {
      found = total;
    } else {
      found = {total, (total & ~index_mask) >> 32};
    }
    if (stores_items) static_cast<result*>(first)[index] = keys.item(static_cast<key>(found.second));
    static_cast<std::uint64_t*>(second)[index] = ~found.first & index_mask;
  }

  sort_keys<Bits> keys;
  bool stores_items;
};

/// The least item and the greatest. Narrow keys share a word, and one instruction compares both.
template <class Bits>
struct axis_range : exact_reduction {
  static constexpr bool is_packed = sizeof(Bits) <= 2;
  using item = Bits;
  using result = Bits;
  using key = typename sort_keys<Bits>::key;
  using node = std::conditional_t<is_packed, std::uint32_t, twin<key>>;
  using part = node;

  [[nodiscard]] UPSWEEP_DEVICE part lift(item value, unsigned /*position*/) const {
    if constexpr (is_packed) {
      return __byte_perm(least.of(value), greatest.of(value), 0x7632);
    } else {
      return {least.of(value), greatest.of(value)};
    }
  }
  UPSWEEP_DEVICE static node widen(part total, std::int64_t /*first_step*/) { return total; }

  UPSWEEP_DEVICE node operator()(node a, node b) const {
    if constexpr (is_packed) {
      return __vmaxu2(a, b);
    } else {
      return pairwise<maximum, key>{}(a, b);
    }
  }
  UPSWEEP_HOST_DEVICE static node identity() { return {}; }

  UPSWEEP_DEVICE void store(void* first, void* second, std::int64_t index, node total) const {
    twin<key> found;
    if constexpr (is_packed) {
      found = {total << 16, total >> 16 << 16};
    } else {
      found = total;
    }
    static_cast<result*>(first)[index] = least.item(found.first);
    static_cast<result*>(second)[index] = greatest.item(found.second);
  }

  sort_keys<Bits> least;
  sort_keys<Bits> greatest;
};

template <class Bits>
bool try_extremes(const line_job& job, const gpu& policy, const builtin_operands& operands, map_reduce kind) {
  const dtype type = operands.input.type;
  const auto reduce = [&]<class Op>(const Op& op) {
    // With their indices, halves take the fold kernel half as long again.
    if constexpr (!std::is_same_v<Op, axis_indexed_extremum<std::uint16_t>>) {
      if (launch_fold(job, policy, operands, op, {})) return true;
    }
    return launch_axis(job, policy, operands, op, {});
  };
  if (kind == map_reduce::range) {
    return operands.second_output.type == type && reduce(axis_range<Bits>{{}, {type, false}, {type, true}});
  }
  using indexed = axis_indexed_extremum<Bits>;
  const bool counts_forwards = job.layout.origin.in.second == 0 && job.layout.steps.stride.in.second == 1;
  return (kind == map_reduce::indexed_minimum || kind == map_reduce::indexed_maximum) && counts_forwards &&
         holds<std::int64_t>(operands.second_output.type) &&
         static_cast<std::uint64_t>(job.layout.steps.extent) <= indexed::index_mask &&
         reduce(indexed{{}, {type, kind == map_reduce::indexed_maximum}, operands.needs_output});
}

}  // namespace

bool try_axis_map_reduce(const line_job& job, const gpu& policy, const builtin_operands& operands,
                         map_reduce kind) {
  if (job.what != emit::total || operands.output.type != operands.input.type) return false;
  bool launched = false;
  element_types::visit(operands.input.type, [&]<class Element>(std::type_identity<Element>) {
    if constexpr (real_number<Element>)
      launched = try_extremes<unsigned_like_t<Element>>(job, policy, operands, kind);
  });
  return launched;
}

}  // namespace upsweep::detail

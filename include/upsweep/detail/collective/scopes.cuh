// The warp, the block and their groups, as scopes of the collectives.
#pragma once

#include "upsweep/detail/collective/calls.cuh"

namespace upsweep {
namespace detail {

template <class... Ts>
inline constexpr unsigned slot_alignment = greatest_of(4U, unsigned{alignof(Ts)}...);

/// Enough for all the types at once, in any order.
template <class... Ts>
inline constexpr unsigned slot_bytes =
    (((accumulator_bytes<Ts> - 1) / slot_alignment<Ts...> + 1) + ...) * slot_alignment<Ts...>;

/// A scan wants a slot for each thread, if the values are small.
template <class... Ts>
inline constexpr unsigned warp_bytes =
    greatest_of(slot_bytes<Ts...>,
                (accumulator_bytes<Ts> <= largest_raked_value ? warp_size * accumulator_bytes<Ts> : 0)...);

}  // namespace detail

/// The aligned group of `Lanes` lanes that holds this thread. It needs no memory, and other groups need not
/// call at the same time.
template <unsigned Lanes = 32>
class warp : public detail::scope<detail::lane_team<Lanes>> {
 public:
  UPSWEEP_DEVICE warp() {}  // NOLINT(modernize-use-equals-default): nvcc would ignore the attribute
};

/// Shared memory for a block of exactly `Threads` threads, of any shape. It suits collectives on any one of
/// `Ts`, and reduce_each on all of them.
template <unsigned Threads, class... Ts>
struct block_memory : detail::exchange_memory<Threads, detail::slot_bytes<Ts...>, detail::warp_bytes<Ts...>,
                                              detail::greatest_of(16U, detail::slot_alignment<Ts...>)> {};

/// All the threads of the block. Its calls need no barrier between them. The memory is its own until the next
/// __syncthreads() after its last call.
template <class Memory>
class block : public detail::scope<detail::block_team<Memory::threads, Memory>> {
 public:
  UPSWEEP_DEVICE explicit block(Memory& memory) : block::scope(memory) {}
};

namespace detail {

/// A scope that has no public name.
template <class Team>
struct group_scope : scope<Team> {
  template <class... Arguments>
  UPSWEEP_DEVICE explicit group_scope(Arguments&... arguments) : group_scope::scope(arguments...) {}
};

}  // namespace detail

/// The group of `Size` consecutive threads that holds this one: a power of two of lanes, or whole warps. Each
/// group has its own results and counts, but groups larger than a warp make their calls together.
template <unsigned Size, class Memory>
UPSWEEP_DEVICE auto partition([[maybe_unused]] Memory& memory) {
  static_assert(Memory::threads % Size == 0, "upsweep: groups must divide the block");
  if constexpr (Size <= detail::warp_size) {
    return warp<Size>{};
  } else {
    return detail::group_scope<detail::block_team<Size, Memory>>(memory);
  }
}

}  // namespace upsweep

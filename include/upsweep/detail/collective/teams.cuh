// The threads that take part in a collective, and how they reach one another.
//
// A *team* has rank(), size(), its `lanes`, and broadcast(value, rank). One that spans warps also has
// exchange<T>(write), which calls write(slots) on its shared memory, waits for the whole team, and returns
// them.
#pragma once

#include "upsweep/detail/collective/lanes.cuh"

namespace upsweep::detail {

template <unsigned Size>
struct lane_team {
  static constexpr unsigned most_threads = Size;
  static constexpr bool spans_warps = false;
  static constexpr bool has_whole_lanes = true;
  static constexpr bool shares_barrier = false;

  UPSWEEP_DEVICE static unsigned rank() { return lane_group<Size>::rank(); }
  UPSWEEP_DEVICE static unsigned size() { return Size; }

  template <class T>
  UPSWEEP_DEVICE static T broadcast(const T& value, unsigned source) {
    return lane_group<Size>::from(value, source);
  }

  lane_group<Size> lanes;
};

UPSWEEP_DEVICE unsigned rank_in_block() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

struct block_barrier {
  UPSWEEP_DEVICE static void sync() { __syncthreads(); }
};

/// Some bytes for each warp, twice over. The exchanges use the two sides in turn: whoever writes to a side
/// has passed the barrier of the exchange between, so everybody has done reading it. That saves the barrier
/// between one collective and the next.
template <unsigned Threads, unsigned SlotBytes, unsigned WarpBytes, unsigned Alignment>
struct exchange_memory {
  static_assert(Threads >= 1 && Threads <= 1024, "upsweep: a block has from 1 to 1024 threads");
  static constexpr unsigned threads = Threads;
  static constexpr unsigned slot_bytes = SlotBytes;  // of the largest value
  static constexpr unsigned warp_bytes = (WarpBytes + Alignment - 1) / Alignment * Alignment;
  static constexpr unsigned side_bytes = (Threads + warp_size - 1) / warp_size * warp_bytes;

  alignas(Alignment) std::byte sides[2 * side_bytes];
};

template <class T, class Memory>
UPSWEEP_DEVICE void require_room() {
  static_assert(sizeof(T) <= Memory::slot_bytes && alignof(T) <= alignof(Memory),
                "upsweep: the block_memory does not suit this collective. Name its types there.");
}

/// Each `Size` consecutive threads of a block.
template <unsigned Size, class Memory, class Barrier = block_barrier>
class block_team {
  static constexpr bool is_part = Size != Memory::threads;
  static_assert(!is_part || (Size % warp_size == 0 && Memory::threads % Size == 0),
                "upsweep: groups must divide the block, and be whole warps or a power of two of lanes");

 public:
  static constexpr unsigned most_threads = Size;
  static constexpr unsigned warp_bytes = Memory::warp_bytes;
  static constexpr bool spans_warps = Size > warp_size;
  static constexpr bool has_whole_lanes = Size % warp_size == 0 || std::has_single_bit(Size);
  static constexpr bool shares_barrier = is_part;

  UPSWEEP_DEVICE explicit block_team(Memory& memory, Barrier barrier = {})
      : barrier_(barrier),
        rank_(rank_in_block()),
        warp_(uniform(rank() / warp_size)),
        first_(address_in(memory)) {
    __builtin_assume(rank_ < Memory::threads);
  }
  block_team(const block_team&) = delete;
  block_team& operator=(const block_team&) = delete;
  ~block_team() = default;

  [[nodiscard]] UPSWEEP_DEVICE unsigned rank() const { return is_part ? rank_ % Size : rank_; }
  [[nodiscard]] UPSWEEP_DEVICE unsigned warp() const { return warp_; }
  UPSWEEP_DEVICE static unsigned size() { return Size; }

  template <class T, class Write>
  UPSWEEP_DEVICE const T* exchange(Write write) {
    require_room<T, Memory>();
    side_ ^= Memory::side_bytes;
    T* const slots = static_cast<T*>(__builtin_assume_aligned(__cvta_shared_to_generic(first_ + side_), 16));
    write(slots);
    barrier_.sync();
    return slots;
  }

  template <class T>
  UPSWEEP_DEVICE T broadcast(const T& value, unsigned source) {
    if constexpr (spans_warps) {
      return *exchange<T>([&](T* slots) {
        if (rank() == source) *slots = value;
      });
    } else {
      return lanes.from(value, source);
    }
  }

  lane_group<has_whole_lanes && !spans_warps ? Size : warp_size> lanes;

 private:
  /// A group keeps to its own bytes whatever the type, for its barrier may be its own too. The shuffle also
  /// stops the assembler from deriving the address again at each use, from a slow special register.
  UPSWEEP_DEVICE unsigned address_in(Memory& memory) const {
    const unsigned group = is_part ? rank_ / Size * (Size / warp_size * warp_bytes) : 0;
    return uniform(static_cast<unsigned>(__cvta_generic_to_shared(memory.sides)) + group);
  }

  Barrier barrier_;
  unsigned rank_;
  unsigned warp_;
  unsigned first_;
  unsigned side_ = 0;
};

}  // namespace upsweep::detail

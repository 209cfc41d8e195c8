// Sorts long rows: one kernel counts every digit of every key, and then one pass per digit moves them, with a
// look-back for each value of the digit. This is the Onesweep of Adinets and Merrill.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "algorithms/sort/digits.cuh"
#include "algorithms/sort/relay.cuh"
#include "algorithms/sort/sort_values.hpp"
#include "gpu/stream_items.cuh"
#include "upsweep/detail/cuda/divisor.hpp"
#include "upsweep/detail/cuda/ptx.cuh"

namespace upsweep::detail {

/// `totals` has, for each row and each pass, a zeroed count for each value of the digit. `varies` has a
/// zeroed byte for each pass, which is set if some row has two values of its digit.
template <class Order>
__global__ void __launch_bounds__(gpu_tuning::histogram_threads, 2)
    count_digits_kernel(const typename Order::key* keys, std::int64_t length, divisor row_blocks,
                        const Order order, int begin_bit, int end_bit, unsigned passes,
                        unsigned long long* totals, std::uint8_t* varies) {
  constexpr unsigned most_passes = sizeof(*keys);
  __shared__ unsigned tallies[most_passes * radix];
  for (unsigned i = threadIdx.x; i < most_passes * radix; i += blockDim.x) tallies[i] = 0;
  __syncthreads();
  const unsigned row = blockIdx.x / row_blocks;
  const auto mask = end_bit == begin_bit ? 0 : Order::top >> (8 * sizeof(*keys) - (end_bit - begin_bit));
  stream_items(keys + row * length, length, blockIdx.x % row_blocks * blockDim.x + threadIdx.x,
               row_blocks * blockDim.x, [&](auto key, std::int64_t /*index*/) {
                 const auto digits = order.rank(key) >> begin_bit & mask;
#pragma unroll
                 for (unsigned pass = 0; pass < most_passes; ++pass) {
                   if (pass < passes)
                     atomicAdd(tallies + pass * radix + (digits >> pass * digit_bits) % radix, 1U);
                 }
               });
  __syncthreads();
  const auto first_digits = order.rank(keys[row * length]) >> begin_bit & mask;
  for (unsigned i = threadIdx.x; i < passes * radix; i += blockDim.x) {
    if (tallies[i] == 0) continue;
    atomicAdd(totals + (std::size_t{row} * passes * radix + i), tallies[i]);
    if ((first_digits >> i / radix * digit_bits) % radix != i % radix) varies[i / radix] = 1;
  }
}

/// A word for each tile and value of the digit: first the tile's count, and later the place after its last
/// such key. Counts are exact, so the classic chained look-back will do. The top byte tells which a word
/// holds, and of which pass, so one clearing serves them all.
class digit_tile_states {
 public:
  digit_tile_states(std::uint64_t* words, unsigned pass) : words_(words), counted_(2 * pass + 1) {}

  UPSWEEP_DEVICE void post_count(unsigned tile, unsigned count) const { post(tile, counted_, count); }
  UPSWEEP_DEVICE void post_end(unsigned tile, std::int64_t end) const { post(tile, counted_ + 1, end); }

  /// The end of the tile before this one, in its row. The first of a row posts only its end.
  [[nodiscard]] UPSWEEP_DEVICE std::int64_t look_back(unsigned tile) const {
    // A dozen tiles start during one round trip, so several are read at once.
    constexpr unsigned batch = gpu_tuning::sort_look_back;
    for (std::int64_t sum = 0;; tile -= batch) {
      items<std::uint64_t, batch> seen;
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) seen[k] = read(max(tile, k + 1) - (k + 1));
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) {
        while (seen[k] >> 56 < counted_) seen[k] = read(tile - (k + 1));
        sum += static_cast<std::int64_t>(seen[k] << 8 >> 8);
        if (seen[k] >> 56 != counted_) return sum;
      }
    }
  }

 private:
  [[nodiscard]] UPSWEEP_DEVICE std::uint64_t* word(unsigned tile) const {
    return words_ + (std::size_t{tile} * radix + threadIdx.x);
  }
  [[nodiscard]] UPSWEEP_DEVICE std::uint64_t read(unsigned tile) const {
    return ptx::load_relaxed<1>(word(tile))[0];
  }
  UPSWEEP_DEVICE void post(unsigned tile, std::uint64_t tag, std::int64_t value) const {
    ptx::store_relaxed(word(tile), tag << 56 | static_cast<std::uint64_t>(value));
  }

  std::uint64_t* words_;
  unsigned counted_;
};

template <class Order>
struct pass_plan {
  relay keys;
  relay values;
  value_words words;
  bool is_in_place;
  const std::uint64_t* varies;
  unsigned pass;
  std::int64_t length;
  divisor row_tiles;
  Order order;
  digit_place digit;
  unsigned digit_flip;          // applied this late, it shares an instruction with the mask
  typename Order::key padding;  // no key has a greater digit
  unsigned* tickets;
  const std::uint64_t* totals;  // of this pass, in the first row
  unsigned passes;
  digit_tile_states tile_states;
  unsigned prefetch_tiles;
};

template <class Key, bool HasValues, bool IsLarge = false>
struct pass_memory {
  static constexpr bool has_values = HasValues;
  static constexpr gpu_tuning::sort_tile shape = IsLarge ? gpu_tuning::large_sort_pairs_tile
                                                 : HasValues || sizeof(Key) == 8 ? gpu_tuning::sort_pairs_tile
                                                                                 : gpu_tuning::sort_keys_tile;
  static constexpr unsigned threads = shape.threads;
  static constexpr unsigned warp_tiles = shape.items;
  static constexpr unsigned size = threads * warp_tiles;

  /// With room for the tile, which follows.
  static constexpr std::size_t bytes(std::size_t word_bytes) {
    return sizeof(pass_memory) + size * std::max(sizeof(Key), HasValues ? word_bytes : 0);
  }

  template <class T>
  UPSWEEP_DEVICE T* tile() {
    return reinterpret_cast<T*>(this + 1);
  }

  digit_counters<threads> counters;
  // For each digit, where the sorted tile would start in the outputs if all its keys had that digit.
  Key* key_origins[radix];
  std::byte* value_origins[HasValues ? radix : 1];
  std::int64_t warp_totals[radix / warp_size];
  unsigned ticket;
  // This pass's arrays. The source of the keys is null if it is left out.
  const Key* keys;
  Key* sorted_keys;  // may be null
  const void* values;
  void* sorted_values;
};

/// Calls visit(k, place) for the places of a sorted tile that this thread writes. A full tile has no branch.
template <class Memory, class Visit>
UPSWEEP_DEVICE void for_each_place(unsigned size, Visit visit) {
  if (size == Memory::size) {
#pragma unroll
    for (unsigned k = 0; k < Memory::warp_tiles; ++k) visit(k, threadIdx.x + k * Memory::threads);
  } else {
#pragma unroll
    for (unsigned k = 0; k < Memory::warp_tiles; ++k) {
      if (threadIdx.x + k * Memory::threads < size) visit(k, threadIdx.x + k * Memory::threads);
    }
  }
}

/// The compiler cannot tell that a pointer from shared memory is to global memory.
template <class T>
UPSWEEP_DEVICE T* in_global(T* pointer) {
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

/// This lane's values of one word, or the indices that stand for them.
template <class Word, unsigned WarpTiles>
UPSWEEP_DEVICE items<Word, WarpTiles> fetch_values(const void* values, std::int64_t origin,
                                                   std::int64_t index, unsigned size) {
  const unsigned first = position_in_tile<WarpTiles>(0);
  const Word* const from = static_cast<const Word*>(values) + (origin + first);
  items<Word, WarpTiles> held;
  if (values != nullptr) {
#pragma unroll
    for (unsigned k = 0; k < WarpTiles; ++k)
      held[k] = first + k * warp_size < size ? in_global(from)[k * warp_size] : 0;
  } else {
#pragma unroll
    for (unsigned k = 0; k < WarpTiles; ++k) held[k] = static_cast<Word>(index + first) + k * warp_size;
  }
  return held;
}

/// Takes them the way that their keys went. `routes` has, for each warp tile, the place of this lane's item
/// in the low half, and in the high half the digit of the item that the thread writes.
template <class Word, class Memory>
UPSWEEP_DEVICE void move_values(const items<Word, Memory::warp_tiles>& held, Memory& memory,
                                const items<unsigned, Memory::warp_tiles>& routes, unsigned size) {
  Word* const tile = memory.template tile<Word>();
  __syncthreads();
#pragma unroll
  for (unsigned k = 0; k < Memory::warp_tiles; ++k) tile[routes[k] & 0xFFFF] = held[k];
  __syncthreads();
  for_each_place<Memory>(size, [&](unsigned k, unsigned place) {
    (in_global(reinterpret_cast<Word*>(memory.value_origins[routes[k] >> 16])) +
     threadIdx.x)[k * Memory::threads] = tile[place];
  });
}

/// Any other value goes straight to its place.
__device__ __noinline__ inline void move_value(value_words values, void* to, const void* source,
                                               std::int64_t from) {
  visit_word(values.word_bytes, [&]<class Word>(std::type_identity<Word>) {
#pragma unroll 1
    for (unsigned word = 0; word < values.words; ++word)
      static_cast<Word*>(to)[word] = static_cast<const Word*>(source)[from * values.words + word];
  });
}

template <class Order, class Memory, class Key = typename Order::key, bool HasValues = Memory::has_values>
__global__ void __launch_bounds__(Memory::threads, Memory::shape.resident)
    sort_pass_kernel(const __grid_constant__ pass_plan<Order> plan) {
  Memory& memory = *reinterpret_cast<Memory*>(ptx::dynamic_shared);
  const auto digit_of = [&](typename Order::word key) {
    return (static_cast<unsigned>(plan.order.unflipped_rank(key) >> plan.digit.shift) ^ plan.digit_flip) &
           plan.digit.mask;
  };

  if (threadIdx.x == 0) memory.ticket = atomicAdd(plan.tickets, 1U);
  if (threadIdx.x == warp_size) {
    const leg own = leg_of(plan.pass, plan.passes, __ldg(plan.varies), plan.is_in_place);
    memory.keys = own.count != 0 ? reinterpret_cast<const Key*>(plan.keys.source(own)) : nullptr;
    memory.sorted_keys = reinterpret_cast<Key*>(plan.keys.target(own));
    memory.values = plan.values.source(own);
    memory.sorted_values = plan.values.target(own);
  }
  memory.counters.clear();
  __syncthreads();
  if (memory.keys == nullptr) return;
  const unsigned ticket = memory.ticket;
  const unsigned row = ticket / plan.row_tiles;
  const std::int64_t index = std::int64_t{ticket % plan.row_tiles} * Memory::size;
  const std::int64_t origin = row * plan.length + index;
  const auto size = static_cast<unsigned>(min(plan.length - index, std::int64_t{Memory::size}));

  // Padding ends up last, and spoils only a count that no tile needs.
  items<typename Order::word, Memory::warp_tiles> keys;
  const Key* const from = in_global(memory.keys) + (origin + position_in_tile<Memory::warp_tiles>(0));
  if (size == Memory::size) {
#pragma unroll
    for (unsigned k = 0; k < Memory::warp_tiles; ++k) keys[k] = from[k * warp_size];
  } else {
#pragma unroll
    for (unsigned k = 0; k < Memory::warp_tiles; ++k)
      keys[k] = position_in_tile<Memory::warp_tiles>(k) < size ? from[k * warp_size] : plan.padding;
  }
  if (threadIdx.x == 0) {
    const std::int64_t ahead = std::int64_t{plan.prefetch_tiles} * Memory::size;
    if (index + ahead + Memory::size <= plan.length)
      ptx::prefetch(memory.keys + (origin + ahead), Memory::size * sizeof(Key));
  }

#pragma unroll
  for (unsigned k = 0; k < Memory::warp_tiles; ++k) memory.counters.count(digit_of(keys[k]));
  unsigned count = 0;
  const unsigned first = memory.counters.arrange([&](unsigned total) {
    count = total;
    if (index != 0) plan.tile_states.post_count(ticket, total);
  });

  Key* const tile = memory.template tile<Key>();
  [[maybe_unused]] items<unsigned, Memory::warp_tiles> routes;
#pragma unroll
  for (unsigned k = 0; k < Memory::warp_tiles; ++k) {
    routes[k] = memory.counters.place(digit_of(keys[k]));
    tile[routes[k]] = static_cast<Key>(keys[k]);
  }

  // The commonest values are fetched now, to arrive during the look-back.
  const value_words& values = plan.words;
  [[maybe_unused]] items<std::uint32_t, Memory::warp_tiles> held;
  const bool holds_values = HasValues && values.words == 1 && values.word_bytes == 4;
  if (holds_values)
    held = fetch_values<std::uint32_t, Memory::warp_tiles>(memory.values, origin, index, size);

  std::int64_t start = 0;
  if (index == 0) {
    const auto total =
        threadIdx.x < radix
            ? static_cast<std::int64_t>(plan.totals[std::size_t{row} * plan.passes * radix + threadIdx.x])
            : 0;
    start = origin + sum_of_lower_digits(total, memory.warp_totals);
  }
  if (threadIdx.x < radix) {
    if (index != 0) start = plan.tile_states.look_back(ticket);
    plan.tile_states.post_end(ticket, start + count);
    memory.key_origins[threadIdx.x] = memory.sorted_keys + (start - first);
    if constexpr (HasValues)
      memory.value_origins[threadIdx.x] =
          static_cast<std::byte*>(memory.sorted_values) + (start - first) * values.bytes();
  }
  __syncthreads();

  const bool writes_keys = !HasValues || memory.sorted_keys != nullptr;
  for_each_place<Memory>(size, [&](unsigned k, unsigned place) {
    const Key key = tile[place];
    const unsigned digit = digit_of(key);
    Key* const to = in_global(memory.key_origins[digit]) + threadIdx.x;
    if (writes_keys) to[k * Memory::threads] = key;
    routes[k] |= digit << 16;
  });
  if constexpr (HasValues) {
    if (holds_values) return move_values(held, memory, routes, size);
    if (values.words == 1 && values.word_bytes == 8)
      return move_values(fetch_values<std::uint64_t, Memory::warp_tiles>(memory.values, origin, index, size),
                         memory, routes, size);
#pragma unroll
    for (unsigned k = 0; k < Memory::warp_tiles; ++k) {
      const unsigned place = routes[k] & 0xFFFF;
      if (place < size)
        move_value(values, memory.value_origins[digit_of(tile[place])] + std::size_t{place} * values.bytes(),
                   memory.values, origin + position_in_tile<Memory::warp_tiles>(k));
    }
  }
}

}  // namespace upsweep::detail

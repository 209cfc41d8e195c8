// Sorts rows that fit a block, several to a tile, in one launch.
//
// The keys stay where they are in shared memory, and the passes sort their positions: by the digits of the
// key, and then by those of the row.
#pragma once

#include <cstdint>

#include "algorithms/sort/digits.cuh"
#include "algorithms/sort/sort_values.hpp"
#include "upsweep/detail/cuda/divisor.hpp"
#include "upsweep/detail/cuda/gpu_tuning.cuh"

namespace upsweep::detail {

template <class Order>
struct rows_plan {
  const typename Order::key* keys;
  typename Order::key* sorted_keys;  // may be null
  sort_values values;
  std::int64_t size;
  divisor length;
  unsigned tile_size;  // whole rows
  Order order;
  int begin_bit;
  int end_bit;
  unsigned key_passes;
  unsigned row_passes;
};

inline constexpr unsigned row_sort_size = radix * gpu_tuning::row_sort_items;

struct rows_memory {
  digit_counters<radix> counters;
  std::uint16_t positions[row_sort_size];
  std::uint64_t words[row_sort_size];
};

template <class Order>
__global__ void __launch_bounds__(radix, 3) sort_rows_kernel(const __grid_constant__ rows_plan<Order> plan) {
  constexpr unsigned warp_tiles = gpu_tuning::row_sort_items;
  auto& memory = *reinterpret_cast<rows_memory*>(ptx::dynamic_shared);
  digit_counters<radix>& counters = memory.counters;
  std::uint16_t* const positions = memory.positions;
  auto* const keys = reinterpret_cast<typename Order::key*>(memory.words);
  const std::int64_t origin = std::int64_t{blockIdx.x} * plan.tile_size;
  const auto size = static_cast<unsigned>(min(plan.size - origin, std::int64_t{plan.tile_size}));

  items<unsigned, warp_tiles> own;
#pragma unroll
  for (unsigned k = 0; k < warp_tiles; ++k) {
    own[k] = position_in_tile<warp_tiles>(k);
    if (own[k] < size) keys[own[k]] = plan.keys[origin + own[k]];
  }

#pragma unroll 1
  for (unsigned pass = 0; pass < plan.key_passes + plan.row_passes; ++pass) {
    const digit_place of_key = digit_of_pass(pass, plan.begin_bit, plan.end_bit);
    const digit_place of_row{(pass - plan.key_passes) * digit_bits, radix - 1};
    counters.clear();
#pragma unroll
    for (unsigned k = 0; k < warp_tiles; ++k) {
      // Positions past the end have the greatest digit, and so stay last.
      unsigned digit = radix - 1;
      if (own[k] < size)
        digit = pass < plan.key_passes ? of_key.of(plan.order.rank(keys[own[k]]))
                                       : of_row.of(own[k] / plan.length);
      counters.count(digit);
      own[k] |= digit << 16;
    }
    counters.arrange([](unsigned /*count*/) {});
#pragma unroll
    for (unsigned k = 0; k < warp_tiles; ++k)
      positions[counters.place(own[k] >> 16)] = static_cast<std::uint16_t>(own[k]);
    __syncthreads();
#pragma unroll
    for (unsigned k = 0; k < warp_tiles; ++k) own[k] = positions[position_in_tile<warp_tiles>(k)];
  }

#pragma unroll 4
  for (unsigned i = threadIdx.x; i < size && plan.sorted_keys != nullptr; i += radix)
    plan.sorted_keys[origin + i] = keys[positions[i]];

  // The values pass through the keys' memory, which makes it safe in place.
  const sort_values& values = plan.values;
  visit_word(values.word_bytes, [&]<class Word>(std::type_identity<Word>) {
    Word* const held = reinterpret_cast<Word*>(memory.words);
#pragma unroll 1
    for (unsigned word = 0; word < values.words; ++word) {
      const auto place = [&](unsigned position) { return (origin + position) * values.words + word; };
      __syncthreads();
#pragma unroll 4
      for (unsigned i = threadIdx.x; i < size; i += radix)
        held[i] = values.from != nullptr ? static_cast<const Word*>(values.from)[place(i)]
                                         : static_cast<Word>(i % plan.length);
      __syncthreads();
#pragma unroll 4
      for (unsigned i = threadIdx.x; i < size; i += radix)
        static_cast<Word*>(values.to)[place(i)] = held[positions[i]];
    }
  });
}

}  // namespace upsweep::detail

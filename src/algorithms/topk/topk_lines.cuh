// How the kernels of a top-k read a line.
#pragma once

#include <cstdint>
#include <type_traits>

#include "algorithms/topk/block_select.cuh"
#include "algorithms/topk/topk_plan.hpp"
#include "upsweep/detail/cuda/gpu_tuning.cuh"

namespace upsweep::detail {

/// What a thread loads at a time.
template <class T>
using thread_batch = T[gpu_tuning::topk_thread_items];

/// A bit for each place of a batch that lies before `end`. The step is a power of two.
template <class Word>
UPSWEEP_DEVICE unsigned places_before(Word first, unsigned step, Word end) {
  if (first >= end) return 0;
  const Word last = (end - 1 - first) >> (width_in_bits(step) - 1);
  return (2U << (last < gpu_tuning::topk_thread_items ? last : gpu_tuning::topk_thread_items - 1)) - 1;
}

template <class Word>
struct ranked_lines : topk_plan {
  explicit ranked_lines(const topk_plan& plan) : topk_plan(plan), order(plan.type, plan.largest) {}

  /// The bits of the items at first, first + step and so on, as far as `end`.
  UPSWEEP_DEVICE void load_bits(line_starts line, Word first, unsigned step, Word end,
                                thread_batch<Word>& bits) const {
    visit_word(item_bytes, [&]<class Bits>(std::type_identity<Bits>) {
      if constexpr (sizeof(Bits) <= sizeof(Word)) {
        const Bits* from =
            static_cast<const Bits*>(items) + line.in + static_cast<std::int64_t>(first) * stride;
        const unsigned present = places_before(first, step, end);
#pragma unroll
        for (unsigned i = 0; i < gpu_tuning::topk_thread_items; ++i, from += step * stride)
          bits[i] = (present >> i & 1) != 0 ? __ldg(from) : 0;
      }
    });
  }

  UPSWEEP_DEVICE void to_ranks(const thread_batch<Word>& bits, thread_batch<Word>& ranks) const {
    if (order.is_float()) {
#pragma unroll
      for (unsigned i = 0; i < gpu_tuning::topk_thread_items; ++i) ranks[i] = order.rank_of_float(bits[i]);
    } else {
#pragma unroll
      for (unsigned i = 0; i < gpu_tuning::topk_thread_items; ++i) ranks[i] = order.rank_of_integer(bits[i]);
    }
  }

  /// Those items as candidates, and no_candidate from `end` on.
  UPSWEEP_DEVICE void load(line_starts line, Word first, unsigned step, Word end,
                           thread_batch<candidate<Word>>& batch) const {
    thread_batch<Word> ranks;
    load_bits(line, first, step, end, ranks);
    to_ranks(ranks, ranks);
#pragma unroll
    for (unsigned i = 0; i < gpu_tuning::topk_thread_items; ++i) {
      const Word index = first + i * step;
      batch[i] = index < end ? make_candidate(ranks[i], index) : no_candidate<Word>;
    }
  }

  rank_order<Word> order;
};

/// A block's share of a line that is cut into `pieces`. The last also has the remainder.
template <class Word>
struct line_piece {
  UPSWEEP_DEVICE line_piece(Word length, unsigned pieces)
      : line(blockIdx.x / pieces),
        index(blockIdx.x % pieces),
        begin(length / pieces * index),
        end(index + 1 == pieces ? length : begin + length / pieces) {}

  unsigned line;
  unsigned index;
  Word begin;
  Word end;
};

}  // namespace upsweep::detail

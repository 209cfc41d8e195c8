// Top-k for any k, in several passes over the input. A pass for each byte of the items finds the k-th rank,
// two more gather the k winners in the order of their indices, and the library's stable sort then orders
// those.
#pragma once

#include <cstddef>
#include <cstdint>

#include "algorithms/topk/topk_lines.cuh"

namespace upsweep::detail {

/// A thread for each bin.
inline constexpr unsigned topk_pass_threads = select_bins;

/// Numbers of items that beat the k-th rank, and that have it.
struct winner_counts {
  friend UPSWEEP_DEVICE winner_counts operator+(const winner_counts& a, const winner_counts& b) {
    return {a.better + b.better, a.tied + b.tied};
  }

  std::uint64_t better;
  std::uint64_t tied;
};

/// What is known of a line's k-th rank.
template <class Word>
struct kth_rank {
  Word digits;           // those found so far, at the bottom
  std::uint64_t needed;  // of the items whose ranks start with them
};

template <class Word>
struct topk_passes {
  /// The leading digits of a candidate's rank.
  UPSWEEP_DEVICE static Word digits_of(candidate<Word> item, unsigned count) {
    return rank_of<Word>(item) >> (8 * sizeof(Word) - count * select_bits);
  }

  [[nodiscard]] UPSWEEP_DEVICE line_piece<Word> own_piece() const {
    return {static_cast<Word>(lines.length), pieces};
  }

  [[nodiscard]] UPSWEEP_DEVICE std::uint64_t* histogram(unsigned line, unsigned digit) const {
    return histograms + (std::size_t{line} * lines.item_bytes + digit) * select_bins;
  }

  /// Each block reads that from the line's first `count` histograms, which saves a launch between passes.
  [[nodiscard]] UPSWEEP_DEVICE kth_rank<Word> read_kth(unsigned line, unsigned count) const {
    return by_first_warp([&] {
      kth_rank<Word> kth{0, static_cast<std::uint64_t>(lines.k)};
      for (unsigned digit = 0; digit < count; ++digit) {
        const auto bin =
            find_bin(histogram(line, digit), [&](std::uint64_t /*total*/) { return kth.needed; });
        kth = {kth.digits << select_bits | bin.index, bin.needed};
      }
      return kth;
    });
  }

  /// Calls visit(batch) in all threads for each tile of a piece. A thread's items lie `step` apart.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_tile(const line_piece<Word>& piece, unsigned step, Visit visit) const {
    const line_starts starts = lines.starts_of(piece.line);
    const unsigned offset = step == 1 ? threadIdx.x * gpu_tuning::topk_thread_items : threadIdx.x;
    for (Word first = piece.begin; first < piece.end; first += blockDim.x * gpu_tuning::topk_thread_items) {
      thread_batch<candidate<Word>> batch;
      lines.load(starts, first + offset, step, piece.end, batch);
      visit(batch);
    }
  }

  /// As counts of 0 or 1, in the halves of a word: `better` in the lower, and `tied` in the upper.
  [[nodiscard]] UPSWEEP_DEVICE unsigned standing_of(candidate<Word> item, const kth_rank<Word>& kth) const {
    const Word digits = digits_of(item, lines.item_bytes);
    return item == no_candidate<Word> || digits > kth.digits ? 0 : digits < kth.digits ? 1 : 1U << 16;
  }

  UPSWEEP_DEVICE static winner_counts unpack(unsigned standings) {
    return {standings & 0xFFFF, standings >> 16};
  }

  ranked_lines<Word> lines;
  unsigned pieces;
  std::uint64_t* histograms;    // for each line and digit; they start as zeros
  winner_counts* piece_counts;  // for each block
  Word* ranks;                  // these two have k for each line
  Word* indices;
};

template <class Word>
__global__ void __launch_bounds__(topk_pass_threads)
    count_rank_digit_kernel(const topk_passes<Word> passes, unsigned digit) {
  __shared__ unsigned bins[select_bins];
  bins[threadIdx.x] = 0;
  const line_piece<Word> piece = passes.own_piece();
  const kth_rank<Word> kth = passes.read_kth(piece.line, digit);
  passes.for_each_tile(piece, blockDim.x, [&](const thread_batch<candidate<Word>>& batch) {
#pragma unroll
    for (const candidate<Word> item : batch) {
      const Word digits = passes.digits_of(item, digit + 1);
      if (item != no_candidate<Word> && digits >> select_bits == kth.digits)
        atomicAdd(&bins[digits % select_bins], 1U);
    }
  });
  __syncthreads();
  auto* const totals = reinterpret_cast<unsigned long long*>(passes.histogram(piece.line, digit));
  if (bins[threadIdx.x] != 0) atomicAdd(totals + threadIdx.x, bins[threadIdx.x]);
}

template <class Word>
__global__ void __launch_bounds__(topk_pass_threads) count_winners_kernel(const topk_passes<Word> passes) {
  const line_piece<Word> piece = passes.own_piece();
  const kth_rank<Word> kth = passes.read_kth(piece.line, passes.lines.item_bytes);
  winner_counts own{};
  passes.for_each_tile(piece, blockDim.x, [&](const thread_batch<candidate<Word>>& batch) {
    unsigned standings = 0;
#pragma unroll
    for (const candidate<Word> item : batch) standings += passes.standing_of(item, kth);
    own = own + passes.unpack(standings);
  });
  own = warp<>{}.reduce(totals_of_warps(own, plus{}, {}));
  if (threadIdx.x == 0) passes.piece_counts[blockIdx.x] = own;
}

template <class Word>
__global__ void __launch_bounds__(topk_pass_threads) gather_winners_kernel(const topk_passes<Word> passes) {
  __shared__ block_memory<topk_pass_threads, unsigned> memory;
  block all(memory);
  const line_piece<Word> piece = passes.own_piece();
  const kth_rank<Word> kth = passes.read_kth(piece.line, passes.lines.item_bytes);
  winner_counts before{};
  for (unsigned i = threadIdx.x; i < piece.index; i += blockDim.x)
    before = before + passes.piece_counts[blockIdx.x - 1 - i];
  before = warp<>{}.reduce(totals_of_warps(before, plus{}, {}));

  const std::uint64_t line_start = piece.line * static_cast<std::uint64_t>(passes.lines.k);
  passes.for_each_tile(piece, 1, [&](const thread_batch<candidate<Word>>& batch) {
    thread_batch<unsigned> standings;
    thread_batch<unsigned> earlier;
#pragma unroll
    for (unsigned i = 0; i < gpu_tuning::topk_thread_items; ++i)
      standings[i] = passes.standing_of(batch[i], kth);
    const unsigned total = all.exclusive_scan(standings, earlier, 0U);
#pragma unroll
    for (unsigned i = 0; i < gpu_tuning::topk_thread_items; ++i) {
      if (standings[i] == 0) continue;
      const auto [better, tied] = before + passes.unpack(earlier[i]);
      if (standings[i] != 1 && tied >= kth.needed) continue;
      const std::uint64_t place = line_start + better + (tied < kth.needed ? tied : kth.needed);
      passes.ranks[place] = passes.digits_of(batch[i], passes.lines.item_bytes);
      passes.indices[place] = static_cast<Word>(batch[i]);
    }
    before = before + passes.unpack(total);
  });
}

/// Once they are sorted.
template <class Word>
__global__ void __launch_bounds__(topk_pass_threads) store_winners_kernel(const topk_passes<Word> passes) {
  const line_piece<Word> piece(static_cast<Word>(passes.lines.k), passes.pieces);
  const line_starts starts = passes.lines.starts_of(piece.line);
  const Word* const indices = passes.indices + piece.line * passes.lines.k;
  for (Word i = piece.begin + threadIdx.x; i < piece.end; i += blockDim.x)
    passes.lines.store(starts, static_cast<std::int64_t>(i), static_cast<std::int64_t>(indices[i]));
}

}  // namespace upsweep::detail

// Top-k in one pass over the input, for a k that fits a block's shared memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "algorithms/topk/block_merge_sort.cuh"
#include "algorithms/topk/topk_lines.cuh"
#include "upsweep/detail/cuda/ptx.cuh"

namespace upsweep::detail {

/// A *shortlist* holds, in shared memory and in no order, the candidates that may still be among the first k.
/// When it is full, a radix select prunes it to about k, and lowers the bound that later ones must meet.
template <class Word>
class block_shortlist {
  using item = candidate<Word>;

 public:
  struct counters {
    unsigned size;
    unsigned bins[select_bins];
  };

  [[nodiscard]] UPSWEEP_HOST_DEVICE static unsigned full_size(unsigned k) {
    return 2 * k + gpu_tuning::topk_slack;
  }

  /// It has room for another tile until it is full.
  [[nodiscard]] static std::size_t bytes(unsigned k, unsigned threads) {
    return (full_size(k) + threads * gpu_tuning::topk_thread_items) * sizeof(item);
  }

  /// `length` is that of the whole line.
  UPSWEEP_DEVICE block_shortlist(counters& shared, unsigned k, Word length)
      : shared_(shared), k_(k), length_(length) {
    if (threadIdx.x == 0) shared_.size = 0;
    for (unsigned i = threadIdx.x; i < select_bins; i += blockDim.x) shared_.bins[i] = 0;
    __syncthreads();
  }

  UPSWEEP_DEVICE static item* items() { return reinterpret_cast<item*>(ptx::dynamic_shared); }
  [[nodiscard]] UPSWEEP_DEVICE unsigned size() const { return shared_.size; }

  /// Offers the items at first, first + blockDim.x and so on, which follow all earlier ones in the line and
  /// so lose their ties with the bound. Returns whether it is now full.
  UPSWEEP_DEVICE bool offer(const thread_batch<Word>& ranks, Word first, Word end) {
    const bool is_bounded = bound_ != no_candidate<Word>;
    const Word worst = rank_of<Word>(bound_);
    unsigned passes = is_bounded ? 0 : ~0U;
#pragma unroll
    for (unsigned i = 0; i < gpu_tuning::topk_thread_items; ++i) passes |= ranks[i] < worst ? 1U << i : 0;
    const auto at = [&](unsigned i) { return make_candidate<Word>(ranks[i], first + i * blockDim.x); };
    return any_in_block(append(passes & places_before(first, blockDim.x, end), at) > full_size(k_));
  }

  /// The same for a tile of candidates in any order.
  UPSWEEP_DEVICE bool offer(const item* from, Word first, Word end) {
    return any_in_block(append_within_bound(from, first, end) > full_size(k_));
  }

  /// Keeps the least, at least k and at most `most` of them.
  UPSWEEP_DEVICE void prune(unsigned most) {
    const unsigned count = size();
    if (count <= most) return;
    bound_ = find_bound(count, most);
    if (threadIdx.x == 0) shared_.size = 0;
    for (unsigned first = 0; first < count; first += blockDim.x * gpu_tuning::topk_thread_items)
      append_within_bound(items(), first + threadIdx.x, count);
    __syncthreads();
  }

 private:
  /// Appends at(i) for each bit i of `passes`. Returns the size just after this warp's part, or 0 if it had
  /// none.
  template <class At>
  UPSWEEP_DEVICE unsigned append(unsigned passes, At at) {
    if (lanes_where(passes != 0) == 0) return 0;
    unsigned place = 0;
    const unsigned total = warp<>{}.exclusive_scan(static_cast<unsigned>(__popc(passes)), place, 0U);
    const unsigned start = uniform(lane_index() == 0 ? atomicAdd(&shared_.size, total) : 0);
    item* to = items() + start + place;
#pragma unroll
    for (unsigned i = 0; i < gpu_tuning::topk_thread_items; ++i) {
      if ((passes >> i & 1) != 0) *to++ = at(i);
    }
    return start + total;
  }

  UPSWEEP_DEVICE unsigned append_within_bound(const item* from, Word first, Word end) {
    thread_batch<item> batch;
    unsigned passes = 0;
#pragma unroll
    for (unsigned i = 0; i < gpu_tuning::topk_thread_items; ++i, first += blockDim.x) {
      batch[i] = first < end ? from[first] : no_candidate<Word>;
      passes |= first < end && batch[i] <= bound_ ? 1U << i : 0;
    }
    __syncthreads();  // if they come from the list itself, they land on places that have been read
    return append(passes, [&](unsigned i) { return batch[i]; });
  }

  /// A round of the select: the k-th lies from `low` to `high`, and is the `needed`-th of the `count` there.
  struct progress {
    closed_range<Word> window;
    unsigned count;
    unsigned needed;
  };

  /// It selects by rank, and then among the ties by index, since a GPU's integers have 32 bits.
  UPSWEEP_DEVICE item find_bound(unsigned count, unsigned most) {
    closed_range<Word> seen = nothing();
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) seen = with(seen, rank_of<Word>(items()[i]));
    seen = totals_of_warps(seen, enclose{}, nothing());
    progress state{by_first_warp([&] { return warp_total(seen, enclose{}); }), count, k_};

    const auto is_enough = [&] { return k_ - state.needed + state.count <= most; };
    while (!is_enough() && state.window.low != state.window.high)
      state = narrow(state, count, [](item each, Word& key) { return key = rank_of<Word>(each), true; });
    const Word rank = state.window.high;
    state.window = {0, length_ - 1};
    while (!is_enough())
      state = narrow(state, count, [&](item each, Word& key) {
        return key = static_cast<Word>(each), rank_of<Word>(each) == rank;
      });
    return make_candidate(rank, state.window.high);
  }

  /// key_of(candidate, key) sets the key, and says whether it takes part. The window also shrinks to its
  /// keys, which ends the rounds at once if they all tie.
  template <class KeyOf>
  UPSWEEP_DEVICE progress narrow(const progress& state, unsigned count, KeyOf key_of) {
    const radix_window<Word> window(state.window.low, state.window.high);
    closed_range<Word> seen = nothing();
#pragma unroll 4
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
      Word key = 0;
      if (!key_of(items()[i], key) || !window.holds(key)) continue;
      seen = with(seen, key);
      atomicAdd(&shared_.bins[window.bin_of(key)], 1U);
    }
    seen = totals_of_warps(seen, enclose{}, nothing());
    return by_first_warp([&]() -> progress {
      const auto bin = find_bin(shared_.bins, [&](unsigned /*total*/) { return state.needed; });
      __syncwarp();
      for (unsigned i = lane_index(); i < select_bins; i += warp_size) shared_.bins[i] = 0;
      const radix_window<Word> next = window.within(bin.index);
      const closed_range<Word> keys = warp_total(seen, enclose{});
      return {{maximum{}(next.low(), keys.low), minimum{}(next.high(), keys.high)}, bin.mass, bin.needed};
    });
  }

  UPSWEEP_DEVICE static closed_range<Word> nothing() { return {~Word{0}, 0}; }
  UPSWEEP_DEVICE static closed_range<Word> with(const closed_range<Word>& range, Word key) {
    return enclose{}(range, {key, key});
  }

  counters& shared_;
  unsigned k_;
  Word length_;
  item bound_ = no_candidate<Word>;
};

/// One launch of block_topk_kernel. If several blocks share each line, each leaves the k *finalists* of its
/// piece, and those are the lines of the next stage.
template <class Word>
struct topk_stage {
  const candidate<Word>* from;  // null for the input itself
  candidate<Word>* finalists;   // null for the last stage
  Word length;
  unsigned pieces;
  unsigned padded_k;  // for the sort
};

template <class Word>
__global__ void __launch_bounds__(1024)
    block_topk_kernel(const ranked_lines<Word> lines, const topk_stage<Word> stage) {
  __shared__ typename block_shortlist<Word>::counters counters;
  const auto k = static_cast<unsigned>(lines.k);
  const line_piece<Word> piece(stage.length, stage.pieces);
  const line_starts starts = lines.starts_of(piece.line);
  const unsigned tile = blockDim.x * gpu_tuning::topk_thread_items;
  thread_batch<Word> bits{};
  if (stage.from == nullptr) lines.load_bits(starts, piece.begin + threadIdx.x, blockDim.x, piece.end, bits);
  block_shortlist<Word> list(counters, k, static_cast<Word>(lines.length));

  for (Word first = piece.begin; first < piece.end; first += tile) {
    bool is_full = false;
    if (stage.from != nullptr) {
      is_full =
          list.offer(stage.from + std::size_t{piece.line} * stage.length, first + threadIdx.x, piece.end);
    } else {
      // The next tile is on its way to the registers, and a later one to L2, while this one is offered.
      thread_batch<Word> ranks;
      lines.to_ranks(bits, ranks);
      lines.load_bits(starts, first + tile + threadIdx.x, blockDim.x, piece.end, bits);
      if (threadIdx.x == 0 && lines.stride == 1 && piece.end - first >= 4 * tile)
        ptx::prefetch(lines.address(starts, first + 3 * tile), tile * lines.item_bytes);
      is_full = list.offer(ranks, first + threadIdx.x, piece.end);
    }
    const bool is_last = piece.end - first <= tile;
    if (is_full || is_last)
      list.prune(!is_last ? k + k / 4 + 32 : stage.finalists != nullptr ? k : stage.padded_k);
  }

  if (stage.finalists != nullptr) {
    for (unsigned i = threadIdx.x; i < k; i += blockDim.x)
      stage.finalists[std::size_t{blockIdx.x} * k + i] = list.items()[i];
    return;
  }
  block_merge_sort(list.items(), list.size(), stage.padded_k, no_candidate<Word>);
  for (unsigned i = threadIdx.x; i < k; i += blockDim.x)
    lines.store(starts, i, index_of<Word>(list.items()[i]));
}

}  // namespace upsweep::detail

// Chooses among the kernels of a top-k, and plans their launches.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "algorithms/topk/topk_passes.cuh"
#include "algorithms/topk/topk_shortlist.cuh"
#include "algorithms/topk/topk_warp.cuh"
#include "upsweep/detail/core/layout.hpp"
#include "upsweep/detail/cuda/launch.cuh"

namespace upsweep::detail {
namespace {

/// How many blocks share each line, so that there are about `blocks` in all.
unsigned pieces_for_topk(std::int64_t lines, std::int64_t length, std::int64_t blocks,
                         std::int64_t least_piece) {
  const std::int64_t fewest = divide_up(length, std::int64_t{1} << 31);  // a block counts in 32 bits
  return static_cast<unsigned>(std::max(fewest, std::min(blocks / lines, length / least_piece)));
}

constexpr std::size_t shortlist_static_bytes = 4 << 10;

unsigned padded_for_sort(std::int64_t k) {
  return std::max(std::bit_ceil(static_cast<unsigned>(k)), merged_by_a_thread);
}

/// The sort needs so many.
unsigned fewest_shortlist_threads(std::int64_t k) {
  return std::max(padded_for_sort(k) / merged_by_a_thread, warp_size);
}

template <class Word>
bool shortlist_fits(const gpu_device& device, std::int64_t k, unsigned threads) {
  return block_shortlist<Word>::bytes(static_cast<unsigned>(k), threads) + shortlist_static_bytes <=
         device.shared_bytes;
}

/// Many small blocks hide each other's barriers, so a block is only as large as it takes to fill the GPU.
template <class Word>
unsigned shortlist_threads(const gpu_device& device, std::int64_t k, std::int64_t length,
                           std::int64_t blocks) {
  const std::int64_t to_fill =
      std::clamp<std::int64_t>(1024 * device.multiprocessors / blocks, gpu_tuning::topk_least_threads, 1024);
  const std::int64_t wanted = std::min(to_fill, 2 * divide_up(length, gpu_tuning::topk_thread_items) - 1);
  unsigned threads = std::max(std::bit_floor(static_cast<unsigned>(wanted)), fewest_shortlist_threads(k));
  while (!shortlist_fits<Word>(device, k, threads)) threads /= 2;
  return threads;
}

/// Queues a stage on lines of `length` candidates, and the stages after it.
template <class Word>
void select_by_shortlists(const gpu_call& call, const gpu_device& device, const ranked_lines<Word>& lines,
                          const candidate<Word>* from, std::int64_t length) {
  const std::int64_t least_piece =
      std::max(gpu_tuning::topk_least_piece, gpu_tuning::topk_piece_ratio * lines.k);
  const unsigned pieces = pieces_for_topk(lines.lines, length, device.multiprocessors, least_piece);
  const unsigned blocks = blocks_for(call.function, pieces, static_cast<std::uint64_t>(lines.lines));
  const unsigned threads = shortlist_threads<Word>(device, lines.k, length / pieces, blocks);
  const auto k = static_cast<unsigned>(lines.k);
  const gpu_scratch scratch(call.function, call.policy,
                            pieces == 1 ? 0 : sizeof(candidate<Word>) * blocks * k);
  auto* const finalists = pieces == 1 ? nullptr : static_cast<candidate<Word>*>(scratch.data());
  // The kernel's own variables are more than `launch` allows for, so this asks for all shared memory a little
  // sooner.
  const std::size_t bytes = block_shortlist<Word>::bytes(k, threads);
  if (bytes <= block_shared_bytes && bytes + shortlist_static_bytes > block_shared_bytes)
    allow_all_shared_memory(call.function, block_topk_kernel<Word>);
  // Started early, a later stage would crowd its blocks onto the first multiprocessors to be free.
  launch(call.function, call.policy, block_topk_kernel<Word>, {blocks, threads}, bytes, false, lines,
         {from, finalists, static_cast<Word>(length), pieces, padded_for_sort(k)});
  if (pieces != 1) select_by_shortlists(call, device, lines, finalists, pieces * lines.k);
}

template <class Word>
void select_by_passes(const gpu_call& call, const gpu_device& device, const ranked_lines<Word>& lines) {
  constexpr std::int64_t tile = topk_pass_threads * gpu_tuning::topk_thread_items;
  const unsigned pieces = pieces_for_topk(lines.lines, lines.length, 8 * device.multiprocessors, tile);
  const unsigned blocks = blocks_for(call.function, pieces, static_cast<std::uint64_t>(lines.lines));
  const auto line_count = static_cast<std::size_t>(lines.lines);
  const std::size_t histogram_words = line_count * lines.item_bytes * select_bins;
  const cleared_scratch notes(call.function, call.policy, device,
                              histogram_words * sizeof(std::uint64_t) + blocks * sizeof(winner_counts));
  const std::int64_t winners = lines.lines * lines.k;
  const gpu_scratch pairs(call.function, call.policy, 2 * static_cast<std::size_t>(winners) * sizeof(Word));
  auto* const histograms = static_cast<std::uint64_t*>(notes.data());
  auto* const ranks = static_cast<Word*>(pairs.data());
  const topk_passes<Word> passes{lines,      pieces,
                                 histograms, reinterpret_cast<winner_counts*>(histograms + histogram_words),
                                 ranks,      ranks + winners};

  const grid_shape grid(blocks, topk_pass_threads);
  for (unsigned digit = 0; digit < lines.item_bytes; ++digit)
    launch(call.function, call.policy, count_rank_digit_kernel<Word>, grid, 0, false, passes, digit);
  if (pieces != 1) launch(call.function, call.policy, count_winners_kernel<Word>, grid, 0, false, passes);
  launch(call.function, call.policy, gather_winners_kernel<Word>, grid, 0, false, passes);

  const auto vector = [&](Word* words) {
    return any_array{"scratch", words, winners, sizeof(Word), dtype_of<Word>};
  };
  const any_array keys = vector(passes.ranks);
  const any_array values = vector(passes.indices);
  perform(call,
          sort_plan{{keys, keys, values, values, false, 0, static_cast<int>(8 * lines.item_bytes)}, lines.k});
  launch(call.function, call.policy, store_winners_kernel<Word>, grid, 0, false, passes);
}

template <class Word>
void topk_on_gpu(const gpu_call& call, const topk_plan& plan) {
  const gpu_device device = current_gpu(call.function);
  const ranked_lines<Word> lines(plan);
  if (plan.k <= warp_size && plan.length <= std::max(gpu_tuning::topk_warp_length, 2 * plan.lines)) {
    const auto blocks =
        static_cast<std::uint64_t>(divide_up(plan.lines, std::int64_t{gpu_tuning::block_warps}));
    launch(call.function, call.policy, warp_topk_kernel<Word>, blocks_for(call.function, blocks, 1), 0, false,
           lines);
  } else if (plan.k <= gpu_tuning::topk_longest_shortlist &&
             shortlist_fits<Word>(device, plan.k, fewest_shortlist_threads(plan.k))) {
    select_by_shortlists<Word>(call, device, lines, nullptr, plan.length);
  } else {
    select_by_passes(call, device, lines);
  }
}

}  // namespace

void perform(const gpu_call& call, const topk_plan& plan) {
  plan.is_narrow() ? topk_on_gpu<std::uint32_t>(call, plan) : topk_on_gpu<std::uint64_t>(call, plan);
}

}  // namespace upsweep::detail

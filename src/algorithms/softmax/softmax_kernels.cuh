// The kernels of softmax. A thread holds one run, and the threads of a block exchange only nodes.
#pragma once

#include <cstdint>
#include <utility>

#include "algorithms/softmax/softmax_nodes.hpp"
#include "algorithms/softmax/softmax_run.cuh"
#include "algorithms/softmax/softmax_tile.cuh"

namespace upsweep::detail {

template <class Element>
using node_of = softmax_node<softmax_value_t<Element>>;

template <class Element>
inline constexpr unsigned tile_threads = gpu_tuning::softmax_threads(sizeof(softmax_value_t<Element>));

/// With more, a multiprocessor would have no second block to work on while one waits.
template <class Element>
inline constexpr unsigned most_tile_threads = tile_threads<Element> * gpu_tuning::softmax_resident_tiles / 2;

/// What every kernel is given.
template <class Element>
struct softmax_launch {
  /// The output of logsumexp of halves may be float.
  UPSWEEP_DEVICE void put_log_sum(std::int64_t line, node_of<Element> total) const {
    using T = softmax_value_t<Element>;
    const T log_sum = softmax_line<T>(total).log_sum();
    if (has_wide_output) {
      reinterpret_cast<T*>(out)[line] = log_sum;
    } else {
      out[line] = convert<Element>(log_sum);
    }
  }

  /// A block's nodes, in shared memory.
  [[nodiscard]] UPSWEEP_DEVICE node_of<Element>* block_nodes() const {
    return reinterpret_cast<node_of<Element>*>(ptx::dynamic_shared + tiling.tile_bytes);
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE std::int64_t line_count() const {
    return tiling.shape.outer * tiling.shape.inner;
  }

  softmax_tiling tiling;
  const Element* in;
  Element* out;
  softmax_form form;
  bool has_wide_output;
  node_of<Element>* span_nodes;  // scratch of (spans, lines), or null if there is one pass
};

/// The run of a tile that this thread holds. Threads take them in the order of their addresses.
template <class Element>
struct thread_share {
  UPSWEEP_DEVICE thread_share(const softmax_tiling& tiling, const softmax_tile<Element>& tile) {
    const unsigned column = threadIdx.x % tiling.columns;
    const unsigned across = threadIdx.x / tiling.columns;
    const unsigned slab = across / tiling.runs;
    const unsigned run = across % tiling.runs;
    has_line = slab < tile.slabs && column < tile.columns;
    line = slab * tiling.columns + column;
    node = run * tiling.lines + line;
    step = run * softmax_run;
    place = {tile.item(slab, step, column), tiling.pitch, 0, across};
    fit_to(tile);
  }

  /// Finds how much of this run lies within the tile. Call it again for each later tile of the lines.
  UPSWEEP_DEVICE void fit_to(const softmax_tile<Element>& tile) {
    place.count = has_line && step < tile.steps() ? min(tile.steps() - step, softmax_run) : 0;
    place.is_vectors = tile.has_aligned_rows();
    place.is_full = __all_sync(all_lanes, place.count % softmax_run == 0) != 0;
  }

  bool has_line;
  unsigned line;  // in the tile
  unsigned node;  // among the tile's, which are (runs, lines)
  unsigned step;
  run_place<Element> place;
};

/// Merges `count` rows of nodes, `pitch` apart, into the first. The block takes two levels of the tree
/// between barriers, with as few warps as they need.
template <class T, class Index>
UPSWEEP_DEVICE void merge_rows(softmax_node<T>* nodes, unsigned count, Index pitch, const divisor& lines,
                               unsigned real_lines) {
  for (unsigned level = 0; (count - 1) >> level != 0; level += 2) {
    __syncthreads();
    const unsigned last = (count - 1) >> level;
#pragma unroll 1
    for (unsigned task = threadIdx.x; task < (last / 4 + 1) * lines; task += blockDim.x) {
      if (task % lines >= real_lines) continue;
      const unsigned first = task / lines * 4;
      const Index gap = pitch << level;
      softmax_node<T>* const family = nodes + (first * gap + task % lines);
      const auto child = [&](unsigned i) {
        return first + i <= last ? family[i * gap] : softmax_node<T>::empty();
      };
      *family =
          last == 1 ? merge(*family, child(1)) : merge(merge(*family, child(1)), merge(child(2), child(3)));
    }
  }
  if (count > 1) __syncthreads();
}

/// Lets the blocks of a cluster send nodes to this one. It cannot end before they all have.
template <class T>
UPSWEEP_DEVICE void open_inbox(ptx::arrival& mail, unsigned count) {
  if (threadIdx.x == 0) {
    mail.init();
    mail.expect(count * sizeof(softmax_node<T>));
    mail.commit();
  }
  ptx::arrive_in_cluster();
}

/// Each block sends its tile's nodes to the whole cluster, and merges those that it gets.
template <class T>
UPSWEEP_DEVICE softmax_node<T>* merge_across_cluster(const softmax_tiling& tiling, softmax_node<T>* nodes,
                                                     ptx::arrival& mail, unsigned rank, unsigned real_lines) {
  softmax_node<T>* const inbox = nodes + blockDim.x;
  ptx::wait_for_cluster();
#pragma unroll 1
  for (unsigned task = threadIdx.x; task < tiling.span_tiles * tiling.lines; task += blockDim.x) {
    const unsigned line = task % tiling.lines;
    if (line >= real_lines) continue;
    auto* const to = reinterpret_cast<std::uint64_t*>(inbox + rank * tiling.lines + line);
    for (unsigned i = 0; i < sizeof(softmax_node<T>) / sizeof(*to); ++i)
      mail.send(task / tiling.lines, to + i, reinterpret_cast<const std::uint64_t*>(nodes + line)[i]);
  }
  mail.wait();
  merge_rows(inbox, tiling.span_tiles, unsigned{tiling.lines}, tiling.lines, real_lines);
  return inbox;
}

/// Softmax or log_softmax of a tile. Its lines' totals come from the block, from its cluster, or from an
/// earlier pass. It goes backwards, to start with what such a pass has left in L2.
template <class Element, bool WantsLogarithms>
__global__ void __launch_bounds__(most_tile_threads<Element>, 2)
    normalize_kernel(const __grid_constant__ softmax_launch<Element> launch, divisor cluster_blocks) {
  using T = softmax_value_t<Element>;
  const softmax_tiling& tiling = launch.tiling;
  const unsigned rank = blockIdx.x % cluster_blocks;
  const softmax_tile<Element> tile(tiling, launch.in, (gridDim.x - 1 - blockIdx.x) / cluster_blocks, rank);
  const unsigned real_lines = tile.slabs * tile.columns;
  __shared__ ptx::arrival mail;
  if (cluster_blocks > 1) open_inbox<T>(mail, cluster_blocks * real_lines);
  tile.start_load();
  tile.prefetch(-tiling.prefetch_items);

  const thread_share<Element> share(tiling, tile);
  const bool knows_total = launch.span_nodes != nullptr;
  auto total = softmax_node<T>::empty();
  if (knows_total && share.has_line) total = launch.span_nodes[tile.first_line + share.line];
  tile.finish_load();

  held_run<Element> run;
  auto node = softmax_node<T>::empty();
  if (share.place.count != 0) {
    run.read(share.place);
    if (!knows_total) node = WantsLogarithms ? run.summarize() : run.summarize_to_powers();
    if (knows_total && !WantsLogarithms) node.peak = run.items_to_powers();
  }

  if (!knows_total) {
    softmax_node<T>* nodes = launch.block_nodes();
    if (share.has_line) nodes[share.node] = node;
    merge_rows(nodes, tiling.runs, unsigned{tiling.lines}, tiling.lines, real_lines);
    if (cluster_blocks > 1) nodes = merge_across_cluster(tiling, nodes, mail, rank, real_lines);
    if (share.has_line) total = nodes[share.line];
  }

  if (share.place.count != 0) {
    const softmax_line<T> line(total);
    WantsLogarithms ? run.items_to_logarithms(line) : run.powers_to_probabilities(line.scale(node.peak));
    run.write(share.place);
  }
  tile.store(launch.out);
}

/// The nodes of a span, or logsumexp if that is the whole of its lines. The next tile loads while the threads
/// work on this one in their registers.
template <class Element>
__global__ void __launch_bounds__(tile_threads<Element>, gpu_tuning::softmax_resident_tiles)
    summarize_kernel(const __grid_constant__ softmax_launch<Element> launch) {
  const softmax_tiling& tiling = launch.tiling;
  softmax_tile<Element> tile(tiling, launch.in, blockIdx.x, 0);
  tile.start_load();
  if (tiling.span_tiles == 1) tile.prefetch(tiling.prefetch_items);
  thread_share<Element> share(tiling, tile);
  node_of<Element>* const nodes = launch.block_nodes();

  unsigned runs = 0;
  for (bool has_more = true; has_more; runs += tiling.runs) {
    tile.finish_load();
    share.fit_to(tile);
    held_run<Element> run;
    if (share.place.count != 0) run.read(share.place);
    has_more = !tile.ends_line() && runs + tiling.runs < tiling.span_tiles * tiling.runs;
    if (has_more) {
      __syncthreads();
      tile.advance();
      tile.start_load();
    }
    auto node = node_of<Element>::empty();
    if (share.place.count != 0) node = run.summarize();
    if (share.has_line) nodes[runs * tiling.lines + share.node] = node;
  }
  merge_rows(nodes, runs, unsigned{tiling.lines}, tiling.lines, tile.slabs * tile.columns);

  if (threadIdx.x >= tile.slabs * tile.columns) return;
  const std::int64_t line = tile.first_line + threadIdx.x;
  if (launch.span_nodes == nullptr) return launch.put_log_sum(line, nodes[threadIdx.x]);
  launch.span_nodes[tile.span_in_line * launch.line_count() + line] = nodes[threadIdx.x];
}

/// Merges each line's spans into its first, and ends a logsumexp.
template <class Element>
__global__ void merge_spans_kernel(const __grid_constant__ softmax_launch<Element> launch,
                                   divisor block_lines) {
  const std::int64_t first = std::int64_t{blockIdx.x} * block_lines;
  const auto real_lines = static_cast<unsigned>(min(std::int64_t{block_lines}, launch.line_count() - first));
  merge_rows(launch.span_nodes + first, launch.tiling.spans, launch.line_count(), block_lines, real_lines);
  if (launch.form == softmax_form::log_sum && threadIdx.x < real_lines)
    launch.put_log_sum(first + threadIdx.x, launch.span_nodes[first + threadIdx.x]);
}

inline constexpr unsigned longest_short_line = 16;

/// Any form of the lines of a tile, which have up to N items.
template <unsigned N, class Element>
UPSWEEP_DEVICE void finish_short_lines(const softmax_launch<Element>& launch,
                                       const softmax_tile<Element>& tile) {
  using T = softmax_value_t<Element>;
  const softmax_tiling& tiling = launch.tiling;
  const unsigned slab_items = tiling.steps * tiling.columns;
  const unsigned slabs_per_bank = min(slab_items & -slab_items, warp_size);  // of 32 in a row
#pragma unroll 1
  for (unsigned line = threadIdx.x; line < tile.slabs * tile.columns; line += blockDim.x) {
    const unsigned slab = line / tiling.columns;
    const run_place<Element> place{tile.item(slab, 0, line % tiling.columns), tiling.pitch, tile.steps(),
                                   slab * slabs_per_bank / warp_size, tile.has_aligned_rows()};
    held_run<Element, N> run;
    run.read(place);
    held_run<Element, N> powers = run;
    const softmax_node<T> total = powers.summarize_to_powers();
    if (launch.form == softmax_form::probabilities) {
      powers.powers_to_probabilities(softmax_line<T>(total).reciprocal());
      run = powers;
    } else if (launch.form == softmax_form::logarithms) {
      run.items_to_logarithms(softmax_line<T>(total));
    } else {
      launch.put_log_sum(tile.first_line + line, total);
      continue;
    }
    run.write(place);
  }
}

/// Lines that would leave half of a run empty. A thread takes many, in the least capacity that holds one.
template <class Element, unsigned... Capacities>
__global__ void __launch_bounds__(tile_threads<Element>, gpu_tuning::softmax_resident_tiles)
    short_lines_kernel(const __grid_constant__ softmax_launch<Element> launch) {
  const softmax_tile<Element> tile(launch.tiling, launch.in, blockIdx.x, 0);
  tile.start_load();
  tile.prefetch(launch.tiling.prefetch_items);
  tile.finish_load();
  (void)((launch.tiling.steps <= Capacities && (finish_short_lines<Capacities>(launch, tile), true)) || ...);
  if (launch.form != softmax_form::log_sum) tile.store(launch.out);
}

}  // namespace upsweep::detail

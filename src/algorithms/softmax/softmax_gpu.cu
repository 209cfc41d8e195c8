// Chooses the tiles and the kernels of a softmax. A line is read once if a thread, a block or a cluster can
// hold it, and otherwise twice. logsumexp always reads once.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "algorithms/softmax/softmax_columns.cuh"
#include "algorithms/softmax/softmax_kernels.cuh"
#include "upsweep/detail/core/layout.hpp"

namespace upsweep::detail {
namespace {

template <class Element>
class softmax_launcher {
 public:
  softmax_launcher(const gpu_call& call, const softmax_plan& job)
      : call_(call), job_(job), shape_(job.shape), device_(current_gpu(call.function)) {}

  void run() const {
    const bool is_direct = job_.form == softmax_form::log_sum && can_load_columns();
    if (shape_.length <= longest_short_line && !is_direct) return run_short_lines();
    const std::int64_t runs = divide_up(shape_.length, softmax_run);
    const unsigned columns = columns_for(threads / runs);
    if (job_.form != softmax_form::log_sum) {
      if (const auto tiling = on_chip(runs, columns)) return normalize(*tiling, nullptr);
    }
    run_in_passes(runs, columns);
  }

 private:
  using node = node_of<Element>;
  static constexpr unsigned threads = tile_threads<Element>;
  static constexpr unsigned most_threads = most_tile_threads<Element>;
  static constexpr unsigned static_bytes = 1024;  // of shared memory, at most
  static constexpr unsigned vector = vector_items<Element>;

  void run_short_lines() const {
    const auto steps = static_cast<unsigned>(std::max<std::int64_t>(shape_.length, 1));
    const unsigned lines =
        std::max<unsigned>(gpu_tuning::short_softmax_bytes / sizeof(Element) / steps / threads, 1) * threads;
    const unsigned columns = columns_for(lines);
    const softmax_tiling tiling = cut(slabs_for(lines, columns), steps, columns, 1);
    if constexpr (std::is_same_v<Element, double>) {
      start(short_lines_kernel<Element, 4, 8, longest_short_line>, tiling, {spans_of(tiling), threads}, 0,
            nullptr);
    } else {
      start(short_lines_kernel<Element, 2, 3, 4, 6, 8, 12, longest_short_line>, tiling,
            {spans_of(tiling), threads}, 0, nullptr);
    }
  }

  /// One block if it can hold the lines, or else a cluster of the smallest that can.
  [[nodiscard]] std::optional<softmax_tiling> on_chip(std::int64_t runs, unsigned columns) const {
    const bool has_clusters =
        device_.hopper && built_for_hopper<normalize_kernel<Element, false>>(call_.function, device_);
    for (const unsigned most : {threads, most_threads}) {
      std::optional<softmax_tiling> tiling;
      if (runs * columns <= most_threads) {
        tiling = whole_lines(runs, columns);
      } else if (const unsigned part = std::bit_floor(most / columns);
                 has_clusters && runs <= part * gpu_tuning::most_cluster_blocks) {
        tiling = cut(1, part * softmax_run, columns, static_cast<unsigned>(divide_up(runs, part)));
      }
      if (tiling && tiling->tile_bytes + normalized_nodes(*tiling) * sizeof(node) + static_bytes <=
                        device_.shared_bytes)
        return tiling;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool can_load_columns() const {
    return std::min(shape_.inner, shape_.length) >= gpu_tuning::least_loaded_softmax &&
           shape_.outer * shape_.inner <= INT32_MAX / int{sizeof(Element)};
  }

  [[nodiscard]] column_strips cut_columns(std::int64_t runs) const {
    const std::int64_t lines = shape_.outer * shape_.inner;
    const std::int64_t rounds =
        std::clamp<std::int64_t>(lines * runs / (device_.multiprocessors * gpu_tuning::busy_threads), 1,
                                 gpu_tuning::most_column_rounds);
    const std::int64_t wanted =
        threads /
        std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(divide_up(runs, rounds), threads)));
    const std::int64_t strip_lines = std::min(lines, std::max<std::int64_t>(wanted, warp_size));
    const std::int64_t most_slices = std::min(threads / strip_lines, divide_up(runs, rounds));
    // With 16 runs or more to a span, the nodes stay under 1% of the input.
    const std::int64_t part = std::max(std::bit_floor(static_cast<unsigned>(most_slices * rounds)), 16U);
    const std::int64_t span_runs = runs <= 2 * part ? runs : part;
    return {.inner = divisor(shape_.inner),
            .strips = divisor(divide_up(lines, strip_lines)),
            .strip_lines = divisor(strip_lines),
            .slices = static_cast<unsigned>(divide_up(span_runs, divide_up(span_runs, most_slices))),
            .span_steps = static_cast<unsigned>(span_runs * softmax_run)};
  }

  void run_in_passes(std::int64_t runs, unsigned columns) const {
    const unsigned part = std::bit_floor(threads / columns);
    softmax_tiling tiling =
        runs * columns <= threads ? whole_lines(runs, columns) : cut(1, part * softmax_run, columns, 1);
    tiling = cut(tiling.slabs, tiling.steps, columns, span_tiles_for(tiling));
    const column_strips strips = cut_columns(runs);
    if (can_load_columns()) {
      tiling.tile_bytes = 0;
      tiling.spans = count_of(divide_up(shape_.length, strips.span_steps));
    }

    const std::int64_t lines = shape_.outer * shape_.inner;
    std::optional<gpu_scratch> scratch;
    if (job_.form != softmax_form::log_sum || tiling.spans > 1)
      scratch.emplace(call_.function, call_.policy,
                      static_cast<std::size_t>(tiling.spans * lines) * sizeof(node));
    node* const span_nodes = scratch ? static_cast<node*>(scratch->data()) : nullptr;

    if (can_load_columns()) {
      start(summarize_columns_kernel<Element>, tiling,
            {blocks_for(call_.function, strips.strips, tiling.spans), strips.slices * strips.strip_lines},
            strips.span_steps / softmax_run * strips.strip_lines, span_nodes, strips);
    } else {
      start(summarize_kernel<Element>, tiling, {spans_of(tiling), threads_of(tiling)},
            tiling.span_tiles * threads_of(tiling), span_nodes);
    }
    if (tiling.spans > 1) {
      const unsigned block_lines = std::clamp(4 * threads / tiling.spans, 1U, threads);
      launch(call_.function, call_.policy, merge_spans_kernel<Element>,
             {static_cast<unsigned>(divide_up(lines, block_lines)), threads}, 0, false,
             arguments(tiling, span_nodes), divisor(block_lines));
    }
    if (job_.form != softmax_form::log_sum) {
      // Stretches may end within a sector of memory, which is slow to write, so this pass takes the longest.
      const unsigned wide = columns_for(threads);
      normalize(cut(1, std::bit_floor(threads / wide) * softmax_run, wide, 1), span_nodes);
    }
  }

  void normalize(const softmax_tiling& tiling, node* totals) const {
    grid_shape grid(blocks_for(call_.function, spans_of(tiling), tiling.span_tiles), threads_of(tiling));
    grid.cluster_blocks = tiling.span_tiles;
    start(job_.form == softmax_form::logarithms ? normalize_kernel<Element, true>
                                                : normalize_kernel<Element, false>,
          tiling, grid, normalized_nodes(tiling), totals, divisor(tiling.span_tiles));
  }

  /// Long spans share the cost of their merges, but there must be enough to fill the GPU several times. With
  /// 1024 steps or more, their nodes stay under 1% of the input.
  [[nodiscard]] unsigned span_tiles_for(const softmax_tiling& single) const {
    const unsigned wave = device_.multiprocessors * gpu_tuning::softmax_resident_tiles;
    const unsigned wanted = std::max(std::bit_floor(spans_of(single) / (4 * wave)), 1023 / single.steps + 1);
    return std::min({wanted, gpu_tuning::most_summed_tiles, unsigned{single.spans}});
  }

  /// The columns of a tile that has room for so many whole lines. It has a line of the cache even if it must
  /// then cut its lines, and the last tile across is not left nearly empty.
  [[nodiscard]] unsigned columns_for(std::int64_t lines) const {
    if (shape_.inner <= std::max<std::int64_t>(lines, threads / 4))
      return static_cast<unsigned>(shape_.inner);
    const bool has_room = shape_.length <= gpu_tuning::longest_wide_softmax;
    const std::int64_t least = has_room ? threads / 4 : gpu_tuning::row_bytes / sizeof(Element);
    const std::int64_t tiles = divide_up(shape_.inner, std::max(lines / least * least, least));
    return static_cast<unsigned>(divide_up(divide_up(shape_.inner, tiles), vector) * vector);
  }

  [[nodiscard]] unsigned slabs_for(std::int64_t lines, unsigned columns) const {
    return columns == shape_.inner
               ? static_cast<unsigned>(std::clamp<std::int64_t>(lines / columns, 1, shape_.outer))
               : 1;
  }

  [[nodiscard]] softmax_tiling whole_lines(std::int64_t runs, unsigned columns) const {
    return cut(slabs_for(threads / runs, columns), static_cast<unsigned>(shape_.length), columns, 1);
  }

  [[nodiscard]] softmax_tiling cut(unsigned slabs, unsigned steps, unsigned columns,
                                   unsigned span_tiles) const {
    // A stretch keeps its distance from a vector's boundary, and has room for all that it touches.
    const auto skew = static_cast<unsigned>(shape_.inner % vector);
    const bool is_aligned =
        skew == 0 && reinterpret_cast<std::uintptr_t>(job_.in.data) % gpu_tuning::vector_bytes == 0;
    const unsigned pitch = columns == shape_.inner || is_aligned ? columns : columns + vector + skew;
    const auto slots = [=](unsigned count) {
      const unsigned alike = skew == 0 ? 1 : vector;
      return stretch_slots{divisor(std::max(count, 1U)),
                           std::max(threads / std::max(count, 1U) / alike, 1U) * alike};
    };
    const unsigned tile_vectors = slabs * steps * pitch / vector + 2;
    return {
        .shape = shape_,
        .size = job_.in.size,
        .slabs = slabs,
        .steps = steps,
        .columns = divisor(columns),
        .runs = divisor(divide_up(steps, softmax_run)),
        .lines = divisor(slabs * columns),
        .pitch = pitch,
        .stretch_vectors = slots(columns / vector + (is_aligned ? 0 : 1)),
        .loose_items = slots(2 * vector),
        .tile_bytes = tile_vectors * gpu_tuning::vector_bytes,
        .span_tiles = span_tiles,
        .spans = count_of(divide_up(std::max<std::int64_t>(shape_.length, 1), steps * span_tiles)),
        .column_tiles = count_of(divide_up(shape_.inner, columns)),
        .prefetch_items = columns == shape_.inner ? int{gpu_tuning::prefetch_bytes / sizeof(Element)} : 0};
  }

  [[nodiscard]] divisor count_of(std::int64_t tiles) const {
    return divisor(blocks_for(call_.function, static_cast<std::uint64_t>(tiles), 1));
  }

  [[nodiscard]] unsigned spans_of(const softmax_tiling& tiling) const {
    return blocks_for(call_.function, static_cast<std::uint64_t>(divide_up(shape_.outer, tiling.slabs)),
                      std::uint64_t{tiling.spans} * tiling.column_tiles);
  }

  static unsigned threads_of(const softmax_tiling& tiling) {
    return static_cast<unsigned>(divide_up(tiling.runs * tiling.lines, warp_size)) * warp_size;
  }

  /// One for each thread, and then those from the cluster.
  static unsigned normalized_nodes(const softmax_tiling& tiling) {
    return threads_of(tiling) + (tiling.span_tiles > 1 ? tiling.span_tiles * tiling.lines : 0);
  }

  [[nodiscard]] softmax_launch<Element> arguments(const softmax_tiling& tiling, node* span_nodes) const {
    return {tiling,    job_.in.as<Element>(),         job_.out.as<Element>(),
            job_.form, job_.out.type != job_.in.type, span_nodes};
  }

  void start(auto kernel, const softmax_tiling& tiling, grid_shape grid, unsigned block_nodes,
             node* span_nodes, auto... others) const {
    launch(call_.function, call_.policy, kernel, grid, tiling.tile_bytes + block_nodes * sizeof(node), false,
           arguments(tiling, span_nodes), others...);
  }

  const gpu_call& call_;
  const softmax_plan& job_;
  dense_axis shape_;
  gpu_device device_;
};

}  // namespace

void perform(const gpu_call& call, const softmax_plan& job) {
  element_types::visit(job.in.type, [&]<class Element>(std::type_identity<Element>) {
    if constexpr (real_number<Element> && !std::is_integral_v<Element>)
      softmax_launcher<Element>(call, job).run();
  });
}

}  // namespace upsweep::detail

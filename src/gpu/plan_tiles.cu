// Chooses the shape of a tile of lines.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "upsweep/detail/cuda/launch_marking.cuh"
#include "upsweep/error.hpp"

namespace upsweep::detail {
namespace {

constexpr unsigned threads = gpu_tuning::block_threads;

/// The size of the fewest equal parts of `count` that have at most `most` each.
unsigned even_share(std::int64_t count, std::int64_t most) {
  return static_cast<unsigned>(divide_up(count, divide_up(count, most)));
}

/// A power of two: what fits, or fewer if that gives every multiprocessor some work.
unsigned cell_budget(const line_layout& layout, const gpu_device& device, std::size_t value_bytes) {
  const unsigned room = std::min(gpu_tuning::tile_bytes, device.shared_bytes / gpu_tuning::resident_tiles);
  const auto fit = static_cast<unsigned>(std::bit_floor(room / (cell_size * value_bytes)));
  const unsigned most =
      std::clamp(value_bytes > 128 ? fit / 2 : fit, 2U, gpu_tuning::most_cells(value_bytes));
  const auto cells = static_cast<std::uint64_t>(
      divide_up(layout.line_count() * std::max<std::int64_t>(layout.steps.extent, 1), cell_size));
  if (cells <= most) return most;
  const std::uint64_t share = std::bit_floor(cells / (2 * device.multiprocessors));
  return static_cast<unsigned>(
      std::min<std::uint64_t>(most, std::max<std::uint64_t>(share, gpu_tuning::least_cells)));
}

/// Sets the columns, lines and cells.
void shape_tile(tile_grid& grid, unsigned budget, std::size_t value_bytes, bool is_segmented) {
  const line_layout& layout = grid.layout;
  const std::int64_t length = std::max<std::int64_t>(layout.steps.extent, 1);
  const std::int64_t line_cells = divide_up(length, cell_size);
  const auto row_items = static_cast<unsigned>(
      std::clamp<std::size_t>(gpu_tuning::row_bytes / std::max<std::size_t>(value_bytes, 4), 1, budget / 2));
  // Not even shares: writes that end within a sector of memory are slow.
  grid.columns = static_cast<unsigned>(std::min<std::int64_t>(layout.columns.extent, row_items));
  if (is_segmented || line_cells > budget / grid.columns) {
    grid.lines = 1;
    grid.cells = divisor(std::bit_floor(budget / grid.columns));
    return;
  }
  // Whole lines. Room to spare goes first to longer runs of memory.
  const std::int64_t most_columns = budget / line_cells / row_items * row_items;
  if (most_columns > row_items)
    grid.columns = static_cast<unsigned>(std::min(layout.columns.extent, most_columns));
  grid.lines = even_share(layout.lines.extent, budget / grid.columns * cell_size / length);
  grid.cells = divisor(divide_up(grid.lines * length, cell_size));
  grid.period = divisor(length);
}

thread_map map_threads(const tile_grid& grid, offset_pair places::* side, bool by_lines) {
  const line_layout& layout = grid.layout;
  const std::int64_t column_stride = std::abs((layout.columns.stride.*side).first);
  const auto is_nearer = [&](std::int64_t stride) { return stride != 0 && std::abs(stride) < column_stride; };
  const dimension& along = by_lines ? layout.lines : layout.steps;
  if (along.extent <= 1 || !is_nearer((along.stride.*side).first)) {
    const unsigned across = std::min(grid.columns, threads);
    const unsigned most = threads / across;
    return {divisor(across), divisor(most < cell_size ? most : most - most % cell_size), true};
  }
  const unsigned across = std::bit_floor(std::min(grid.columns, gpu_tuning::block_warps));
  return {divisor(across), divisor(threads / across), false};
}

void plan_prefetch(tile_grid& grid, std::size_t value_bytes) {
  const line_layout& layout = grid.layout;
  const std::int64_t row = layout.columns.extent;
  const std::int64_t step = layout.steps.stride.in.first;
  const bool is_dense = layout.outer_count == 1 && (row == 1 || layout.columns.stride.in.first == 1) &&
                        std::abs(step) == row &&
                        (layout.lines.extent == 1 ||
                         (!grid.looks_back() && layout.lines.stride.in.first == step * layout.steps.extent));
  grid.items = layout.line_count() * layout.steps.extent;
  if (!is_dense || grid.items == 0 || layout.origin.in.first != (step < 0 ? grid.items - row : 0)) return;
  const std::int64_t stripe =
      std::min<std::int64_t>(grid.lines * layout.steps.extent, grid.cells * cell_size) * row;
  const auto stripe_bytes = static_cast<std::size_t>(stripe) * value_bytes;
  if (stripe_bytes > gpu_tuning::prefetch_bytes / 2) return;
  grid.prefetch_tiles = static_cast<unsigned>(gpu_tuning::prefetch_bytes / stripe_bytes) * grid.column_tiles;
  grid.share = static_cast<int>(stripe / std::int64_t{grid.column_tiles} * (step < 0 ? -1 : 1));
}

}  // namespace

tile_grid plan_tiles(const line_job& job, const gpu_device& device, std::size_t value_bytes) {
  tile_grid grid{};
  if (job.layout.line_count() == 0) return grid;
  const std::int64_t length = job.layout.steps.extent;
  const bool is_stubby =
      length < gpu_tuning::least_column_steps && job.layout.columns.extent > job.layout.lines.extent;
  grid.layout = is_stubby && !job.is_segmented() ? without_columns(job.layout) : job.layout;
  const line_layout& layout = grid.layout;

  shape_tile(grid, cell_budget(layout, device, value_bytes), value_bytes, job.is_segmented());
  grid.overhang = job.is_segmented() ? cell_size - 1 : 0;
  grid.pitch = (1 + grid.cells * cell_slots + grid.overhang) | 1;  // odd, for the banks

  const std::int64_t column_tiles = divide_up(layout.columns.extent, grid.columns);
  const std::int64_t line_tiles = divide_up(layout.lines.extent, grid.lines);
  const std::int64_t abreast = column_tiles * line_tiles * layout.outer_count;
  const std::int64_t along =
      divide_up(std::max<std::int64_t>(length, 1), std::int64_t{grid.cells} * cell_size);
  grid.tiles =
      blocks_for(job.function, static_cast<std::uint64_t>(abreast), static_cast<std::uint64_t>(along));
  grid.column_tiles = divisor(column_tiles);
  grid.line_tiles = divisor(line_tiles);
  grid.abreast = divisor(abreast);

  grid.cell_bits = static_cast<unsigned>(std::countr_zero(unsigned{grid.cells}));
  if (grid.looks_back()) {
    // A tile that is aligned in its line has no smaller blocks before it.
    grid.lowest_level = job.is_segmented() ? 0 : grid.cell_bits;
    grid.levels = static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(length - 1) / cell_size)) -
                  grid.lowest_level;
    grid.posts = grid.cell_bits - grid.lowest_level + 1;
  }

  for (std::int64_t head = 0; head < 32; head += std::max<std::int64_t>(length, 1)) grid.comb |= 1U << head;
  if (device.hopper) plan_prefetch(grid, value_bytes);
  grid.reading = map_threads(grid, &places::in, false);
  grid.writing = map_threads(grid, &places::out, job.what == emit::total || length == 0);
  const auto tree_bytes = static_cast<std::int64_t>(grid.columns * (grid.pitch + grid.levels) * value_bytes);
  grid.shared_bytes = 4 * static_cast<unsigned>(divide_up(tree_bytes, 4) + grid.cells);
  return grid;
}

}  // namespace upsweep::detail

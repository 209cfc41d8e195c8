// Chooses the box of the axis kernel's tiles, and lays out their shared memory.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <utility>

#include "gpu/axis/tile_layout.hpp"
#include "upsweep/detail/cuda/gpu_tuning.cuh"

namespace upsweep::detail::axis_planning {
namespace {

constexpr std::int64_t vector = gpu_tuning::vector_bytes;
constexpr std::int64_t sector = gpu_tuning::sector_bytes;

std::int64_t round_up(std::int64_t count, std::int64_t multiple) {
  return divide_up(count, multiple) * multiple;
}

/// Widens a box until it has `count` items that are neighbours in the array.
void cover_run(box& extents, const box& shape, const strided_array& array, std::int64_t count) {
  for (const unsigned d : array.order()) {
    if (array.strides[d] == 0) continue;
    extents[d] = std::max(extents[d], std::min(shape[d], count));
    count = divide_up(count, shape[d]);
  }
}

/// The size of the fewest parts of `count` with at most `most` each. It is round, so that the tiles of an
/// aligned array are aligned too.
std::int64_t even_share(std::int64_t count, std::int64_t most) {
  const auto grain = static_cast<std::int64_t>(std::bit_floor(std::clamp(narrow(most) / 4, 1U, 32U)));
  return round_up(divide_up(count, divide_up(count, most / grain * grain)), grain);
}

/// A box of about `items` items, whose runs have `run_items` where the arrays allow it. Nothing if that would
/// leave too few steps.
std::optional<box> choose_box(const strided_job& job, std::int64_t items, std::int64_t run_items,
                              const gpu_tuning::axis_tile& tuning) {
  const box& shape = job.shape;
  const std::int64_t most_items = std::min<std::int64_t>(items + items / 2, most_tile_items);
  box extents{1, 1, 1, 1};
  cover_run(extents, shape, job.input, std::max(run_items, sector / job.input.item_bytes));
  cover_run(extents, shape, job.output, job.scans ? run_items : divide_up(run_items, shape[along]));

  const std::int64_t most_steps = most_items / lines_in(extents);
  extents[along] = shape[along] <= most_steps ? shape[along] : std::bit_floor(narrow(most_steps));
  if (extents[along] < (shape[along] <= tuning.whole_steps ? shape[along] : tuning.least_steps))
    return std::nullopt;

  // Room to spare goes to the nearest dimensions. At most two end in a smaller tile, so eight shapes are
  // enough.
  unsigned ragged = 0;
  for (const unsigned d : job.input.order()) {
    if (d == along) continue;
    const std::int64_t others = items_in(extents) / extents[d];
    const std::int64_t share = std::clamp((items + others / 2) / others, extents[d], most_items / others);
    extents[d] = shape[d] <= most_items / others ? shape[d] : ragged < 2 ? even_share(shape[d], share) : 1;
    if (shape[d] % extents[d] != 0) ++ragged;
  }
  return extents;
}

/// A run may span gaps of up to `most_gap` bytes. Nothing if the runs are shorter than a vector.
std::optional<staging> stage(const strided_array& array, const box& extents, std::int64_t most_gap) {
  staging staged{.run_bytes = array.item_bytes, .buffer_bytes = array.item_bytes};
  unsigned count = 0;
  for (const unsigned d : array.order()) {
    if (extents[d] == 1) continue;
    const std::int64_t stride = std::abs(array.strides[d]);
    if (count == 0 && stride <= staged.run_bytes + most_gap) {
      staged.strides[d] = stride;
      staged.run_bytes += (extents[d] - 1) * stride;
    } else {
      if (staged.run_bytes < vector) return std::nullopt;
      const std::int64_t least = staged.buffer_bytes + vector - 1;  // two runs must not share a vector
      staged.strides[d] = least + ((stride - least) & (vector - 1));
      unsigned& last = staged.run_dimensions.at(count++) = d;
      if (extents[staged.run_dimensions[0]] < extents[d]) std::swap(staged.run_dimensions[0], last);
    }
    staged.buffer_bytes += (extents[d] - 1) * staged.strides[d];
  }
  staged.buffer_bytes = round_up(staged.buffer_bytes + vector - 1, vector);
  return staged;
}

/// Whether each result may take its item's place in shared memory.
bool are_congruent(const strided_array& input, const strided_array& output) {
  const auto misalignment = [](const std::byte* address) {
    return reinterpret_cast<std::uintptr_t>(address) % vector;
  };
  return input.item_bytes == output.item_bytes && input.strides == output.strides &&
         misalignment(input.origin) == misalignment(output.origin);
}

/// Results that need a buffer of their own pass through it in slices, if that cuts no run short. Otherwise
/// 64-bit sums of bytes would leave room for few items, while a tile waits for as long as ever.
box choose_slice(const strided_job& job, box extents) {
  for (unsigned d = 0; d < line_rank; ++d) {
    for (const strided_array* array : {&job.input, &job.output}) {
      if (extents[d] != 1 && array->strides[d] >= std::abs(array->strides[along])) return extents;
    }
  }
  const std::int64_t fit = gpu_tuning::axis_slice_bytes * 3 / 2 / (lines_in(extents) * job.output.item_bytes);
  extents[along] = std::min<std::int64_t>(extents[along], std::max(std::bit_floor(narrow(fit)), chunk_size));
  return extents;
}

std::optional<tile_layout> lay_out(const strided_job& job, const box& extents, const axis_sizes& sizes,
                                   bool walks) {
  const bool shares_buffer = job.scans && are_congruent(job.input, job.output);
  const box slice = job.scans && !shares_buffer && !sizes.scans_twice ? choose_slice(job, extents) : extents;
  const auto input = stage(job.input, extents, shares_buffer || sizes.scans_twice ? 0 : sector);
  const auto output = job.scans ? stage(job.output, slice, 0) : staging{};
  if (!input || !output || (!job.scans && job.output.span(extents) / job.output.item_bytes > UINT32_MAX))
    return std::nullopt;

  tile_layout tile{.extents = extents, .slice = slice, .input = *input, .output = *output};
  const auto reserve = [&](std::int64_t bytes) {
    return std::exchange(tile.bytes, tile.bytes + round_up(bytes, vector));
  };
  reserve(input->buffer_bytes);
  if (!shares_buffer) tile.output_offset = reserve(output->buffer_bytes);

  std::int64_t nodes = 0;
  for (std::int64_t count = extents[along] / chunk_size; count != 0; count /= chunk_size)
    nodes += count * lines_in(extents);
  tile.chunk_totals = reserve(nodes * sizes.part);
  tile.chunk_prefixes =
      job.scans && sizes.node != sizes.part ? reserve(nodes * sizes.node) : tile.chunk_totals;

  if (job.shape[along] > extents[along]) {
    // A walk keeps the whole frontier. In a look-back, a thread gathers one group of one line at a time.
    const auto tiles = static_cast<std::uint64_t>(divide_up(job.shape[along], extents[along]));
    const auto levels = static_cast<std::int64_t>(std::bit_width(tiles));
    const std::int64_t groups = std::clamp<std::int64_t>(gpu_tuning::block_threads / lines_in(extents), 1,
                                                         divide_up(levels, group_bits));
    tile.walks = walks;
    tile.frontier_levels = walks ? levels : groups * group_bits;
    // Each line also has the prefixes before and after the tile.
    tile.frontier = reserve((tile.frontier_levels + 2) * lines_in(extents) * sizes.node);
  }
  if (sizes.scans_twice) tile.kept_totals = reserve(lines_in(extents) * sizes.node);
  return tile;
}

/// The largest tile that fits, with the longest runs that leave it enough steps.
std::optional<tile_layout> fit_tile(const strided_job& job, const gpu_device& device, const axis_sizes& sizes,
                                    const gpu_tuning::axis_tile& tuning, bool walks) {
  const std::int64_t most_bytes = std::min(tuning.most_bytes, device.shared_bytes / 2);
  const std::int64_t fit = std::min<std::int64_t>(tuning.bytes / sizes.item, most_tile_items);

  // A smaller tile, if that gives every multiprocessor some work.
  std::int64_t items = std::clamp(items_in(job.shape) / (2 * device.multiprocessors), fit / 4, fit);
  std::int64_t run_items = std::min(tuning.run_bytes / sizes.item, tuning.run_node_bytes / sizes.node);
  while (run_items * std::max(sizes.item, sizes.result) >= vector) {
    const std::optional<box> extents = choose_box(job, items, run_items, tuning);
    if (!extents) {
      run_items = run_items * 3 / 4;
      continue;
    }
    const std::optional<tile_layout> tile = lay_out(job, *extents, sizes, walks);
    if (!tile || tile->bytes <= most_bytes) return tile;
    items = std::min(items * 7 / 8, items_in(*extents) * (most_bytes * 7 / 8) / tile->bytes);
  }
  return std::nullopt;
}

const gpu_tuning::axis_tile& choose_tuning(const strided_job& job, const axis_sizes& sizes) {
  if (!job.scans) return gpu_tuning::axis_reduce_tile;
  if (job.input.nearest() != job.output.nearest()) return gpu_tuning::axis_large_scan_tile;
  if (job.shape[along] < 2 * chunk_size) return gpu_tuning::axis_short_scan_tile;
  if (sizes.scans_twice) return gpu_tuning::axis_cdf_tile;
  const std::int64_t step = std::abs(job.output.strides[along]);
  const bool splits_sectors = step > gpu_tuning::axis_scan_tile.run_bytes && step % sector != 0;
  return splits_sectors && sizes.item >= 4 ? gpu_tuning::axis_large_scan_tile : gpu_tuning::axis_scan_tile;
}

std::int64_t walking_blocks(const strided_job& job, const tile_layout& tile) {
  return lines_in(count_tiles(job.shape, tile.extents));
}

/// Blocks that walk live long, so a last wave of too few to keep memory busy must be a small part of the
/// work. A scan waits more for memory that it writes, and only narrow items gain from the longer runs.
bool is_worth_walking(const strided_job& job, const gpu_device& device, const tile_layout& tile) {
  const std::int64_t resident =
      std::min<std::int64_t>(gpu_tuning::resident_tiles, device.shared_bytes / (tile.bytes + 1024));
  const std::int64_t wave = resident * device.multiprocessors;
  const std::int64_t blocks = walking_blocks(job, tile);
  const std::int64_t busy = wave * gpu_tuning::axis_busy_percent(job.input.item_bytes) / 100;
  if (100 * (busy - ((blocks - 1) % wave + 1)) > gpu_tuning::axis_idle_percent * blocks) return false;
  const bool takes_whole_rows = tile.input.is_one_run() && lines_in(tile.extents) > 1;
  const bool is_short = job.shape[along] <= gpu_tuning::axis_most_scan_walk * tile.extents[along];
  return !job.scans || (job.input.item_bytes <= 2 && (is_short || takes_whole_rows));
}

}  // namespace

std::optional<tile_layout> choose_tile(const strided_job& job, const gpu_device& device,
                                       const axis_sizes& sizes) {
  const std::optional<tile_layout> plain = fit_tile(job, device, sizes, choose_tuning(job, sizes), false);
  if (sizes.scans_twice || lines_in(job.shape) < device.multiprocessors) return plain;

  // A transposing box may be wide in two dimensions besides the axis, and have room for hardly any steps.
  if (job.scans && (!plain || plain->output.run_bytes < gpu_tuning::axis_least_run_bytes)) {
    const auto tile = fit_tile(job, device, sizes, gpu_tuning::axis_transposing_walk_tile, true);
    return tile && 2 * walking_blocks(job, *tile) >= device.multiprocessors ? tile : plain;
  }
  gpu_tuning::axis_tile walk = gpu_tuning::axis_walk_tile;
  const std::int64_t tiles = items_in(job.shape) * sizes.item / walk.bytes;
  if (job.shape[along] <= walk.whole_steps || tiles < gpu_tuning::resident_tiles * device.multiprocessors)
    return plain;
  for (; walk.run_bytes >= gpu_tuning::axis_least_walk_bytes; walk.run_bytes = walk.run_bytes * 7 / 8) {
    const std::optional<tile_layout> tile = fit_tile(job, device, sizes, walk, true);
    if (!tile || !tile->walks) break;
    if (is_worth_walking(job, device, *tile)) return tile;
  }
  return plain;
}

}  // namespace upsweep::detail::axis_planning

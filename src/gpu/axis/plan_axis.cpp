// Chooses the box of the axis kernel's tiles, and lays out their shared memory.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <type_traits>
#include <utility>

#include "gpu/axis/axis_plan.hpp"
#include "upsweep/detail/cuda/gpu_tuning.cuh"

namespace upsweep::detail {
namespace {

constexpr std::int64_t vector = gpu_tuning::vector_bytes;
constexpr std::int64_t sector = gpu_tuning::sector_bytes;

/// A number for each dimension of a box.
using box = std::array<std::int64_t, box_rank>;

std::int64_t round_up(std::int64_t count, std::int64_t multiple) { return divide_up(count, multiple) * multiple; }
std::int64_t lines_in(const box& extents) { return extents[0] * extents[1] * extents[2]; }
std::int64_t items_in(const box& extents) { return lines_in(extents) * extents[along]; }
unsigned narrow(std::int64_t count) { return static_cast<unsigned>(count); }

/// The input or the output, as the job has it.
struct strided_array {
  /// The dimensions, the nearest in memory first.
  [[nodiscard]] std::array<unsigned, box_rank> order() const {
    std::array<unsigned, box_rank> sorted{0, 1, 2, 3};
    std::ranges::sort(sorted, {}, [&](unsigned d) { return std::abs(strides[d]); });
    return sorted;
  }

  /// The nearest dimension that is more than an item long.
  [[nodiscard]] unsigned nearest() const {
    for (const unsigned d : order()) {
      if (strides[d] != 0) return d;
    }
    return along;
  }

  /// From the lowest byte of a box to the end of its highest item.
  [[nodiscard]] std::int64_t span(const box& extents) const {
    std::int64_t bytes = item_bytes;
    for (unsigned d = 0; d < box_rank; ++d) bytes += (extents[d] - 1) * std::abs(strides[d]);
    return bytes;
  }

  std::byte* origin;
  std::int64_t item_bytes;
  box strides{};  // in bytes; zero for an extent of 1
};

struct strided_job {
  bool scans;
  box shape;
  strided_array input;
  strided_array output;
};

std::optional<strided_job> describe(const line_job& job, const builtin_operands& operands,
                                    const axis_sizes& sizes) {
  const line_layout& layout = job.layout;
  if (job.is_segmented() || job.leads_with_init || layout.line_count() == 0 || layout.steps.extent == 0 ||
      layout.outer_rank > 2)
    return std::nullopt;
  std::array dimensions{layout.columns, layout.lines, layout.outer[0], layout.outer[1]};
  places origin = layout.origin;
  for (auto& [extent, stride] : dimensions) {  // lines may be taken in any order, so forwards
    if (stride.in.first >= 0) continue;
    origin = origin + stride * (extent - 1);
    stride = stride * -1;
  }
  // Neighbouring lanes take neighbouring lines. A reduction of short ones writes so much that its output decides.
  const bool follows_output = job.what == emit::total && layout.steps.extent < 2 * chunk_size;
  std::ranges::sort(dimensions, {}, [&](const dimension& one) {
    return one.extent == 1 ? INT64_MAX : follows_output ? one.stride.out.first : one.stride.in.first;
  });
  if (dimensions[along].extent != 1) return std::nullopt;
  dimensions[along] = layout.steps;

  const auto array = [](const void* data, std::int64_t first, std::int64_t item_bytes) {
    return strided_array{static_cast<std::byte*>(const_cast<void*>(data)) + first * item_bytes, item_bytes};
  };
  strided_job found{job.what != emit::total,
                    {1, 1, 1, 1},
                    array(operands.input.data, origin.in.first, sizes.item),
                    array(operands.output.data, origin.out.first, sizes.result)};
  const bool has_two_outputs = operands.second_output.data != nullptr;
  if (has_two_outputs && !(origin.out == offset_pair{})) return std::nullopt;
  for (unsigned d = 0; d < box_rank; ++d) {
    const auto& [extent, stride] = dimensions[d];
    if (extent == 1) continue;
    if (d == along ? stride.in.first == 0 : stride.in.first <= 0 || stride.out.first <= 0) return std::nullopt;
    if (has_two_outputs && stride.out.first != stride.out.second) return std::nullopt;
    found.shape[d] = extent;
    found.input.strides[d] = stride.in.first * sizes.item;
    found.output.strides[d] = stride.out.first * sizes.result;
  }
  return found;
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
  if (extents[along] < (shape[along] <= tuning.whole_steps ? shape[along] : tuning.least_steps)) return std::nullopt;

  // Room to spare goes to the nearest dimensions. At most two end in a smaller tile, so eight shapes are enough.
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

/// Where a box of an array lies in shared memory.
struct staging {
  [[nodiscard]] bool is_one_run() const { return run_dimensions[0] == box_rank; }

  /// The dimensions that count the runs, and then box_rank. The longest is first, as its loop is the innermost.
  std::array<unsigned, run_rank> run_dimensions{box_rank, box_rank, box_rank};
  box strides{};  // never negative
  std::int64_t run_bytes;
  std::int64_t buffer_bytes;
};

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

/// A box, with the places of all its parts in shared memory.
struct tile_layout {
  box extents;
  box slice;  // what a scan writes at a time
  staging input;
  staging output;
  std::int64_t output_offset = 0;
  std::int64_t chunk_totals = 0;
  std::int64_t chunk_prefixes = 0;
  std::int64_t frontier = 0;
  std::int64_t frontier_levels = 0;
  std::int64_t kept_totals = 0;
  std::int64_t bytes = 0;
  bool walks = false;
};

/// Results that need a buffer of their own pass through it in slices, if that cuts no run short. Otherwise
/// 64-bit sums of bytes would leave room for few items, while a tile waits for as long as ever.
box choose_slice(const strided_job& job, box extents) {
  for (unsigned d = 0; d < line_rank; ++d) {
    for (const strided_array* array : {&job.input, &job.output}) {
      if (extents[d] != 1 && array->strides[d] > std::abs(array->strides[along])) return extents;
    }
  }
  const std::int64_t fit = gpu_tuning::axis_slice_bytes * 3 / 2 / (lines_in(extents) * job.output.item_bytes);
  extents[along] = std::min<std::int64_t>(extents[along], std::max(std::bit_floor(narrow(fit)), chunk_size));
  return extents;
}

std::optional<tile_layout> lay_out(const strided_job& job, const box& extents, const axis_sizes& sizes, bool walks) {
  const bool shares_buffer = job.scans && are_congruent(job.input, job.output);
  if (sizes.scans_twice && !shares_buffer) return std::nullopt;
  const box slice = job.scans && !shares_buffer ? choose_slice(job, extents) : extents;
  const auto input = stage(job.input, extents, shares_buffer ? 0 : sector);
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
  tile.chunk_prefixes = job.scans && sizes.node != sizes.part ? reserve(nodes * sizes.node) : tile.chunk_totals;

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

box count_tiles(const box& shape, const box& extents) {
  box tiles{};
  for (unsigned d = 0; d < box_rank; ++d) tiles[d] = divide_up(shape[d], extents[d]);
  return tiles;
}

std::int64_t walking_blocks(const strided_job& job, const tile_layout& tile) {
  return lines_in(count_tiles(job.shape, tile.extents));
}

/// Blocks that walk live long, so a last wave of too few to keep memory busy must be a small part of the work.
/// A scan waits more for memory that it writes, and only narrow items gain from the longer runs.
bool is_worth_walking(const strided_job& job, const gpu_device& device, const tile_layout& tile) {
  const std::int64_t resident = std::min<std::int64_t>(gpu_tuning::resident_tiles,
                                                       device.shared_bytes / (tile.bytes + 1024));
  const std::int64_t wave = resident * device.multiprocessors;
  const std::int64_t blocks = walking_blocks(job, tile);
  const std::int64_t busy = wave * gpu_tuning::axis_busy_percent(job.input.item_bytes) / 100;
  if (100 * (busy - ((blocks - 1) % wave + 1)) > gpu_tuning::axis_idle_percent * blocks) return false;
  const bool takes_whole_rows = tile.input.is_one_run() && lines_in(tile.extents) > 1;
  const bool is_short = job.shape[along] <= gpu_tuning::axis_most_scan_walk * tile.extents[along];
  return !job.scans || (job.input.item_bytes <= 2 && (is_short || takes_whole_rows));
}

/// Whole lines where their runs are long. Otherwise a walk, with the longest runs that leave enough blocks for
/// it, and failing that a look-back.
std::optional<tile_layout> choose_tile(const strided_job& job, const gpu_device& device, const axis_sizes& sizes) {
  const std::optional<tile_layout> plain = fit_tile(job, device, sizes, choose_tuning(job, sizes), false);
  if (sizes.scans_twice || lines_in(job.shape) < device.multiprocessors) return plain;

  // A transposing box may be wide in two dimensions besides the axis, and have room for hardly any steps.
  if (job.scans && (!plain || plain->output.run_bytes < gpu_tuning::axis_least_run_bytes)) {
    const auto tile = fit_tile(job, device, sizes, gpu_tuning::axis_transposing_walk_tile, true);
    return tile && 2 * walking_blocks(job, *tile) >= device.multiprocessors ? tile : plain;
  }
  gpu_tuning::axis_tile walk = gpu_tuning::axis_walk_tile;
  const std::int64_t tiles = items_in(job.shape) * sizes.item / walk.bytes;
  if (job.shape[along] <= walk.whole_steps || tiles < gpu_tuning::resident_tiles * device.multiprocessors) return plain;
  for (; walk.run_bytes >= gpu_tuning::axis_least_walk_bytes; walk.run_bytes = walk.run_bytes * 7 / 8) {
    const std::optional<tile_layout> tile = fit_tile(job, device, sizes, walk, true);
    if (!tile || !tile->walks) break;
    if (is_worth_walking(job, device, *tile)) return tile;
  }
  return plain;
}

axis_array describe_array(const strided_array& array, const box& extents, const staging& staged) {
  axis_array described{};
  described.origin = array.origin;
  for (unsigned d = 0; d < box_rank; ++d) described.tile_pitch[d] = array.strides[d] * extents[d];
  described.step = array.strides[along];
  described.shared_step = narrow(described.step < 0 ? -staged.strides[along] : staged.strides[along]);
  for (unsigned k = 0; k < run_rank && staged.run_dimensions[k] != box_rank; ++k) {
    described.run_pitch[k] = std::abs(array.strides[staged.run_dimensions[k]]);
    described.shared_run_pitch[k] = narrow(staged.strides[staged.run_dimensions[k]]);
  }
  return described;
}

line_strides strides_of_lines(const box& strides, const box& extents) {
  return {narrow(strides[0]),
          {narrow(strides[1] - extents[0] * strides[0]), narrow(strides[2] - extents[1] * strides[1])}};
}

run_shape shape_runs(const staging& staged, const box& extents, std::int64_t item_bytes) {
  run_shape runs{};
  runs.bytes.fixed = narrow(item_bytes);
  for (unsigned d = 0; d < box_rank; ++d) {
    const auto k = std::ranges::find(staged.run_dimensions, d) - staged.run_dimensions.begin();
    const bool counts_runs = k != run_rank;
    by_steps& size = counts_runs ? runs.counts[k] : runs.bytes;
    const unsigned growth = counts_runs ? 1 : narrow(staged.strides[d]);
    size.fixed += growth * narrow(d == along ? -1 : extents[d] - 1);
    if (d == along) size.each = growth;
  }
  return runs;
}

tile_shape shape_tile(const strided_job& job, const tile_layout& tile, const box& extents) {
  const auto team = [&](std::int64_t size) { return tile_divisor(std::clamp<std::int64_t>(size, 1, gpu_tuning::block_threads));
  };
  tile_shape shape{};
  shape.steps = narrow(extents[along]);
  shape.lines = tile_divisor(lines_in(extents));
  std::int64_t inner = 1;
  for (unsigned d = 0; d < line_rank && job.input.strides[d] < std::abs(job.input.strides[along]); ++d)
    inner *= extents[d];
  shape.inner = tile_divisor(inner);
  for (unsigned d = 0; d < 2; ++d) shape.extents[d] = tile_divisor(extents[d]);
  for (unsigned count = shape.steps / chunk_size, tier = 0; count != 0; count /= chunk_size)
    shape.chunks[tier++] = tile_divisor(count);

  shape.item_strides = strides_of_lines(tile.input.strides, extents);
  shape.item_runs = shape_runs(tile.input, extents, job.input.item_bytes);
  shape.item_runs.vector_team = team(divide_up(shape.item_runs.bytes(shape.steps) + vector - 1, vector));
  if (job.scans) {
    shape.result_strides = strides_of_lines(tile.output.strides, extents);
    run_shape& runs = shape.result_runs = shape_runs(tile.output, extents, job.output.item_bytes);
    const std::int64_t bytes = runs.bytes(narrow(std::min(extents[along], tile.slice[along])));
    runs.vector_team = team(bytes / sector * (sector / vector));
    shape.end_team = team((sector + (runs.bytes.each != 0 ? sector : bytes % sector)) / job.output.item_bytes);
  } else {
    box strides = job.output.strides;
    for (std::int64_t& stride : strides) stride /= job.output.item_bytes;
    shape.result_strides = strides_of_lines(strides, extents);
  }
  return shape;
}

void cut_into_tiles(axis_plan& plan, const char* function, const strided_job& job, const tile_layout& tile) {
  const box tiles = count_tiles(job.shape, tile.extents);
  const unsigned all =
      blocks_for(function, static_cast<std::uint64_t>(lines_in(tiles)), static_cast<std::uint64_t>(tiles[along]));
  plan.abreast = narrow(lines_in(tiles));
  plan.walks = tile.walks;
  plan.blocks = tile.walks ? plan.abreast : all;

  // Each dimension that ends in a smaller tile doubles the shapes.
  std::array<box, std::extent_v<decltype(plan.shapes)>> extents{tile.extents};
  unsigned count = 1;
  for (unsigned d = 0; d < box_rank; ++d) {
    plan.tiles[d] = divisor(tiles[d]);
    if (job.shape[d] % tile.extents[d] == 0) continue;
    plan.last_shape[d] = count;
    for (unsigned i = 0; i < plan.last_shape[d]; ++i, ++count) {
      extents[count] = extents[i];
      extents[count][d] = job.shape[d] % tile.extents[d];
    }
  }
  for (unsigned i = 0; i < count; ++i) plan.shapes[i] = shape_tile(job, tile, extents[i]);
}

}  // namespace

std::optional<axis_plan> plan_axis(const line_job& job, const builtin_operands& operands,
                                   const gpu_device& device, const axis_sizes& sizes) {
  const std::optional<strided_job> strided = describe(job, operands, sizes);
  const std::optional<tile_layout> tile = strided ? choose_tile(*strided, device, sizes) : std::nullopt;
  if (!tile) return std::nullopt;

  axis_plan plan{};
  plan.what = job.what;
  cut_into_tiles(plan, job.function, *strided, *tile);
  plan.slice_steps = narrow(tile->slice[along]);
  plan.frontier_levels = narrow(tile->frontier_levels);
  // Prefetching the many short runs of a strip gains nothing.
  if (device.hopper && strided->scans && plan.looks_back() && tile->input.is_one_run()) {
    const std::int64_t result_bytes = items_in(tile->extents) * sizes.result;
    plan.prefetch_tiles = narrow(static_cast<std::int64_t>(gpu_tuning::prefetch_bytes) / result_bytes);
  }

  plan.input = describe_array(strided->input, tile->extents, tile->input);
  plan.input_begin = plan.input.origin + std::min<std::int64_t>(plan.input.step, 0) * (strided->shape[along] - 1);
  plan.input_end = plan.input_begin + strided->input.span(strided->shape);
  plan.input.has_gaps = plan.input_end - plan.input_begin > items_in(strided->shape) * sizes.item;
  plan.output = describe_array(strided->output, tile->extents, tile->output);
  if (!strided->scans) {
    for (std::int64_t& pitch : plan.output.tile_pitch) pitch /= sizes.result;
  }
  plan.second_output = operands.second_output.data;

  plan.output.shared_offset = narrow(tile->output_offset);
  plan.chunk_totals = narrow(tile->chunk_totals);
  plan.chunk_prefixes = narrow(tile->chunk_prefixes);
  plan.frontier = narrow(tile->frontier);
  plan.kept_totals = narrow(tile->kept_totals);
  plan.shared_bytes = narrow(tile->bytes);
  return plan;
}

}  // namespace upsweep::detail

// From a job over lines to the plan that the axis kernel reads.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <type_traits>

#include "gpu/axis/tile_layout.hpp"
#include "upsweep/detail/cuda/gpu_tuning.cuh"

namespace upsweep::detail {
namespace {

using namespace axis_planning;

constexpr std::int64_t vector = gpu_tuning::vector_bytes;
constexpr std::int64_t sector = gpu_tuning::sector_bytes;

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
  const auto team = [&](std::int64_t size) {
    return tile_divisor(std::clamp<std::int64_t>(size, 1, gpu_tuning::block_threads));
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
    shape.end_team =
        team((sector + (runs.bytes.each != 0 ? sector : bytes % sector)) / job.output.item_bytes);
  } else {
    box strides = job.output.strides;
    for (std::int64_t& stride : strides) stride /= job.output.item_bytes;
    shape.result_strides = strides_of_lines(strides, extents);
  }
  return shape;
}

void cut_into_tiles(axis_plan& plan, const char* function, const strided_job& job, const tile_layout& tile) {
  const box tiles = count_tiles(job.shape, tile.extents);
  const unsigned all = blocks_for(function, static_cast<std::uint64_t>(lines_in(tiles)),
                                  static_cast<std::uint64_t>(tiles[along]));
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

/// Prefetching the many short runs of a strip is slow. So where a few strips make up contiguous rows, each
/// tile prefetches an equal piece of all of those.
void plan_prefetch(axis_plan& plan, const strided_job& job, const tile_layout& tile) {
  const std::int64_t result_bytes = items_in(tile.extents) * job.output.item_bytes;
  const unsigned ahead = narrow(static_cast<std::int64_t>(gpu_tuning::prefetch_bytes) / result_bytes);
  const std::int64_t row_bytes = job.shape[0] * job.input.item_bytes;
  if (tile.input.is_one_run()) {
    plan.prefetch_tiles = ahead;
  } else if (job.input.strides[0] == job.input.item_bytes && job.input.strides[along] == row_bytes &&
             lines_in(tile.extents) == tile.extents[0] && plan.tiles[0] <= ahead) {
    plan.prefetch_tiles = ahead;
    plan.prefetch_piece =
        narrow(tile.extents[along] * row_bytes / std::int64_t{plan.tiles[0]} / vector * vector);
  }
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
  if (device.hopper && strided->scans && plan.looks_back()) plan_prefetch(plan, *strided, *tile);

  plan.input = describe_array(strided->input, tile->extents, tile->input);
  plan.input_begin =
      plan.input.origin + std::min<std::int64_t>(plan.input.step, 0) * (strided->shape[along] - 1);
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

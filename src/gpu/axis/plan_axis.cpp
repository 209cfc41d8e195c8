// Chooses the box of the axis kernel's tiles, and lays out their shared memory.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>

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
  std::ranges::sort(dimensions, {}, [](const dimension& one) {
    return one.extent == 1 ? INT64_MAX : one.stride.in.first;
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

/// A box of about `items` items, whose runs have `run_bytes` where the arrays allow it. Nothing if that would
/// leave too few steps.
std::optional<box> choose_box(const strided_job& job, std::int64_t items, std::int64_t run_bytes) {
  const box& shape = job.shape;
  const std::int64_t most_items = std::min<std::int64_t>(items + items / 2, most_tile_items);
  const std::int64_t run_items =
      divide_up(run_bytes, std::max(job.input.item_bytes, job.scans ? job.output.item_bytes : 0));
  box extents{1, 1, 1, 1};
  cover_run(extents, shape, job.input, run_items);
  cover_run(extents, shape, job.output, job.scans ? run_items : divide_up(run_items, shape[along]));

  const std::int64_t most_steps = most_items / lines_in(extents);
  extents[along] = shape[along] <= most_steps ? shape[along] : std::bit_floor(narrow(most_steps));
  if (extents[along] < std::min<std::int64_t>(shape[along], gpu_tuning::axis_least_steps)) return std::nullopt;

  for (unsigned d = 0; d < line_rank; ++d) {
    const std::int64_t others = items_in(extents) / extents[d];
    extents[d] = shape[d] <= most_items / others ? shape[d]
                                                 : even_share(shape[d], std::max(extents[d], items / others));
  }
  return extents;
}

struct staged_array {
  axis_array array;
  std::int64_t run_bytes;
  std::int64_t buffer_bytes;
};

/// A run may span gaps of up to `most_gap` bytes. Nothing if the runs take more than two dimensions to count.
std::optional<staged_array> stage(const strided_array& from, const box& extents, std::int64_t most_gap) {
  staged_array staged{{}, from.item_bytes, from.item_bytes};
  axis_array& array = staged.array;
  array.origin = from.origin;
  array.step = from.strides[along];
  unsigned run_rank = 0;
  for (const unsigned d : from.order()) {
    array.tile_pitch[d] = from.strides[d] * extents[d];
    if (extents[d] == 1) continue;
    const std::int64_t stride = std::abs(from.strides[d]);
    if (run_rank == 0 && stride <= staged.run_bytes + most_gap) {
      array.stride[d] = array.stride_in_run[d] = narrow(stride);
      staged.run_bytes += (extents[d] - 1) * stride;
    } else {
      if (run_rank == std::size(array.runs)) return std::nullopt;
      // Two runs must not share a vector.
      const std::int64_t least = staged.buffer_bytes + vector - 1;
      array.stride[d] = narrow(least + ((stride - least) & (vector - 1)));
      array.runs[run_rank++] = {d, array.stride[d], stride};
    }
    staged.buffer_bytes += (extents[d] - 1) * array.stride[d];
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

/// Places the input and the output, and says whether they suit the box.
bool place_arrays(axis_plan& plan, const strided_job& job, const box& extents) {
  const auto is_worth_staging = [&](const std::optional<staged_array>& staged) {
    return staged && (staged->array.runs[0].index == box_rank || staged->run_bytes >= vector);
  };
  const bool shares_buffer = job.scans && are_congruent(job.input, job.output);
  const auto input = stage(job.input, extents, shares_buffer ? 0 : sector);
  if (!is_worth_staging(input)) return false;
  plan.input = input->array;
  plan.input_begin = job.input.origin + std::min<std::int64_t>(plan.input.step, 0) * (job.shape[along] - 1);
  plan.input_end = plan.input_begin + job.input.span(job.shape);
  plan.shared_bytes = narrow(input->buffer_bytes);

  if (!job.scans) {
    for (unsigned d = 0; d < line_rank; ++d) {
      const std::int64_t stride = job.output.strides[d] / job.output.item_bytes;
      plan.totals.tile_pitch[d] = stride * extents[d];
      plan.totals.stride[d] = narrow(stride);
    }
    return job.output.span(extents) / job.output.item_bytes <= UINT32_MAX;
  }
  const auto output = stage(job.output, extents, 0);
  if (!is_worth_staging(output)) return false;
  plan.output = output->array;
  if (!shares_buffer) {
    plan.output.shared_offset = plan.shared_bytes;
    plan.shared_bytes += narrow(output->buffer_bytes);
  }
  return true;
}

/// Places the trees over the chunks and the frontiers after the arrays.
void place_trees(axis_plan& plan, const strided_job& job, const box& extents, const axis_sizes& sizes) {
  const auto reserve = [&](std::int64_t bytes) {
    const unsigned offset = plan.shared_bytes;
    plan.shared_bytes += narrow(round_up(bytes, vector));
    return offset;
  };
  std::int64_t nodes = 0;
  for (std::int64_t count = extents[along] / chunk_size; count != 0; count /= chunk_size)
    nodes += count * lines_in(extents);
  plan.chunk_totals = reserve(nodes * sizes.part);
  plan.chunk_prefixes = job.scans && sizes.node != sizes.part ? reserve(nodes * sizes.node) : plan.chunk_totals;

  // The levels of each line's frontier, and the prefixes before and after the tile.
  const auto last_tile = static_cast<std::uint64_t>((job.shape[along] - 1) / extents[along]);
  const auto rows = last_tile == 0 ? 0 : static_cast<std::int64_t>(std::bit_width(last_tile)) + 2;
  plan.frontier = reserve(rows * lines_in(extents) * sizes.node);
}

void cut_into_tiles(axis_plan& plan, const char* function, const strided_job& job, const box& extents) {
  box tiles{};
  for (unsigned d = 0; d < box_rank; ++d) tiles[d] = divide_up(job.shape[d], extents[d]);
  plan.blocks =
      blocks_for(function, static_cast<std::uint64_t>(lines_in(tiles)), static_cast<std::uint64_t>(tiles[along]));
  plan.abreast = narrow(lines_in(tiles));
  plan.lines = narrow(lines_in(extents));
  for (unsigned d = 0; d < box_rank; ++d) {
    plan.cuts[d] = {divisor(tiles[d]), narrow(extents[d]), narrow(job.shape[d] - (tiles[d] - 1) * extents[d])};
    if (d != along && job.input.strides[d] != 0 && job.input.strides[d] < std::abs(job.input.strides[along]))
      plan.inner_rank = d + 1;
  }
}

}  // namespace

std::optional<axis_plan> plan_axis(const line_job& job, const builtin_operands& operands,
                                   const gpu_device& device, const axis_sizes& sizes) {
  const std::optional<strided_job> strided = describe(job, operands, sizes);
  if (!strided) return std::nullopt;
  const gpu_tuning::axis_tile tile = strided->scans ? gpu_tuning::axis_scan_tile : gpu_tuning::axis_reduce_tile;
  const std::int64_t room = std::min(tile.bytes, device.shared_bytes / gpu_tuning::axis_least_resident);
  const bool has_two_buffers = strided->scans && !are_congruent(strided->input, strided->output);
  const std::int64_t fit = room / (sizes.item + (has_two_buffers ? sizes.result : 0));

  // Smaller tiles if that gives every multiprocessor some work. Then smaller still, until gaps and padding fit.
  std::int64_t items = std::clamp(items_in(strided->shape) / (2 * device.multiprocessors), fit / 4, fit);
  items = std::min<std::int64_t>(items, most_tile_items);
  for (std::int64_t run_bytes = tile.run_bytes; run_bytes >= vector;) {
    const std::optional<box> extents = choose_box(*strided, items, run_bytes);
    if (!extents) {
      run_bytes = run_bytes * 3 / 4;
      continue;
    }
    axis_plan plan{};
    if (!place_arrays(plan, *strided, *extents)) break;
    place_trees(plan, *strided, *extents, sizes);
    if (plan.shared_bytes > 2 * room) {
      items = items * 3 / 4;
      continue;
    }
    cut_into_tiles(plan, job.function, *strided, *extents);
    plan.what = job.what;
    plan.totals.first = strided->output.origin;
    plan.totals.second = operands.second_output.data;
    plan.threads = tile.threads;
    if (device.hopper && plan.looks_back())
      plan.prefetch_tiles = narrow(tile.prefetch_bytes / (items_in(*extents) * sizes.item));
    return plan;
  }
  return std::nullopt;
}

}  // namespace upsweep::detail

// Decides whether a reduction suits the fold kernel, and cuts it into launches.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "gpu/axis/fold_plan.hpp"
#include "upsweep/detail/cuda/gpu_tuning.cuh"

namespace upsweep::detail {
namespace {

using namespace axis_planning;

constexpr std::int64_t warp = 32;
constexpr std::int64_t threads = gpu_tuning::fold_threads;

class fold_planner {
 public:
  fold_planner(const char* function, const gpu_device& device, std::int64_t node_bytes, bool is_exact)
      : function_(function), device_(device), node_bytes_(node_bytes), is_exact_(is_exact) {}

  /// How many steps to read as one row, or 0 if the job does not suit the kernel.
  [[nodiscard]] std::int64_t choose_widening(strided_job& job) const {
    const strided_array& in = job.input;
    if (job.shape[along] < gpu_tuning::fold_least_steps(in.item_bytes) || in.strides[along] <= 0 ||
        in.strides[along] > INT32_MAX || lines_in(job.shape) > INT32_MAX)
      return 0;
    if (in.strides[0] == 0 || in.strides[0] > in.strides[along]) {
      // Rows are slabs of one column.
      if (job.shape[line_rank - 1] != 1) return 0;
      for (box* each : {&job.shape, &job.input.strides, &job.output.strides})
        std::rotate(each->begin(), each->begin() + line_rank - 1, each->begin() + line_rank);
      job.input.strides[0] = in.strides[along];
    }
    const std::int64_t group = lane_lines(static_cast<std::size_t>(in.item_bytes));
    if (in.strides[0] > (group == 1 ? gpu_tuning::sector_bytes / 2 : 1)) return 0;

    const std::int64_t row_bytes = job.shape[0] * in.strides[0];
    if (is_exact_ && job.shape[0] < warp * group && row_bytes == in.strides[along] &&
        row_bytes * job.shape[along] >= gpu_tuning::fold_least_slab_bytes)
      return group * divide_up(warp, job.shape[0]);
    return job.shape[0] > 1 && row_bytes >= gpu_tuning::fold_least_row_bytes ? 1 : 0;
  }

  [[nodiscard]] fold_plan plan(const strided_job& job, std::int64_t widening, unsigned late_rows) const {
    const strided_array& in = job.input;
    const std::int64_t group = lane_lines(static_cast<std::size_t>(in.item_bytes));
    const std::int64_t length = job.shape[along];
    const std::int64_t near_lanes = divide_up(job.shape[0] * widening, group);
    const std::int64_t lanes = near_lanes * job.shape[1] * job.shape[2];
    const std::int64_t chunk_steps = widening << fold_chunk_bits(static_cast<std::size_t>(in.item_bytes));
    const std::int64_t chunks = divide_up(length, chunk_steps);
    const std::int64_t rounds = std::clamp<std::int64_t>(
        lanes * chunks / (device_.multiprocessors * std::int64_t{gpu_tuning::busy_threads}), 1,
        gpu_tuning::most_column_rounds);
    const std::int64_t strip_lanes =
        widening != 1 ? near_lanes : choose_strip_lanes(lanes, in.item_bytes * group, chunks, rounds);
    const std::int64_t most_slices = std::min(threads / strip_lanes, divide_up(chunks, rounds));
    const std::int64_t tile_chunks =
        choose_tile_chunks(length, chunk_steps, most_slices * rounds, strip_lanes, in.item_bytes);
    const std::int64_t slices = divide_up(tile_chunks, divide_up(tile_chunks, most_slices));
    const std::int64_t strips = divide_up(lanes, strip_lanes);
    const std::int64_t tiles = divide_up(chunks, tile_chunks);
    blocks_for(function_, static_cast<std::uint64_t>(strips), static_cast<std::uint64_t>(tiles));
    return {.input = in.origin,
            .input_end = in.origin + in.span(job.shape),
            .lane_pitch = {in.strides[0] * group, in.strides[1], in.strides[2]},
            .row_pitch = narrow(in.strides[along] * widening),
            .widening = divisor(widening),
            .length = length,
            .tile_steps = narrow(tile_chunks * chunk_steps),
            .late_rows = late_rows,
            .extents = {divisor(near_lanes), divisor(job.shape[1])},
            .lanes = narrow(lanes),
            .columns = divisor(job.shape[0]),
            .strips = divisor(strips),
            .strip_lanes = divisor(strip_lanes),
            .strip_lines = divisor(strip_lanes * group / widening),
            .slices = narrow(slices),
            .tiles = narrow(tiles),
            .shared_bytes = narrow((is_exact_ ? slices : tile_chunks) * strip_lanes * group * node_bytes_),
            .output = job.output.origin,
            .second_output = nullptr,
            .output_pitch = {job.output.strides[0] / job.output.item_bytes,
                             job.output.strides[1] / job.output.item_bytes,
                             job.output.strides[2] / job.output.item_bytes},
            .lines = lines_in(job.shape)};
  }

  /// The rows that a launch leaves after those of its full tiles.
  [[nodiscard]] unsigned rows_of_rest(std::int64_t length, std::int64_t tile_steps) const {
    const auto rest = static_cast<std::uint64_t>(length % tile_steps);
    return static_cast<unsigned>(is_exact_ ? std::popcount(rest != 0 ? 1U : 0U) : std::popcount(rest));
  }

 private:
  /// As few as let a block take whole lines, but enough to read long runs.
  static std::int64_t choose_strip_lanes(std::int64_t lanes, std::int64_t lane_bytes, std::int64_t chunks,
                                         std::int64_t rounds) {
    const bool fills_gpu = rounds != 1;
    if (fills_gpu && lanes <= threads / 2) return lanes;
    const std::int64_t least = !fills_gpu && chunks > threads / warp
                                   ? gpu_tuning::fold_least_strip_lanes
                                   : std::max(gpu_tuning::fold_strip_bytes / lane_bytes, warp);
    const std::int64_t line_threads = std::bit_ceil(narrow(std::min(divide_up(chunks, rounds), threads)));
    return std::min(lanes, std::max(threads / line_threads, least));
  }

  /// The whole line if that is not much more than `wanted`. Otherwise a power of two, and enough that the
  /// totals take little memory.
  [[nodiscard]] std::int64_t choose_tile_chunks(std::int64_t length, std::int64_t chunk_steps,
                                                std::int64_t wanted, std::int64_t strip_lanes,
                                                std::int64_t item_bytes) const {
    const std::int64_t chunks = divide_up(length, chunk_steps);
    const std::int64_t room =
        is_exact_ ? INT32_MAX : gpu_tuning::fold_shared_bytes / (strip_lanes * node_bytes_);
    if (chunks <=
        std::min(room, std::max(2 * wanted, gpu_tuning::most_column_rounds * (threads / strip_lanes))))
      return chunks;
    for (std::int64_t tile = std::bit_floor(narrow(std::min(wanted, room)));; tile *= 2) {
      if (tile >= chunks) return chunks;
      const std::int64_t rows = length / (tile * chunk_steps) + rows_of_rest(length, tile * chunk_steps);
      if (rows * node_bytes_ * gpu_tuning::fold_bytes_per_scratch_byte <= length * item_bytes) return tile;
      if (std::min(2 * tile, chunks) > room) return tile;
    }
  }

  const char* function_;
  const gpu_device& device_;
  std::int64_t node_bytes_;
  bool is_exact_;
};

}  // namespace

void fold_launches::connect(void* scratch) {
  auto* nodes = static_cast<std::byte*>(scratch);
  for (std::size_t i = 1; i < plans.size(); ++i) {
    plans[i - 1].output = nodes;
    plans[i].input = nodes;
    nodes += (plans[i].length + plans[i].late_rows) * plans[i].row_pitch;
  }
}

fold_launches plan_fold(const line_job& job, const builtin_operands& operands, const gpu_device& device,
                        const axis_sizes& sizes, bool is_exact) {
  fold_launches launches;
  std::optional<strided_job> strided =
      job.what == emit::total ? describe(job, operands, sizes) : std::nullopt;
  const fold_planner planner(job.function, device, sizes.node, is_exact);
  const std::int64_t widening = strided ? planner.choose_widening(*strided) : 0;
  if (widening == 0) return launches;
  const box& shape = strided->shape;
  const std::int64_t row_bytes = lines_in(shape) * sizes.node;
  if (lines_in(shape) * widening > INT32_MAX) return launches;

  launches.plans.push_back(planner.plan(*strided, widening, 0));
  while (launches.plans.back().tiles != 1) {
    if (row_bytes > INT32_MAX) return {};
    const fold_plan& last = launches.plans.back();
    const unsigned rest = planner.rows_of_rest(last.length, last.tile_steps);
    const unsigned late_rows = is_exact ? 0 : rest + last.late_rows;
    strided->shape[along] = last.length / last.tile_steps + (is_exact ? rest : 0);
    strided->input.item_bytes = sizes.node;
    strided->input.strides = {sizes.node, shape[0] * sizes.node, shape[0] * shape[1] * sizes.node, row_bytes};
    launches.scratch_bytes += static_cast<std::size_t>((shape[along] + late_rows) * row_bytes);
    launches.plans.push_back(planner.plan(*strided, 1, late_rows));
  }
  launches.plans.back().second_output = operands.second_output.data;
  return launches;
}

}  // namespace upsweep::detail

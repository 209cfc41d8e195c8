// The host's side of a program on the GPU: what its kernel is compiled for, how the lines are cut into tiles,
// and the scratch memory.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "algorithms/program/kernel_loader.hpp"
#include "algorithms/program/program_plan.hpp"
#include "algorithms/program/program_tuning.hpp"
#include "upsweep/detail/abi/data_check.hpp"
#include "upsweep/detail/core/layout.hpp"
#include "upsweep/detail/cuda/launch.cuh"
#include "upsweep/detail/cuda/segment_marks.cuh"

namespace upsweep::detail {
namespace {

constexpr unsigned reserved_bytes = 1024;  // of shared memory, by CUDA for each block

unsigned bits_to_hold(std::int64_t count) {
  return static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(count - 1)));
}

std::int64_t mean_length(const program_plan& plan) {
  return std::max<std::int64_t>(divide_up(plan.length, std::max<std::int64_t>(plan.segments(), 1)), 1);
}

/// What the kernel is compiled for, besides the program.
struct program_tiling {
  program_tiling(const program_plan& plan, const gpu_device& device) : what(plan.job.what) {
    const program_code& code = plan.code;
    unsigned alignment = 4;
    for (const dtype type : code.state) {
      state_bytes += static_cast<unsigned>(size_of(type));
      alignment = std::max(alignment, static_cast<unsigned>(size_of(type)));
    }
    state_bytes = (state_bytes + alignment - 1) / alignment * alignment;

    for (std::size_t i = 0; i < plan.arrays.size(); ++i) {
      const program_array& array = plan.arrays[i];
      const item_format& format =
          i < code.inputs.size() ? code.inputs[i] : code.outputs[i - code.inputs.size()];
      const auto bytes = static_cast<unsigned>(format.bytes());
      is_aligned = is_aligned && reinterpret_cast<std::uintptr_t>(array.data) % piece_bytes(bytes) == 0;
      narrowest_bytes = std::min(narrowest_bytes, bytes);
      if (i >= code.inputs.size()) continue;
      if (array.outer_stride == 0 || array.step_stride == 0 || array.column_stride == 0)
        broadcast += " || array == " + std::to_string(i);
    }
    for (const item_format& format : code.outputs) {
      const auto bytes = static_cast<unsigned>(format.bytes());
      if (is_aligned ? piece_bytes(bytes) != bytes : format.numbers > 1)
        written_bytes = std::max(written_bytes, bytes);
    }

    choose_tile(plan, device);
  }

  void choose_tile(const program_plan& plan, const gpu_device& device) {
    const bool is_large = plan.items() >= gpu_tuning::program_least_special_items;
    const unsigned scale = is_large && plan.inner >= warp_size ? gpu_tuning::program_column_scale : 1;
    const unsigned room = std::min(scale * gpu_tuning::program_tile_bytes, device.shared_bytes / 3);
    const unsigned steps = std::bit_floor(std::max(room / state_bytes, 2 * warp_size));
    threads = std::clamp(steps / gpu_tuning::program_least_chunk_steps, warp_size,
                         scale * gpu_tuning::block_threads);

    const auto instructions = static_cast<unsigned>(plan.code.routines[combine_routine].size());
    const unsigned most_steps =
        std::min({steps / threads, gpu_tuning::program_most_chunk_steps,
                  std::max(gpu_tuning::program_chunk_instructions / instructions, 2U)});
    chunk_bits = bits_to_hold(std::bit_floor(most_steps));
    if (is_large) {
      const std::int64_t enough =
          std::max<std::int64_t>(mean_length(plan), gpu_tuning::program_least_chunk_steps);
      chunk_bits = std::min(chunk_bits, bits_to_hold(enough));
    }
    resident = std::clamp(device.shared_bytes / (shared_bytes(1) + reserved_bytes), 1U,
                          gpu_tuning::program_resident_threads / threads);
  }

  [[nodiscard]] unsigned shared_bytes(unsigned teams) const {
    return shared_layout(threads, 1U << chunk_bits, state_bytes, written_bytes).tiles +
           teams * static_cast<unsigned>(sizeof(team_tile));
  }

  /// The body of program_kernel.cuh's `Tiling`.
  [[nodiscard]] std::string source() const {
    std::string text =
        "static constexpr bool is_broadcast(unsigned array) { return false" + broadcast + "; }\n";
    const auto define = [&](const char* name, unsigned value) {
      text.append("static constexpr unsigned ")
          .append(name)
          .append(" = ")
          .append(std::to_string(value))
          .append(";\n");
    };
    define("threads", threads);
    define("resident", resident);
    define("chunk_bits", chunk_bits);
    define("state_bytes", state_bytes);
    define("written_bytes", written_bytes);
    define("is_aligned", is_aligned ? 1 : 0);
    define("is_exclusive", what == emit::exclusive ? 1 : 0);
    define("is_total", what == emit::total ? 1 : 0);
    return text;
  }

  emit what;
  unsigned threads = 0;
  unsigned resident = 0;  // blocks on a multiprocessor
  unsigned chunk_bits = 0;
  unsigned state_bytes = 0;
  unsigned written_bytes = 0;  // of the largest item that is written in several pieces
  unsigned narrowest_bytes = gpu_tuning::program_row_bytes;
  bool is_aligned = true;
  std::string broadcast;
};

/// All but its scratch memory.
program_grid cut_into_tiles(const program_plan& plan, const program_tiling& tiling) {
  const unsigned thread_bits = bits_to_hold(tiling.threads);
  const unsigned column_bits =
      std::min({bits_to_hold(plan.inner), warp_bits,
                bits_to_hold(divide_up(gpu_tuning::program_row_bytes, tiling.narrowest_bytes)),
                thread_bits - bits_to_hold(gpu_tuning::program_least_radix)});
  const unsigned wanted_bits =
      bits_to_hold(divide_up(mean_length(plan), std::int64_t{1} << tiling.chunk_bits));
  // Any segment may be long enough to look back, which takes two threads.
  const unsigned team_bits =
      std::clamp(wanted_bits, plan.has_segments() ? 1U : 0U, thread_bits - column_bits);
  const unsigned tile_bits = team_bits + tiling.chunk_bits;
  const std::int64_t longest = divide_up(plan.length, std::int64_t{1} << tile_bits);
  const unsigned radix_bits = std::min(team_bits, warp_bits);
  return {.outer = plan.outer,
          .length = plan.length,
          .inner = plan.inner,
          .line_tiles = plan.has_segments() ? (plan.length >> tile_bits) + plan.segments() : longest,
          .team_bits = team_bits,
          .across_bits = std::min(bits_to_hold(plan.inner), thread_bits - team_bits),
          .tiers = longest <= 1 ? 0 : (bits_to_hold(longest + 1) + radix_bits - 1) / radix_bits,
          .reverse = plan.job.reverse};
}

struct segment_tiles {
  any_offsets offsets;
  std::int64_t segments;
  std::int64_t length;
  unsigned tile_bits;
  std::int64_t count;
  tile_of_line* tiles;
  scratch_header* header;
  gpu_status* status;
};

/// A thread checks an offset, and finds the segment of a tile. Segment s has the tiles from number
/// (offsets[s] >> tile_bits) + s on. That leaves room for all of them, and needs no scan.
__global__ void find_segment_tiles_kernel(const segment_tiles job) {
  const std::int64_t own = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (own <= job.segments) {
    const std::int64_t offset = job.offsets[own];
    const bool is_outside = offset < 0 || offset > job.length;
    if (is_outside || (own != 0 && offset < job.offsets[own - 1])) {
      job.header->failed = 1;
      record_fault(job.status, is_outside ? fault::offset_outside : fault::offset_decreases, own);
    }
    if (own == 0) job.header->begin = offset;
    if (own == job.segments) job.header->end = offset;
  }
  if (own >= job.count) return;
  const auto first_tile = [&](std::int64_t segment) {
    return (job.offsets[segment] >> job.tile_bits) + segment;
  };
  std::int64_t low = 0;
  for (std::int64_t high = job.segments; high - low > 1;) {
    const std::int64_t middle = (low + high) / 2;
    (first_tile(middle) <= own ? low : high) = middle;
  }
  const bool is_real = job.segments != 0 && first_tile(low) <= own;
  job.tiles[own] =
      is_real ? tile_of_line{job.offsets[low], job.offsets[low + 1], own - first_tile(low)} : tile_of_line{};
}

void launch_program(const gpu_call& call, const gpu_device& device, const program_plan& plan,
                    const program_tiling& tiling, const program_grid& grid) {
  const unsigned teams = tiling.threads >> grid.team_bits;
  const unsigned blocks =
      blocks_for(call.function,
                 static_cast<std::uint64_t>(divide_up(plan.outer * grid.line_tiles * plan.inner, teams)), 1);

  std::vector<std::byte> arguments;  // a program_arguments
  for (const std::span<const std::byte> part :
       {std::span<const std::byte>(std::as_bytes(std::span(&grid, 1))), std::as_bytes(std::span(plan.arrays)),
        plan.job.constants})
    arguments.insert(arguments.end(), part.begin(), part.end());
  arguments.resize(arguments.size() + sizeof(std::uint64_t));
  program_kernel(call.function, device, plan.job, tiling.source())
      .launch(call.policy, blocks, tiling.threads, tiling.shared_bytes(teams), arguments.data());
}

}  // namespace

void perform(const gpu_call& call, const program_plan& plan) {
  const gpu_device device = current_gpu(call.function);
  const program_tiling tiling(plan, device);
  if (tiling.shared_bytes(tiling.threads) + reserved_bytes > device.shared_bytes) {
    fail(call.function, "a derivative of this order has a state of %u bytes, which is too large for this GPU",
         tiling.state_bytes);
  }
  program_grid grid = cut_into_tiles(plan, tiling);

  const auto tiles = static_cast<std::size_t>(plan.outer * grid.line_tiles * plan.inner);
  const std::size_t mailbox_bytes = grid.tiers != 0 ? tiles * 2 * tiling.state_bytes : 0;
  const std::size_t table_bytes =
      plan.has_segments() ? static_cast<std::size_t>(grid.line_tiles + 1) * sizeof(tile_of_line) : 0;
  const cleared_scratch scratch(
      call.function, call.policy, device,
      mailbox_bytes + table_bytes != 0 ? sizeof(scratch_header) + mailbox_bytes + table_bytes : 0);
  auto* const header = static_cast<scratch_header*>(scratch.data());
  if (grid.tiers != 0) {
    grid.tickets = &header->ticket;
    grid.mailboxes = reinterpret_cast<std::uint64_t*>(header + 1);
  }
  if (plan.has_segments()) {
    auto* const table =
        reinterpret_cast<tile_of_line*>(reinterpret_cast<std::byte*>(header + 1) + mailbox_bytes);
    const auto blocks = static_cast<std::uint64_t>(grid.line_tiles / gpu_tuning::block_threads + 1);
    launch(call.function, call.policy, find_segment_tiles_kernel, blocks_for(call.function, blocks, 1), 0,
           false,
           {{plan.job.offsets.input()},
            plan.segments(),
            plan.length,
            grid.team_bits + tiling.chunk_bits,
            grid.line_tiles,
            table,
            header,
            call.policy.status()});
    data_check::end(call.policy);
    grid.segments = table;
    grid.failed = &header->failed;
  }
  if (plan.items() != 0 && tiles != 0) launch_program(call, device, plan, tiling, grid);

  if (plan.has_segments() && call.policy.status() != nullptr) {
    scratch_header seen{};
    copy_and_wait(call.function, data_check::wait(call.policy), &seen, header, sizeof(seen));
    plan.require_cover(call.function, seen.begin, seen.end);
  }
}

}  // namespace upsweep::detail

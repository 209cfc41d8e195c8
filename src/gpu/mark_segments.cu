// Prepares the scratch memory of a job over lines, and checks its segments on the way.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "upsweep/detail/abi/data_check.hpp"
#include "upsweep/detail/core/heads.hpp"
#include "upsweep/detail/cuda/launch_marking.cuh"
#include "upsweep/detail/cuda/launch_scan.cuh"
#include "upsweep/status.hpp"

namespace upsweep::detail {
namespace {

UPSWEEP_DEVICE void record(const marking_plan& job, gpu_status* status, fault kind, std::int64_t index) {
  job.marks.header->failed = 1;
  record_fault(status, kind, index);
}

struct offset_checks {
  std::int64_t segments;
  bool allows_empty;
  bool hopper;
  gpu_status* status;
  std::uint64_t* found;
};

/// A thread to an offset. Each also leaves the notes of the tiles that start in its segment, with the help
/// of its warp. What follows the last segment counts as one more.
__global__ void mark_offsets_kernel(const marking_plan job, const offset_checks checks) {
  ptx::launch_dependents();
  if (checks.hopper) ptx::wait_for_previous_kernel();
  const std::int64_t own = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const bool is_segment = own < checks.segments;
  const std::int64_t head = job.marks.offsets[min(own, checks.segments)];
  const std::int64_t next = job.marks.offsets[min(own + 1, checks.segments)];
  const auto is_outside = [&](std::int64_t offset) { return offset < 0 || offset > job.count; };
  bool is_bad = true;
  if (is_outside(head)) {
    record(job, checks.status, fault::offset_outside, min(own, checks.segments));
  } else if (is_outside(next)) {
    // Its own thread reports it.
  } else if (next < head) {
    record(job, checks.status, fault::offset_decreases, own + 1);
  } else if (is_segment && next == head && !checks.allows_empty) {
    record(job, checks.status, fault::empty_segment, own);
  } else {
    is_bad = false;
  }
  if (lanes_where(is_bad) != 0) return;

  constexpr std::int64_t longest = gpu_tuning::longest_short_segment;
  const bool ends_empty_run =
      own % longest == 0 && own != 0 && own <= checks.segments && job.marks.offsets[own - longest] == head;
  if (lanes_where(next - head > longest || ends_empty_run) != 0 && lane_index() == 0)
    job.marks.header->has_long_segments = 1;

  if (own == 0) job.marks.header->begin = head;
  if (own == checks.segments) {
    job.marks.header->end = head;
    if (checks.found != nullptr) *checks.found = static_cast<std::uint64_t>(own);
  }
  if (own == checks.segments || next != head)
    atomicOr(reinterpret_cast<unsigned*>(job.marks.heads) + head / 32, 1U << head % 32);

  const unsigned tile_bits = __ffs(static_cast<int>(job.tile_size)) - 1;
  const auto first = static_cast<unsigned>(head >> tile_bits) + 1;
  const unsigned last = own == checks.segments ? job.tiles : static_cast<unsigned>(next >> tile_bits);
  for (unsigned lanes = lanes_where(first <= last); lanes != 0; lanes &= lanes - 1) {
    const unsigned lane = __ffs(static_cast<int>(lanes)) - 1;
    const tile_note note = shuffle(tile_note{head, own + 1}, lane);
    const unsigned end = shuffle(last, lane) + 1;
    for (unsigned tile = shuffle(first, lane) + lane_index(); tile < end; tile += warp_size)
      job.marks.notes[tile] = note;
  }
}

/// `room` is the size of a reduction's output, or negative.
__global__ void count_segments_kernel(const marking_plan job, std::int64_t room, gpu_status* status,
                                      std::uint64_t* found) {
  if (threadIdx.x != 0) return;
  const std::int64_t segments = job.marks.notes[job.tiles].segments;
  job.marks.header->end = job.count;
  if (found != nullptr) *found = static_cast<std::uint64_t>(segments);
  if (room >= 0 && segments > room) record(job, status, fault::short_output, segments);
}

void mark_heads(const line_job& job, const gpu_marking& marking) {
  const segmentation& segments = job.segments;
  if (segments.mark != nullptr) {
    segments.mark(segments.context, &marking);
  } else {
    visit_marks(segments, [&](auto is_head) { launch_marking(marking, is_head); });
  }
  tile_note* const notes = marking.marks.notes;
  const scan_store<iterator_output<tile_note*, tile_note>, std::integral_constant<emit, emit::exclusive>>
      store{{notes}, {}};
  launch_scan(job.function, marking.policy, std::size_t{marking.tiles} + 1,
              iterator_load<const tile_note*>{notes}, add_notes{}, store, nullptr);
  launch(job.function, marking.policy, count_segments_kernel, 1, 0, false, marking,
         job.what == emit::total ? segments.count : -1, marking.policy.status(), segments.found);
}

std::size_t whole_lines(std::size_t bytes) { return (bytes + 127) / 128 * 128; }

/// The tiles along the line of segments, and one more.
std::size_t windows(const line_job& job, const tile_grid& grid) {
  return job.is_segmented() ? grid.tiles / grid.abreast + 1 : 0;
}

std::size_t note_bytes(const line_job& job, const tile_grid& grid) {
  return whole_lines(windows(job, grid) * sizeof(tile_note));
}

std::size_t scratch_bytes(const line_job& job, const tile_grid& grid, std::size_t state_bytes) {
  if (state_bytes == 0 && !job.is_segmented()) return 0;
  return sizeof(scratch_header) + whole_lines(state_bytes) + note_bytes(job, grid) +
         whole_lines(windows(job, grid) * grid.cells * sizeof(std::uint16_t));
}

}  // namespace

line_scratch::line_scratch(const line_job& job, const gpu& policy, const gpu_device& device,
                           const tile_grid& grid, std::size_t state_bytes, bool allows_empty)
    : memory_(job.function, policy, device, scratch_bytes(job, grid, state_bytes)) {
  if (memory_.data() == nullptr) return;
  marks_.header = static_cast<scratch_header*>(memory_.data());
  tile_states_ = marks_.header + 1;
  if (!job.is_segmented()) return;

  std::byte* const notes = static_cast<std::byte*>(tile_states_) + whole_lines(state_bytes);
  marks_.notes = reinterpret_cast<tile_note*>(notes);
  marks_.heads = reinterpret_cast<std::uint16_t*>(notes + note_bytes(job, grid));
  const bool by_offsets = job.segments.by == segmentation::kind::offsets;
  if (by_offsets) marks_.offsets = {job.segments.marks};
  const gpu_marking marking{
      {marks_, job.layout.steps.extent, grid.tiles / grid.abreast, grid.cells * cell_size},
      job.function,
      policy};
  if (!by_offsets) {
    mark_heads(job, marking);
    return;
  }
  const offset_checks checks{
      .segments = job.segments.count,
      .allows_empty = allows_empty || job.what != emit::total,
      .hopper = device.hopper && built_for_hopper<mark_offsets_kernel>(job.function, device),
      .status = policy.status(),
      .found = job.segments.found};
  launch(job.function, policy, mark_offsets_kernel,
         static_cast<unsigned>(checks.segments / gpu_tuning::block_threads + 1), 0, checks.hopper, marking,
         checks);
  data_check::end(policy);
}

}  // namespace upsweep::detail

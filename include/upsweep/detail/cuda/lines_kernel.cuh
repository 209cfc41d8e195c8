// The single-pass kernel for rows, columns and segments of any lengths and strides.
#pragma once

#include "upsweep/detail/cuda/cell_tree.cuh"
#include "upsweep/detail/cuda/store.cuh"

namespace upsweep::detail {

template <class T>
struct lines_plan {
  tile_grid grid;
  gpu_marks marks;
  mailbox<T>* tile_states;
  const unsigned* is_needed;  // null, or zero if another kernel does the job
  maybe<T> init;
  emit what;
  bool leads_with_init;
  bool hopper;
};

template <class Load>
UPSWEEP_DEVICE void prefetch_share(const Load& load, const tile_grid& grid, unsigned ticket) {
  const int size = abs(grid.share);
  const std::int64_t done = std::int64_t{size} * ticket;
  if (done + size <= grid.items)
    load.prefetch(static_cast<std::size_t>(grid.share > 0 ? done : grid.items - done - size), size);
}

template <class T, class Load, class Op, class Store>
__global__ void __launch_bounds__(gpu_tuning::block_threads, sizeof(T) <= 16 ? gpu_tuning::resident_tiles : 1)
    lines_kernel(const __grid_constant__ lines_plan<T> plan, const Load load, Op op, const Store store) {
  __shared__ unsigned last_chunks;
  __shared__ unsigned drawn;
  const tile_grid& grid = plan.grid;
  const tile_slots<T> tile{reinterpret_cast<T*>(ptx::dynamic_shared), grid.pitch};
  T* const frontier = tile.slots + grid.columns * grid.pitch;
  cell_table table{reinterpret_cast<cell*>(ptx::dynamic_shared + grid.shared_bytes) - grid.cells,
                   &last_chunks, grid.cells};
  const bool is_segmented = plan.marks.heads != nullptr;

  if (plan.hopper) ptx::wait_for_previous_kernel();
  if (plan.is_needed != nullptr && *plan.is_needed == 0) return;
  unsigned ticket = blockIdx.x;
  if (grid.looks_back()) {
    if (threadIdx.x == 0) drawn = atomicAdd(&plan.marks.header->ticket, 1U);
    __syncthreads();
    ticket = drawn;
  }
  const tile_box box = grid.locate(ticket);
  stage(load, all_items(grid, box, &places::in), grid.reading, tile);
  if (threadIdx.x == 0 && grid.prefetch_tiles != 0) prefetch_share(load, grid, ticket + grid.prefetch_tiles);

  head_word heads;
  is_segmented ? heads.read(plan.marks, grid, box, table) : table.describe_lines(grid, box);
  const bool failed = is_segmented && plan.marks.header->failed != 0;
  ptx::wait_for_copies();
  const bool needs_prefixes = any_in_block(table.closings != 0) || plan.what != emit::total;
  if (failed) return;

  const auto init = [&](unsigned column, unsigned position) {
    const unsigned line = box.lines == 1 ? 0 : position / grid.period;
    return start_of(
        store, box.origin.out + grid.layout.columns.stride.out * column + grid.layout.lines.stride.out * line,
        plan.init);
  };
  cell_tree<T, Op, decltype(init)> tree(grid, box.columns, tile, table, init, op);
  tree.up_sweep();
  if (grid.looks_back()) tree.look_back(plan.tile_states, ticket, frontier, needs_prefixes);
  if (!needs_prefixes) return;
  tree.down_sweep(plan.what);
  __syncthreads();

  if (is_segmented && plan.what == emit::total) {
    heads.for_each_close(plan.marks, grid, box, table, [&](std::int64_t segment, unsigned position) {
      store.put(grid.layout.lines.stride.out * segment, tile.column(0)[tile.slot_of(position)]);
    });
    return;
  }
  item_route route =
      plan.what == emit::total ? last_items(grid.layout, box, 0) : all_items(grid, box, &places::out);
  if (is_segmented) {
    const auto clip = [&](std::int64_t item) {
      return min(max(static_cast<unsigned>(near_offset(item - box.first_step)), table.begin()), table.end());
    };
    route.begin = clip(plan.marks.header->begin);
    route.end = clip(plan.marks.header->end);
  }
  if (box.steps != 0) drain(store, route, grid.writing, tile);
  if (plan.leads_with_init && box.first_step == 0) {
    route_walker::start(last_items(grid.layout, box, -1), grid.writing, [&](unsigned, route_walker walker) {
      walker.for_each<1>([&](const route_walker& at) { store.put(at.offset, plan.init.value); });
    });
  }
}

}  // namespace upsweep::detail

// Moves a tile of lines between arrays of any strides and shared memory.
//
// An item-level load has gather(items<offset_pair, N>), which fetches all those values before it uses any,
// and a store has put(offset_pair, value). Both have with_array(f), which returns false, or calls f with the
// array if plain copies of its elements will do. Those take a few instructions an item, and the others a
// few dozen.
#pragma once

#include "upsweep/detail/cuda/gpu_tuning.cuh"
#include "upsweep/detail/cuda/ptx.cuh"
#include "upsweep/detail/cuda/tile_grid.hpp"

namespace upsweep::detail {

/// A tile in shared memory. Each column has one more slot in front, for the prefix before it.
template <class T>
struct tile_slots {
  [[nodiscard]] UPSWEEP_DEVICE T* column(unsigned index) const { return slots + index * pitch + 1; }
  [[nodiscard]] UPSWEEP_DEVICE static unsigned slot_of(unsigned position) {
    return position + position / cell_size;
  }

  T* slots;
  unsigned pitch;
};

/// Some items of each column, and where they lie in one side's arrays.
struct item_route {
  offset_pair origin;
  offset_pair column_stride;
  offset_pair stride;
  offset_pair gap;  // is added to the stride after every `period` items
  divisor period;
  unsigned columns;
  unsigned begin;
  unsigned end;
  unsigned first_position = 0;  // item i is at first_position + i * spacing in its column
  unsigned spacing = 1;
};

/// Every item of a box, on the side that `side` picks.
UPSWEEP_DEVICE item_route all_items(const tile_grid& grid, const tile_box& box, offset_pair places::* side) {
  const line_layout& layout = grid.layout;
  const offset_pair stride = layout.steps.stride.*side;
  return {
      .origin = box.origin.*side,
      .column_stride = layout.columns.stride.*side,
      .stride = stride,
      .gap = box.lines == 1 ? offset_pair{} : layout.lines.stride.*side + stride * -std::int64_t{box.steps},
      .period = grid.period,
      .columns = box.columns,
      .begin = 0,
      .end = box.lines * box.steps};
}

/// The last item of each line of a box, bound for the output `steps` steps from the line's first.
UPSWEEP_DEVICE item_route last_items(const line_layout& layout, const tile_box& box, int steps) {
  return {.origin = box.origin.out + layout.steps.stride.out * steps,
          .column_stride = layout.columns.stride.out,
          .stride = layout.lines.stride.out,
          .gap = {},
          .period = {},
          .columns = box.columns,
          .begin = 0,
          .end = box.lines,
          .first_position = box.steps - 1,
          .spacing = box.steps};
}

/// Calls visit(column, lane) for each of this thread's columns. `lane` is its rank among those in the column.
template <class Visit>
UPSWEEP_DEVICE void for_each_column(const item_route& route, const thread_map& map, Visit visit) {
  const divisor& width = map.columns_first ? map.across : map.along;
  const unsigned near = threadIdx.x % width;
  const unsigned far = threadIdx.x / width;
  const unsigned lane = map.columns_first ? far : near;
  if (lane >= map.along) return;
#pragma unroll 1
  for (unsigned column = map.columns_first ? near : far; column < route.columns; column += map.across)
    visit(column, lane);
}

/// Every `along`th item of a route, from the one that falls to `lane`.
struct lane_items {
  UPSWEEP_DEVICE lane_items(const item_route& route, const divisor& along, unsigned lane)
      : first(lane + (route.begin + along - 1 - lane) / along * along),
        count(first < route.end ? (route.end - first + along - 1) / along : 0) {}

  unsigned first;
  unsigned count;
};

/// One thread's way along one column of any route.
class route_walker {
 public:
  UPSWEEP_DEVICE route_walker(const item_route& route, const divisor& along, unsigned column, lane_items own)
      : count(own.count),
        position(route.first_position + own.first * route.spacing),
        offset(route.origin + route.column_stride * column + route.stride * own.first +
               route.gap * (own.first / route.period)),
        stride_(route.stride * along + route.gap * (along / route.period)),
        long_stride_(stride_ + route.gap),
        position_stride_(along * route.spacing),
        period_(route.period),
        phase_(own.first % route.period),
        phase_stride_(along % route.period) {}

  UPSWEEP_DEVICE void advance() {
    position += position_stride_;
    phase_ += phase_stride_;
    const bool jumps = phase_ >= period_;
    if (jumps) phase_ -= period_;
    offset = offset + select(jumps, long_stride_, stride_);
  }

  /// Calls visit(column, walker) for each of this thread's columns.
  template <class Visit>
  UPSWEEP_DEVICE static void start(const item_route& route, const thread_map& map, Visit visit) {
    for_each_column(route, map, [&](unsigned column, unsigned lane) {
      visit(column, route_walker(route, map.along, column, {route, map.along, lane}));
    });
  }

  /// Calls visit(*this) for each item.
  template <unsigned Unrolled, class Visit>
  UPSWEEP_DEVICE void for_each(Visit visit) {
#pragma unroll Unrolled
    for (unsigned i = 0; i < count; ++i, advance()) visit(*this);
  }

  unsigned count;
  unsigned position;
  offset_pair offset;

 private:
  offset_pair stride_;
  offset_pair long_stride_;
  unsigned position_stride_;
  unsigned period_;
  unsigned phase_;
  unsigned phase_stride_;
};

/// Calls move(slot, element) for each of this thread's items, if they are evenly spaced in the array, and
/// says whether they were. They go in runs that are evenly spaced in shared memory too.
template <class T, class Element, class Move>
UPSWEEP_DEVICE bool move_runs(Element* array, const item_route& route, const thread_map& map,
                              tile_slots<T> tile, Move move) {
  if (route.gap.first != 0 || route.spacing != 1) return false;
  const auto run = [&](T* slot, unsigned slot_stride, Element* element, std::int64_t stride, unsigned count) {
#pragma unroll(sizeof(T) <= 16 ? 8 : 1)
    for (unsigned i = 0; i < count; ++i, slot += slot_stride, element += stride) move(slot, element);
  };
  constexpr unsigned threads = gpu_tuning::block_threads;
  const std::int64_t stride = route.stride.first;
  for_each_column(route, map, [&](unsigned column, unsigned lane) {
    T* const slots = tile.column(column);
    Element* const elements = array + (route.origin.first + route.column_stride.first * column);
    const lane_items own(route, map.along, lane);
    if (map.along == threads && stride == 1) {  // constants, which become part of the instructions
      run(slots + tile.slot_of(own.first), tile.slot_of(threads), elements + own.first, threads, own.count);
      return;
    }
    // With too few lanes to a column for that, each takes whole cells.
    const bool by_cells = map.along < cell_size;
#pragma unroll 1
    for (unsigned start = lane * cell_size; !by_cells || start < route.end; start += map.along * cell_size) {
      const unsigned first = by_cells ? max(start, route.begin) : own.first;
      run(slots + tile.slot_of(first), by_cells ? 1 : tile.slot_of(map.along), elements + stride * first,
          by_cells ? stride : stride * map.along,
          by_cells ? max(min(start + cell_size, route.end), first) - first : own.count);
      if (!by_cells) return;
    }
  });
  return true;
}

/// By the whole block. ptx::wait_for_copies() and a barrier must follow.
template <class T, class Load>
UPSWEEP_DEVICE void stage(const Load& load, const item_route& route, const thread_map& map,
                          tile_slots<T> tile) {
  const bool is_done = load.with_array([&]<class Element>(const Element* array) {
    if constexpr (std::is_same_v<Element, T> && ptx::copies_async<T>) {
      if (reinterpret_cast<std::uintptr_t>(array) % sizeof(T) != 0) return false;
      if (move_runs(array, route, map, tile,
                    [](T* slot, const T* element) { ptx::copy_async(slot, element); }))
        return true;
      route_walker::start(route, map, [&](unsigned column, route_walker walker) {
        walker.for_each<4>([&](const route_walker& at) {
          ptx::copy_async(tile.column(column) + tile.slot_of(at.position), array + at.offset.first);
        });
      });
      return true;
    } else {
      return move_runs(array, route, map, tile,
                       [](T* slot, const Element* element) { *slot = as<T>(*element); });
    }
  });
  if (is_done) return;
  route_walker::start(route, map, [&](unsigned column, route_walker walker) {
    constexpr unsigned batch = sizeof(T) <= 16 ? 8 : 1;
#pragma unroll 1
    for (unsigned done = 0; done < walker.count; done += batch) {
      // A short batch repeats its last item.
      items<offset_pair, batch> offsets;
      items<unsigned, batch> positions;
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) {
        offsets[k] = walker.offset;
        positions[k] = walker.position;
        if (done + k + 1 < walker.count) walker.advance();
      }
      const items<T, batch> values = load.gather(offsets);
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) tile.column(column)[tile.slot_of(positions[k])] = values[k];
    }
  });
}

/// By the whole block.
template <class T, class Store>
UPSWEEP_DEVICE void drain(const Store& store, const item_route& route, const thread_map& map,
                          tile_slots<T> tile) {
  const auto walk = [&]<unsigned Unrolled>(std::integral_constant<unsigned, Unrolled>, auto put) {
    route_walker::start(route, map, [&](unsigned column, route_walker walker) {
      walker.for_each<Unrolled>(
          [&](const route_walker& at) { put(at.offset, tile.column(column)[tile.slot_of(at.position)]); });
    });
  };
  const bool is_done = store.with_array([&]<class Element>(Element* array) {
    if (move_runs(array, route, map, tile,
                  [](const T* slot, Element* element) { *element = as<Element>(*slot); }))
      return true;
    if constexpr (std::is_same_v<Element, T>)
      walk(std::integral_constant<unsigned, 4>{},
           [&](offset_pair offset, const T& value) { array[offset.first] = value; });
    return std::is_same_v<Element, T>;
  });
  if (!is_done)
    walk(std::integral_constant<unsigned, 1>{},
         [&](offset_pair offset, const T& value) { store.put(offset, value); });
}

}  // namespace upsweep::detail

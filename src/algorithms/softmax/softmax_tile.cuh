// A tile of softmax, and its way between global and shared memory. It moves in aligned vectors whatever the
// array's shape and address, and so lies in shared memory as far off a vector's boundary as it does there.
#pragma once

#include <algorithm>
#include <cstdint>

#include "algorithms/softmax/softmax_nodes.hpp"
#include "upsweep/detail/cuda/divisor.hpp"
#include "upsweep/detail/cuda/launch.cuh"

namespace upsweep::detail {

template <class Element>
inline constexpr unsigned vector_items = gpu_tuning::vector_bytes / sizeof(Element);

/// How threads share the vectors, or the loose items, of a tile's stretches.
struct stretch_slots {
  divisor count;    // the most that a stretch has
  unsigned period;  // the stretches that the threads take at once
};

/// How an array of (outer, length, inner) is cut into tiles of (slabs, steps, columns). A tile with all the
/// columns is contiguous. Any other has one slab, and a *stretch* of memory for each step.
struct softmax_tiling {
  dense_axis shape;
  std::int64_t size;
  unsigned slabs;
  unsigned steps;
  divisor columns;
  divisor runs;   // of a line in a tile
  divisor lines;  // slabs * columns

  unsigned pitch;  // between steps in shared memory
  stretch_slots stretch_vectors;
  stretch_slots loose_items;
  unsigned tile_bytes;  // in shared memory, where nodes follow it

  /// A *span* is the tiles of a line that one cluster shares, or that one block takes in turn.
  unsigned span_tiles;
  divisor spans;
  divisor column_tiles;

  int prefetch_items;  // how far ahead, or 0
};

template <class Element>
class softmax_tile {
 public:
  /// A tile of one of the spans, which are counted in the order of their addresses.
  UPSWEEP_DEVICE softmax_tile(const softmax_tiling& tiling, const Element* in, unsigned span, unsigned tile)
      : tiling_(tiling), in_(in) {
    const auto [outer, length, inner] = tiling.shape;
    const unsigned across = span / tiling.column_tiles;
    const std::int64_t slab = std::int64_t{across / tiling.spans} * tiling.slabs;
    const std::int64_t column = std::int64_t{span % tiling.column_tiles} * tiling.columns;
    span_in_line = across % tiling.spans;
    const std::int64_t step = (std::int64_t{span_in_line} * tiling.span_tiles + tile) * tiling.steps;
    first_line = slab * inner + column;
    slabs = at_most(tiling.slabs, outer - slab);
    columns = at_most(tiling.columns, inner - column);
    origin_ = (slab * length + step) * inner + column;
    steps_left_ = length - step;
    lead_ = misalignment(in + origin_);
  }

  [[nodiscard]] UPSWEEP_DEVICE unsigned steps() const { return at_most(tiling_.steps, steps_left_); }
  [[nodiscard]] UPSWEEP_DEVICE bool ends_line() const { return steps_left_ <= tiling_.steps; }

  /// Moves to the next tile of the same lines. It has the same lead, since its steps are whole runs.
  UPSWEEP_DEVICE void advance() {
    origin_ += tiling_.steps * tiling_.shape.inner;
    steps_left_ -= tiling_.steps;
  }

  /// Where an item lies in shared memory.
  [[nodiscard]] UPSWEEP_DEVICE Element* item(unsigned slab, unsigned step, unsigned column) const {
    return memory() + (lead_ + (slab * tiling_.steps + step) * tiling_.pitch + column);
  }

  /// Whether every line is a row of whole, aligned vectors.
  [[nodiscard]] UPSWEEP_DEVICE bool has_aligned_rows() const {
    return tiling_.pitch == 1 && lead_ == 0 && steps() % vector == 0;
  }

  /// Takes in the neighbours that share a vector with the tile, unless they could lie outside the array.
  UPSWEEP_DEVICE void start_load() const {
    const std::int64_t end = origin_ + (std::int64_t{slabs * steps()} - 1) * tiling_.shape.inner + columns;
    const bool is_inside = origin_ >= lead_ && end + (vector - 1) <= tiling_.size;
    const auto load_vector = [](Element* to, const Element* from) {
      ptx::stream_async(reinterpret_cast<uint4*>(to), reinterpret_cast<const uint4*>(from));
    };
    if (is_inside) return for_each_vector<true>(in_, load_vector, nullptr);
    for_each_vector<false>(in_, load_vector, [](Element* to, const Element* from) { *to = *from; });
  }

  /// Starts to bring into L2 the contiguous tile that lies so many items further on.
  UPSWEEP_DEVICE void prefetch(std::int64_t distance) const {
    if (threadIdx.x != 0 || distance == 0) return;
    const unsigned count = slabs * steps() * columns;
    if (origin_ + distance >= 0 && origin_ + distance + count <= tiling_.size)
      ptx::prefetch(in_ + origin_ + distance, count * sizeof(Element));
  }

  UPSWEEP_DEVICE static void finish_load() {
    ptx::wait_for_copies();
    __syncthreads();
  }

  UPSWEEP_DEVICE void store(Element* out) const {
    __syncthreads();
    const auto store_item = [](const Element* from, Element* to) { *to = *from; };
    if (misalignment(out + origin_) != lead_) return for_each_item(out, store_item);
    for_each_vector<false>(
        out,
        [](const Element* from, Element* to) {
          *reinterpret_cast<uint4*>(to) = *reinterpret_cast<const uint4*>(from);
        },
        store_item);
  }

  std::int64_t first_line;  // the tile's lines follow it in the order (slab, column)
  unsigned span_in_line;
  unsigned slabs;
  unsigned columns;

 private:
  static constexpr unsigned vector = vector_items<Element>;

  /// Its vectors are the items from `head` up to `tail`, and the others are *loose*.
  struct stretch {
    UPSWEEP_DEVICE stretch(unsigned start, unsigned size, bool overreaches)
        : count(static_cast<int>(size)),
          head(overreaches ? -static_cast<int>(start % vector)
                           : static_cast<int>(min(-start % vector, size))),
          tail(overreaches ? count : count - (count - head) % int{vector}) {}

    /// The index of one of them, or at least `count`.
    [[nodiscard]] UPSWEEP_DEVICE int loose_item(unsigned slot) const {
      return static_cast<int>(slot) + (static_cast<int>(slot) < head ? 0 : tail - head);
    }

    int count;
    int head;
    int tail;
  };

  UPSWEEP_DEVICE static Element* memory() { return reinterpret_cast<Element*>(ptx::dynamic_shared); }

  UPSWEEP_DEVICE static unsigned at_most(unsigned most, std::int64_t count) {
    return static_cast<unsigned>(min(std::int64_t{most}, count));
  }

  UPSWEEP_DEVICE static unsigned misalignment(const Element* address) {
    return static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(address)) / sizeof(Element) % vector;
  }

  // Each of these visits this thread's share of the tile, with its addresses in shared and in global memory.

  /// A vector at the end of a stretch is visited whole if `Overreaches`, and otherwise by its loose items.
  template <bool Overreaches, class Global, class VisitVector, class VisitItem>
  UPSWEEP_DEVICE void for_each_vector(Global* array, VisitVector visit_vector, VisitItem visit_item) const {
    if (tiling_.column_tiles == 1) {
      const stretch all(lead_, slabs * steps() * columns, Overreaches);
      Global* global = array + origin_ + all.head + threadIdx.x * vector;
      Element* const first = memory() + lead_;
#pragma unroll 2
      for (int i = all.head + static_cast<int>(threadIdx.x * vector); i < all.tail;
           i += static_cast<int>(blockDim.x * vector), global += blockDim.x * vector)
        visit_vector(first + i, global);
      if constexpr (!Overreaches) {
        if (const int i = all.loose_item(threadIdx.x); i < all.count)
          visit_item(first + i, array + origin_ + i);
      }
      return;
    }
    for_each_slot(
        array, tiling_.stretch_vectors, visit_vector,
        [&](const stretch& part, unsigned slot) {
          const int i = part.head + static_cast<int>(slot * vector);
          return i < part.tail ? i : part.count;
        },
        Overreaches);
    if constexpr (!Overreaches) {
      if (tiling_.pitch != tiling_.columns)
        for_each_slot(
            array, tiling_.loose_items, visit_item,
            [](const stretch& part, unsigned slot) { return part.loose_item(slot); }, false);
    }
  }

  /// Visits item place(stretch, slot) of each stretch, if it has that. Stretches that are a `period` apart
  /// are aligned alike, so a thread finds its place once and then only adds.
  template <class Global, class Visit, class Place>
  UPSWEEP_DEVICE void for_each_slot(Global* array, const stretch_slots& slots, Visit visit, Place place,
                                    bool overreaches) const {
#pragma unroll 1
    for (unsigned task = threadIdx.x; task < min(slots.period, steps()) * slots.count; task += blockDim.x) {
      unsigned step = task / slots.count;
      const unsigned start = lead_ + step * tiling_.pitch;
      const int i = place(stretch(start, columns, overreaches), task % slots.count);
      if (i >= static_cast<int>(columns)) continue;
      Element* shared = memory() + start + i;
      Global* global = array + origin_ + step * tiling_.shape.inner + i;
#pragma unroll 1
      for (; step < steps(); step += slots.period, shared += slots.period * tiling_.pitch,
                             global += slots.period * tiling_.shape.inner)
        visit(shared, global);
    }
  }

  template <class Global, class Visit>
  UPSWEEP_DEVICE void for_each_item(Global* array, Visit visit) const {
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < slabs * steps() * tiling_.columns; i += blockDim.x) {
      const unsigned step = i / tiling_.columns;
      const unsigned column = i % tiling_.columns;
      if (column < columns)
        visit(item(0, step, column), array + origin_ + step * tiling_.shape.inner + column);
    }
  }

  const softmax_tiling& tiling_;
  const Element* in_;
  std::int64_t origin_;
  std::int64_t steps_left_;
  unsigned lead_;  // the items before the tile in its first vector
};

}  // namespace upsweep::detail

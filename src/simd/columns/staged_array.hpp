// Shows a box of an array to a kernel for columns: where it lies if it can, and otherwise in a buffer.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <utility>

#include "simd/bounded_array.hpp"
#include "simd/columns/column_kernels.hpp"
#include "upsweep/detail/core/layout.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

namespace upsweep::detail {

/// In items.
struct box_strides {
  /// Whether the items that follow each other are of one column.
  [[nodiscard]] bool is_transposed() const {
    const auto is_nearer = [&](std::int64_t stride) {
      return stride != 0 && std::abs(stride) < std::abs(column);
    };
    return is_nearer(step) || is_nearer(slab);
  }

  std::int64_t slab;
  std::int64_t step;
  std::int64_t column;
};

/// What the arrays of one thread share.
struct staging_room {
  /// The states of a row of a buffer that has been transposed.
  [[nodiscard]] std::ptrdiff_t pitch_for(std::ptrdiff_t columns) const {
    return (columns * state_bytes + 63) / 64 * (state_bytes == 4 ? 16 : 8);
  }
  [[nodiscard]] std::ptrdiff_t buffer_bytes(const column_box& box) const {
    return box.slabs * box.steps * pitch_for(box.columns) * state_bytes + 64;
  }

  dtype accumulator;
  std::ptrdiff_t state_bytes;
  transposers transpose;
  std::byte* spare;  // what is transposed, in its array's order
};

class staged_array {
 public:
  /// The kinds of row that the kernel takes of this array, besides dense states.
  enum kinds : std::uint8_t { halves = 1, narrow_integers = 2, shared_rows = 4 };

  template <class Void>
  staged_array(const basic_array<Void>& array, box_strides stride, const staging_room& room,
               std::byte* buffer, unsigned takes, const item_bounds& bounds = {})
      : array_(array, room.accumulator, bounds),
        data_(const_cast<std::byte*>(static_cast<const std::byte*>(array.data))),
        item_bytes_(static_cast<std::int64_t>(size_of(array.type))),
        holds_states_(array.type == promoted(room.accumulator) ||
                      (holds<std::int32_t>(array.type) && holds<std::int32_t>(room.accumulator)) ||
                      (holds<std::int64_t>(array.type) && holds<std::int64_t>(room.accumulator))),
        is_shared_(stride.column == 0 && (takes & shared_rows) != 0),
        stride_(stride),
        room_(room),
        buffer_(buffer) {
    if ((takes & halves) != 0 && room.accumulator == dtype_of<float>) {
      if (array.type == dtype_of<float16>) kind_ = row_kind::float16s;
      if (array.type == dtype_of<bfloat16>) kind_ = row_kind::bfloat16s;
    } else if ((takes & narrow_integers) != 0 && holds<std::int64_t>(room.accumulator)) {
      if (array.type == dtype_of<bool>) kind_ = row_kind::bools;
      if (array.type == dtype_of<std::uint8_t>) kind_ = row_kind::uint8s;
      if (array.type == dtype_of<std::int32_t>) kind_ = row_kind::int32s;
    }
  }

  [[nodiscard]] column_operand read(std::int64_t origin, const column_box& box) const {
    const bool is_within = array_.bounds.contains(item_bounds{origin, origin}
                                                      .extended(box.slabs, stride_.slab)
                                                      .extended(box.steps, stride_.step)
                                                      .extended(box.columns, stride_.column));
    if (is_within && holds_states_ && is_shared_) return in_place(origin, box, row_kind::shared);
    if (is_within && is_direct(box)) return in_place(origin, box, kind_);
    const staging staged = stage(origin, box);
    for_each_run(staged,
                 [&](std::int64_t from, std::int64_t stride, std::size_t count, std::byte* to,
                     std::ptrdiff_t spacing) { array_.read_within(from, stride, count, to, spacing); });
    if (stride_.is_transposed())
      room_.transpose.to_columns(room_.spare, box.columns, staged.column_items, buffer_,
                                 room_.pitch_for(box.columns));
    return staged.operand;
  }

  /// Calls fill(operand), and sees that what it writes there gets to the array.
  template <class Fill>
  void write(std::int64_t origin, const column_box& box, bool needs_buffer, Fill fill) const {
    if (!needs_buffer && is_direct(box)) return fill(in_place(origin, box, kind_));
    const staging staged = stage(origin, box);
    fill(staged.operand);
    if (stride_.is_transposed())
      room_.transpose.to_rows(buffer_, room_.pitch_for(box.columns), room_.spare, box.columns,
                              staged.column_items);
    for_each_run(staged, [&](std::int64_t to, std::int64_t stride, std::size_t count, const std::byte* from,
                             std::ptrdiff_t spacing) { array_.write(to, stride, count, from, spacing); });
  }

  /// Calls visit(origin, stride, count) for the runs of a box.
  template <class Visit>
  void visit_runs(std::int64_t origin, const column_box& box, Visit visit) const {
    for_each_run(stage(origin, box),
                 [&](std::int64_t first, std::int64_t stride, std::size_t count, const std::byte* /*buffer*/,
                     std::ptrdiff_t /*spacing*/) { visit(first, stride, static_cast<std::int64_t>(count)); });
  }

  void write_row(std::int64_t origin, std::ptrdiff_t columns, const std::byte* states) const {
    array_.write(origin, stride_.column, static_cast<std::size_t>(columns), states);
  }

 private:
  /// A dimension of a copy between the array and a buffer.
  struct side {
    std::int64_t extent;
    std::int64_t stride;
    std::ptrdiff_t spacing;
  };

  struct staging {
    std::int64_t origin;
    std::array<side, 3> sides;  // from the buffer's innermost
    std::ptrdiff_t column_items;
    column_operand operand;
  };

  [[nodiscard]] bool fills_vector(const column_box& box) const {
    return box.columns * room_.state_bytes >= column_vector_bytes;
  }
  [[nodiscard]] bool is_direct(const column_box& box) const {
    return stride_.column == 1 && fills_vector(box) && (holds_states_ || kind_ != row_kind::dense);
  }

  [[nodiscard]] column_operand in_place(std::int64_t origin, const column_box& box, row_kind kind) const {
    const std::int64_t pitch = stride_.step * item_bytes_;
    const std::int64_t row_bytes = box.columns * item_bytes_;
    column_operand operand{data_ + origin * item_bytes_, kind, stride_.slab * item_bytes_, pitch,
                           cpu_tuning::row_prefetch_bytes};
    if (row_bytes >= cpu_tuning::long_row_bytes) return operand;
    const std::int64_t rows =
        divide_up(cpu_tuning::prefetch_bytes, row_bytes) + std::min<std::int64_t>(box.steps, 8);
    operand.ahead =
        rows >= box.steps && box.slabs > 1 ? divide_up(rows, box.steps) * operand.slab_pitch : rows * pitch;
    operand.is_in_order = 8 * row_bytes > 7 * pitch && pitch > 0;
    return operand;
  }

  /// What is broadcast is copied once, and a reversed dimension in the order of memory. But rows that spill
  /// must lie in the kernel's order.
  [[nodiscard]] staging stage(std::int64_t origin, const column_box& box) const {
    const bool transposes = stride_.is_transposed();
    const bool reorders = transposes || fills_vector(box);
    const auto side_of = [&](std::int64_t extent, std::int64_t stride) {
      origin += reorders && stride < 0 ? (extent - 1) * stride : 0;
      return side{stride == 0 ? 1 : extent, reorders ? std::abs(stride) : stride, 0};
    };
    side slabs = side_of(box.slabs, stride_.slab);
    side steps = side_of(box.steps, stride_.step);
    side columns{is_shared_ ? 1 : box.columns, stride_.column, 0};
    const bool are_slabs_inner = reorders && slabs.stride < steps.stride;
    side& inner = are_slabs_inner ? slabs : steps;
    side& outer = are_slabs_inner ? steps : slabs;
    inner.spacing = transposes ? 1 : columns.extent;
    outer.spacing = inner.spacing * inner.extent;
    columns.spacing = transposes ? outer.spacing * outer.extent : 1;

    column_operand operand{buffer_, is_shared_ ? row_kind::shared : row_kind::dense};
    const auto pitch_of = [&](const side& one, std::int64_t stride) -> std::ptrdiff_t {
      const std::ptrdiff_t bytes =
          one.spacing * (transposes ? room_.pitch_for(box.columns) : 1) * room_.state_bytes;
      if (!reorders || stride >= 0) return stride == 0 ? 0 : bytes;
      operand.data += (one.extent - 1) * bytes;
      return -bytes;
    };
    // The kernel prefetches what follows the box in the array, so that memory does not rest while it
    // computes.
    operand.ahead =
        static_cast<std::ptrdiff_t>(reinterpret_cast<std::uintptr_t>(data_ + origin * item_bytes_) -
                                    reinterpret_cast<std::uintptr_t>(buffer_)) +
        std::max<std::int64_t>(slabs.extent * steps.extent * columns.extent * item_bytes_,
                               cpu_tuning::prefetch_bytes) +
        cpu_tuning::prefetch_bytes;
    operand.is_in_order = !transposes;
    operand.slab_pitch = pitch_of(slabs, stride_.slab);
    operand.step_pitch = pitch_of(steps, stride_.step);
    return {origin, transposes ? std::array{inner, outer, columns} : std::array{columns, inner, outer},
            slabs.extent * steps.extent, operand};
  }

  /// Calls copy(origin, stride, count, buffer, spacing) for runs that are as long as they can be.
  template <class Copy>
  void for_each_run(const staging& staged, Copy copy) const {
    std::array<side, 3> sides = staged.sides;
    for (side* inner = sides.data(); side& outer : std::span(sides).subspan(1)) {
      if (inner->extent > 1 && outer.stride == inner->stride * inner->extent) {
        inner->extent *= std::exchange(outer.extent, 1);
      } else if (outer.extent > 1) {
        inner = &outer;
      }
    }
    const auto along = std::ranges::find_if(sides, [](const side& one) { return one.extent >= 16; });
    std::swap(sides[0], along != sides.end() ? *along : *std::ranges::max_element(sides, {}, &side::extent));
    const auto [run, middle, outer] = sides;
    std::byte* const buffer = stride_.is_transposed() ? room_.spare : buffer_;
    for (std::int64_t i = 0; i < outer.extent; ++i) {
      for (std::int64_t k = 0; k < middle.extent; ++k) {
        copy(staged.origin + i * outer.stride + k * middle.stride, run.stride,
             static_cast<std::size_t>(run.extent),
             buffer + (i * outer.spacing + k * middle.spacing) * room_.state_bytes, run.spacing);
      }
    }
  }

  bounded_array array_;
  std::byte* data_;
  std::int64_t item_bytes_;
  bool holds_states_;
  bool is_shared_;
  row_kind kind_ = row_kind::dense;
  box_strides stride_;
  const staging_room& room_;
  std::byte* buffer_;
};

}  // namespace upsweep::detail

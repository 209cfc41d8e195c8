// Element-wise steps that need to know an item's row, or its group in the row.
#pragma once

#include <cstdint>

#include "recipes/steps.hpp"

namespace upsweep::detail {

/// The indices are rows of `length`, each cut into pieces of `size`. Calls visit(row, piece, part) for each
/// piece that the run meets, where `part` is the run within it, counted from the row's start.
template <class Run, class Visit>
UPSWEEP_STEP UPSWEEP_INLINE void for_each_piece(const Run& run, std::int64_t length, std::int64_t size,
                                                Visit visit) {
  // A division of integers would cost more than a short piece does.
  const auto next = [](std::int64_t previous, std::int64_t index, std::int64_t each) {
    return index < (previous + 2) * each ? previous + 1 : index / each;
  };
  Run part = run;
  for (std::int64_t index = run.first, row = -1; index < run.last; index = row * length + part.first) {
    row = next(row, index, length);
    const std::int64_t end = run.last - row * length < length ? run.last - row * length : length;
    part.first = index - row * length;
    for (std::int64_t piece = -1; part.first < end;) {
      piece = next(piece, part.first, size);
      part.last = (piece + 1) * size < end ? (piece + 1) * size : end;
      visit(row, piece, part);
      part.first += (part.last - part.first + Run::step - 1) / Run::step * Run::step;
    }
  }
}

/// Calls visit(first item of a slab, a run within it, line_of) for the run's part of each slab of an axis.
/// line_of(i) is value_of(the line that holds the slab's item i), which is read just once where it can be.
template <class Run, class ValueOf, class Visit>
UPSWEEP_STEP UPSWEEP_INLINE void for_each_slab(const Run& run, const dense_axis& shape, ValueOf value_of,
                                               Visit visit) {
  const std::int64_t inner = shape.inner;
  const std::int64_t slab = shape.length * inner;
  for_each_piece(
      run, slab, inner == 1 ? slab : inner, [=](std::int64_t outer, std::int64_t step, const Run& part) {
        const std::int64_t lines = (outer - step) * inner;
        inner == 1 ? visit(outer * slab, part, [value = value_of(outer)](std::int64_t) { return value; })
                   : visit(outer * slab, part, [=](std::int64_t i) { return value_of(lines + i); });
      });
}

/// Both results of a map-reduce, in Ts, for lines that two dimensions count.
template <class T, class Executor>
void map_reduce_lines(Executor& on, map_reduce kind, const any_array& in, std::int64_t first, dimension steps,
                      std::array<dimension, 2> others, T* firsts, T* seconds) {
  on.map_reduce({on.function, arrange({}, steps, others), emit::total},
                {.accumulator = dtype_of<T>,
                 .input = {in.as<std::byte>() + first * static_cast<std::int64_t>(in.item_bytes), in.type},
                 .output = {firsts, dtype_of<T>},
                 .second_output = {seconds, dtype_of<T>}},
                kind);
}

/// A dimension of a map-reduce's input, and of both its outputs.
inline dimension reduced_dimension(std::int64_t extent, std::int64_t input_stride,
                                   std::int64_t output_stride = 0) {
  return {extent, {{input_stride}, {output_stride, output_stride}}};
}

}  // namespace upsweep::detail

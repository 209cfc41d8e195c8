// One thread's work on a box of a reduction.
//
// A kernel mostly takes a box whole. An exact operator may instead *merge* the totals of several passes:
// of pieces of a line that is too long for narrow lanes or for one thread, and of *widened* rows, each of
// which is several steps of a few columns.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <span>
#include <utility>

#include "runtime/host_scratch.hpp"
#include "runtime/tasks.hpp"
#include "simd/box_grid.hpp"
#include "simd/convert.hpp"
#include "simd/fold/fold_job.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

namespace upsweep::detail {

/// The job's strides, and what follows from them.
struct fold_shape {
  fold_shape(const fold_job& job, const line_layout& lines)
      : layout(lines),
        item_bytes(static_cast<std::int64_t>(size_of(job.operands.input.type))),
        items(static_cast<const std::byte*>(job.operands.input.data)) {
    step = layout.steps.extent == 1 ? 1 : layout.steps.stride.in.first;
    spacing = layout.columns.extent == 1 ? 1 : layout.columns.stride.in.first;
    is_rows = layout.columns.extent == 1 && step == 1;
    const bool is_narrow = 4 * step <= 3 * job.kernels.lanes && layout.columns.extent * spacing <= step;
    if (job.is_exact() && !is_rows && is_narrow) widening = 2 * job.kernels.lanes / step;
    if (layout.steps.extent < cpu_tuning::least_widened_rows * widening) widening = 1;

    std::int64_t last = layout.origin.in.first;
    const auto reach = [&](const dimension& one) {
      last += std::max<std::int64_t>((one.extent - 1) * one.stride.in.first, 0);
    };
    for (const dimension& one : {layout.steps, layout.columns, layout.lines}) reach(one);
    for (const dimension& one : std::span(layout.outer, static_cast<std::size_t>(layout.outer_rank)))
      reach(one);
    end = items + (last + 1) * item_bytes;
  }

  /// The totals that a pass leaves for each slab. Some may be those of gaps.
  [[nodiscard]] std::int64_t entries(std::int64_t columns, std::int64_t steps_in_row) const {
    return steps_in_row == 1 ? columns * spacing : steps_in_row * step;
  }

  const line_layout& layout;
  std::int64_t item_bytes;
  const std::byte* items;
  const std::byte* end;
  std::int64_t step;
  std::int64_t spacing;  // of the columns
  std::int64_t widening = 1;
  bool is_rows;
};

/// One thread's buffers and passes.
class fold_worker {
 public:
  fold_worker(const fold_job& job, const fold_shape& shape, const line_box& largest)
      : job_(job),
        shape_(shape),
        layout_(shape.layout),
        kernel_(shape.is_rows ? job.kernels.rows : job.kernels.columns),
        room_(
            divide_up(largest.lines * shape.entries(largest.columns, shape.widening) + fold_vector_bytes, 8) *
            8),
        memory_(job.lines.function,
                static_cast<std::size_t>((buffers + 1) * room_ + frontier_words(largest))) {
    if (job.is_exact()) return;
    const std::size_t bytes = size_of(kernel_.total);
    for (std::size_t i = 0; i < fold_vector_bytes; i += bytes)
      std::memcpy(start_ + i, &*job.init, bytes == 4 ? 4 : 8);
  }

  void fold(const line_box& box) const {
    if (box.steps == 1 && try_lone_items(box)) return;
    if (job_.is_exact() && (job_.init || shape_.widening != 1 || box.steps > kernel_.most_steps)) {
      clear(box, job_.init);
      merge_steps(box, 0, box.steps);
      return write_merged(box);
    }
    kernel_.run(pass_over(box, 0, box.steps));
    write(box, shape_.spacing, kernel_.total, kernel_.second);
  }

  void clear(const line_box& box, std::optional<std::int64_t> init) const {
    constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
    const bool adds = job_.kind == fold_kind::integer_sum || job_.kind == fold_kind::byte_bits;
    std::fill_n(buffer(merged_totals), box.lines * box.columns, init.value_or(adds ? 0 : lowest));
    std::fill_n(buffer(merged_seconds), box.lines * box.columns,
                job_.kind == fold_kind::range ? lowest : std::numeric_limits<std::int64_t>::max());
  }

  void merge_steps(const line_box& box, std::int64_t first, std::int64_t count) const {
    for (const std::int64_t end = first + count; first != end;) {
      const std::int64_t steps_in_row = end - first >= shape_.widening ? shape_.widening : 1;
      const std::int64_t rows = std::min((end - first) / steps_in_row, kernel_.most_steps);
      const fold_pass pass = pass_over(box, first, rows, steps_in_row);
      kernel_.run(pass);
      const auto size = static_cast<std::size_t>(box.lines * pass.box.columns);
      find_converter(kernel_.total, wide)(buffer(totals), 1, buffer(wide_totals), 1, size);
      if (has_seconds())
        find_converter(kernel_.second, wide)(buffer(seconds), 1, buffer(wide_seconds), 1, size);
      merge(box, {buffer(wide_totals), buffer(wide_seconds), shape_.spacing, steps_in_row, pass.box.columns,
                  first});
      first += rows * steps_in_row;
    }
  }

  void merge_worker(const line_box& box, const fold_worker& other) const {
    merge(box, {other.buffer(merged_totals), other.buffer(merged_seconds), 1, 1, box.columns, 0});
  }

  /// Whether no later item can change the result of a lone line of bytes.
  [[nodiscard]] bool is_settled() const { return *buffer(merged_totals) == job_.keys.top; }

  void write_merged(const line_box& box) const {
    const auto size = static_cast<std::size_t>(box.lines * box.columns);
    const dtype total = job_.kind == fold_kind::integer_sum ? wide : kernel_.total;
    const dtype second = job_.kind == fold_kind::range ? total : wide;
    find_converter(wide, total)(buffer(merged_totals), 1, buffer(totals), 1, size);
    if (has_seconds()) find_converter(wide, second)(buffer(merged_seconds), 1, buffer(seconds), 1, size);
    write(box, 1, total, second);
  }

  /// For one slab of real columns: the totals of some steps, with no init.
  void total_piece(const line_box& box, std::int64_t first, std::int64_t count, void* row) const {
    alignas(fold_vector_bytes) std::byte identities[fold_vector_bytes];
    const bool is_sum = job_.kind == fold_kind::real_sum;
    const double identity = is_sum ? identity_of<plus, double> : 1;
    find_converter(dtype_of<double>, kernel_.total)(&identity, 0, identities, 1,
                                                    fold_vector_bytes / size_of(kernel_.total));
    fold_pass pass = pass_over(box, first, count);
    pass.starts = identities;
    pass.totals = row;
    kernel_.run(pass);
  }

  /// Folds such totals onto the init, and then the steps from `rest` on.
  void finish_pieces(const line_box& box, const fold_box& pieces, std::int64_t rest) const {
    fold_pass pass = pass_over(box, rest, box.steps - rest);
    fold_pass of_pieces = pass;
    of_pieces.box = pieces;
    pass.starts = of_pieces.totals = buffer(merged_totals);
    pass.start_stride = 1;
    find_fold_kernels(job_.kind, kernel_.total)->columns.run(of_pieces);
    kernel_.run(pass);
    write(box, shape_.spacing, kernel_.total, kernel_.second);
  }

 private:
  enum buffer_name : std::uint8_t {
    totals,
    seconds,
    wide_totals,
    wide_seconds,
    merged_totals,
    merged_seconds,
    buffers
  };
  static constexpr dtype wide = dtype_of<std::int64_t>;

  struct box_spacings {
    std::int64_t columns;
    std::int64_t lines;
  };

  /// What a pass has left, in 64 bits.
  struct pass_totals {
    const std::int64_t* totals;
    const std::int64_t* seconds;
    std::int64_t spacing;
    std::int64_t steps_in_row;
    std::int64_t entries;
    std::int64_t first_step;
  };

  /// Copies the items, or clears their indices, if that is all there is to do.
  [[nodiscard]] bool try_lone_items(const line_box& box) const {
    const builtin_operands& arrays = job_.operands;
    if (!arrays.needs_output) {
      const std::int64_t zero = 0;
      write_runs(box, {0, 0}, {&zero, wide}, {arrays.second_output.data, wide}, &offset_pair::second);
      return true;
    }
    dtype from = arrays.input.type;
    dtype to = arrays.output.type;
    if (has_seconds() || arrays.start.init != nullptr || (from != to && job_.kind != fold_kind::integer_sum))
      return false;
    if (from == to && shape_.item_bytes == 2)
      from = to = dtype_of<std::uint16_t>;  // halves have no converter
    write_runs(box, {shape_.spacing, layout_.lines.stride.in.first},
               {shape_.items + box.origin.in.first * shape_.item_bytes, from}, {arrays.output.data, to},
               &offset_pair::first);
    return true;
  }

  [[nodiscard]] std::int64_t frontier_words(const line_box& largest) const {
    const std::int64_t vectors =
        divide_up(shape_.entries(largest.columns, shape_.widening), job_.kernels.lanes);
    const auto levels = static_cast<std::int64_t>(
        std::bit_width(static_cast<std::uint64_t>(largest.steps / fold_block_steps)));
    return vectors * levels * 2 * fold_vector_bytes / 8;
  }

  [[nodiscard]] std::int64_t* buffer(buffer_name name) const {
    return aligned_to_cache_line(memory_.data()) + name * room_;
  }
  [[nodiscard]] bool has_seconds() const { return job_.operands.second_output.data != nullptr; }

  [[nodiscard]] fold_pass pass_over(const line_box& box, std::int64_t first, std::int64_t rows,
                                    std::int64_t steps_in_row = 1) const {
    const std::int64_t bytes = shape_.item_bytes;
    const fold_box items{.data = shape_.items + (box.origin.in.first + first * shape_.step) * bytes,
                         .slabs = box.lines,
                         .steps = rows,
                         .columns = shape_.entries(box.columns, steps_in_row),
                         .slab_pitch = layout_.lines.stride.in.first * bytes,
                         .step_pitch = steps_in_row * shape_.step * bytes,
                         .end = shape_.end};
    return {items,  job_.keys, prefetch_for(items), buffer(totals), buffer(seconds),
            start_, 0,         buffer(buffers)};
  }

  [[nodiscard]] fold_prefetch prefetch_for(const fold_box& box) const {
    const std::ptrdiff_t least = cpu_tuning::prefetch_bytes;
    if (shape_.is_rows)
      return {job_.is_exact() ? least : std::max(least, job_.kernels.lanes * box.slab_pitch), true};
    const std::ptrdiff_t row_bytes = box.columns * shape_.item_bytes;
    const std::ptrdiff_t block = std::min(box.steps, fold_block_steps) * box.step_pitch;
    if (row_bytes >= cpu_tuning::long_row_bytes) return {cpu_tuning::row_prefetch_bytes, false};
    return {least + block, 8 * row_bytes > 7 * box.step_pitch || box.step_pitch <= 16};
  }

  void merge(const line_box& box, const pass_totals& from) const {
    const auto for_each_total = [&, firsts = buffer(merged_totals),
                                 others = buffer(merged_seconds)](auto join) {
      for (std::int64_t slab = 0; slab < box.lines; ++slab) {
        for (std::int64_t step = 0; step < from.steps_in_row; ++step) {
          const std::int64_t line = slab * box.columns;
          std::int64_t entry = slab * from.entries + step * shape_.step;
          for (std::int64_t i = line, last = line + box.columns; i != last; ++i, entry += from.spacing)
            join(firsts[i], others[i], from.totals[entry], from.seconds + entry, from.first_step + step);
        }
      }
    };
    using word = std::int64_t;
    if (job_.kind == fold_kind::integer_sum) {
      for_each_total([](word& sum, word&, word total, const word*, word) { sum = plus{}(sum, total); });
    } else if (job_.kind == fold_kind::byte_bits) {
      for_each_total([&](word& bits, word&, word total, const word*, word) {
        bits = job_.keys.cancels ? bits ^ total : bits | total;
      });
    } else if (job_.kind == fold_kind::extremum) {
      for_each_total([](word& best, word&, word key, const word*, word) { best = std::max(best, key); });
    } else if (job_.kind == fold_kind::range) {
      for_each_total([](word& least, word& greatest, word key, const word* other, word) {
        least = std::max(least, key);
        greatest = std::max(greatest, *other);
      });
    } else {
      for_each_total(
          [scale = from.steps_in_row](word& best, word& index, word key, const word* row, word first) {
            const word own = first + *row * scale;
            const word wins =
                -(word{key > best} | (word{key == best} & word{own < index}));  // a branch would be a guess
            index ^= (index ^ own) & wins;
            best = std::max(best, key);
          });
    }
  }

  void write(const line_box& box, std::int64_t spacing, dtype total, dtype second) const {
    const builtin_operands& arrays = job_.operands;
    const std::int64_t size = box.lines * box.columns * spacing;
    const box_spacings spacings{spacing, box.columns * spacing};
    const auto decode = job_.kernels.decode;
    if (arrays.needs_output) {
      if (decode != nullptr) decode(job_.keys, buffer(totals), size);
      write_runs(box, spacings, {buffer(totals), total},
                 {arrays.output.data, decode != nullptr ? total : arrays.output.type}, &offset_pair::first);
    }
    if (!has_seconds()) return;
    const bool is_range = job_.kind == fold_kind::range;
    if (is_range) decode(job_.keys.reversed(), buffer(seconds), size);
    write_runs(box, spacings, {buffer(seconds), second},
               {arrays.second_output.data, is_range ? second : wide}, &offset_pair::second);
  }

  /// In runs along the longer side of the box.
  void write_runs(const line_box& box, box_spacings spacings, any_input from, any_output to,
                  std::int64_t offset_pair::* which) const {
    struct side {
      std::int64_t extent;
      std::int64_t spacing;
      std::int64_t stride;
    };
    side run{box.columns, spacings.columns, layout_.columns.stride.out.*which};
    side runs{box.lines, spacings.lines, layout_.lines.stride.out.*which};
    if (runs.stride == run.stride * run.extent && runs.spacing == run.spacing * run.extent)
      run.extent *= std::exchange(runs.extent, 1);
    if (run.extent < std::min<std::int64_t>(runs.extent, 16)) std::swap(run, runs);
    const converter convert = find_converter(from.type, to.type);
    for (std::int64_t i = 0; i < runs.extent; ++i) {
      convert(static_cast<const std::byte*>(from.data) +
                  i * runs.spacing * static_cast<std::int64_t>(size_of(from.type)),
              run.spacing,
              static_cast<std::byte*>(to.data) +
                  (box.origin.out.*which + i * runs.stride) * static_cast<std::int64_t>(size_of(to.type)),
              run.stride, static_cast<std::size_t>(run.extent));
    }
  }

  const fold_job& job_;
  const fold_shape& shape_;
  const line_layout& layout_;
  const fold_kernel& kernel_;
  std::int64_t room_;  // of each buffer
  host_scratch<std::int64_t> memory_;
  std::byte start_[fold_vector_bytes];
};

}  // namespace upsweep::detail

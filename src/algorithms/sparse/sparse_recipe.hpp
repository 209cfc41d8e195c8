// Offsets from sizes, packing, expansion, and COO to CSR.
#pragma once

#include <bit>
#include <cstdint>

#include "algorithms/histogram/histogram_plan.hpp"
#include "algorithms/sort/sort_plan.hpp"
#include "algorithms/sparse/sparse_plan.hpp"
#include "recipes/segment_table.hpp"

namespace upsweep::detail {

/// The sum wraps, but is right up to the first fault, and so shows it.
template <class Executor>
void follow(Executor& on, const offsets_job& job) {
  scan_dense(on, job.sizes, job.offsets, {1, job.sizes.size, 1}, opcode_of<plus>, true);
  const std::uint64_t greatest = greatest_offset(job.offsets);
  on.for_each(job.sizes.size, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    with_integers(job.sizes, [&]<class Size>(const Size* sizes) {
      for_each_in(run, [&](std::int64_t i) {
        const auto size = static_cast<std::uint64_t>(sizes[i]);
        if (size > greatest - index_at(job.offsets, i))
          run.fail(std::is_signed_v<Size> && size >> 63 != 0 ? fault::negative_size : fault::offset_overflows,
                   i);
      });
    });
  });
}

template <class Executor>
void follow(Executor& on, const pack_job& job) {
  const any_array offsets = job.places.offsets;
  const std::int64_t pieces = job.places.sizes.size;
  follow(on, job.places);
  on.for_each(pieces, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    const auto items = static_cast<std::uint64_t>(job.items.size);
    for_each_in(run, [&](std::int64_t i) {
      const std::uint64_t start = index_at(job.starts, i);
      const std::uint64_t end = index_at(offsets, i + 1);
      if (start > items || end - index_at(offsets, i) > items - start) run.fail(fault::piece_outside, i);
      if (i + 1 == pieces && end > static_cast<std::uint64_t>(job.out.size))
        run.fail(fault::short_output, static_cast<std::int64_t>(end));
    });
  });

  // The work is shared by the items of the output, whatever the sizes of the pieces.
  const item_mover mover(job.items, job.out);
  on.for_each(job.out.size, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    const segment_table places{offsets, pieces, job.out.size};
    mover.visit([&](auto move) {
      places.for_each_part(run, [&](std::int64_t piece, const auto& part) {
        const std::int64_t shift =
            static_cast<std::int64_t>(index_at(job.starts, piece)) - places.offset(piece);
        for_each_in(part, [&](std::int64_t i) { move(i, i + shift); });
      });
    });
  });
}

template <class Executor>
void follow(Executor& on, const expand_job& job) {
  const bool has_lengths = job.lengths.name != nullptr;
  const std::int64_t count = has_lengths ? job.lengths.size : job.offsets.size - 1;
  const auto sums = on.template allocate<std::int64_t>(has_lengths ? count + 1 : 0);
  const segment_table segments{has_lengths ? array_of(sums.data(), count + 1) : job.offsets, count,
                               job.out.size};
  if (has_lengths) {
    follow(on, offsets_job{job.lengths, segments.offsets});
    on.for_each(1, [=] UPSWEEP_STEP(const typename Executor::run& run) {
      const auto end = static_cast<std::int64_t>(index_at(segments.offsets, count));
      if (end > job.out.size) run.fail(fault::short_output, end);
    });
  } else {
    check_segments(on, segments, true);
  }
  on.end_checks();

  const item_mover mover(job.values.name != nullptr ? job.values : job.out, job.out);
  on.for_each(job.out.size, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    const auto fill = [&](auto write) {
      segments.for_each_part(run, [&](std::int64_t segment, const auto& part) {
        for_each_in(part, [&](std::int64_t i) { write(i, segment); });
      });
    };
    if (job.values.name != nullptr) return mover.visit(fill);
    fill([out = job.out](std::int64_t i, std::int64_t segment) { set_index(out, i, segment); });
  });
}

template <class Executor>
void follow(Executor& on, const csr_job& job) {
  const std::int64_t entries = job.rows.size;
  const std::int64_t rows = job.indptr.size - 1;

  const auto counts = on.template allocate<std::uint64_t>(rows);
  const auto order_memory = on.template allocate<std::int64_t>(entries);
  const std::int64_t* const order = order_memory.data();
  on.for_each(entries, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    for_each_in(run, [&](std::int64_t i) {
      if (index_at(job.rows, i) >= static_cast<std::uint64_t>(rows)) run.fail(fault::row_outside, i);
      if (index_at(job.columns, i) >= static_cast<std::uint64_t>(job.column_count))
        run.fail(fault::column_outside, i);
    });
  });
  perform(on.call(), bincount_plan{{job.rows, array_of(counts.data(), rows)}, fault::row_outside});
  const auto bits =
      static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::max<std::int64_t>(rows - 1, 0))));
  const sort_job by_row{.keys = job.rows,
                        .sorted_keys = {},
                        .values = {},
                        .sorted_values = array_of(order_memory.data(), entries),
                        .descending = false,
                        .begin_bit = 0,
                        .end_bit = bits};
  if (entries != 0) perform(on.call(), sort_plan{by_row, entries});
  scan_dense(on, array_of(counts.data(), rows), job.indptr, {1, rows, 1}, opcode_of<plus>, true);
  const item_mover columns(job.columns, job.indices);
  const item_mover values(job.values, job.data);
  on.for_each(entries, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    const auto gather = [&](auto move) { for_each_in(run, [&](std::int64_t i) { move(i, order[i]); }); };
    columns.visit(gather);
    values.visit(gather);
  });
}

}  // namespace upsweep::detail

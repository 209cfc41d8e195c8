// One rank's part in a scan or a reduction with a built-in operator, along an axis that is sharded.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "algorithms/ranks/sharded_rows.hpp"
#include "algorithms/ranks/small_tile_sum.hpp"
#include "algorithms/scan/kernel_fold.hpp"
#include "algorithms/sequential/sequential_plan.hpp"
#include "arrays/array_checks.hpp"
#include "arrays/plan_lines.hpp"
#include "simd/columns/scan_columns.hpp"
#include "simd/convert.hpp"
#include "simd/tier_kernels.hpp"
#include "upsweep/detail/abi/block_sums_job.hpp"
#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/abi/recurrence_job.hpp"
#include "upsweep/detail/abi/select_job.hpp"
#include "upsweep/detail/core/head_finder.hpp"

namespace upsweep::detail {
namespace {

bool is_real(dtype type) { return half_as_float(type) == dtype_of<float> || type == dtype_of<double>; }

class folded_rows final : public sharded_rows {
 public:
  folded_rows(const call_site& site, const scan_job& job, const kernel_fold& fold)
      : sharded_rows(site, job.lines.what, job.lines.in, job.lines.out, job.lines.along,
                     promoted(fold.accumulator), 1),
        job_(job),
        fold_(fold),
        kernels_(find_tier_kernels(fold.op, accumulator)) {
    const auto* const init = static_cast<const std::byte*>(fold.start().init);
    own.kind = shard_kind(fold.accumulator, job.fold.op, what, out.type);
    own.init = {init, init != nullptr ? value_bytes : 0};
    own.is_exact = !depends_on_order(fold.op, accumulator);
  }

  void reduce(const row_tile& block, std::byte* total) const override {
    const bool keeps_precision = half_as_float(in.type) == accumulator;
    if (sums_floats_on_cpu() && keeps_precision && try_sum_small_tile(in, block, total)) return;
    reduce(in[block], total);
  }

  void reduce_each(std::span<const item_run> blocks, std::byte* totals) const override {
    if (!sums_floats_on_cpu() || in.width != 1 || in.row_stride != 1)
      return sharded_rows::reduce_each(blocks, totals);
    execute(where.on_cpu(), block_sums_job{accumulator, {{in.data, in.type}}, blocks, totals});
    for (const item_run block : blocks) {
      if (block.count * value_bytes > block_sums_job::most_block_bytes) reduce(in[{block, {0, 1}}], totals);
      totals += value_bytes;
    }
  }

  void join(const call_site& site, std::byte* earlier, std::byte* later, std::size_t width) const override {
    join_pairs(site, earlier, later, width, 1, 0);
  }

  void start(const call_site& site, std::byte* node, std::size_t width) const override {
    if (fold_.start().init != nullptr) scan_in_place(site, nodes(node, 1, width), fold_.start().init);
  }

  void run_alone(item_run columns) const override {
    if (columns.count == in.width) return execute(where, job_);
    execute(where, scan_job{{row_layers(in[{{0, in.count}, columns}]),
                             row_layers(out[{{0, out.count}, columns}]), what, row_layers::down_rows},
                            job_.fold});
  }

  void scan_block(const row_tile& block, std::byte* before, std::byte* total) const override {
    reduce(block, total);
    if (what == emit::inclusive && block.rows.count == 1) return;
    if (try_column_kernels(in[block], out[block], before) || try_recurrence(in[block], out[block], before))
      return;
    scan_in_scratch(in[block], out[block], before);
  }

 private:
  [[nodiscard]] bool sums_floats_on_cpu() const {
    return !where.is_gpu && fold_.op == opcode_of<plus> && is_real(accumulator);
  }

  [[nodiscard]] row_view nodes(std::byte* data, std::size_t count, std::size_t width) const {
    return row_view::dense(data, accumulator, count, width);
  }

  void reduce(const row_view& items, std::byte* total) const {
    const builtin_fold fold{fold_.op, accumulator};
    if (items.width == 1 && items.row_stride == 1)
      return execute(
          where, flat_job{items.count, {items.data, items.type}, {total, accumulator}, emit::total, fold});
    execute(where, scan_job{{row_layers(items), row_layers(nodes(total, 1, items.width)), emit::total,
                             row_layers::down_rows},
                            fold});
  }

  void scan_in_place(const call_site& site, const row_view& values, const void* init = nullptr) const {
    const row_layers all(values);
    execute(site,
            scan_job{{all, all, emit::inclusive, row_layers::down_rows}, {fold_.op, accumulator, init}});
  }

  /// Each pair lies `spacing` nodes after the last. On the GPU it is a scan of lines of two items each.
  void join_pairs(const call_site& site, std::byte* earlier, std::byte* later, std::size_t width,
                  std::size_t pairs, std::size_t spacing) const {
    if (site.is_gpu) {
      const row_layers both(
          {earlier, accumulator, pairs, width, static_cast<std::int64_t>(spacing * width), 1},
          distance_between(earlier, later));
      return execute(
          site, scan_job{{both, both, emit::inclusive, row_layers::across_layers}, {fold_.op, accumulator}});
    }
    const ieee_mode mode;
    fold_.visit_kernel([&]<class K>(std::type_identity<K>) {
      const auto join_row = static_cast<const tier_kernels<K>*>(kernels_)->join;
      for (std::size_t i = 0; i < pairs; ++i) {
        join_row(reinterpret_cast<const K*>(earlier) + i * spacing * width,
                 reinterpret_cast<K*>(later) + i * spacing * width, width);
      }
    });
  }

  // The library's scans take one init for all their lines. These three start each column from its own.

  bool try_column_kernels(const row_view& items, const row_view& results, std::byte* before) const {
    if (where.is_gpu) return false;
    const dimension steps{static_cast<std::int64_t>(items.count),
                          {{items.row_stride}, {results.row_stride, 0}}};
    const dimension columns{static_cast<std::int64_t>(items.width),
                            {{items.column_stride}, {results.column_stride, 1}}};
    const line_job lines{where.function, arrange({}, steps, {&columns, 1}), what};
    return try_scan_columns({lines,
                             find_scan_columns(fold_.op, accumulator),
                             accumulator,
                             {items.data, items.type},
                             {},
                             {results.data, results.type},
                             nullptr,
                             {before, accumulator}},
                            where.threads);
  }

  /// A recurrence has a state for each line. With coefficients of 1 it makes the same additions as a sum of
  /// floats.
  bool try_recurrence(const row_view& items, const row_view& results, std::byte* before) const {
    const bool would_overlap = what == emit::exclusive && items.data == results.data;
    if (fold_.op != opcode_of<plus> || !is_real(accumulator) || !is_real(in.type) || !is_real(out.type) ||
        would_overlap)
      return false;
    const std::size_t lead = what == emit::exclusive ? 1 : 0;
    if (lead != 0) copy_rows(where, nodes(before, 1, items.width), results.rows(0, 1), accumulator);
    const std::size_t steps = items.count - 1;
    if (steps == 0) return true;
    execute(where, recurrence_job{row_layers({one(), accumulator, steps, items.width, 0, 0}),
                                  row_layers(items.rows(0, steps)), row_layers(results.rows(lead, steps)),
                                  row_layers::down_rows, accumulator, nullptr,
                                  row_layers(nodes(before, 1, items.width))});
    return true;
  }

  /// It is the product of no items.
  std::byte* one() const {
    if (!one_) {
      std::byte* const place = one_.emplace(where, value_bytes).data();
      execute(where, flat_job{0,
                              {place, accumulator},
                              {place, accumulator},
                              emit::total,
                              {opcode_of<multiplies>, accumulator}});
    }
    return one_->data();
  }

  /// Node m starts as row m - 1, and ends as the prefix of m rows. The last is not needed.
  void scan_in_scratch(const row_view& items, const row_view& results, std::byte* before) const {
    const std::size_t count = items.count;
    const site_scratch memory(where, (count + 1) * items.width * value_bytes);
    const row_view tree = nodes(memory.data(), count + 1, items.width);
    copy(before, tree.data, items.width);
    copy_rows(where, items, tree.rows(1, count), accumulator);
    if (own.is_exact) {
      scan_in_place(where, tree.rows(0, count));
    } else {
      const auto join_level = [&](std::size_t first, std::size_t half) {
        join_pairs(where, tree.rows(first, 1).data, tree.rows(first + half, 1).data, items.width,
                   count / (2 * half), 2 * half);
      };
      for (std::size_t half = 1; half < count; half *= 2) join_level(half, half);    // the up-sweep
      for (std::size_t half = count / 2; half != 0; half /= 2) join_level(0, half);  // the down-sweep
    }
    const std::size_t skipped = what == emit::inclusive ? 1 : 0;
    if (count != skipped)
      copy_rows(where, tree.rows(skipped, count - skipped), results.rows(0, count - skipped), accumulator);
  }

  const scan_job& job_;
  const kernel_fold& fold_;
  const void* kernels_;  // the CPU's tier_kernels
  mutable std::optional<site_scratch> one_;
};

/// Of a contiguous vector.
any_array part_of(const any_array& vector, std::size_t begin, std::size_t end) {
  return {vector.name, vector.as<std::byte>() + begin * vector.item_bytes,
          static_cast<std::int64_t>(end - begin), vector.item_bytes, vector.type};
}

found_heads heads_in(call_site where, const any_array& flags) {
  where.policy = where.policy.status(nullptr);  // more heads than there is room for are no error
  found_heads seen;
  std::optional<gpu_scratch> on_gpu;
  auto* const place =
      where.is_gpu
          ? static_cast<found_heads*>(on_gpu.emplace(where.function, where.policy, sizeof(seen)).data())
          : &seen;
  const any_array indices{"the heads", place->at, found_heads::room, sizeof(std::uint64_t),
                          dtype_of<std::uint64_t>};
  execute(where, select_job{selection::indices, flags, {}, indices, {}, &place->count});
  if (on_gpu) on_gpu->read(&seen);
  return seen;
}

/// The engines can resume a contiguous vector themselves. If it has segments, the items before its first head
/// go on with one of a lower rank.
void scan_vector(const folded_rows& rows, const scan_job& job, const kernel_fold& fold,
                 collective_call& ranks) {
  whole_rows values(rows);
  const std::size_t size = rows.in.count;
  std::size_t lead = size;
  if (job.lines.segments.by != segmentation::kind::none) {
    const head_finder heads(size, [&](std::size_t begin, std::size_t end) {
      return heads_in(rows.where, part_of(job.lines.marks, begin, end));
    });
    lead = heads.first();
    if (lead != size) values.own.last_head = heads.last();
  }
  const packed_frontier before = ranks.frontier_before(values.own);
  if (lead != size) {  // the flags may be the output, so the part that reads them goes first
    scan_job rest = job;
    for (any_array* array : {&rest.lines.in, &rest.lines.out, &rest.lines.marks})
      *array = part_of(*array, lead, size);
    execute(rows.where, rest);
  }
  fold.visit_kernel([&]<class K>(std::type_identity<K>) {
    std::vector<std::byte> levels = before.by_level<K>();
    execute(rows.where, flat_job{lead,
                                 job.lines.in.input(),
                                 job.lines.out.output(),
                                 rows.what,
                                 job.fold,
                                 {before.count, values.bring(levels)}});
  });
}

void check(const call_site& where, const scan_job& job) {
  const char* const function = where.function;
  const line_request& lines = job.lines;
  require_readable(function, lines.in, job.fold.accumulator);
  require_tree_order(function, lines.along, "across ranks");
  if (lines.along.is_reversed()) fail(function, "the axis is reversed, but across ranks it runs forward");
  if (lines.leads_with_init || job.fold.skips_nan)
    fail(function, "across ranks there is no complete scan, and NaNs are not skipped");
  if (const auto by = lines.segments.by; by != segmentation::kind::none) {
    if (by != segmentation::kind::flags || lines.what == emit::total || lines.in.rank != 1)
      fail(function, "across ranks, segments are for scans of a vector, and are marked by flags");
  }
  plan_lines(where, lines, true);
}

}  // namespace

void execute(const call_site& where, const scan_job& job, collective_call& ranks) {
  check(where, job);
  const kernel_fold fold(where.function, job.fold, job.lines.what == emit::exclusive);
  const folded_rows rows(where, job, fold);
  const bool is_vector = rows.in.width == 1 && rows.in.is_dense() && rows.out.is_dense();
  if (is_vector && rows.what != emit::total) return scan_vector(rows, job, fold, ranks);
  run_across_ranks(rows, ranks);
}

}  // namespace upsweep::detail

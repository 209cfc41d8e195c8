#include "algorithms/ranks/small_tile_sum.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>

#include "simd/fold/fold_kernels.hpp"
#include "upsweep/detail/abi/block_sums_job.hpp"
#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

namespace upsweep::detail {
namespace {

constexpr std::size_t most_tile_bytes = block_sums_job::most_block_bytes;
constexpr std::size_t most_row_bytes = cpu_tuning::fold_strip_bytes;
static_assert(most_row_bytes % fold_vector_bytes == 0, "the kernel stores whole vectors");

// Each block of steps adds at most one level to the frontier, and a level may end in a partial vector.
constexpr std::size_t frontier_bytes =
    most_tile_bytes / fold_block_steps + std::bit_width(most_tile_bytes) * fold_vector_bytes;

template <class T>
bool try_sum(const row_view& items, const std::byte* end, std::byte* total) {
  const std::size_t row_bytes = items.width * sizeof(T);
  if (row_bytes > most_row_bytes || items.count * row_bytes > most_tile_bytes) return false;
  const fold_kernels* const kernels = find_fold_kernels(fold_kind::real_sum, items.type);
  if (kernels == nullptr) return false;

  T starts[fold_vector_bytes / sizeof(T)];
  std::ranges::fill(starts, identity_of<plus, T>);
  alignas(fold_vector_bytes) std::byte sums[most_row_bytes];
  alignas(fold_vector_bytes) std::byte frontier[frontier_bytes];
  const ieee_mode mode;
  kernels->columns.run(
      {.box = {.data = items.data,
               .slabs = 1,
               .steps = static_cast<std::ptrdiff_t>(items.count),
               .columns = static_cast<std::ptrdiff_t>(items.width),
               .slab_pitch = 0,
               .step_pitch = items.row_stride * static_cast<std::ptrdiff_t>(size_of(items.type)),
               .end = end},
       .keys = {},
       .ahead = {cpu_tuning::prefetch_bytes, items.is_dense()},
       .totals = sums,
       .seconds = nullptr,
       .starts = starts,
       .start_stride = 0,
       .frontier = frontier});
  std::memcpy(total, sums, row_bytes);
  return true;
}

}  // namespace

bool try_sum_small_tile(const row_view& rows, const row_tile& tile, std::byte* total) {
  // The total of one row is a copy, which keeps a signalling NaN.
  if (tile.rows.count < 2 || rows.column_stride != 1 || rows.row_stride <= 0) return false;
  const std::byte* const end = rows[{{rows.count - 1, 1}, {rows.width, 0}}].data;
  return rows.type == dtype_of<double> ? try_sum<double>(rows[tile], end, total)
                                       : try_sum<float>(rows[tile], end, total);
}

}  // namespace upsweep::detail

// The loops of the fold kernels, compiled for each operator and each instruction set.

#include "simd/fold/fold_kernels.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "simd/targets.hpp"  // before any of Highway's headers
#include "upsweep/detail/core/frontier.hpp"
#include "upsweep/detail/cpu/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/fold/fold_kernels.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "hwy/highway.h"
#if HWY_TARGET != HWY_SCALAR
#include "simd/fold/fold_operators-inl.hpp"
#endif

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR

/// Vectors of items, `pitch` bytes apart.
struct vector_run {
  [[nodiscard]] HWY_INLINE vector_run after(std::ptrdiff_t count) const {
    return {at + count * pitch, pitch};
  }

  const std::byte* at;
  std::ptrdiff_t pitch;
};

/// Stands in for the last vectors of an array, which would reach past its end.
class padded_run {
 public:
  HWY_NOINLINE const std::byte* copy(vector_run run, std::ptrdiff_t count, const std::byte* end) {
    for (std::ptrdiff_t i = 0; i < count; ++i, run = run.after(1)) {
      std::memset(vectors_[i], 0, fold_vector_bytes);
      std::memcpy(vectors_[i], run.at,
                  static_cast<std::size_t>(std::clamp<std::ptrdiff_t>(end - run.at, 0, fold_vector_bytes)));
    }
    return vectors_[0];
  }

  HWY_INLINE vector_run inside(vector_run run, std::ptrdiff_t count, const std::byte* end) {
    if (HWY_LIKELY(end - run.at >= (count - 1) * run.pitch + fold_vector_bytes)) return run;
    return {copy(run, count, end), fold_vector_bytes};
  }

 private:
  alignas(fold_vector_bytes) std::byte vectors_[fold_block_steps][fold_vector_bytes];
};

template <class Op>
class fold_loops {
  using item = typename Op::item;
  using part = typename Op::part;
  static constexpr bool is_exact = std::is_integral_v<item>;
  static constexpr std::ptrdiff_t width = lanes<typename Op::total>;
  static constexpr std::ptrdiff_t bytes = width * std::ptrdiff_t{sizeof(item)};
  static constexpr std::ptrdiff_t per_line = 64 / bytes;  // of the cache

  template <std::ptrdiff_t Count, std::ptrdiff_t First = 0>
  HWY_INLINE static part tree(const Op& op, vector_run run) {
    if constexpr (Count == 1) {
      return op.lift(reinterpret_cast<const item*>(run.after(First).at), First);
    } else {
      const part earlier = tree<Count / 2, First>(op, run);
      return op(earlier, tree<Count / 2, First + Count / 2>(op, run));
    }
  }

  /// For the vector of columns with this index.
  template <std::ptrdiff_t Count>
  HWY_INLINE static void prefetch(vector_run run, std::ptrdiff_t index, fold_prefetch way) {
    if (way.is_in_order)
      return prefetch_ahead(run.at + index * (Count - 1) * bytes, Count * bytes, way.distance);
    // The vectors that share a line of the cache take turns at its rows.
    run = run.after(index & (std::min(per_line, Count) - 1));
#pragma GCC unroll 8
    for (std::ptrdiff_t row = 0; row < Count; row += per_line)
      prefetch_ahead(run.after(row).at, 1, way.distance);
  }

  /// Goes on over the last steps of a line, which are fewer than twice Count: a block for each bit.
  template <std::ptrdiff_t Count>
  HWY_INLINE static part add_rest(const Op& op, part total, vector_run run, std::ptrdiff_t steps,
                                  std::ptrdiff_t turn, fold_prefetch ahead) {
    if ((steps & Count) != 0) {
      prefetch<Count>(run, turn, ahead);
      total = op(total, op.later(tree<Count>(op, run), steps & -2 * Count));
      run = run.after(Count);
    }
    if constexpr (Count > 1) total = add_rest<Count / 2>(op, total, run, steps, turn, ahead);
    return total;
  }

  /// Takes a block of steps across all the columns, and then the next, so memory is read in order.
  HWY_FLATTEN HWY_NOINLINE static void columns(const fold_pass& given) {
    const fold_pass pass = given;  // vector stores may alias any memory
    const fold_box& box = pass.box;
    const Op op(pass.keys);
    const std::ptrdiff_t vectors = (box.columns + width - 1) / width;
    const auto blocks = static_cast<std::uint64_t>(box.steps / fold_block_steps);
    part* const frontier = static_cast<part*>(pass.frontier);
    padded_run padded;
    for (std::ptrdiff_t slab = 0; slab < box.slabs; ++slab) {
      vector_run rows{box.data + slab * box.slab_pitch, box.step_pitch};
      std::uint64_t block = 0;
      if constexpr (!is_exact) {  // which cannot widen a few columns, and so takes four blocks at a time
        constexpr std::ptrdiff_t steps = 4 * fold_block_steps;
        for (; vectors == 1 && block + 4 <= blocks && box.end - rows.at >= steps * rows.pitch + bytes;
             block += 4, rows = rows.after(steps)) {
          prefetch_ahead(rows.at, static_cast<std::size_t>(steps * std::min(rows.pitch, bytes)),
                         pass.ahead.distance);
          part total = tree<steps>(op, rows);
          int level = 2;
          for (; (block >> level & 1U) != 0; ++level) total = op(frontier[level], total);
          frontier[level] = total;
        }
      }
      for (; block < blocks; ++block, rows = rows.after(fold_block_steps)) {
        part* const top = frontier + std::countr_one(block) * vectors;
        for (std::ptrdiff_t i = 0; i < vectors; ++i) {
          const vector_run run = padded.inside({rows.at + i * bytes, rows.pitch}, fold_block_steps, box.end);
          prefetch<fold_block_steps>(run, i, pass.ahead);
          part total = op.later(tree<fold_block_steps>(op, run),
                                static_cast<std::ptrdiff_t>(block) * fold_block_steps);
          for (const part* level = frontier; level != top; level += vectors) total = op(level[i], total);
          top[i] = total;
        }
      }
      for (std::ptrdiff_t i = 0, line = slab * box.columns; i < vectors; ++i, line += width) {
        part total = op.start(pass, line);
        for_each_level(blocks, [&](int level) HWY_ATTR { total = op(total, frontier[level * vectors + i]); });
        const vector_run run =
            padded.inside({rows.at + i * bytes, rows.pitch}, box.steps % fold_block_steps, box.end);
        op.store(pass, line, add_rest<fold_block_steps / 2>(op, total, run, box.steps, i, pass.ahead));
      }
    }
  }

  /// Each lane takes every so many items of a row.
  HWY_FLATTEN static void exact_rows(const fold_pass& given) {
    constexpr std::ptrdiff_t together = 4;
    const fold_pass pass = given;
    const fold_box& box = pass.box;
    const Op op(pass.keys);
    const std::ptrdiff_t whole = (box.steps - 1) / width;  // the last vector is masked, even if it is full
    const auto is_real = hn::FirstN(Op::d, static_cast<std::size_t>(box.steps - whole * width));
    padded_run padded;
    for (std::ptrdiff_t row = 0; row < box.slabs; ++row) {
      const vector_run run{box.data + row * box.slab_pitch, bytes};
      const auto last = [&]() HWY_ATTR {
        __builtin_prefetch(run.after(whole).at + pass.ahead.distance, 0, 2);
        return op.masked(is_real, tree<1>(op, padded.inside(run.after(whole), 1, box.end)));
      };
      if (whole == 0) {
        op.store_across(pass, row, last(), true);
        continue;
      }
      part total = op.start(pass, row);
      std::ptrdiff_t i = 0;
      for (; i + together <= whole && !op.is_settled(total); i += together) {
        prefetch_ahead(run.after(i).at, together * bytes, pass.ahead.distance);
        total = op(total, op.later(tree<together>(op, run.after(i)), i));
      }
      if (i + together > whole)
        total = op(add_rest<together / 2>(op, total, run.after(i), whole, 0, {pass.ahead.distance, true}),
                   op.later(last(), whole));
      op.store_across(pass, row, total, false);
    }
  }

  /// The totals of Count items of a vector of rows, a lane for each. Only a longer block takes several
  /// vectors of a row.
  template <std::ptrdiff_t Count, int Level = std::countr_zero(std::size_t{width})>
  HWY_INLINE static part across_rows(const Op& op, vector_run rows) {
    if constexpr (Count > width) {
      const part earlier = across_rows<Count / 2>(op, rows);
      return op(earlier, across_rows<Count / 2>(op, {rows.at + Count / 2 * sizeof(item), rows.pitch}));
    } else if constexpr (Level == 0) {
      return tree<1>(op, rows);
    } else {
      const part low = across_rows<Count, Level - 1>(op, rows);
      const auto [left, right] = split_children<Level, typename Op::total>(
          Op::d, low, across_rows<Count, Level - 1>(op, rows.after(1 << (Level - 1))));
      return Count >> Level != 0 ? op(left, right) : left;
    }
  }

  template <std::ptrdiff_t Count>
  HWY_INLINE static part add_rest_of_rows(const Op& op, part total, vector_run rows, std::ptrdiff_t steps) {
    if ((steps & Count) != 0) {
      total = op(total, across_rows<Count>(op, rows));
      rows.at += Count * sizeof(item);
    }
    if constexpr (Count > 1) total = add_rest_of_rows<Count / 2>(op, total, rows, steps);
    return total;
  }

  /// Each lane takes a row. Those that fill no vector, or are too near the array's end, go as lone columns.
  HWY_FLATTEN static void real_rows(const fold_pass& given) {
    constexpr std::ptrdiff_t block_items = 64 / sizeof(item) / (sizeof(item) == 2 ? 2 : 1);
    fold_pass pass = given;
    fold_box& box = pass.box;
    const Op op(pass.keys);
    const auto blocks = static_cast<std::uint64_t>(box.steps / block_items);
    const std::ptrdiff_t reach =
        std::max<std::ptrdiff_t>((width - 1) * box.slab_pitch, 0) + box.steps * box.step_pitch + bytes;
    for (; box.slabs >= width && box.end - box.data >= reach;
         box.slabs -= width, box.data += width * box.slab_pitch) {
      vector_run rows{box.data, box.slab_pitch};
      const std::byte* ahead = rows.at + pass.ahead.distance;
      part frontier[64];
      for (std::uint64_t block = 0; block < blocks; ++block, rows.at += block_items * sizeof(item)) {
        prefetch_ahead(std::exchange(ahead, ahead + width * block_items * sizeof(item)),
                       width * block_items * sizeof(item), 0);
        part total = across_rows<block_items>(op, rows);
        int level = 0;
        for (; (block >> level & 1U) != 0; ++level) total = op(frontier[level], total);
        frontier[level] = total;
      }
      prefetch_ahead(ahead, static_cast<std::size_t>(box.steps % block_items * bytes), 0);
      part total = op.start(pass, 0);
      for_each_level(blocks, [&](int level) HWY_ATTR { total = op(total, frontier[level]); });
      op.store(pass, 0, add_rest_of_rows<block_items / 2>(op, total, rows, box.steps));
      pass.totals = static_cast<typename Op::total*>(pass.totals) + width;
    }
    if (box.slabs != 0) columns(fold_pass(pass));
  }

  HWY_FLATTEN static void rows(const fold_pass& pass) {
    if constexpr (is_exact) {
      exact_rows(pass);
    } else {
      real_rows(pass);
    }
  }

 public:
  static constexpr fold_kernels kernels(decltype(fold_kernels::decode) decode = nullptr) {
    return {
        {columns, dtype_of<typename Op::total>, dtype_of<typename Op::second>, Op::most_steps},
        {rows, dtype_of<typename Op::row_total>, dtype_of<typename Op::row_second>, Op::most_steps * width},
        width,
        decode};
  }
};

template <class Key>
HWY_FLATTEN void decode_keys(fold_keys keys, void* totals, std::ptrdiff_t count) {
  Key* const values = static_cast<Key*>(totals);
  for (std::ptrdiff_t i = 0; i < count; ++i) values[i] = keys.item(values[i]);
}

template <class Op>
constexpr fold_kernels of_sums = fold_loops<Op>::kernels();

template <class Op>
constexpr fold_kernels of_keys = fold_loops<Op>::kernels(decode_keys<typename Op::item>);

template <class Item>
const fold_kernels* find_for(fold_kind kind) {
  using bits = unsigned_like_t<Item>;
  using key = std::make_signed_t<bits>;
  if (kind == fold_kind::extremum) return &of_keys<extremum_fold<key>>;
  if (kind == fold_kind::indexed_extremum) return &of_keys<indexed_fold<key>>;
  if (kind == fold_kind::range) return &of_keys<range_fold<key>>;
  if (kind == fold_kind::byte_bits) return &of_keys<byte_bits_fold>;
  if constexpr (std::is_integral_v<Item>) {
    return &of_sums<integer_sum<std::conditional_t<std::is_signed_v<Item> && sizeof(Item) < 8, Item, bits>>>;
  } else {
    if (kind == fold_kind::real_sum_of_numbers) {
      if constexpr (std::is_floating_point_v<Item>) return &of_sums<sum_of_numbers<Item>>;
      return nullptr;
    }
    return kind == fold_kind::real_sum ? &of_sums<real_fold<plus, Item>>
                                       : &of_sums<real_fold<multiplies, Item>>;
  }
}

#endif

const fold_kernels* find_folds([[maybe_unused]] fold_kind kind, [[maybe_unused]] dtype item) {
  const fold_kernels* found = nullptr;
#if HWY_TARGET != HWY_SCALAR
  element_types::visit(item, [&]<class Item>(std::type_identity<Item>) {
    if constexpr (real_number<Item>) found = find_for<Item>(kind);
  });
#endif
  return found;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(find_folds);

const fold_kernels* find_fold_kernels(fold_kind kind, dtype item) {
  return HWY_DYNAMIC_DISPATCH(find_folds)(kind, item);
}

}  // namespace upsweep::detail
#endif

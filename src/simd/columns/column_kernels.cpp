#include "simd/columns/column_kernels.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "simd/panel_fallback.hpp"
#include "simd/targets.hpp"  // before any of Highway's headers
#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/core/frontier.hpp"
#include "upsweep/detail/cpu/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/columns/column_kernels.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "simd/float_elements-inl.hpp"
#include "simd/step-inl.hpp"
#include "simd/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

/// The total of some steps of a vector of lines, under a built-in.
template <class Op, class T>
struct scan_node {
  static constexpr std::ptrdiff_t inputs = 1;
  static constexpr std::ptrdiff_t block = 8;

  [[nodiscard]] HWY_INLINE scan_node then(scan_node later) const { return {{later.applied_to(parts[0])}}; }
  [[nodiscard]] HWY_INLINE vector<T> applied_to(vector<T> state) const { return apply<Op>(state, parts[0]); }

  vector<T> parts[inputs];
};

/// The same for a recurrence: a and b.
template <class T>
struct affine_node {
  static constexpr std::ptrdiff_t inputs = 2;
  static constexpr std::ptrdiff_t block = 4;

  [[nodiscard]] HWY_INLINE affine_node then(affine_node later) const {
    return {{hn::Mul(later.parts[0], parts[0]), later.applied_to(parts[1])}};
  }
  [[nodiscard]] HWY_INLINE vector<T> applied_to(vector<T> state) const {
    return hn::Add(hn::Mul(parts[0], state), parts[1]);
  }

  vector<T> parts[inputs];
};

/// Takes a block of steps across all the columns, and then the next, so memory is read once and in order.
/// Both sweeps of a block are in registers, and the frontier stays in the cache.
template <class Node, class T>
class column_sweeps {
  static constexpr tag<T> d{};
  static constexpr auto width = static_cast<std::ptrdiff_t>(lanes<T>);
  static constexpr bool is_scan = Node::inputs == 1;

 public:
  HWY_FLATTEN static void run(const column_pass& given) {
    const column_pass pass = given;  // vector stores may alias any memory
    for (std::ptrdiff_t slab = 0; slab < pass.box.slabs; ++slab) {
      for (std::ptrdiff_t step = 0; step < pass.box.steps;) {
        const int level = block_level(pass.position + static_cast<std::uint64_t>(step),
                                      static_cast<std::uint64_t>(pass.box.steps - step));
        step += Node::block >> level <= 1 ? take<Node::block>(pass, slab, step)
                : level != 0              ? take<2>(pass, slab, step)
                                          : take<1>(pass, slab, step);
      }
    }
  }

 private:
  /// A block of the frontier of a vector of lines, and the state at its end.
  struct frontier_entry {
    Node total;
    vector<T> state;
  };

  template <std::ptrdiff_t Steps>
  HWY_INLINE static std::ptrdiff_t take(const column_pass& pass, std::ptrdiff_t slab, std::ptrdiff_t step) {
    const auto row_of = [&](const column_operand& array) {
      return array.data + slab * array.slab_pitch + step * array.step_pitch;
    };
    const std::byte* const first_row = row_of(pass.first);
    const std::byte* const second_row = row_of(pass.second);
    std::byte* const out_row = row_of(pass.out);

    // The block completes a larger one, of the level `top`, which starts at `base`.
    const std::uint64_t start = pass.position + static_cast<std::uint64_t>(step);
    const std::uint64_t end = start + Steps;
    const std::uint64_t base = end & (end - 1);
    const int top = std::countr_zero(end);
    const bool has_initial = is_scan || pass.initial.data != nullptr;
    const std::ptrdiff_t vectors = (pass.box.columns + width - 1) / width;
    const std::ptrdiff_t last = std::max<std::ptrdiff_t>(pass.box.columns - width, 0);

    for (std::ptrdiff_t i = 0; i < vectors; ++i) {
      const std::ptrdiff_t column = std::min(i * width, last);
      frontier_entry* const own = reinterpret_cast<frontier_entry*>(pass.frontier) + i;
      const auto state_at = [&](std::uint64_t position) HWY_ATTR {
        if (position != 0) return own[std::countr_zero(position) * vectors].state;
        if (!has_initial) return hn::Zero(d);
        const auto* const states =
            reinterpret_cast<const T*>(pass.initial.data + slab * pass.initial.slab_pitch);
        return pass.initial.kind == row_kind::shared ? hn::Set(d, *states) : hn::LoadU(d, states + column);
      };
      Node leaves[Steps]{};  // g++ would compile an implicit constructor without the target
      load<0>(pass.first, first_row, column, leaves);
      if constexpr (!is_scan) load<1>(pass.second, second_row, column, leaves);
      if constexpr (is_scan && std::is_floating_point_v<T>) {
        if (pass.nan_stand_in != nullptr) replace_nans(*static_cast<const T*>(pass.nan_stand_in), leaves);
      }

      vector<T> states[Steps + 1];  // before each step, and after the last
      states[0] = state_at(start);
      Node total = sweep<0, Steps>(leaves, start != 0 || has_initial, states);
      for (int level = std::countr_zero(std::size_t{Steps}); level < top; ++level)
        total = own[level * vectors].total.then(total);
      states[Steps] = after(total, state_at(base), base != 0 || has_initial);
      own[top * vectors] = {total, states[Steps]};

      if (HWY_UNLIKELY(pass.totals.data != nullptr)) {
        for (std::ptrdiff_t k = 0; k < Node::inputs; ++k)
          hn::StoreU(total.parts[k], d,
                     reinterpret_cast<T*>(pass.totals.data + k * pass.totals.step_pitch) + column);
        continue;
      }
      if (is_scan && pass.is_exclusive) {
#pragma GCC unroll 8
        for (std::ptrdiff_t k = Steps; k != 0; --k) states[k] = states[k - 1];
      }
      for_each_step<Steps, false>(pass.out, out_row, column, [&](std::ptrdiff_t k, auto* to) HWY_ATTR {
        store_elements(states[k + 1], d, to);
      });
    }
    return Steps;
  }

  template <std::size_t Steps>
  HWY_INLINE static void replace_nans(T stand_in, Node (&leaves)[Steps]) {
#pragma GCC unroll 8
    for (Node& leaf : leaves)
      leaf.parts[0] = hn::IfThenElse(hn::IsNaN(leaf.parts[0]), hn::Set(d, stand_in), leaf.parts[0]);
  }

  /// With no state before them, the steps that start a recurrence end in their own b.
  HWY_INLINE static vector<T> after(Node total, vector<T> before, bool has_before) {
    return has_before ? total.applied_to(before) : total.parts[Node::inputs - 1];
  }

  /// Returns the total of some steps, and finds the states between them.
  template <std::ptrdiff_t First, std::ptrdiff_t Count>
  HWY_INLINE static Node sweep(const Node* leaves, [[maybe_unused]] bool has_before,
                               [[maybe_unused]] vector<T>* states) {
    if constexpr (Count == 1) {
      return leaves[First];
    } else {
      constexpr std::ptrdiff_t middle = First + Count / 2;
      const Node left = sweep<First, Count / 2>(leaves, has_before, states);
      states[middle] = after(left, states[First], has_before);
      return left.then(sweep<middle, Count / 2>(leaves, true, states));
    }
  }

  /// Calls visit(step, elements) for each step of a vector of columns that is not shared.
  template <std::ptrdiff_t Steps, bool Reads, class Visit>
  HWY_INLINE static void for_each_step(const column_operand& array, const std::byte* row,
                                       std::ptrdiff_t column, Visit visit) {
    const auto of_type = [&]<class Element>(std::type_identity<Element>) HWY_ATTR {
      constexpr std::ptrdiff_t size = sizeof(Element);
      std::byte* place = const_cast<std::byte*>(row) + column * size;
      if (array.is_in_order) {
        prefetch_ahead(row + column * size * Steps, width * size * Steps, array.ahead);
      } else if (column * size % 64 < width * size) {
#pragma GCC unroll 8
        for (std::ptrdiff_t step = 0; step < Steps; ++step)
          prefetch_ahead(place + step * array.step_pitch, 1, array.ahead);
      }
#pragma GCC unroll 8
      for (std::ptrdiff_t step = 0; step < Steps; ++step, place += array.step_pitch)
        visit(step, reinterpret_cast<Element*>(place));
    };
    if constexpr (std::is_same_v<T, float>) {
      if (array.kind == row_kind::float16s) return of_type(std::type_identity<float16>());
      if (array.kind == row_kind::bfloat16s) return of_type(std::type_identity<bfloat16>());
    } else if constexpr (Reads && std::is_integral_v<T> && sizeof(T) == 8) {
      if (array.kind == row_kind::bools) return of_type(std::type_identity<bool>());
      if (array.kind == row_kind::uint8s) return of_type(std::type_identity<std::uint8_t>());
      if (array.kind == row_kind::int32s) return of_type(std::type_identity<std::int32_t>());
    }
    of_type(std::type_identity<T>());
  }

  template <class Element>
  HWY_INLINE static vector<T> load_states(const Element* from) {
    if constexpr (std::is_integral_v<Element> && sizeof(Element) < sizeof(T)) {
      const hn::Rebind<std::int32_t, tag<T>> words;
      if constexpr (sizeof(Element) == 4) {
        return hn::BitCast(d, hn::PromoteTo(tag<std::int64_t>(), hn::LoadU(words, from)));
      } else {
        const auto bytes = hn::PromoteTo(words, hn::LoadU(hn::Rebind<std::uint8_t, tag<T>>(),
                                                          reinterpret_cast<const std::uint8_t*>(from)));
        return hn::BitCast(
            d, hn::PromoteTo(tag<std::int64_t>(),
                             std::is_same_v<Element, bool> ? hn::Min(bytes, hn::Set(words, 1)) : bytes));
      }
    } else {
      return load_elements(d, from);
    }
  }

  template <int Part, std::size_t Steps>
  HWY_INLINE static void load(const column_operand& array, const std::byte* row, std::ptrdiff_t column,
                              Node (&leaves)[Steps]) {
    if (is_scan || array.kind != row_kind::shared) {
      return for_each_step<Steps, true>(array, row, column,
                                        [&](std::ptrdiff_t step, const auto* from)
                                            HWY_ATTR { leaves[step].parts[Part] = load_states(from); });
    }
#pragma GCC unroll 8
    for (std::size_t step = 0; step < Steps; ++step, row += array.step_pitch)
      leaves[step].parts[Part] = hn::Set(d, *reinterpret_cast<const T*>(row));
  }
};

column_kernel columns_of_builtin(opcode op, dtype accumulator) {
  column_kernel found = nullptr;
  visit_builtin(op, accumulator, [&]<class Op, class T>(Op /*op*/, std::type_identity<T>) {
    if constexpr (has_simd_engine<Op, T> && lanes<float> > 1) found = column_sweeps<scan_node<Op, T>, T>::run;
  });
  return found;
}

column_kernel columns_of_recurrence(dtype accumulator) {
  if (accumulator == dtype_of<float>) return column_sweeps<affine_node<float>, float>::run;
  return accumulator == dtype_of<double> ? column_sweeps<affine_node<double>, double>::run : nullptr;
}

template <class T>
struct untyped_transposer {
  static void to_columns(const void* rows, std::ptrdiff_t count, std::ptrdiff_t length, void* columns,
                         std::ptrdiff_t pitch) {
    transposer<T>::to_columns(static_cast<const T*>(rows), count, length, static_cast<T*>(columns), pitch);
  }
  static void to_rows(const void* columns, std::ptrdiff_t pitch, void* rows, std::ptrdiff_t count,
                      std::ptrdiff_t length) {
    transposer<T>::to_rows(static_cast<const T*>(columns), pitch, static_cast<T*>(rows), count, length);
  }
  static void tile(const void* from, std::ptrdiff_t rows, std::ptrdiff_t columns, void* to,
                   const void* later) {
    transposer<T>::tile(static_cast<const T*>(from), rows, columns, static_cast<T*>(to),
                        static_cast<const T*>(later));
  }
  static constexpr transposers all{to_columns, to_rows, tile};
};

transposers transposers_of_size(std::size_t bytes) {
  return bytes == 4 ? untyped_transposer<float>::all : untyped_transposer<double>::all;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(columns_of_builtin);
HWY_EXPORT(columns_of_recurrence);
HWY_EXPORT(transposers_of_size);

column_kernel find_scan_columns(opcode op, dtype accumulator) {
  return HWY_DYNAMIC_DISPATCH(columns_of_builtin)(op, accumulator);
}
column_kernel find_recurrence_columns(dtype accumulator) {
  return HWY_DYNAMIC_DISPATCH(columns_of_recurrence)(accumulator);
}
transposers find_transposers(std::size_t state_bytes) {
  return HWY_DYNAMIC_DISPATCH(transposers_of_size)(state_bytes);
}
transposer_of_tiles find_tile_transposer(std::size_t word_bytes) { return find_transposers(word_bytes).tile; }

}  // namespace upsweep::detail
#endif

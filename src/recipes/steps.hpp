// What the recipes share.
//
// A recipe is written once against an *executor*, which has
//   function                      the public name, for errors
//   allocate<T>(count)            scratch memory, with data()
//   for_each(count, step)         calls step(run) on runs of indices that cover [0, count)
//   end_checks()                  lets a caller that waits for faults go on, until a later check
//   scan, map_reduce              the passes of the engines
//   call()                        for perform(call, plan), which makes a pass of another algorithm
// A run has first, last and step, and fail(fault, index). After a pass that fails, no later step runs.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "arrays/array_checks.hpp"
#include "arrays/words.hpp"
#include "runtime/passes.hpp"
#include "upsweep/detail/core/layout.hpp"
#include "upsweep/error.hpp"
#include "upsweep/status.hpp"

#ifdef __CUDACC__
#define UPSWEEP_STEP __device__
#else
#define UPSWEEP_STEP
#endif

namespace upsweep::detail {

template <class Run, class Visit>
UPSWEEP_STEP UPSWEEP_INLINE void for_each_in(const Run& run, Visit visit) {
  for (std::int64_t i = run.first; i < run.last; i += Run::step) visit(i);
}

/// Calls write(i, read(i)). A compiler must assume that each write changes the next read, so a GPU's lane
/// would have one load in flight, which is too few to keep memory busy. Here it reads a batch first.
template <class Run, class Read, class Write>
UPSWEEP_STEP UPSWEEP_INLINE void transform_each(Run run, Read read, Write write) {
  if constexpr (Run::step != 1) {
    for (; run.first + (Run::batch - 1) * Run::step < run.last; run.first += Run::batch * Run::step) {
      decltype(read(run.first)) held[Run::batch];
      for (int k = 0; k < Run::batch; ++k) held[k] = read(run.first + k * Run::step);
      for (int k = 0; k < Run::batch; ++k) write(run.first + k * Run::step, held[k]);
    }
  }
  for_each_in(run, [=](std::int64_t i) { write(i, read(i)); });
}

/// Calls f(pointer), if the array's type is one of those listed.
template <class... Ts, class F>
UPSWEEP_STEP UPSWEEP_INLINE void with_typed(const any_array& array, F f) {
  (void)((array.type == dtype_of<Ts> && (f(array.as<Ts>()), true)) || ...);
}

template <class F>
UPSWEEP_STEP UPSWEEP_INLINE void with_reals(const any_array& array, F f) {
  element_types::visit(array.type, [&]<class T>(std::type_identity<T>) {
    if constexpr (real_number<T>) f(array.as<T>());
  });
}

template <class F>
UPSWEEP_STEP UPSWEEP_INLINE void with_integers(const any_array& array, F f) {
  element_types::visit(array.type, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_integral_v<T>) f(array.as<T>());
  });
}

/// One item, where speed does not matter.
UPSWEEP_STEP inline double real_at(const any_array& array, std::int64_t index) {
  double value = 0;
  with_reals(array, [&](const auto* items) { value = convert<double>(items[index]); });
  return value;
}

/// An item of 32 or 64 bits. A negative one becomes 2^63 or more.
UPSWEEP_STEP UPSWEEP_INLINE std::uint64_t index_at(const any_array& array, std::int64_t index) {
  if (array.item_bytes == 8) return array.as<std::uint64_t>()[index];
  return array.type == dtype_of<std::int32_t> ? static_cast<std::uint64_t>(array.as<std::int32_t>()[index])
                                              : array.as<std::uint32_t>()[index];
}

/// The first index in [first, last) that is past, or else `last`.
template <class IsPast>
UPSWEEP_STEP UPSWEEP_INLINE std::int64_t first_past(std::int64_t first, std::int64_t last, IsPast is_past) {
  while (first < last) {
    const std::int64_t middle = first + (last - first) / 2;
    is_past(middle) ? last = middle : first = middle + 1;
  }
  return first;
}

template <class T>
any_array array_of(T* data, std::int64_t size) {
  return {"scratch", data, size, sizeof(T), dtype_of<T>};
}

/// Copies items of any size between two arrays.
class item_mover {
 public:
  item_mover(const any_array& from, const any_array& to)
      : from_(from.data),
        to_(to.data),
        word_bytes_(widest_word(from.item_bytes, from.data, to.data)),
        words_(static_cast<std::int64_t>(from.item_bytes / word_bytes_)) {}

  /// Calls f(move), where move(to, from) takes two indices.
  template <class F>
  UPSWEEP_STEP UPSWEEP_INLINE void visit(F f) const {
    visit_word(word_bytes_, [&]<class Word>(std::type_identity<Word>) {
      f([to_words = static_cast<Word*>(to_), from_words = static_cast<const Word*>(from_), words = words_](
            std::int64_t to, std::int64_t from) {
        to_words[to * words] = from_words[from * words];
        for (std::int64_t k = 1; k < words; ++k) to_words[to * words + k] = from_words[from * words + k];
      });
    });
  }

 private:
  const void* from_;
  void* to_;
  unsigned word_bytes_;
  std::int64_t words_;
};

/// The lines of a contiguous array, and of another like it.
inline line_layout dense_lines(dense_axis shape, const places& origin = {}) {
  const auto side = [](std::int64_t extent, std::int64_t stride) {
    return dimension{extent, {{stride}, {stride}}};
  };
  const std::array others{side(shape.outer, shape.length * shape.inner), side(shape.inner, 1)};
  return arrange(origin, side(shape.length, shape.inner), others);
}

/// An inclusive scan in the output's type. With `leads_with_zero`, of one line into n + 1 items.
template <class Executor>
void scan_dense(Executor& on, const any_array& in, const any_array& out, dense_axis shape, opcode op,
                bool leads_with_zero = false) {
  const std::uint64_t zero = 0;
  on.scan(
      {on.function, dense_lines(shape, {{}, {leads_with_zero ? 1 : 0}}), emit::inclusive, leads_with_zero},
      {.accumulator = out.type,
       .input = {in.data, in.type},
       .output = {out.data, out.type},
       .start = {leads_with_zero ? &zero : nullptr}},
      op);
}

}  // namespace upsweep::detail

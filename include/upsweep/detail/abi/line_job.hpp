// A job over a batch of lines, as both back ends take it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "upsweep/detail/core/builtins.hpp"
#include "upsweep/detail/core/heads.hpp"
#include "upsweep/detail/core/layout.hpp"

namespace upsweep::detail {

template <class T>
concept offset_type = std::is_integral_v<T> && builtin_element<T> && sizeof(T) >= 4;

/// How one line is cut into segments.
struct segmentation {
  enum class kind : std::uint8_t { none, offsets, flags, keys };

  kind by = kind::none;
  any_input marks;
  std::int64_t count = 0;  // of segments by offsets; otherwise how many a reduction's output has room for

  /// For flags and keys that the library cannot read. It is given `context` and a cpu_marking or a
  /// gpu_marking.
  void (*mark)(const void* context, const void* marking) = nullptr;
  const void* context = nullptr;

  std::uint64_t* found = nullptr;  // if not null, receives the number of segments, in the back end's memory
};

/// A rule that the library can apply itself.
template <class Rule, class I = decltype(Rule::items)>
concept builtin_rule = std::is_pointer_v<I> && one_of<decltype(Rule::test), non_zero, same_key> &&
                       builtin_element<std::remove_pointer_t<I>> && real_number<std::remove_pointer_t<I>>;

/// Calls f(is_head) for flags or keys of a built-in type that is real.
template <class F>
UPSWEEP_INLINE void visit_marks(const segmentation& segments, F f) {
  element_types::visit(segments.marks.type, [&]<class Element>(std::type_identity<Element>) {
    if constexpr (real_number<Element>) {
      // Integers of one size compare alike.
      using T =
          typename decltype(fixed_width<std::conditional_t<std::is_same_v<Element, bool>, char, Element>,
                                        false>())::type;
      const auto* marks = static_cast<const T*>(segments.marks.data);
      if (segments.by == segmentation::kind::keys) {
        f(key_head<const T*>{marks});
      } else {
        f(passes<const T*>{marks});
      }
    }
  });
}

/// One contiguous line. A reduction by segments has the stride of its output in `lines`.
inline line_layout segmented_line(std::int64_t items, emit what) {
  line_layout layout;
  layout.steps = {items, {.in = {1}, .out = {what == emit::total ? 0 : 1}}};
  layout.lines.stride.out = {what == emit::total ? 1 : 0};
  return layout;
}

struct line_job {
  [[nodiscard]] bool is_segmented() const { return segments.by != segmentation::kind::none; }

  /// The most items that it writes to an output.
  [[nodiscard]] std::int64_t output_count() const {
    if (what == emit::total) return is_segmented() ? segments.count : layout.line_count();
    return layout.line_count() * (layout.steps.extent + (leads_with_init ? 1 : 0));
  }

  const char* function;
  line_layout layout;  // for emit::total, the output's stride along a line is zero
  emit what;
  bool leads_with_init = false;  // it is written one step before each line's first output
  segmentation segments{};
};

/// Where the lines start from: accumulators on the host, either of which may be null.
template <class T>
struct line_start {
  const T* init = nullptr;
  const T* of_empty = nullptr;  // the total of a line or a segment that has no item
};

/// The same, in the form that the kernel for (Op, T) takes.
template <class Op, class T>
class kernel_start {
 public:
  explicit kernel_start(line_start<T> start)
      : init_(for_kernel<Op>(start.init)), of_empty_(for_kernel<Op>(start.of_empty)) {}

  [[nodiscard]] line_start<void> get() const { return {address_of(init_), address_of(of_empty_)}; }

 private:
  std::optional<kernel_t<Op, T>> init_;
  std::optional<kernel_t<Op, T>> of_empty_;
};

/// The arrays of a built-in job.
struct builtin_operands {
  dtype accumulator;
  any_input input;
  any_output output;
  any_output second_output{};
  line_start<void> start{};
  const void* io = nullptr;  // on the CPU, a line_io of the kernel's type to use in place of the arrays
};

/// Scans and reductions with two results. See map_reduce.hpp.
enum class map_reduce : std::uint8_t { indexed_minimum, indexed_maximum, range, moments, exponentials };

}  // namespace upsweep::detail

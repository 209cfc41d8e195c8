// A batch of lines whose arguments have been checked, as the engines of both back ends take it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "upsweep/detail/core/builtins.hpp"
#include "upsweep/detail/core/heads.hpp"
#include "upsweep/detail/core/inits.hpp"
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

struct line_job {
  [[nodiscard]] bool is_segmented() const { return segments.by != segmentation::kind::none; }

  /// Whether there is nothing to write and no offset to check. It may still count 10^15 empty lines.
  [[nodiscard]] bool is_idle() const {
    return is_segmented() ? layout.line_count() == 0 : output_count() == 0;
  }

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

/// Merges the dimensions other than `steps` where their strides allow, and gives each its part.
line_layout arrange(const places& origin, const dimension& steps, std::span<const dimension> others);

/// The same lines with no columns, for when they are too short to be worth interleaving.
UPSWEEP_API line_layout without_columns(const line_layout& layout);

}  // namespace upsweep::detail

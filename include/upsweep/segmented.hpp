// Scans and reductions of the segments of one sequence. Each segment gets the bits that it would get alone,
// however it is marked.
//
// Each takes an optional policy first. `in` and `out` are random-access ranges, and the accumulator is that
// of the range forms. A scan's output may be its input. They throw as the flat scans do. Bad offsets, an
// empty segment that has no value, and a reduction's output that proves too short are errors in the data:
// the CPU throws std::invalid_argument before it writes, and the GPU records them in the policy's status
// word.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <ranges>
#include <type_traits>
#include <utility>

#include "upsweep/detail/core/heads.hpp"
#include "upsweep/detail/front/accumulator.hpp"
#include "upsweep/detail/front/arguments.hpp"
#include "upsweep/detail/front/function_object.hpp"

namespace upsweep {
namespace detail {

template <class R>
concept indexed_range = std::ranges::random_access_range<R> && std::ranges::sized_range<R>;

/// What by_offsets, by_flags and by_keys return. It refers to the caller's range.
template <segmentation::kind By, class I, class Equal = same_key>
struct segment_marks {
  static constexpr const char* name = By == segmentation::kind::offsets ? "the offsets"
                                      : By == segmentation::kind::flags ? "the flags"
                                                                        : "the keys";

  I first;
  std::size_t size;
  Equal equal{};
};

template <segmentation::kind By, class R, class Equal = same_key>
auto marks_of(R& range, Equal equal = {}) {
  auto first = detail::unwrap(std::ranges::begin(range));
  return segment_marks<By, decltype(first), Equal>{first, static_cast<std::size_t>(std::ranges::size(range)),
                                                   std::move(equal)};
}

template <segmentation::kind By, class I, class Equal>
void check_marks(const auto& backend, const segment_marks<By, I, Equal>& marks, std::size_t items) {
  if (By == segmentation::kind::offsets ? marks.size == 0 : marks.size != items) {
    fail(backend.function, "%s have %zu items, but must have %s", marks.name, marks.size,
         By == segmentation::kind::offsets ? "one more than there are segments"
                                           : "one for each of the input's");
  }
  check_not_null(backend.function, marks.name, marks.first, marks.size);
  if (marks.size != 0) backend.require_access(marks.name, marks.first);
}

/// A job's segments, with whatever it takes to read their marks.
template <class Backend, segmentation::kind By, class I, class Equal>
class segment_reader {
  using mark = std::iter_value_t<I>;
  using is_head = std::conditional_t<By == segmentation::kind::keys, key_head<I, Equal>, passes<I>>;

 public:
  segment_reader(const Backend& backend, const segment_marks<By, I, Equal>& marks, std::size_t items)
      : marks_(marks) {
    check_marks(backend, marks, items);
  }

  /// `room` is the size of a reduction's output.
  [[nodiscard]] segmentation describe(std::size_t room) const {
    segmentation segments{
        .by = By,
        .marks = {},
        .count = static_cast<std::int64_t>(By == segmentation::kind::offsets ? marks_.size - 1 : room)};
    if constexpr (builtin_rule<is_head>) {
      segments.marks = {marks_.first, dtype_of<mark>};
    } else {
      segments.context = &marks_;
      segments.mark = [](const void* context, const void* marking) {
        const auto& marks = *static_cast<const segment_marks<By, I, Equal>*>(context);
        if constexpr (By == segmentation::kind::keys) {
          Backend::mark(marking, is_head{marks.first, marks.equal});
        } else {
          Backend::mark(marking, is_head{marks.first});
        }
      };
    }
    return segments;
  }

 private:
  const segment_marks<By, I, Equal>& marks_;
};

/// Flags and keys are read before anything is written, but offsets are not.
template <class In, class Out, segmentation::kind By, class I, class Equal>
void check_segment_overlap(const char* function, emit what, In in, std::size_t items, Out out,
                           std::size_t written, const segment_marks<By, I, Equal>& marks) {
  if constexpr (std::is_pointer_v<In> && std::is_pointer_v<Out>) {
    what == emit::total ? check_apart(function, "the input", in, items, out, written)
                        : check_overlap(function, in, out, items);
  }
  if constexpr (By == segmentation::kind::offsets && std::is_pointer_v<Out>)
    check_apart(function, marks.name, marks.first, marks.size, out, written);
}

template <class In, class Out, class Marks, class Op, class Init>
void run_segments(const auto& backend, emit what, In& in, Out& out, const Marks& marks, Op op, Init init,
                  std::uint64_t* found = nullptr) {
  const char* const function = backend.function;
  const auto items = static_cast<std::size_t>(std::ranges::size(in));
  const segment_reader reader(backend, marks, items);
  segmentation segments = reader.describe(static_cast<std::size_t>(std::ranges::size(out)));
  segments.found = found;

  const bool reduces = what == emit::total;
  const std::size_t written = reduces ? static_cast<std::size_t>(segments.count) : items;
  if (static_cast<std::size_t>(std::ranges::size(out)) < written) {
    fail(function, "the output has %zu items, but there are %zu %s",
         static_cast<std::size_t>(std::ranges::size(out)), written, reduces ? "segments" : "in the input");
  }
  // NOLINTNEXTLINE(readability-qualified-auto): or an iterator
  const auto from = detail::unwrap(std::ranges::begin(in));
  const auto to = detail::unwrap(std::ranges::begin(out));
  check_not_null(function, "the input", from, items);
  check_not_null(function, "the output", to, written);
  check_segment_overlap(function, what, from, items, to, written, marks);

  const line_layout layout = segmented_line(static_cast<std::int64_t>(items), what);

  using accumulator =
      range_accumulator_t<std::ranges::range_value_t<In>, Init, std::ranges::range_value_t<Out>>;
  using how = computing<accumulator, Op>;
  using T = typename how::type;
  const std::optional<T> start = how::from(detail::holding<accumulator>(std::move(init)));
  const std::optional<T> of_empty = start ? start : total_of_nothing<T, decltype(how::with(op))>();
  backend.template scan_lines<T>({function, layout, what, false, segments}, from, to,
                                 how::with(std::move(op)), {address_of(start), address_of(of_empty)});
}

struct segmented_inclusive_scan_overloads {
  static constexpr const char* name = "segmented_inclusive_scan";

  template <indexed_range In, indexed_range Out, segmentation::kind By, class... Rest, class Op = std::plus<>,
            class Init = no_init_t>
  static void call(const auto& backend, In&& in, Out&& out, const segment_marks<By, Rest...>& marks,
                   Op op = {}, Init init = {}) {
    run_segments(backend, emit::inclusive, in, out, marks, std::move(op), std::move(init));
  }
};

struct segmented_exclusive_scan_overloads {
  static constexpr const char* name = "segmented_exclusive_scan";

  template <indexed_range In, indexed_range Out, segmentation::kind By, class... Rest, class Init,
            class Op = std::plus<>>
    requires(!std::same_as<Init, no_init_t>)
  static void call(const auto& backend, In&& in, Out&& out, const segment_marks<By, Rest...>& marks,
                   Init init, Op op = {}) {
    run_segments(backend, emit::exclusive, in, out, marks, std::move(op), std::move(init));
  }
};

struct segmented_reduce_overloads {
  static constexpr const char* name = "segmented_reduce";

  template <indexed_range In, indexed_range Out, segmentation::kind By, class... Rest, class Init = no_init_t,
            class Op = std::plus<>>
  static std::size_t call(const auto& backend, In&& in, Out&& out, const segment_marks<By, Rest...>& marks,
                          Init init = {}, Op op = {}) {
    const auto run = [&](std::uint64_t* found) {
      run_segments(found != nullptr ? backend.without_status() : backend, emit::total, in, out, marks,
                   std::move(op), std::move(init), found);
    };
    if constexpr (By == segmentation::kind::offsets) {
      run(nullptr);
      return marks.size - 1;
    } else {
      const std::uint64_t found = backend.template result_of<std::uint64_t>(run);
      if (found > static_cast<std::uint64_t>(std::ranges::size(out)))
        report(name, fault::short_output, found);
      return found;
    }
  }
};

struct segmented_reduce_into_overloads {
  static constexpr const char* name = "segmented_reduce_into";

  template <indexed_range In, indexed_range Out, segmentation::kind By, class... Rest, class Init = no_init_t,
            class Op = std::plus<>>
  static void call(const auto& backend, In&& in, Out&& out, std::uint64_t* count,
                   const segment_marks<By, Rest...>& marks, Init init = {}, Op op = {}) {
    if (count == nullptr) fail(name, "the count is a null pointer");
    backend.require_access("the count", count);
    run_segments(backend, emit::total, in, out, marks, std::move(op), std::move(init), count);
  }
};

}  // namespace detail

/// Segment i is the items from offsets[i] up to offsets[i + 1], so equal offsets make an empty one. Items
/// outside all segments are left alone. The offsets are contiguous integers of 32 or 64 bits.
template <std::ranges::contiguous_range R>
  requires detail::offset_type<std::ranges::range_value_t<R>>
auto by_offsets(R&& offsets) {
  return detail::marks_of<detail::segmentation::kind::offsets>(offsets);
}

/// A segment starts at the first item, and at each whose flag is not zero.
template <detail::indexed_range R>
auto by_flags(R&& flags) {
  return detail::marks_of<detail::segmentation::kind::flags>(flags);
}

/// A segment is a run of items whose keys are equal, by == or by equal(earlier, later) on neighbours.
template <detail::indexed_range R, class Equal = detail::same_key>
auto by_keys(R&& keys, Equal equal = {}) {
  return detail::marks_of<detail::segmentation::kind::keys>(
      keys, detail::native_equality<std::ranges::range_value_t<R>>(std::move(equal)));
}

/// The inclusive scan of each segment.
///
///     segmented_inclusive_scan([policy,] in, out, segments [, op [, init]])
inline constexpr detail::function_object<detail::segmented_inclusive_scan_overloads> segmented_inclusive_scan;

/// The exclusive scan of each segment.
///
///     segmented_exclusive_scan([policy,] in, out, segments, init [, op])
inline constexpr detail::function_object<detail::segmented_exclusive_scan_overloads> segmented_exclusive_scan;

/// Writes the total of each segment, and returns their number. `init` may be no_init. By flags or keys,
/// the GPU waits for the stream.
///
///     segmented_reduce([policy,] in, out, segments [, init [, op]])
inline constexpr detail::function_object<detail::segmented_reduce_overloads> segmented_reduce;

/// The same, with the number written to *count. The GPU never waits.
///
///     segmented_reduce_into([policy,] in, out, count, segments [, init [, op]])
inline constexpr detail::function_object<detail::segmented_reduce_into_overloads> segmented_reduce_into;

}  // namespace upsweep

// A frontier and the way to advance it over a source, for any operator that is not a built-in. The
// built-ins have the same members in builtin_scanner.hpp.
#pragma once

#include <concepts>
#include <cstdint>
#include <iterator>
#include <optional>
#include <type_traits>
#include <utility>

#include "upsweep/detail/core/packed_frontier.hpp"
#include "upsweep/detail/cpu/iterators.hpp"
#include "upsweep/detail/cpu/threaded_scan.hpp"

namespace upsweep::detail {

/// With `Resumes`, each item becomes a T before it meets the operator, so that a source may end anywhere.
template <class Op, class T, bool Resumes = false>
class custom_scanner {
 public:
  custom_scanner(const char* function, int threads, Op op, std::optional<T> init)
      : function_(function), threads_(threads), op_(std::move(op)), state_(std::move(init)) {}

  [[nodiscard]] std::uint64_t count() const { return state_.count(); }

  /// Before the first item.
  void restore(const packed_frontier& from) { from.restore<T>(state_); }

  template <bool Exclusive, bool IsLast = false, class Source, class O>
  O scan(Source& input, O out) {
    const ieee_mode mode;
    if constexpr (Source::is_indexed && shareable_output<O> && std::copy_constructible<T> &&
                  rereadable<decltype(input.first)>) {
      threaded_scan<Exclusive>(function_, threads_, input.size(), source_load<leaf<Source>, Source>{&input},
                               iterator_store<O>{out}, op_, state_);
      return detail::advanced(out, input.size());
    } else {
      return sweeper(state_, op_)
          .template scan<Exclusive>(read_all<leaf<Source>>(input), iterator_writer<O>{std::move(out)})
          .out;
    }
  }

  template <class Source>
  void reduce(Source& input) {
    const ieee_mode mode;
    if constexpr (Source::is_indexed) {
      threaded_reduce(function_, threads_, input.size(), source_load<leaf<Source>, Source>{&input}, op_,
                      state_);
    } else {
      sweeper(state_, op_).reduce(read_all<leaf<Source>>(input));
    }
  }

  /// There must be an item or an init.
  T total() {
    const ieee_mode mode;
    return *state_.prefix(op_);
  }

  /// The total without a copy, after reduce(). Empty if there is neither an item nor an init.
  std::optional<T> result() && {
    const ieee_mode mode;
    return std::move(state_).fold(op_);
  }

 private:
  template <class Source>
  using leaf = std::conditional_t<Resumes, T, leaf_t<T, Op, Source>>;

  /// A threaded scan reads each item twice, and a move_iterator has nothing left the second time.
  template <class I>
  static constexpr bool rereadable = !std::is_rvalue_reference_v<std::iter_reference_t<I>> ||
                                     std::is_trivially_copyable_v<std::iter_value_t<I>>;

  const char* function_;
  int threads_;
  Op op_;
  frontier<T> state_;
};

}  // namespace upsweep::detail

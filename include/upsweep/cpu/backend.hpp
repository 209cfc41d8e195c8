// The CPU back end as the algorithms see it: picks the library's SIMD engine, the threaded one, or a
// single pass, by the types at hand.
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

#include "upsweep/cpu/builtin.hpp"
#include "upsweep/cpu/difference.hpp"
#include "upsweep/cpu/engine.hpp"
#include "upsweep/cpu/iterators.hpp"

namespace upsweep::detail {

/// On the CPU a standard functor is replaced only where that makes a difference: for numbers.
template <class T, class Source, class Op>
auto cpu_operator(Op op) {
  if constexpr (arithmetic<T> && arithmetic<typename Source::value_type>) {
    return native_operator<T>(std::move(op));
  } else {
    return op;
  }
}

class cpu_backend {
 public:
  /// `threads` is a limit, or 0 for none.
  cpu_backend(const char* name, int threads) : function(name), threads_(threads) {}

  template <bool Exclusive, class T, class Source, class O, class UserOp>
  O scan(Source input, O out, UserOp user_op, std::optional<T> init) const {
    auto op = cpu_operator<T, Source>(std::move(user_op));
    using Op = decltype(op);
    if constexpr (is_builtin<T, Source, Op>) {
      return builtin_scanner<Op, T>(function, threads_, init)
          .scan(input, std::move(out), Exclusive ? emit::exclusive : emit::inclusive);
    } else {
      const ieee_mode mode;
      frontier<T> state(std::move(init));
      using leaf = leaf_t<T, Op, Source>;
      if constexpr (Source::is_indexed && shareable_output<O> && std::copy_constructible<T> &&
                    rereadable<decltype(input.first)>) {
        threaded_scan<Exclusive>(function, threads_, input.size(), source_load<leaf, Source>{&input},
                                 iterator_store<O>{out}, op, state);
        return detail::advanced(out, input.size());
      } else {
        return sweeper(state, op)
            .template scan<Exclusive>(read_all<leaf>(input), iterator_writer<O>{std::move(out)})
            .out;
      }
    }
  }

  /// Empty if there is neither an item nor an init.
  template <class T, class Source, class UserOp>
  std::optional<T> reduce(Source input, UserOp user_op, std::optional<T> init) const {
    auto op = cpu_operator<T, Source>(std::move(user_op));
    using Op = decltype(op);
    if constexpr (is_builtin<T, Source, Op>) {
      return builtin_scanner<Op, T>(function, threads_, init).reduce(input);
    } else {
      const ieee_mode mode;
      frontier<T> state(std::move(init));
      using leaf = leaf_t<T, Op, Source>;
      if constexpr (Source::is_indexed) {
        threaded_reduce(function, threads_, input.size(), source_load<leaf, Source>{&input}, op, state);
      } else {
        sweeper(state, op).reduce(read_all<leaf>(input));
      }
      return std::move(state).fold(op);
    }
  }

  /// There must be an item or an init.
  template <class T, class Source, class O, class Op>
  void reduce_into(Source input, O out, Op op, std::optional<T> init) const {
    const ieee_mode mode;
    detail::assign(out, *reduce(std::move(input), std::move(op), std::move(init)));
  }

  template <class T, class Source, class O, class UserOp>
  O adjacent_difference(Source input, O out, UserOp user_op) const {
    auto op = cpu_operator<T, Source>(std::move(user_op));
    const ieee_mode mode;
    if constexpr (Source::is_indexed && shareable_output<O> && std::is_trivially_copyable_v<T>) {
      threaded_differences<T>(function, threads_, input.size(), source_load<T, Source>{&input},
                              iterator_store<O>{out}, op);
      return detail::advanced(out, input.size());
    } else {
      return differences<T>(std::nullopt, read_all<T>(input), iterator_writer<O>{std::move(out)}, op).out;
    }
  }

  const char* function;

 private:
  template <class T, class Source, class Op>
  static constexpr bool is_builtin = builtin<Op, T> && arithmetic<typename Source::value_type>;

  /// A threaded scan reads each item twice, and a move_iterator has nothing left the second time.
  template <class I>
  static constexpr bool rereadable = !std::is_rvalue_reference_v<std::iter_reference_t<I>> ||
                                     std::is_trivially_copyable_v<std::iter_value_t<I>>;

  int threads_;
};

}  // namespace upsweep::detail

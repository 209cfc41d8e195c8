// The CPU back end as the algorithms see it: picks the library's SIMD engine, the threaded one, or a
// single pass, by the types at hand.
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

#include "upsweep/detail/abi/recurrence_job.hpp"
#include "upsweep/detail/cpu/builtin_scanner.hpp"
#include "upsweep/detail/cpu/custom_scanner.hpp"
#include "upsweep/detail/cpu/difference.hpp"
#include "upsweep/detail/cpu/head_bits.hpp"
#include "upsweep/detail/cpu/iterators.hpp"
#include "upsweep/detail/cpu/line_worker.hpp"
#include "upsweep/detail/cpu/selection.hpp"

namespace upsweep::detail {

/// On the CPU a standard functor is replaced only where that makes a difference: for numbers.
template <class T, class Source, class Op>
auto cpu_operator(Op op) {
  if constexpr (number_conversion<typename Source::value_type, T>) {
    return native_operator<T>(std::move(op));
  } else {
    return op;
  }
}

class cpu_backend {
 public:
  /// `threads` is a limit, or 0 for the default.
  cpu_backend(const char* name, int threads) : function(name), threads_(threads) {}

  template <bool Exclusive, class T, class Source, class O, class UserOp>
  O scan(Source input, O out, UserOp user_op, std::optional<T> init) const {
    auto op = cpu_operator<T, Source>(std::move(user_op));
    if constexpr (plain_integer_scan<decltype(op), T, Source, O>) {
      const T start = init.value_or(identity_of<decltype(op), T>);
      if (try_left_to_right<Exclusive>(input.first, input.size(), out, op, start, threads_))
        return out + input.size();
    }
    return scanner_for<T, Source, decltype(op)>(function, threads_, std::move(op), std::move(init))
        .template scan<Exclusive, true>(input, std::move(out));
  }

  /// A scan that goes on from a frontier.
  template <bool Exclusive, class T, class Source, class O, class Op>
  O resume(Source input, O out, Op op, std::optional<T> init, const packed_frontier& from) const {
    stream<T, Op> scanner(*this, std::move(op), std::move(init));
    scanner.restore(from);
    return scanner.template scan<Exclusive>(input, std::move(out));
  }

  /// Empty if there is neither an item nor an init.
  template <class T, class Source, class UserOp>
  std::optional<T> reduce(Source input, UserOp user_op, std::optional<T> init) const {
    auto op = cpu_operator<T, Source>(std::move(user_op));
    scanner_for<T, Source, decltype(op)> scanner(function, threads_, std::move(op), std::move(init));
    scanner.reduce(input);
    return std::move(scanner).result();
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

  /// Whether the library reads and writes these iterators itself.
  template <class Op, class T, class I, class O>
  static constexpr bool has_kernel = builtin<Op, T> && std::is_pointer_v<I> &&
                                     builtin_input<std::remove_pointer_t<I>, T> && library_writes<O, T>;

  /// For the others.
  template <class T, class I, class O, class UserOp>
  void scan_lines(const line_job& job, I in, O out, UserOp user_op, line_start<T> start) const {
    auto op = cpu_operator<T, source<I, I>>(std::move(user_op));
    using Op = decltype(op);
    const int threads = shareable_output<O> ? threads_ : 1;
    if constexpr (builtin<Op, T> && number_conversion<std::iter_value_t<I>, T>) {
      const iterator_io<kernel_t<Op, T>, I, O, T> io(in, out);
      execute(cpu_call{function, threads}, line_io_job{job,
                                                       static_cast<const line_io<kernel_t<Op, T>>*>(&io),
                                                       {opcode_of<Op>, dtype_of<T>, start.init}});
    } else {
      std::optional<T> sample;
      if (start.of_empty != nullptr) {
        sample.emplace(*start.of_empty);
      } else if (job.layout.steps.extent != 0 && job.layout.line_count() != 0) {
        sample.emplace(detail::as<T>(in[job.layout.origin.in.first]));
      }
      run_lines<T>({job, iterator_io<T, I, O>(in, out), basic_line_operator<T, Op>(std::move(op)), start,
                    address_of(sample)},
                   threads);
    }
  }

  template <selection What, bool IsMasked, class I, class O, class Rule>
  void select(const select_job& job, I in, O out, const Rule& rule) const {
    select_on_cpu<What>(where(), job, in, out, rule);
    if (reports_short_output_ && std::cmp_greater(*job.found, job.room()))
      report(function, fault::short_output, *job.found);
  }

  void run_recurrence(const recurrence_job& job) const { execute(where(), job); }

  /// For a caller that itself compares the count of a selection with its room.
  [[nodiscard]] cpu_backend without_status() const {
    cpu_backend quiet = *this;
    quiet.reports_short_output_ = false;
    return quiet;
  }

  [[nodiscard]] call_site where() const { return {function, threads_}; }

  /// The `mark` of a segmentation.
  template <class IsHead>
  static void mark(const void* marking, IsHead is_head) {
    mark_heads(*static_cast<const cpu_marking*>(marking), std::move(is_head));
  }

  /// Calls write(place), and returns what it put there.
  template <class Result, class Write>
  static Result result_of(Write write) {
    Result result{};
    write(&result);
    return result;
  }

  template <class I>
  static void require_access(const char* /*argument*/, const I& /*first*/) {}

  /// The state of a scan in chunks.
  template <class T, class UserOp,
            class Op = decltype(cpu_operator<T, source<T*, T*>>(std::declval<UserOp>()))>
  struct stream : std::conditional_t<builtin<Op, T>, builtin_scanner<Op, T>, custom_scanner<Op, T, true>> {
    using base = std::conditional_t<builtin<Op, T>, builtin_scanner<Op, T>, custom_scanner<Op, T, true>>;

    stream(const cpu_backend& backend, UserOp op, std::optional<T> init)
        : base(backend.function, backend.threads_, cpu_operator<T, source<T*, T*>>(std::move(op)),
               std::move(init)) {}
  };

  const char* function;

 private:
  template <class T, class Source, class Op>
  using scanner_for = std::conditional_t<builtin<Op, T> && number_conversion<typename Source::value_type, T>,
                                         builtin_scanner<Op, T>, custom_scanner<Op, T>>;

  int threads_;
  bool reports_short_output_ = true;
};

}  // namespace upsweep::detail

// The GPU back end as the algorithms see it. Built-ins go to the library, under any compiler.
// Everything else instantiates a kernel, which takes nvcc.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

#include "upsweep/detail/abi/gpu_runtime.hpp"
#include "upsweep/detail/abi/recurrence_job.hpp"
#include "upsweep/detail/abi/scan_job.hpp"
#include "upsweep/detail/abi/select_job.hpp"
#include "upsweep/detail/core/packed_frontier.hpp"
#include "upsweep/detail/core/source.hpp"

#ifdef __CUDACC__
#include "upsweep/detail/cuda/adaptors.cuh"
#include "upsweep/detail/cuda/launch_select.cuh"
#include "upsweep/detail/cuda/line_adaptors.cuh"
#endif

namespace upsweep::detail {

#ifndef __CUDACC__
template <class... Ts>
void needs_nvcc() {
  static_assert(sizeof...(Ts) == 0,
                "upsweep: the library has no GPU kernel for this operator, transform, type or iterator. "
                "Compile this file with nvcc, or pass pointers to a built-in type and a built-in operator.");
}

template <class T>
inline constexpr std::size_t custom_node_bytes = sizeof(T);

template <emit What, class... Ts>
void launch_custom(const Ts&... /*arguments*/) {
  needs_nvcc<Ts...>();
}

template <class... Ts>
void launch_custom_lines(const Ts&... /*arguments*/) {
  needs_nvcc<Ts...>();
}

template <selection What, bool IsMasked, class... Ts>
void launch_select(const Ts&... /*arguments*/) {
  needs_nvcc<Ts...>();
}

template <class IsHead>
void launch_custom_marking(const void* /*marking*/, const IsHead& /*is_head*/) {
  needs_nvcc<IsHead>();
}

template <class T, class... Ts>
void launch_custom_differences(const Ts&... /*arguments*/) {
  needs_nvcc<Ts...>();
}
#endif

class gpu_backend {
 public:
  gpu_backend(const char* name, const gpu& policy) : function(name), policy_(policy) {}

  template <bool Exclusive, class T, class Source, class O, class Op>
  O scan(Source input, O out, Op op, std::optional<T> init) const {
    if (check(input) != 0) {
      require_access("the output", out);
      run<Exclusive ? emit::exclusive : emit::inclusive>(input, out, native_operator<T>(op), init);
    }
    return detail::advanced(out, input.size());
  }

  /// A scan that goes on from a frontier. It waits for the stream to take that.
  template <bool Exclusive, class T, class Source, class O, class UserOp>
  O resume(Source input, O out, UserOp user_op, std::optional<T> init, const packed_frontier& from) const {
    if (check(input) == 0) return out;
    require_access("the output", out);
    auto op = native_operator<T>(user_op);
    std::vector<std::byte> levels;
    if constexpr (is_builtin<T, Source, O, decltype(op)> && Source::is_plain) {
      levels = from.by_level<T, kernel_t<decltype(op), T>>();
    } else {
      levels = from.by_level<T>(custom_node_bytes<T>);
    }
    const gpu_scratch earlier(function, policy_, levels.size());
    earlier.write(levels.data());
    run<Exclusive ? emit::exclusive : emit::inclusive>(input, out, op, init, {from.count, earlier.data()});
    return detail::advanced(out, input.size());
  }

  /// Empty if there is neither an item nor an init. Waits for the stream.
  template <class T, class Source, class Op>
  std::optional<T> reduce(Source input, Op op, std::optional<T> init) const {
    if (check(input) == 0) return init;
    return result_of<T>([&](T* total) { run<emit::total>(input, total, native_operator<T>(op), init); });
  }

  /// There must be an item or an init.
  template <class T, class Source, class O, class Op>
  void reduce_into(Source input, O out, Op op, std::optional<T> init) const {
    check(input);
    require_access("the output", out);
    run<emit::total>(input, out, native_operator<T>(op), init);
  }

  template <class T, class Source, class O, class UserOp>
  O adjacent_difference(Source input, O out, UserOp user_op) const {
    if (check(input) == 0) return out;
    require_access("the output", out);
    auto op = native_operator<T>(user_op);
    // Narrow integers are subtracted as ints, as C++ would.
    using promoted = std::conditional_t<std::is_integral_v<T> && sizeof(T) < sizeof(int), int, T>;
    if constexpr (std::same_as<decltype(op), minus> && Source::is_array && arithmetic<T> &&
                  is_builtin<promoted, Source, O, plus>) {
      execute(where().on_gpu(), difference_job{job<plus, promoted>(input, out, emit::inclusive, nullptr)});
    } else {
      launch_custom_differences<T>(function, policy_, input, out, op);
    }
    return detail::advanced(out, input.size());
  }

  /// Whether the library has a kernel that reads and writes these iterators.
  template <class Op, class T, class I, class O>
  static constexpr bool has_kernel =
      builtin<Op, T> && std::is_pointer_v<I> && builtin_input<std::remove_pointer_t<I>, T> &&
      std::is_pointer_v<O> && builtin_output<std::remove_pointer_t<O>, T>;

  /// For the others.
  template <class T, class I, class O, class UserOp>
  void scan_lines(const line_job& job, I in, O out, UserOp user_op, line_start<T> start) const {
    if (!job.is_idle()) launch_custom_lines(job, policy_, in, out, native_operator<T>(user_op), start);
  }

  template <selection What, bool IsMasked, class I, class O, class Rule>
  void select(const select_job& job, I in, O out, const Rule& rule) const {
    using item = std::iter_value_t<I>;
    using mark_type = std::iter_value_t<decltype(rule.items)>;
    constexpr bool moves_words =
        std::is_pointer_v<I> && (What == selection::indices || std::same_as<O, item*>) &&
        std::is_trivially_copyable_v<item> && std::has_single_bit(sizeof(item)) && sizeof(item) <= 16 &&
        alignof(item) >= (sizeof(item) <= 4 ? sizeof(item) : sizeof(item) / 2);
    if constexpr (moves_words && builtin_rule<Rule> && (!IsMasked || sizeof(mark_type) == 1)) {
      execute(where(), job);
    } else {
      current_gpu(function);
      if (policy_.status() != nullptr) require_access("the status word", policy_.status());
      launch_select<What, IsMasked>(where().on_gpu(), plan_selection(where(), job), in, out, rule);
    }
  }

  void run_recurrence(const recurrence_job& job) const { execute(where(), job); }

  /// For a call that waits, and throws its one error in the data itself.
  [[nodiscard]] gpu_backend without_status() const { return {function, policy_.status(nullptr)}; }

  [[nodiscard]] call_site where() const { return {.function = function, .is_gpu = true, .policy = policy_}; }

  /// The `mark` of a segmentation.
  template <class IsHead>
  static void mark(const void* marking, IsHead is_head) {
    launch_custom_marking(marking, is_head);
  }

  /// Calls write(place) with a place on the device, waits for the stream, and returns what is there.
  template <class Result, class Write>
  Result result_of(Write write) const {
    require_no_capture(function, policy_);
    const gpu_scratch result(function, policy_, sizeof(Result));
    if constexpr (!number<Result>) result.clear();  // no kernel writes its padding
    write(static_cast<Result*>(result.data()));
    std::array<std::byte, sizeof(Result)> bytes{};
    result.read(bytes.data());
    return std::bit_cast<Result>(bytes);
  }

  template <class I>
  void require_access(const char* argument, const I& first) const {
    if constexpr (std::is_pointer_v<I>) {
      require_gpu_access(function, argument, first);
    } else {
      static_assert(random_access<I>, "upsweep: the GPU needs random-access iterators");
    }
  }

  /// Returns the number of items.
  template <class Source>
  std::size_t check(const Source& input) const {
    static_assert(Source::is_indexed, "upsweep: the GPU needs random-access iterators");
    if (input.size() == 0) {
      current_gpu(function);
    } else {
      require_access("the input", input.first);
      if constexpr (Source::is_zipped) require_access("the second input", input.second);
    }
    return input.size();
  }

  template <class T, class UserOp>
  class stream;

  const char* function;

 private:
  template <class I, class T>
  static constexpr bool is_builtin_array = std::is_pointer_v<I> && builtin_input<std::remove_pointer_t<I>, T>;

  template <class T, class Source, class O, class Op>
  static constexpr bool is_builtin = has_kernel<Op, T, decltype(Source::first), O>;

  template <class Op, class T, class Source, class Element>
  static flat_job job(const Source& input, Element* out, emit what, const T* init,
                      const resume_point& resume = {}) {
    return {.count = input.size(),
            .in = {input.first, dtype_of<std::iter_value_t<decltype(input.first)>>},
            .out = {out, dtype_of<Element>},
            .what = what,
            .fold = {opcode_of<Op>, dtype_of<T>, init},
            .resume = resume};
  }

  template <emit What, class T, class Source, class O, class Op>
  void run(const Source& input, O out, Op op, const std::optional<T>& init,
           const resume_point& resume = {}) const {
    constexpr bool is_dot_product = std::same_as<decltype(input.transform), product_in<T>> &&
                                    std::same_as<Op, plus> && !std::same_as<T, bool> &&
                                    is_builtin_array<decltype(input.second), T>;
    if constexpr (is_builtin<T, Source, O, Op> && (Source::is_plain || is_dot_product)) {
      const flat_job described = job<Op, T>(input, out, What, address_of(init), resume);
      if constexpr (is_dot_product) {
        execute(
            where().on_gpu(),
            dot_product_job{described, {input.second, dtype_of<std::iter_value_t<decltype(input.second)>>}});
      } else {
        execute(where(), described);
      }
    } else {
      launch_custom<What>(function, policy_, input, out, op, init, resume);
    }
  }

  gpu policy_;
};

/// The state of a scan in chunks. It has two frontiers, since a kernel reads one while it writes the next.
template <class T, class UserOp>
class gpu_backend::stream {
  using Op = decltype(native_operator<T>(std::declval<UserOp>()));

 public:
  stream(const gpu_backend& backend, UserOp op, const std::optional<T>& init)
      : backend_(backend),
        op_(native_operator<T>(op)),
        init_(init),
        memory_(backend.function, backend.policy_, 2 * frontier_bytes + sizeof(T)) {}

  [[nodiscard]] std::uint64_t count() const { return count_; }

  template <bool Exclusive, class Source, class O>
  O scan(const Source& input, O out) {
    if (input.size() != 0) backend_.require_access("the output", out);
    advance<Exclusive ? emit::exclusive : emit::inclusive>(input, out);
    return detail::advanced(out, input.size());
  }

  template <class Source>
  void reduce(const Source& input) {
    advance<emit::total>(input, static_cast<T*>(frontier(2)));
  }

  /// There must be an item or an init.
  T total() {
    return backend_.result_of<T>([&](T* place) {
      backend_.run<emit::total>(source<const T*, const T*>{place, place}, place, op_, init_,
                                {count_, frontier(current_)});
    });
  }

 private:
  // A kernel may round a value up to whole vectors.
  static constexpr std::size_t frontier_bytes = 64 * ((sizeof(T) + 15) / 16 * 16);

  [[nodiscard]] void* frontier(std::size_t index) const {
    return static_cast<std::byte*>(memory_.data()) + index * frontier_bytes;
  }

  template <emit What, class Source, class O>
  void advance(const Source& input, O out) {
    using item = typename Source::value_type;
    static_assert(std::same_as<item, T> || number_conversion<item, T>,
                  "upsweep: on the GPU, a chunk holds Ts or numbers");
    static_assert(
        !builtin<Op, T> || !small_integer<T> || is_builtin<T, Source, O, Op>,
        "upsweep: on the GPU, chunks for an 8- or 16-bit accumulator are arrays of values that it can hold");
    if (backend_.check(input) == 0) return;
    require_no_capture(backend_.function, backend_.policy_, "each replay would start from the same count");
    backend_.run<What>(input, out, op_, init_, {count_, frontier(current_), frontier(1 - current_)});
    count_ += input.size();
    current_ = 1 - current_;
  }

  gpu_backend backend_;
  Op op_;
  std::optional<T> init_;
  gpu_scratch memory_;
  std::uint64_t count_ = 0;
  std::size_t current_ = 0;
};

}  // namespace upsweep::detail

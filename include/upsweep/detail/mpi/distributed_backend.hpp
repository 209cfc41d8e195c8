// The back end of the distributed policy: a local one, which sums up its shard for the other ranks and then
// scans it on from what the lower ranks say.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <iterator>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include "upsweep/detail/abi/block_sums_job.hpp"
#include "upsweep/detail/abi/shards.hpp"
#include "upsweep/detail/cpu/cpu_backend.hpp"
#include "upsweep/detail/cuda/gpu_backend.hpp"
#include "upsweep/detail/front/accumulator.hpp"

namespace upsweep::detail {

template <class Source>
Source slice(const Source& input, item_run run) {
  Source part{detail::advanced(input.first, run.first), detail::advanced(input.first, run.first + run.count),
              input.transform, input.second};
  if constexpr (Source::is_zipped) part.second = detail::advanced(input.second, run.first);
  return part;
}

/// The bytes by which ranks compare their inits. Padding would differ, so a type that may have some gives
/// only whether there is one. C++ cannot tell those from the classes that hold a float.
template <class T>
std::span<const std::byte> comparable_bytes(const std::optional<T>& init) {
  static constexpr std::array present{std::byte{1}};
  if (!init) return {};
  if constexpr (builtin_element<T> || std::has_unique_object_representations_v<T>) {
    return std::as_bytes(std::span(std::addressof(*init), 1));
  } else {
    return present;
  }
}

template <class Local>
class distributed_backend {
 public:
  distributed_backend(const Local& backend, collective_call& call)
      : function(backend.function), local(backend), ranks(call) {}

  template <bool Exclusive, class T, class Source, class O, class Op>
  O scan(Source input, O out, Op op, std::optional<T> init) const {
    const packed_frontier before = frontier_before(input, out, op, init);
    return local.template resume<Exclusive>(input, std::move(out), op, init, before);
  }

  /// Empty if no rank has an item, and there is no init.
  template <class T, class Source, class Op>
  std::optional<T> reduce(Source input, Op op, std::optional<T> init) const {
    const shard own = describe(input, op, init);
    [[maybe_unused]] const mode_for_joins<T, Op> mode{};
    const packed_frontier end = ranks.frontier_after_all(own);
    std::optional<T> total = init;
    end.for_each_block<T>(
        [&](const T& block, int /*level*/) { total.emplace(total ? join(op, *total, block) : block); });
    return total;
  }

  /// `last_head` is the last item of the shard at which a segment starts.
  template <class T, class Source, class O, class Op>
  packed_frontier frontier_before(const Source& input, const O& out, const Op& op,
                                  const std::optional<T>& init,
                                  std::optional<std::size_t> last_head = {}) const {
    shard own = describe(input, op, init);
    own.last_head = last_head;
    if (own.size != 0) local.require_access("the output", out);
    [[maybe_unused]] const mode_for_joins<T, Op> mode{};
    return ranks.frontier_before(own);
  }

  void run_recurrence(const recurrence_job& job) const { execute(local.where(), job, ranks); }

  const char* function;
  Local local;
  collective_call& ranks;

 private:
  static constexpr bool is_on_gpu = std::same_as<Local, gpu_backend>;

  /// The usual case, in which the cost of each call into the library counts.
  template <class T, class Op>
  static constexpr bool is_float_sum =
      one_of<T, float, double> && std::same_as<decltype(native_operator<T>(std::declval<Op>())), plus>;

  /// Reading the mode takes longer than a join, so the joins of a float sum share one.
  template <class T, class Op>
  using mode_for_joins = std::conditional_t<is_float_sum<T, Op>, ieee_mode, std::true_type>;

  template <class T, class Source, class Op>
  shard describe(const Source& input, const Op& op, const std::optional<T>& init) const {
    using item = typename Source::value_type;
    using native = decltype(native_operator<T>(op));
    static_assert(Source::is_indexed, "upsweep: a shard is read twice, through random-access iterators");
    static_assert(std::is_trivially_copyable_v<T>,
                  "upsweep: a value that goes between ranks must be trivially copyable");
    static_assert(
        std::same_as<item, T> || number_conversion<item, T>,
        "upsweep: the items of a shard, after any transform, are of the accumulator's type or are numbers");
    if constexpr (is_on_gpu) local.check(input);
    shard own{.size = input.size(),
              .value_bytes = sizeof(T),
              .sum_up = [this, &input, &op](std::span<const item_run> blocks,
                                            std::byte* totals) { sum_up<T>(input, op, blocks, totals); },
              .join =
                  [this, &op](std::byte* pair) {
                    pack_value(pair, join(op, unpack<T>(pair), unpack<T>(pair + sizeof(T))));
                  },
              .init = comparable_bytes(init)};
    if constexpr (builtin<native, T>) {
      own.kind = shard_kind(dtype_of<T>, opcode_of<native>);
      own.is_exact = exact<native, T>;
      own.may_throw = false;
    } else if constexpr (builtin_element<T>) {
      own.kind = shard_kind(dtype_of<T>, std::nullopt);
    }
    return own;
  }

  /// An aligned block's total is what a reduction of it alone gives. The GPU is waited for once.
  template <class T, class Source, class Op>
  void sum_up(const Source& input, const Op& op, std::span<const item_run> blocks, std::byte* totals) const {
    if constexpr (is_on_gpu) {
      const gpu_scratch on_device(function, local.where().policy, blocks.size() * sizeof(T));
      for (T* place = static_cast<T*>(on_device.data()); const item_run block : blocks)
        local.template reduce_into<T>(slice(input, block), place++, op, {});
      on_device.read(totals);
    } else {
      if constexpr (is_float_sum<T, Op>) {
        Source items = input;
        execute(cpu_call{function, 1},
                block_sums_job{dtype_of<T>, builtin_scanner<plus, T>::load_of(items), blocks, totals});
      }
      for (const item_run block : blocks) {
        if (!is_float_sum<T, Op> || block.count * sizeof(T) > block_sums_job::most_block_bytes)
          pack_value(totals, *local.template reduce<T>(slice(input, block), op, {}));
        totals += sizeof(T);
      }
    }
  }

  /// The user's operator runs where it was compiled to run. A built-in has the same bits on the CPU, which
  /// spares the GPU a round trip.
  template <class T, class Op>
  T join(const Op& op, const T& earlier, const T& later) const {
    using native = decltype(native_operator<T>(op));
    const std::array pair{earlier, later};
    [[maybe_unused]] const auto total = [&](const auto& backend, const T* values) {
      return *backend.template reduce<T>(source<const T*, const T*>{values, values + 2}, op, {});
    };
    if constexpr (is_float_sum<T, Op>) {
      return sum_in_order(earlier, &later, 1);
    } else if constexpr (!is_on_gpu || builtin<native, T>) {
      return total(cpu_backend(function, 1), pair.data());
    } else {
      const gpu_scratch on_device(function, local.where().policy, sizeof(pair));
      on_device.write(pair.data());
      return total(local, static_cast<const T*>(on_device.data()));
    }
  }
};

/// Along a sharded axis.
template <class Local, class I, class O, class UserOp, class Init>
void run_request(const distributed_backend<Local>& backend, const line_request& request, I /*in*/, O /*out*/,
                 UserOp /*op*/, Init init) {
  using accumulator = range_accumulator_t<std::iter_value_t<I>, Init, std::iter_value_t<O>, UserOp>;
  using how = computing<accumulator, UserOp>;
  using T = typename how::type;
  using Op = decltype(native_operator<T>(how::with(std::declval<UserOp>())));
  static_assert(cpu_backend::has_kernel<Op, T, I, O>,
                "upsweep: along a sharded axis, the operator and the types must be built-in");
  const std::optional<T> start = how::from(detail::holding<accumulator>(std::move(init)));
  execute(backend.local.where(), scan_job{request, {opcode_of<Op>, dtype_of<T>, address_of(start)}},
          backend.ranks);
}

}  // namespace upsweep::detail

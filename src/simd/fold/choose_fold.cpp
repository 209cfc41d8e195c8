// Finds the fold kernels of a built-in or a map-reduce, where its types have some.

#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <type_traits>

#include "runtime/nan_plan.hpp"
#include "simd/convert.hpp"
#include "simd/fold/fold_job.hpp"
#include "upsweep/detail/abi/cpu_runtime.hpp"

namespace upsweep::detail {
namespace {

template <class Item, class Key = std::make_signed_t<unsigned_like_t<Item>>>
fold_keys keys_of(bool greatest) {
  constexpr std::uint64_t most = std::numeric_limits<Key>::max();
  fold_keys keys{.flip = (std::is_unsigned_v<Item> ? most + 1 : 0) ^ (greatest ? 0 : ~std::uint64_t{0}),
                 .top = most};
  if constexpr (std::is_same_v<Item, bool>) {
    keys.most = 1;
    keys.top = keys.key<Key>(greatest ? 1 : 0);
  } else if constexpr (!std::is_integral_v<Item>) {
    keys.magnitude = most;
    keys.nans = most - infinity_bits<Item>;
    keys.top = static_cast<std::int64_t>(infinity_bits<Item> - keys.nans + 1);
  }
  return keys;
}

bool try_kind(const line_job& job, int threads, const builtin_operands& operands, fold_kind kind,
              const fold_keys& keys, std::optional<std::int64_t> init) {
  const fold_kernels* const kernels = find_fold_kernels(kind, operands.input.type);
  if (kind == fold_kind::real_sum_of_numbers) kind = fold_kind::real_sum;  // a NaN among the totals stays
  return kernels != nullptr && fold_lines({job, operands, kind, keys, *kernels, init}, threads);
}

template <class Item>
bool try_builtin(const line_job& job, int threads, const builtin_operands& operands, opcode code,
                 bool skips_nan = false) {
  using key = std::make_signed_t<unsigned_like_t<Item>>;
  const void* const init = operands.start.init;
  const dtype accumulator = operands.accumulator;
  const bool is_sum = code == opcode_of<plus>;
  if constexpr (std::is_integral_v<Item>) {
    // A sum wraps, so one of 64 bits can be cut down to any accumulator's.
    if (is_sum && operands.output.type == accumulator &&
        (holds<std::int32_t>(accumulator) || holds<std::int64_t>(accumulator))) {
      std::optional<std::int64_t> first;
      if (init != nullptr)
        converting_array(any_input{init, accumulator}, dtype_of<std::int64_t>)
            .read(0, 1, 1, &first.emplace());
      return try_kind(job, threads, operands, fold_kind::integer_sum, keys_of<Item>(true), first);
    }
  }
  if (accumulator != dtype_of<half_as_float_t<Item>>) return false;
  if constexpr (!std::is_integral_v<Item>) {
    if (is_sum || code == opcode_of<multiplies>) {
      using T = half_as_float_t<Item>;
      const T first = init != nullptr ? *static_cast<const T*>(init) : is_sum ? identity_of<plus, T> : T{1};
      std::int64_t bits = 0;
      std::memcpy(&bits, &first, sizeof(T));
      if (skips_nan) {  // a line of one item would only be copied
        return is_sum && job.layout.steps.extent != 1 &&
               try_kind(job, threads, operands, fold_kind::real_sum_of_numbers, {}, bits);
      }
      return try_kind(job, threads, operands, is_sum ? fold_kind::real_sum : fold_kind::real_product, {},
                      bits);
    }
  }
  if (operands.output.type != dtype_of<Item>) return false;

  constexpr bool is_bool = std::is_same_v<Item, bool>;
  const bool is_greatest = code == opcode_of<maximum> || (is_bool && code == opcode_of<bit_or>);
  const bool is_least = code == opcode_of<minimum> ||
                        (is_bool && (code == opcode_of<bit_and> || code == opcode_of<multiplies>));
  const bool is_per_bit = sizeof(Item) == 1 && (code == opcode_of<bit_and> || code == opcode_of<bit_or> ||
                                                code == opcode_of<bit_xor>);
  if (!is_greatest && !is_least && !is_per_bit) return false;
  fold_keys keys = keys_of<Item>(is_greatest);
  if (skips_nan) {  // NaNs wrap around to the bottom
    keys.nans = -keys.nans;
    keys.top = std::numeric_limits<key>::max();
  }
  if (!is_greatest && !is_least) {
    keys.flip = code == opcode_of<bit_and> ? ~std::uint64_t{0} : 0;
    keys.cancels = code == opcode_of<bit_xor>;
  }
  std::optional<std::int64_t> first;
  if (init != nullptr) {  // rounding is monotone, so a half's may be rounded first
    key bits{};
    const ieee_mode mode;
    converting_array(any_output{&bits, dtype_of<Item>}, accumulator).write(0, 1, 1, init);
    first = keys.key(bits);
  }
  return try_kind(job, threads, operands,
                  is_greatest || is_least ? fold_kind::extremum : fold_kind::byte_bits, keys, first);
}

template <class Try>
bool try_item_type(const line_job& job, const builtin_operands& operands, Try attempt) {
  bool is_done = false;
  if (job.what != emit::total || job.is_segmented() || job.layout.steps.extent == 0) return false;
  element_types::visit(operands.input.type, [&]<class Item>(std::type_identity<Item> type) {
    if constexpr (real_number<Item>) is_done = attempt(type);
  });
  return is_done;
}

}  // namespace

bool try_cpu_fold(const line_job& job, int threads, const builtin_operands& operands, opcode code) {
  return try_item_type(job, operands, [&]<class Item>(std::type_identity<Item>) {
    return try_builtin<Item>(job, threads, operands, code);
  });
}

bool try_cpu_fold(const nan_plan& job, int threads) {
  return try_item_type(job.lines, job.operands, [&]<class Item>(std::type_identity<Item>) {
    return try_builtin<Item>(job.lines, threads, job.operands, job.op, true);
  });
}

bool try_cpu_fold(const line_job& job, int threads, const builtin_operands& operands, map_reduce kind) {
  const bool is_range = kind == map_reduce::range;
  const dtype type = operands.input.type;
  const bool keeps_types =
      operands.output.type == type &&
      (is_range ? operands.second_output.type == type : holds<std::int64_t>(operands.second_output.type));
  return kind != map_reduce::moments && keeps_types &&
         try_item_type(job, operands, [&]<class Item>(std::type_identity<Item>) {
           return try_kind(job, threads, operands, is_range ? fold_kind::range : fold_kind::indexed_extremum,
                           keys_of<Item>(kind == map_reduce::indexed_maximum), {});
         });
}

}  // namespace upsweep::detail

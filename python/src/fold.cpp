#include "fold.hpp"

#include <bit>

#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/core/packed_frontier.hpp"
#include "upsweep/detail/front/accumulator.hpp"

namespace upsweep::detail::python {

dtype accumulator_for(dtype result) {
  return result == dtype_of<float16> || result == dtype_of<bfloat16> ? dtype_of<float> : result;
}

void require_readable(const char* function, const operand& input, dtype accumulator) {
  static constexpr auto table = []<class... Ts>(type_list<Ts...>) {
    const auto row = []<class T>(std::type_identity<T>) { return std::array{builtin_input<Ts, T>...}; };
    return std::array{row(std::type_identity<Ts>{})...};
  }(element_types{});
  if (!table[static_cast<std::size_t>(accumulator)][static_cast<std::size_t>(input.type)])
    fail(function, "%s has a dtype that does not convert to the result's", input.name);
}

void refuse_no_items(const char* function) {
  fail(function, "a minimum or a maximum of no items has no value; give `initial`");
}

fold::fold(const char* function, std::string_view name, const operand& input, dtype result,
           const nb::bytes& initial, bool needs_init)
    : accumulator(accumulator_for(result)) {
  require_readable(function, input, accumulator);
  const auto code = named<opcode>(name, {"sum", "prod", "min", "max", "and", "or", "xor", "logsumexp"});
  bool is_builtin = false;
  builtin_operators::visit(code, [&]<class Op>(std::type_identity<Op>) {
    element_types::visit(accumulator, [&]<class T>(std::type_identity<T>) {
      if constexpr (builtin<Op, T>) {
        const auto keep = [](std::optional<value>& place, const T& number) {
          pack_value(place.emplace().bytes.data(), convert<kernel_t<Op, T>>(number));
        };
        is_builtin = true;
        op = opcode_of<Op, T>;
        kernel = dtype_of<kernel_t<Op, T>>;
        if (initial.size() == sizeof(T))
          keep(init_, unpack<T>(static_cast<const std::byte*>(initial.data())));
        if (const auto nothing = total_of_nothing<T, Op>()) keep(of_empty_, *nothing);
      }
    });
  });
  if (!is_builtin) fail(function, "this operator is not defined for the result's dtype");
  if (init_) of_empty_ = init_;
  if (needs_init) init_ = of_empty_;
  if (needs_init && !init_) refuse_no_items(function);
}

flat_job plan_flat(const call& on, const operand& in, const operand& out, std::string_view op,
                   std::string_view form, const nb::bytes& initial) {
  const emit what = emit_named(form);
  const fold how(on.function, op, in, out.type, initial, what == emit::exclusive);
  const dense_array items = on.dense(in);
  const dense_array results = on.dense(out);
  require_size(on.function, results, what == emit::total ? 1 : items.size);
  require_same_or_apart(on.function, results, items);
  return {items, out.output(), what, how};
}

/// A reduction needs an item or an init.
const void* fold::init_for(const char* function, emit what, std::uint64_t items) const {
  if (what != emit::total || items != 0) return start().init;
  if (!of_empty_) refuse_no_items(function);
  return start().of_empty;
}

void fold::advance(const cpu_call& where, emit what, any_input in, std::size_t count, any_output out,
                   const gpu_resume& frontiers) const {
  const void* const init = init_for(where.function, what, frontiers.start + count);
  visit_kernel([&]<class K>(std::type_identity<K>) {
    frontier<K> state(init != nullptr ? std::optional(*static_cast<const K*>(init)) : std::nullopt);
    for_each_level(frontiers.start,
                   [&](int level) { state.restore(static_cast<const K*>(frontiers.earlier)[level], level); });
    cpu_scan({where.function,
              where.threads,
              accumulator,
              count,
              {in},
              {what == emit::total ? any_output{} : out},
              &state},
             op, what);
    if (frontiers.later != nullptr)
      for_each_level(state.count(),
                     [&](int level) { static_cast<K*>(frontiers.later)[level] = state.total(level); });
    if (what != emit::total) return;
    element_types::visit(out.type, [&]<class T>(std::type_identity<T>) {
      if constexpr (number_conversion<K, T>)
        pack_value(static_cast<std::byte*>(out.data), convert<T>(*state.known_prefix()));
    });
  });
}

void fold::advance(const gpu_call& where, emit what, any_input in, std::size_t count, any_output out,
                   const gpu_resume& frontiers) const {
  gpu_scan({where.function, where.policy, accumulator, count, in, out,
            init_for(where.function, what, frontiers.start + count), frontiers},
           op, what);
}

}  // namespace upsweep::detail::python

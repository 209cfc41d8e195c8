// From a built-in's codes to its operator in axis_operators.cuh.
#pragma once

#include <cstdint>
#include <type_traits>

#include "gpu/axis/axis_operators.cuh"
#include "runtime/passes.hpp"

namespace upsweep::detail {

template <class Op, class Element, bool SkipsNan, class Try>
bool try_axis_arithmetic(const builtin_operands& operands, Try attempt) {
  constexpr bool is_common =
      one_of<Element, bool, std::uint8_t, std::int32_t, std::int64_t, std::uint64_t, float, double> ||
      (half_number<Element> && (!SkipsNan || std::is_same_v<Op, plus>));
  if constexpr (is_common) {
    using item = std::conditional_t<one_of<Element, bool, std::int64_t>, unsigned_like_t<Element>, Element>;
    using arithmetic =
        axis_arithmetic<Op, item, std::is_floating_point_v<item> || (SkipsNan && half_number<item>)>;
    using node = typename arithmetic::node;
    // A change of sign is all that may happen between the accumulator and an integer output.
    return holds<node>(operands.accumulator) && holds<typename arithmetic::result>(operands.output.type) &&
           attempt(arithmetic{byte_reader(operands.input.type), SkipsNan},
                   [](const void* value) { return *static_cast<const node*>(value); });
  } else {
    return false;
  }
}

template <class Op, class Element, class Try>
bool try_axis_extremum(const builtin_operands& operands, bool skips_nan, Try attempt) {
  using accumulator = std::conditional_t<half_number<Element>, float, Element>;
  if (operands.accumulator != dtype_of<accumulator> || operands.output.type != dtype_of<Element>)
    return false;
  const auto read = [](const void* value) { return *static_cast<const kernel_t<Op, accumulator>*>(value); };
  if constexpr (one_of<Element, bool, std::uint8_t>) {
    return attempt(axis_byte_extremum<Op>{byte_reader(dtype_of<Element>)}, read);
  } else if constexpr (real_number<Element> && sizeof(Element) > 1) {
    // Rounding is monotone, so a half's init may be rounded first.
    using bits = unsigned_like_t<Element>;
    const axis_extremum<bits> op{{dtype_of<Element>, std::is_same_v<Op, maximum>, skips_nan}};
    return attempt(
        op, [&](const void* value) { return op.keys.of(bits_as<bits>(convert<Element>(read(value)))); });
  } else {
    return false;
  }
}

/// Returns attempt(operator, init, total of no items), or false if there is no such operator. Both values are
/// nodes, and the identity where the job has none.
template <bool SkipsNan = false, class Try>
bool try_axis_builtin(const builtin_operands& operands, opcode code, Try attempt) {
  const auto with_start = [&]<class Op>(const Op& op, auto read) -> bool {
    const auto node_at = [&](const void* value) ->
        typename Op::node { return value != nullptr ? read(value) : op.identity(); };
    return attempt(op, node_at(operands.start.init), node_at(operands.start.of_empty));
  };
  bool found = false;
  element_types::visit(operands.input.type, [&]<class Element>(std::type_identity<Element>) {
    if (code == opcode_of<plus>) found = try_axis_arithmetic<plus, Element, SkipsNan>(operands, with_start);
    if (code == opcode_of<multiplies>)
      found = try_axis_arithmetic<multiplies, Element, SkipsNan>(operands, with_start);
    if (code == opcode_of<minimum>)
      found = try_axis_extremum<minimum, Element>(operands, SkipsNan, with_start);
    if (code == opcode_of<maximum>)
      found = try_axis_extremum<maximum, Element>(operands, SkipsNan, with_start);
  });
  return found;
}

}  // namespace upsweep::detail

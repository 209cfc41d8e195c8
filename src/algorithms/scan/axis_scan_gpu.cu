// Compiles the axis kernel for sums, products and extremes of the common types, and dispatches to it.

#include <cstdint>
#include <type_traits>

#include "gpu/axis/axis_kernel.cuh"
#include "gpu/axis/axis_operators.cuh"

namespace upsweep::detail {
namespace {

template <class Op, class Element>
bool try_arithmetic(const line_job& job, const gpu& policy, const builtin_operands& operands) {
  if constexpr (one_of<Element, bool, std::uint8_t, std::int32_t, std::int64_t, std::uint64_t, float16,
                       bfloat16, float, double>) {
    using item = std::conditional_t<one_of<Element, bool, std::int64_t>, unsigned_like_t<Element>, Element>;
    using arithmetic_op = axis_arithmetic<Op, item>;
    using node = typename arithmetic_op::node;
    // A change of sign is all that may happen between the accumulator and an integer output.
    if (!holds<node>(operands.accumulator) || !holds<typename arithmetic_op::result>(operands.output.type))
      return false;
    const auto* init = static_cast<const node*>(operands.start.init);
    return launch_axis(job, policy, operands, arithmetic_op{byte_reader(operands.input.type)},
                       init != nullptr ? *init : arithmetic_op::identity());
  } else {
    return false;
  }
}

template <class Op, class Element>
bool try_extremum(const line_job& job, const gpu& policy, const builtin_operands& operands) {
  using accumulator = std::conditional_t<half_number<Element>, float, Element>;
  if (operands.accumulator != dtype_of<accumulator> || operands.output.type != dtype_of<Element>)
    return false;
  const auto* init = static_cast<const kernel_t<Op, accumulator>*>(operands.start.init);
  if constexpr (one_of<Element, bool, std::uint8_t>) {
    const axis_byte_extremum<Op> op{byte_reader(dtype_of<Element>)};
    return launch_axis(job, policy, operands, op, init != nullptr ? *init : op.identity());
  } else if constexpr (real_number<Element> && sizeof(Element) > 1) {
    // Rounding is monotone, so a half's init may be rounded first.
    using bits = unsigned_like_t<Element>;
    const axis_extremum<bits> op{{dtype_of<Element>, std::is_same_v<Op, maximum>}};
    return launch_axis(job, policy, operands, op,
                       init != nullptr ? op.keys.of(bits_as<bits>(convert<Element>(*init))) : op.identity());
  } else {
    return false;
  }
}

}  // namespace

bool try_axis_scan(const line_job& job, const gpu& policy, const builtin_operands& operands, opcode code) {
  bool launched = false;
  element_types::visit(operands.input.type, [&]<class Element>(std::type_identity<Element>) {
    if (code == opcode_of<plus>) launched = try_arithmetic<plus, Element>(job, policy, operands);
    if (code == opcode_of<multiplies>) launched = try_arithmetic<multiplies, Element>(job, policy, operands);
    if (code == opcode_of<minimum>) launched = try_extremum<minimum, Element>(job, policy, operands);
    if (code == opcode_of<maximum>) launched = try_extremum<maximum, Element>(job, policy, operands);
  });
  return launched;
}

}  // namespace upsweep::detail

// A scan, a reduction or a recurrence in the sequential order, whose arguments have been checked.
#pragma once

#include <cstdint>
#include <type_traits>

#include "algorithms/recurrence/recurrence_plan.hpp"
#include "runtime/passes.hpp"
#include "upsweep/detail/core/log_add_exp.hpp"

namespace upsweep::detail {

/// A scan is a recurrence with another step and no b: its items stand in a, and its output in h.
struct sequential_plan : recurrence_plan {
  /// Whether the first step has a state before it. If not, its state is its own item, or its b.
  [[nodiscard]] UPSWEEP_HOST_DEVICE bool has_start() const {
    return initial != nullptr || states.data != nullptr;
  }

  bool is_recurrence = true;
  opcode op{};
  const void* of_empty = nullptr;  // the total of no items, on the host
  bool skips_nan = false;
};

/// Of a fold that rounds. Any other has the same bits in both orders.
inline bool depends_on_order(opcode op, dtype accumulator) {
  bool rounds = false;
  visit_inexact(accumulator,
                [&](auto /*type*/) { rounds = op != opcode_of<minimum> && op != opcode_of<maximum>; });
  return rounds;
}

inline sequential_plan in_sequence(const line_job& lines, const builtin_operands& operands, opcode op,
                                   bool skips_nan) {
  return {{lines, operands.accumulator, operands.input, {}, operands.output, operands.start.init, {}, false},
          false,
          op,
          operands.start.of_empty,
          skips_nan};
}

/// What a NaN counts as, if it is skipped.
template <class T>
UPSWEEP_HOST_DEVICE T stand_in_for_nan(opcode op) {
  return convert<T>(op == opcode_of<plus>         ? 0
                    : op == opcode_of<multiplies> ? 1
                                                  : -float_format<float>::infinity);
}

template <class T>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE bool has_nan(const T& x) {
  if constexpr (complex_number<T>) {
    return has_nan(x.first) || has_nan(x.second);
  } else {
    return x != x;  // NOLINT(misc-redundant-expression)
  }
}

// The steps. Each takes the state and the step's a and b.

struct sum_step {
  template <class T>
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T operator()(const T& state, const T& item, const T& /*b*/) const {
    return sum_of(state, item);
  }
};

struct product_step {
  template <class T>
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T operator()(const T& state, const T& item, const T& /*b*/) const {
    return product_of(state, item);
  }
};

struct log_sum_step {
  template <class T>
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T operator()(const T& state, const T& item, const T& /*b*/) const {
    return log_add_exp{}(state, item);
  }
};

struct affine_step {
  template <class T>
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE T operator()(const T& state, const T& a, const T& b) const {
    return sum_of(product_of(a, state), b);
  }
};

/// Calls f(step).
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <class T, class F>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE void visit_step(const sequential_plan& job, F f) {
  if (job.is_recurrence) return f(affine_step{});
  if (job.op == opcode_of<plus>) return f(sum_step{});
  if (job.op == opcode_of<multiplies>) return f(product_step{});
  if constexpr (std::is_floating_point_v<T>) f(log_sum_step{});
}

void perform(const cpu_call& call, const sequential_plan& job);
void perform(const gpu_call& call, const sequential_plan& job);

}  // namespace upsweep::detail

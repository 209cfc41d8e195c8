// Python's way of naming an operator, an init and a form of scan.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "define.hpp"
#include "upsweep/detail/abi/map_reduce_job.hpp"
#include "upsweep/detail/abi/pointwise_job.hpp"
#include "upsweep/detail/abi/recurrence_job.hpp"
#include "upsweep/detail/abi/scan_job.hpp"

namespace upsweep::detail::python {

/// The table of operators, by opcode.
inline constexpr auto all_operators = []<class... Ops>(type_list<Ops...>) {
  return std::array{facts_of<Ops>...};
}(builtin_operators{});

/// `initial` has the bytes of an accumulator, or none.
inline const void* init_in(raw_bytes initial, dtype accumulator) {
  return initial.size() == size_of(accumulator) ? initial.data() : nullptr;
}

inline emit emit_named(std::string_view name) {
  return named<emit>(name, {"inclusive", "exclusive", "total"});
}

/// "argmin" and "argmax" are "min" and "max" whose items nobody reads.
inline bool needs_first(std::string_view name) { return !name.starts_with("arg"); }

inline map_reduce map_reduce_named(std::string_view name) {
  return named<map_reduce>(needs_first(name) ? name : name.substr(3), {"min", "max", "range", "moments"});
}

inline formula formula_named(std::string_view name) {
  return named<formula>(name, {"sum", "product", "product_sum", "sum_product", "quotient", "share"});
}

inline axis direction(int index, bool reverse, bool sequential = false) {
  const axis along = reverse ? axis(index).reversed() : index;
  return sequential ? along.sequential() : along;
}

/// An initial value that a tracer has left in an array, of the accumulator's type. Kernels take it from the
/// host.
class late_initial {
 public:
  late_initial(call& on, const optional_input& given, builtin_fold& fold) {
    if (!given) return;
    const any_array array = on.take("initial", given);
    if (array.size != 1 || array.type != fold.accumulator)
      fail(on.function, "initial is not one accumulator");
    fold.init = value_.data();
    on.with_site([&](const call_site& where) {
      if (where.is_gpu) {
        require_no_capture(on.function, where.policy, "initial cannot go to the host; give a number");
        copy_and_wait(on.function, where.policy, value_.data(), array.data, array.item_bytes);
      } else if (!where.only_checks) {
        std::memcpy(value_.data(), array.data, array.item_bytes);
      }
    });
  }
  late_initial(const late_initial&) = delete;

 private:
  std::array<double, 2> value_{};
};

/// Writes the identity, and then the inclusive scan.
void run_complete(const call& on, const scan_job& job);

// These also refuse offsets that leave out an item.
void run_by_offsets(const call& on, const std::function<void(const call_site&)>& work,
                    const any_array& offsets, std::int64_t items);
void run_segments(const call& on, const scan_job& job);
void run_recurrence(const call& on, const recurrence_job& job);

/// Along the first axis.
inline scan_job scan_of(call& on, const input_tensor& x, const output_tensor& result, std::string_view op,
                        std::string_view form, raw_bytes initial) {
  const auto* const row = std::ranges::find(all_operators, op, &operator_facts::name);
  if (row == all_operators.end()) throw nb::value_error("upsweep._native: an unknown operator");
  const line_request lines{on.take("x", x), on.take("out", result), emit_named(form)};
  const dtype accumulator = half_as_float(lines.out.type);
  return {lines,
          {static_cast<opcode>(row - all_operators.begin()), accumulator, init_in(initial, accumulator)}};
}

}  // namespace upsweep::detail::python

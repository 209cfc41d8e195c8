// The operator, the result's dtype and the initial value of a shortcut.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>

#include "plain_call.hpp"
#include "scan_arguments.hpp"

namespace upsweep::detail::python {

/// As `DType.widens_to` in _types.py.
inline bool widens_to(dtype given, dtype result) {
  const auto rank = [](dtype type) {
    const char kind = kind_of_dtype(type);
    return std::string_view("bifc").find(kind == 'u' ? 'i' : kind);
  };
  return given == result ||
         (size_of(result) >= std::max<std::size_t>(size_of(given), 4) && rank(given) <= rank(result));
}

/// As `plan` in _fold.py, for items that need no cast.
struct plain_fold {
  plain_fold(const plain_call& on, const plain_array& x, const operator_facts* row,
             std::optional<dtype> wanted, const std::optional<plain_number>& initial)
      : op(static_cast<opcode>(row - all_operators.begin())),
        result(wanted.value_or(row->what == effect::grows ? on.sum_type(x.type) : x.type)),
        is_plain(row->takes(kind_of_dtype(result)) && widens_to(x.type, result)) {
    if (initial) is_plain = is_plain && initial->store(half_as_float(result), &start.emplace());
  }

  [[nodiscard]] builtin_fold fold(bool skips_nan = false) const {
    return {op, half_as_float(result), start ? &*start : nullptr, skips_nan};
  }

  opcode op;
  dtype result;
  bool is_plain;
  std::optional<plain_number::room> start;
};

}  // namespace upsweep::detail::python

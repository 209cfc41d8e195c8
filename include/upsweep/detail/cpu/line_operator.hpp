// All that the engine for lines asks of an operator. Only this much is compiled for each one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "upsweep/detail/abi/line_job.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"
#include "upsweep/detail/cpu/short_lines.hpp"
#include "upsweep/detail/cpu/tiers.hpp"

namespace upsweep::detail {

template <class T>
class line_operator {
 public:
  // The functions of tiers.hpp.
  virtual void join(const T* earlier, T* to, std::size_t width) const = 0;
  virtual void sweep_up(const tier<T>& rows) const = 0;
  virtual void sweep_down(const tier<T>& rows) const = 0;

  /// Scans lines that lie end to end, from `in` to `out`, which are apart. For emit::total, it writes one
  /// value for each.
  virtual void sweep(emit what, const T* in, T* out, const line_batch& lines, line_start<T> start) const = 0;

  virtual ~line_operator() = default;

  /// Set where the flat SIMD engine has this operator.
  std::optional<opcode> simd;

  /// Set if the operator has one. A panel then need not start row by row.
  std::optional<T> neutral;

  /// Longer lines are faster through SIMD, despite its cost per line.
  std::int64_t longest_sweep = cpu_tuning::longest_plain_sweep;
};

template <class T, class Op>
class basic_line_operator : public line_operator<T> {
 public:
  explicit basic_line_operator(Op op) : op_(std::move(op)) {}

  void join(const T* earlier, T* to, std::size_t width) const override { join_row(earlier, to, width, op_); }
  void sweep_up(const tier<T>& rows) const override { sweep_tier_up(rows, op_); }
  void sweep_down(const tier<T>& rows) const override { sweep_tier_down(rows, op_); }

  void sweep(emit what, const T* in, T* out, const line_batch& lines, line_start<T> start) const override {
    sweep_short_lines(what, in, out, lines, start, op_);
  }

 private:
  mutable Op op_;  // <numeric> allows a call operator that is not const
};

}  // namespace upsweep::detail

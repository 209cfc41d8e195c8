// One line that goes on from a frontier, for the operators that have no SIMD engine of their own.
#pragma once

#include <memory>

#include "upsweep/detail/cpu/panel.hpp"

namespace upsweep::detail {

/// Advances `state` over the job's one line, as a panel of width 1, and computes its prefix.
template <class T>
void advance_as_panel(const line_context<T>& context, int threads, frontier<T>& state) {
  using row = item_buffer<T>;
  const line_layout& layout = context.job.layout;
  frontier<row> rows(state, [](const T& value) { return row(&value, 1); });
  panel_block<T> block(context);
  panel_scan<T>(context, {layout.origin, layout.steps.extent, 1, 1}, rows).run(block, threads);

  const auto join = [&](const T& earlier, T later) { return context.op.join(&earlier, &later, 1), later; };
  std::destroy_at(&state);
  std::construct_at(&state, rows, [](const row& value) { return *value.data(); })->prefix(join);
}

}  // namespace upsweep::detail

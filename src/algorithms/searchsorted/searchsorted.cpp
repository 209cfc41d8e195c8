// Checks a search.

#include <algorithm>
#include <cstdint>

#include "algorithms/searchsorted/searchsorted_plan.hpp"
#include "runtime/dispatch.hpp"

namespace upsweep::detail {

void execute(const call_site& where, const searchsorted_job& job) {
  const char* const function = where.function;
  const any_array& table = job.table;
  require_dense(where, {table, job.values, job.places});
  if (table.rank == 0) fail(function, "%s has no dimensions, but needs at least one", table.name);
  const extents rows = table.shape().first(table.shape().size() - 1);
  if (!rows.empty() &&
      (job.values.rank != table.rank || !std::ranges::equal(job.values.shape().first(rows.size()), rows))) {
    fail(function, "%s has shape %s and %s has %s, but only their last extents may differ", table.name,
         text(table.shape()).c_str(), job.values.name, text(job.values.shape()).c_str());
  }
  if (job.values.type != table.type)
    fail(function, "%s must have the dtype of %s", job.values.name, table.name);
  require_shape(function, job.places, job.values.shape());
  require_all_apart(function, {job.places}, {table, job.values});

  const auto [tables, length, inner] = require_dense_axis(function, table, -1);
  const searchsorted_plan plan{.table = table.input(),
                               .values = job.values.data,
                               .places = index_output(function, job.places, length),
                               .tables = tables,
                               .length = length,
                               .row_values = rows.empty() ? job.values.size : job.values.shape().back(),
                               .is_right = job.is_right};
  dispatch(where, plan, job.values.size != 0);
}

}  // namespace upsweep::detail

// Checks the options and the shapes of a quantisation.

#include <algorithm>
#include <cstdint>

#include "algorithms/quantize/quantize_plan.hpp"
#include "runtime/dispatch.hpp"
#include "upsweep/view.hpp"

namespace upsweep::detail {
namespace {

code_layout layout_of(const char* function, const quantize_job& job) {
  const int bits = job.bits;
  const std::int64_t group_size = job.group_size;
  if (bits != 8 && bits != 4) fail(function, "bits is %d, but must be 8 or 4", bits);
  const dense_axis shape = require_dense_axis(function, job.values, -1);
  const bool is_grouped = group_size != 0 && group_size < shape.length;
  if (group_size < 0 || (is_grouped && bits == 4 && group_size % 2 != 0)) {
    fail(function, "group_size is %lld, but must be %s", static_cast<long long>(group_size),
         group_size < 0 ? "positive, or 0 for whole rows"
                        : "even for 4 bits, so that a group has whole bytes");
  }
  return {.rows = shape.outer,
          .length = shape.length,
          .group_size = is_grouped ? group_size : std::max<std::int64_t>(shape.length, 1),
          .row_groups = group_size == 0     ? 1
                        : shape.length == 0 ? 0
                                            : (shape.length - 1) / group_size + 1,
          .bits = bits};
}

void require_shapes(const char* function, const quantize_job& job, const code_layout& layout) {
  per_dimension shape = job.values.shape();
  shape.values().back() = layout.units(layout.length);
  require_shape(function, job.codes, shape.values());
  shape.values().back() = layout.row_groups;
  const bool drops_axis = job.group_size == 0 && job.scales.rank != job.values.rank;
  require_shape(function, job.scales, shape.values().first(shape.values().size() - (drops_axis ? 1 : 0)));
  require_shape(function, job.zero_points, job.scales.shape());
}

}  // namespace

void execute(const call_site& where, const quantize_job& job) {
  const code_layout layout = layout_of(where.function, job);
  require_dense(where, {job.values, job.codes, job.scales, job.zero_points});
  require_shapes(where.function, job, layout);
  if (job.is_inverse) {
    require_all_apart(where.function, {job.values}, {job.codes, job.scales, job.zero_points});
  } else {
    require_all_apart(where.function, {job.codes, job.scales, job.zero_points}, {job.values});
  }
  dispatch(where, quantize_plan{job, layout}, job.scales.size != 0);
}

}  // namespace upsweep::detail

// Checks the options and the shapes of a quantisation.

#include <algorithm>
#include <cstdint>

#include "upsweep/detail/abi/softmax_job.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {

code_layout plan_codes(const char* function, int bits, std::int64_t group_size, const strided_shape& values,
                       const strided_shape& codes, const strided_shape& scales) {
  if (bits != 8 && bits != 4) fail(function, "bits is %d, but must be 8 or 4", bits);
  const dense_axis shape = require_axis(function, values, -1);
  const bool is_grouped = group_size != 0 && group_size < shape.length;
  if (group_size < 0 || (is_grouped && bits == 4 && group_size % 2 != 0)) {
    fail(function, "group_size is %lld, but must be %s", static_cast<long long>(group_size),
         group_size < 0 ? "positive, or 0 for whole rows"
                        : "even for 4 bits, so that a group has whole bytes");
  }
  const code_layout layout{.rows = shape.outer,
                           .length = shape.length,
                           .group_size = is_grouped ? group_size : std::max<std::int64_t>(shape.length, 1),
                           .row_groups = group_size == 0     ? 1
                                         : shape.length == 0 ? 0
                                                             : (shape.length - 1) / group_size + 1,
                           .bits = bits};

  const auto with_last = [&](std::int64_t extent) {
    per_dimension extents = values.shape();
    extents.values().back() = extent;
    return strided_shape(extents);
  };
  require_shape(function, "the array of codes", codes, with_last(layout.units(layout.length)));
  const bool drops_axis = group_size == 0 && scales.rank() != values.rank();
  require_shape(function, "the array of scales", scales,
                drops_axis ? strided_shape(values.shape().first(values.shape().size() - 1))
                           : with_last(layout.row_groups));
  return layout;
}

}  // namespace upsweep::detail

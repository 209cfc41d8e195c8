// Checks a sort.

#include <cstdint>

#include "algorithms/sort/sort_plan.hpp"
#include "runtime/dispatch.hpp"

namespace upsweep::detail {

void execute(const call_site& where, const sort_job& job) {
  const char* const function = where.function;
  const auto bits = static_cast<int>(8 * job.keys.item_bytes);
  if (job.begin_bit < 0 || job.end_bit < job.begin_bit || job.end_bit > bits)
    fail(function, "begin_bit is %d and end_bit is %d, but a key has the bits from 0 up to %d", job.begin_bit,
         job.end_bit, bits);
  const std::int64_t length = require_dense_axis(function, job.keys, -1).length;
  for (const any_array* other : {&job.values, &job.sorted_keys, &job.sorted_values})
    require_shape(function, *other, job.keys.shape());
  require_dense(where, {job.keys, job.values, job.sorted_keys, job.sorted_values});
  require_same_or_apart(function, job.sorted_keys, job.keys);
  require_same_or_apart(function, job.sorted_values, job.values);
  require_apart(function, job.sorted_keys, job.values);
  require_all_apart(function, {job.sorted_values}, {job.keys, job.sorted_keys});

  const bool numbers_keys = job.values.name == nullptr && job.sorted_values.item_bytes == 4;
  const int index_bits = job.sorted_values.type == dtype_of<std::int32_t> ? 31 : 32;
  if (numbers_keys && length > std::int64_t{1} << index_bits)
    fail(function, "a row has %lld keys, too many for indices of 32 bits", static_cast<long long>(length));
  dispatch(where, sort_plan{job, length}, job.keys.size != 0);
}

}  // namespace upsweep::detail

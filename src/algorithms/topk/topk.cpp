// Checks a top-k.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "algorithms/topk/topk_plan.hpp"
#include "runtime/dispatch.hpp"
#include "upsweep/detail/core/layout.hpp"

namespace upsweep::detail {

void execute(const call_site& where, const topk_job& job) {
  const char* const function = where.function;
  require_dense(where, {job.items, job.values, job.indices});
  const auto [outer, length, inner] = require_dense_axis(function, job.items, job.along);
  if (job.k < 0 || job.k > length)
    fail(function, "k is %lld, but must be from 0 to the %lld items of axis %d",
         static_cast<long long>(job.k), static_cast<long long>(length), job.along);

  std::array<std::int64_t, most_dimensions> shape{};
  std::ranges::copy(job.items.shape(), shape.begin());
  shape[require_axis(function, job.items, job.along)] = job.k;
  for (const any_array* output : {&job.values, &job.indices})
    require_shape(function, *output, {shape.data(), job.items.shape().size()});
  if (job.values.type != job.items.type)
    fail(function, "%s must have the dtype of %s", job.values.name, job.items.name);
  require_all_apart(function, {job.values, job.indices}, {job.items});

  const topk_plan plan{.items = job.items.data,
                       .values = job.values.data,
                       .indices = index_output(function, job.indices, length - 1),
                       .type = job.items.type,
                       .item_bytes = static_cast<unsigned>(job.items.item_bytes),
                       .largest = job.largest,
                       .lines = outer * inner,
                       .length = length,
                       .stride = inner,
                       .k = job.k};
  dispatch(where, plan, job.values.size != 0);
}

}  // namespace upsweep::detail

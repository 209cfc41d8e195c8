// Checks a draw.

#include <algorithm>
#include <cstdint>

#include "algorithms/sample/sample_plan.hpp"
#include "runtime/dispatch.hpp"
#include "upsweep/detail/abi/cpu_runtime.hpp"

namespace upsweep::detail {
namespace {

/// An option that has an array is checked row by row, as data.
void require_options_in_range(const char* function, const sample_job& job) {
  const ieee_mode mode;
  const auto number = []<class T>(const row_option<T>& option) {
    return option.for_each.name == nullptr ? option.for_all : T{1};
  };
  const row_rules rules{0, number(job.top_k), number(job.temperature), number(job.top_p), number(job.min_p)};
  const fault found = rules.fault_of_options();
  if (found == fault::bad_temperature)
    fail(function, "temperature is %.9g, but must be finite and at least 0", double{rules.temperature});
  if (found == fault::bad_top_k)
    fail(function, "top_k is %lld, but must be at least 1", static_cast<long long>(rules.top_k));
  if (found == fault::bad_top_p) fail(function, "top_p is %.9g, but must be in (0, 1]", double{rules.top_p});
  if (found == fault::bad_min_p) fail(function, "min_p is %.9g, but must be in [0, 1]", double{rules.min_p});
}

}  // namespace

void execute(const call_site& where, const sample_job& job) {
  const char* const function = where.function;
  require_options_in_range(function, job);
  require_dense(where, {job.logits, job.tokens});
  const dtype type = job.logits.type;
  if (type != dtype_of<float> && type != dtype_of<bfloat16> && type != dtype_of<float16>)
    fail(function, "%s must hold floats of 16 or 32 bits", job.logits.name);
  const auto [rows, length, inner] = require_dense_axis(function, job.logits, -1);
  if (length == 0 || length > INT32_MAX)
    fail(function, "a row has %lld logits, but needs from 1 to 2^31 - 1", static_cast<long long>(length));

  require_size(function, job.tokens, rows);
  require_apart(function, job.tokens, job.logits);
  for (const any_array& array :
       {job.uniforms, job.temperature.for_each, job.top_k.for_each, job.top_p.for_each, job.min_p.for_each}) {
    require_dense(where, {array});
    require_size(function, array, rows);
    require_readable(function, array, dtype_of<double>);
    require_apart(function, job.tokens, array);
  }
  require_readable(function, job.top_k.for_each, dtype_of<std::int64_t>);

  const int weight_bits =
      std::min(most_weight_bits, 63 - width_in_bits(static_cast<std::uint64_t>(length - 1)));
  const sample_plan plan{.logits = job.logits.input(),
                         .rows = rows,
                         .length = length,
                         .weight_lift = static_cast<std::uint32_t>(weight_bits)
                                        << float_format<float>::fraction_bits,
                         .uniforms = option_reader<double>({0, job.uniforms}),
                         .temperature = option_reader(job.temperature),
                         .top_k = option_reader(job.top_k),
                         .top_p = option_reader(job.top_p),
                         .min_p = option_reader(job.min_p),
                         .tokens = index_output(function, job.tokens, length - 1),
                         .reports_faults = job.reports_faults};
  dispatch(where, plan, rows != 0);
}

}  // namespace upsweep::detail

// The scans, reductions and recurrences of upsweep.h, as jobs.

#include "c/c_call.hpp"
#include "upsweep/detail/abi/recurrence_job.hpp"
#include "upsweep/detail/abi/scan_job.hpp"

namespace upsweep::detail::c {
namespace {

const upsweep_options& options_of_scan(const char* function, const upsweep_options* given, emit what) {
  const char* const flags = what != emit::total ? "flags" : "";
  const upsweep_options& options = options_among(
      function, given, {"axis", "reverse", "sequential", "skip_nan", "initial", "offsets", flags});
  if (is_given(options.offsets)) options_among(function, given, {"initial", "offsets"}, " with offsets");
  if (is_given(options.flags)) options_among(function, given, {"initial", "flags"}, " with flags");
  return options;
}

upsweep_status scan(const char* function, const upsweep_policy* policy, const upsweep_array& input,
                    const upsweep_array& output, upsweep_op op, const upsweep_options* given, emit what) {
  return guarded(function, policy, [&](const call& on) {
    const upsweep_options& options = options_of_scan(function, given, what);
    const argument in(function, "in", input);
    const argument out(function, "out", output);
    const auto initial = argument::if_given(function, "initial", options.initial);
    const bool by_offsets = is_given(options.offsets);
    const auto marks = by_offsets ? argument(function, "offsets", options.offsets, index_integers)
                                  : argument::if_given(function, "flags", options.flags, real_numbers);
    const dtype accumulator = half_as_float(out.type);
    scan_job job{
        {in, out, what, axis_of(options)},
        {opcode_for(function, op, out.type), accumulator, initial.as_initial(accumulator), options.skip_nan}};
    if (marks.name != nullptr) {
      for (const argument* array : {&in, &out, &marks}) array->require_vector();
      job.lines.segments.by = by_offsets ? segmentation::kind::offsets : segmentation::kind::flags;
      job.lines.marks = marks;
    }
    on.run(job);
  });
}

void recur(const call& on, argument&& a, argument&& b, const argument& h, const upsweep_options* given) {
  const char* const function = on.function;
  const upsweep_options& options =
      options_among(function, given, {"axis", "reverse", "sequential", "initial", "offsets", "last_state"});
  a.broadcast_to(h);
  b.broadcast_to(h);
  const auto initial = argument::if_given(function, "initial", options.initial, inexact_numbers);
  const auto offsets = argument::if_given(function, "offsets", options.offsets, index_integers);
  const auto last = argument::if_given(function, "last_state", options.last_state);
  offsets.require_vector();
  recurrence_job job{a, b, h, axis_of(options), half_as_float(h.type), nullptr, {}, offsets, last};
  if (initial.rank == 0) {
    job.initial = initial.as_initial(job.accumulator);
  } else {
    job.states = initial;
  }
  on.run(job);
}

}  // namespace
}  // namespace upsweep::detail::c

using namespace upsweep::detail;

upsweep_status upsweep_inclusive_scan(const upsweep_policy* policy, upsweep_array in, upsweep_array out,
                                      upsweep_op op, const upsweep_options* options) {
  return c::scan(__func__, policy, in, out, op, options, emit::inclusive);
}

upsweep_status upsweep_exclusive_scan(const upsweep_policy* policy, upsweep_array in, upsweep_array out,
                                      upsweep_op op, const upsweep_options* options) {
  return c::scan(__func__, policy, in, out, op, options, emit::exclusive);
}

upsweep_status upsweep_reduce(const upsweep_policy* policy, upsweep_array in, upsweep_array out,
                              upsweep_op op, const upsweep_options* options) {
  return c::scan(__func__, policy, in, out, op, options, emit::total);
}

upsweep_status upsweep_linear_recurrence(const upsweep_policy* policy, upsweep_array a, upsweep_array b,
                                         upsweep_array h, const upsweep_options* options) {
  return c::guarded(__func__, policy, [&](const c::call& on) {
    c::recur(on, {on.function, "a", a, c::inexact_numbers}, {on.function, "b", b, c::inexact_numbers},
             {on.function, "h", h, c::inexact_numbers}, options);
  });
}

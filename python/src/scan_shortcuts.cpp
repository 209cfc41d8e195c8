// The shortcuts of scans, reductions and their gradients. Each gives what its function in python/upsweep
// would.

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <numeric>

#include "plain_fold.hpp"
#include "scan_arguments.hpp"
#include "shortcut.hpp"
#include "upsweep/detail/abi/adjoint_job.hpp"

namespace upsweep::detail::python {
namespace {

/// For a reduction of all items that any order serves. Returns false if the full path would spare a copy.
bool flatten_freely(plain_call& on, plain_array& x) {
  if (x.shape.rank == 1 || plain_call::flatten_in_any_order(x)) return true;
  if (on.is_short_on_cpu()) on.flatten(x);
  return on.is_short_on_cpu();
}

template <bool SkipsNan>
nb::object scan(plain_call& on, item_array& x, const operator_facts* op, optional_axis axis,
                std::optional<dtype> wanted, optional_array& out, std::string_view form, bool reverse,
                const std::optional<plain_number>& initial) {
  if (out && !wanted) wanted = x.type;
  const plain_fold plan(on, x, op, wanted, initial);
  if (!plan.is_plain || (out && (out.type != plan.result || !on.is_writable(out)))) return {};
  const int index = on.along(x, axis);
  const bool is_complete = form == "complete";
  const plain_shape shape = x.shape.with_extent(index, x.shape[index] + (is_complete ? 1 : 0));
  if (out && (is_complete || out.shape != shape)) return {};
  const plain_array y = out ? std::move(out) : on.empty(shape, plan.result, &x);
  const scan_job job{{x, y, is_complete ? emit::inclusive : emit_named(form), direction(index, reverse)},
                     plan.fold(SkipsNan)};
  is_complete ? run_complete(on, job) : on.run(job);
  return y.object;
}

template <bool SkipsNan>
nb::object reduce(plain_call& on, item_array& x, const operator_facts* op, optional_axis axis,
                  std::optional<dtype> wanted, bool keepdims, const std::optional<plain_number>& initial) {
  const plain_fold plan(on, x, op, wanted, initial);
  if (!plan.is_plain) return {};
  const plain_shape shape = on.reduced_shape(x, axis, keepdims);
  const char kind = kind_of_dtype(plan.result);
  const bool is_exact = op->what == effect::picks || (kind != 'f' && kind != 'c');
  if (!axis && is_exact && !flatten_freely(on, x)) return {};
  const int index = on.along(x, axis);
  plain_array totals = on.empty(shape, plan.result);
  on.run(scan_job{{x, axis ? totals : totals.flat(), emit::total, index}, plan.fold(SkipsNan)});
  return on.result(totals);
}

/// With `keepdims` of None, it is a scan.
nb::object two_results(plain_call& on, item_array& x, std::string_view name, optional_axis axis,
                       std::optional<bool> keepdims) {
  if (!has_kind(x, "biuf")) return {};
  const map_reduce kind = map_reduce_named(name);
  dtype first_type = x.type;
  if (kind == map_reduce::moments)
    first_type = has_kind(x, "f")   ? half_as_float(x.type)
                 : has_kind(x, "u") ? dtype_of<std::uint64_t>
                                    : dtype_of<std::int64_t>;
  const bool has_indices = kind != map_reduce::moments && kind != map_reduce::range;
  const plain_shape totals = on.reduced_shape(x, axis, keepdims.value_or(false));
  const bool is_exact = kind == map_reduce::range || (kind == map_reduce::moments && !has_kind(x, "f"));
  if (!axis && is_exact && !flatten_freely(on, x)) return {};
  const int index = on.along(x, axis);
  const plain_shape& shape = keepdims ? totals : x.shape;
  plain_array first = on.empty(shape, first_type);
  plain_array second = on.empty(shape, has_indices ? dtype_of<std::int64_t> : first_type);
  on.run(map_reduce_job{x, axis ? first : first.flat(), axis ? second : second.flat(), kind,
                        keepdims ? emit::total : emit::inclusive, index, needs_first(name)});
  return nb::make_tuple(on.result(first), on.result(second));
}

nb::object segments(plain_call& on, const plain_array& x, const operator_facts* op, std::string_view form,
                    const std::optional<plain_number>& initial, const optional_array& offsets,
                    const optional_array& flags, const optional_array& keys) {
  const std::array ways{&offsets, &flags, &keys};
  const auto is_given = [](const optional_array* way) { return static_cast<bool>(*way); };
  const plain_fold plan(on, x, op, {}, initial);
  if (!plan.is_plain || !is_vector(x) || std::ranges::count_if(ways, is_given) != 1) return {};
  const plain_array& marks = **std::ranges::find_if(ways, is_given);
  if (offsets ? !is_index_vector(marks) : !is_vector(marks, "biuf") || marks.size != x.size) return {};
  const emit what = emit_named(form);
  std::int64_t size = what != emit::total ? x.size : marks.size - 1;
  if (what == emit::total && !offsets) {
    if (!on.is_on_cpu()) return {};
    any_array later = marks.flat();  // the first item starts a segment, whatever its flag
    later.data = later.as<std::byte>() + later.item_bytes;
    --later.size;
    size = flags ? 1 + on.count(selection::indices, later) : on.count(selection::runs, marks);
  }
  const plain_array out = on.empty(size, plan.result);
  scan_job job{{x, out, what}, plan.fold()};
  job.lines.segments.by = offsets ? segmentation::kind::offsets
                          : flags ? segmentation::kind::flags
                                  : segmentation::kind::keys;
  job.lines.marks = marks;
  run_segments(on, job);
  return out.object;
}

/// Gives it that shape, with strides of zero, if NumPy's rules allow.
bool broadcast(plain_array& array, const plain_shape& shape) {
  const int added = shape.rank - array.shape.rank;
  if (added < 0) return false;
  for (int i = shape.rank; i-- != 0;) {
    const std::int64_t extent = i < added ? 1 : array.shape[i - added];
    if (extent != 1 && extent != shape[i]) return false;
    array.strides[static_cast<std::size_t>(i)] =
        i < added || extent != shape[i] ? 0 : array.strides[static_cast<std::size_t>(i - added)];
  }
  array.shape = shape;
  array.size = std::reduce(shape.extents.begin(), shape.extents.begin() + shape.rank, std::int64_t{1},
                           std::multiplies{});
  return true;
}

/// For a `b` of the result's shape and type. `given_a` and `initial` are numbers, or arrays of that type.
nb::object recurrence(plain_call& on, const plain_array& b, nb::handle given_a, std::int64_t axis,
                      nb::handle initial, bool reverse, const optional_array& offsets) {
  if (!has_kind(b, "fc") || (offsets && !is_index_vector(offsets))) return {};
  const int index = on.index_of(b, axis);
  const dtype accumulator = half_as_float(b.type);

  plain_array a;
  plain_number::room coefficient{};
  if (plain_number number; plain_call::read(given_a, number)) {
    if (!on.is_on_cpu() || !number.store(accumulator, &coefficient)) return {};
    a = {.object = nb::borrow(given_a), .data = &coefficient, .type = accumulator, .shape = {}};
  } else if (!on.read(given_a, a) || a.type != b.type) {
    return {};
  }
  if (!broadcast(a, b.shape)) return {};

  optional_array states;
  plain_number::room start{};
  plain_number number;
  const bool has_start = plain_call::read(initial, number);
  if (has_start ? !number.store(accumulator, &start) : !on.read(initial, states)) return {};
  if (states && (states.type != b.type ||
                 !broadcast(states, b.shape.reduced(index, states.shape.rank == b.shape.rank))))
    return {};

  const plain_array h = on.empty(b.shape, b.type, &b);
  run_recurrence(
      on, {a, b, h, direction(index, reverse), accumulator, has_start ? &start : nullptr, states, offsets});
  return h.object;
}

/// For a recurrence with no initial state and no offsets. Gives g, and with `h` the products too.
nb::object adjoint(plain_call& on, const plain_array& b, plain_array& a, const optional_array& h,
                   std::int64_t axis, bool reverse) {
  if (!has_kind(b, "f") || a.type != b.type || !broadcast(a, b.shape)) return {};
  const plain_array g = on.empty(b.shape, b.type);
  const plain_array products = h ? on.empty(b.shape, b.type) : plain_array{};
  on.run(
      adjoint_job{{a, b, g, direction(on.index_of(b, axis), reverse), half_as_float(b.type)}, h, products});
  return h ? nb::make_tuple(g.object, products.object) : nb::make_tuple(g.object);
}

/// For an `x` of the result's shape and type.
nb::object pointwise(plain_call& on, const plain_array& x, plain_array& y, optional_array& z,
                     std::string_view name) {
  if (!has_kind(x, "f") || !broadcast(y, x.shape) || (z && !broadcast(z, x.shape))) return {};
  const plain_array out = on.empty(x.shape, x.type);
  on.run(pointwise_job{formula_named(name), {x, y, z}, out});
  return out.object;
}

}  // namespace

void define_scan_shortcuts(nb::module_& module) {
  define_shortcut<scan<false>>(module, "try_scan");
  define_shortcut<reduce<false>>(module, "try_reduce");
  define_shortcut<scan<true>>(module, "try_scan_numbers");
  define_shortcut<reduce<true>>(module, "try_reduce_numbers");
  define_shortcut<two_results>(module, "try_two_results");
  define_shortcut<segments>(module, "try_segments");
  define_shortcut<recurrence>(module, "try_recurrence");
  define_shortcut<adjoint>(module, "try_adjoint");
  define_shortcut<pointwise>(module, "try_pointwise");
}

}  // namespace upsweep::detail::python

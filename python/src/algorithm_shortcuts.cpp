// The shortcuts of what is built on scans. Each gives what its function in python/upsweep would.
//
// Where the data decide a result's size, a GPU must be waited for, and the full path does that.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "scan_arguments.hpp"
#include "shortcut.hpp"
#include "upsweep/detail/abi/cdf_job.hpp"
#include "upsweep/detail/abi/histogram_job.hpp"
#include "upsweep/detail/abi/quantize_job.hpp"
#include "upsweep/detail/abi/softmax_job.hpp"
#include "upsweep/detail/abi/sort_job.hpp"
#include "upsweep/detail/abi/sparse_job.hpp"

namespace upsweep::detail::python {
namespace {

constexpr dtype index_type = dtype_of<std::int64_t>;

/// Of a dense array on the CPU.
template <class T>
std::span<T> items_of(const plain_array& array) {
  return {static_cast<T*>(array.data), static_cast<std::size_t>(array.size)};
}

any_array bytes_like(const plain_array& like, std::vector<std::uint8_t>& bytes) {
  any_array array = like;
  array.data = bytes.data();
  array.item_bytes = 1;
  array.type = dtype_of<std::uint8_t>;
  return array;
}

nb::object softmax(plain_call& on, plain_array& x, std::string_view name, optional_axis axis, bool keepdims) {
  if (!has_kind(x, "f")) return {};
  const auto form = named<softmax_form>(name, {"softmax", "log_softmax", "logsumexp"});
  const plain_shape shape = form == softmax_form::log_sum ? on.reduced_shape(x, axis, keepdims) : x.shape;
  on.make_dense(x);
  const int index = on.along(x, axis);
  plain_array out = on.empty(shape, x.type);
  on.run(softmax_job{x, axis ? out : out.flat(), index, form});
  return on.result(out);
}

/// Gives the sorted keys, or `by_index` their indices. With values, it gives the keys and them.
nb::object sort(plain_call& on, plain_array& keys, optional_array& values, optional_axis axis,
                bool descending, bool by_index) {
  if (!has_kind(keys, "biuf") || (values && values.shape != keys.shape)) return {};
  const auto to_rows = [&](plain_array& array) {
    const int index = on.along(array, axis);
    on.swap_with_last(array, index);
    on.make_dense(array);
    return index;
  };
  const int index = to_rows(keys);
  if (values) to_rows(values);
  plain_array sorted_keys = by_index ? plain_array{} : on.empty(keys.shape, keys.type);
  plain_array carried =
      by_index || values ? on.empty(keys.shape, by_index ? index_type : values.type) : plain_array{};
  on.run(
      sort_job{keys, sorted_keys, values, carried, descending, 0, static_cast<int>(8 * size_of(keys.type))});
  on.swap_with_last(sorted_keys, index);
  on.swap_with_last(carried, index);
  if (values) return nb::make_tuple(sorted_keys.object, carried.object);
  return by_index ? carried.object : sorted_keys.object;
}

/// For a mask of bools with the shape of `x`. Gives the result, and for a partition the count too.
nb::object compact(plain_call& on, plain_array& x, plain_array& mask, bool partitions) {
  if (!on.is_on_cpu() || mask.type != dtype_of<bool> || mask.shape != x.shape) return {};
  on.flatten(x);
  on.flatten(mask);
  const plain_array out = on.empty(partitions ? x.size : on.count(selection::indices, mask), x.type);
  std::uint64_t found = 0;
  on.run(select_job{partitions ? selection::partition : selection::kept, x, mask, out, {}, &found});
  return partitions ? nb::make_tuple(out.object, found) : out.object;
}

nb::object flatnonzero(plain_call& on, plain_array& mask) {
  if (!on.is_on_cpu() || !has_kind(mask, "biuf")) return {};
  on.flatten(mask);
  const plain_array out = on.empty(on.count(selection::indices, mask), index_type);
  std::uint64_t found = 0;
  on.run(select_job{selection::indices, mask, {}, out, {}, &found});
  return out.object;
}

bool ends_in_nan(const plain_array& vector) {
  bool found = false;
  element_types::visit(vector.type, [&]<class T>(std::type_identity<T>) {
    if constexpr (kind_of<T> == 'f') found = std::isnan(convert<double>(items_of<const T>(vector).back()));
  });
  return found;
}

nb::object unique(plain_call& on, plain_array& x, bool sorts, bool return_counts) {
  if (!(sorts ? on.is_short_on_cpu() : on.is_on_cpu()) || !has_kind(x, "biuf")) return {};
  on.flatten(x);
  if (sorts) {
    plain_array sorted = on.empty(x.size, x.type);
    on.run(sort_job{x, sorted, {}, {}, false, 0, static_cast<int>(8 * size_of(x.type))});
    if (ends_in_nan(sorted)) return {};
    x = std::move(sorted);
  }
  const plain_array values = on.empty(on.count(selection::runs, x), x.type);
  const plain_array counts = return_counts ? on.empty(values.size, index_type) : plain_array{};
  std::uint64_t found = 0;
  on.run(select_job{selection::runs, x, {}, values, counts, &found});
  return return_counts ? nb::make_tuple(values.object, counts.object) : values.object;
}

/// Gives the counts. It leaves to the full path the edges that a double, in which the library checks them,
/// would round.
nb::object histogram(plain_call& on, plain_array& x, const plain_array& edges) {
  const bool are_exact = has_kind(edges, "f") || size_of(edges.type) < 8 || edges.type == x.type;
  if (!on.is_on_cpu() || !has_kind(x, "biuf") || !is_vector(edges, "biuf") || !are_exact) return {};
  if (!plain_call::flatten_in_any_order(x)) on.flatten(x);
  const plain_array counts = on.empty(edges.size - 1, index_type);
  on.run(histogram_job{x, counts, {edges}});
  return counts.object;
}

nb::object bincount(plain_call& on, const plain_array& x, std::int64_t minlength) {
  if (!on.is_short_on_cpu() || !is_vector(x, "biu") || minlength < 0) return {};
  std::uint64_t greatest = 0;  // a negative item counts as a huge one
  element_types::visit(x.type, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_integral_v<T>) {
      for (const T item : items_of<const T>(x))
        greatest = std::max(greatest, static_cast<std::uint64_t>(item));
    }
  });
  if (greatest >= most_bins || minlength > most_bins) return {};
  const plain_array counts =
      on.empty(std::max(minlength, static_cast<std::int64_t>(greatest) + 1), index_type);
  on.run(bincount_job{x, counts});
  return counts.object;
}

nb::object quantiles(plain_call& on, const plain_array& counts, const plain_array& edges, plain_array& q) {
  if (counts.type != index_type || !is_vector(counts) || !is_vector(edges, "biuf") ||
      q.type != dtype_of<double>)
    return {};
  on.make_dense(q);
  const plain_array out = on.empty(q.shape, q.type);
  on.run(quantiles_job{counts, {edges}, q, out}, data_errors::thrown);
  return out.object;
}

nb::object equalize(plain_call& on, plain_array& image) {
  if (image.type != dtype_of<std::uint8_t> && image.type != dtype_of<std::uint16_t>) return {};
  on.make_dense(image);
  const plain_array out = on.empty(image.shape, image.type);
  on.run(equalize_job{image, out});
  return out.object;
}

nb::object cdf(plain_call& on, plain_array& weights, optional_axis axis, bool normalize) {
  if (!has_kind(weights, on.is_numpy() ? "biuf" : "f")) return {};
  on.make_dense(weights);
  const int index = on.along(weights, axis);
  const plain_array out =
      on.empty(weights.shape, has_kind(weights, "f") ? half_as_float(weights.type) : dtype_of<double>);
  on.run(cdf_job{weights, out, index, normalize}, data_errors::thrown);
  return out.object;
}

plain_array offsets_of(plain_call& on, const plain_array& sizes, dtype type) {
  plain_array out = on.empty(sizes.size + 1, type);
  on.run(offsets_job{sizes, out}, data_errors::thrown);
  return out;
}

nb::object offsets(plain_call& on, const plain_array& sizes, std::optional<dtype> wanted) {
  const dtype type = wanted.value_or(index_type);
  if (!is_vector(sizes, "biu") || !is_index_type(type)) return {};
  return offsets_of(on, sizes, type).object;
}

nb::object pack(plain_call& on, const plain_array& x, const plain_array& starts, const plain_array& sizes) {
  if (!on.is_short_on_cpu() || !is_vector(x) || !is_index_vector(starts) || !is_vector(sizes, "biu"))
    return {};
  const plain_array places = offsets_of(on, sizes, index_type);
  const std::int64_t total = items_of<const std::int64_t>(places).back();
  if (total > sizes.size * x.size) return {};
  const plain_array out = on.empty(total, x.type);
  on.run(pack_job{x, starts, {sizes, places}, out});
  return nb::make_tuple(out.object, places.object);
}

nb::object csr(plain_call& on, const plain_array& values, const plain_array& rows, const plain_array& columns,
               std::int64_t row_count) {
  if (!is_vector(values) || !is_index_vector(rows) || !is_index_vector(columns) || row_count < 0 ||
      std::max(row_count, columns.size) > most_bins)
    return {};
  const plain_array indptr = on.empty(row_count + 1, columns.type);
  const plain_array indices = on.empty(columns.size, columns.type);
  const plain_array data = on.empty(values.size, values.type);
  on.run(csr_job{rows, columns, values, std::numeric_limits<std::int64_t>::max(), indptr, indices, data},
         data_errors::thrown);
  return nb::make_tuple(indptr.object, indices.object, data.object);
}

bool are_plain_options(std::int64_t bits, std::optional<std::int64_t> group_size) {
  return (bits == 4 || bits == 8) && group_size.value_or(1) >= 1;
}

nb::object quantize(plain_call& on, plain_array& x, std::int64_t bits, bool symmetric,
                    std::optional<std::int64_t> group_size) {
  if (!on.is_short_on_cpu() || half_as_float(x.type) != dtype_of<float> ||
      !are_plain_options(bits, group_size))
    return {};
  on.make_dense(x);
  const int last = x.shape.rank - 1;
  const auto cut_by = [&](std::int64_t items) {
    return x.shape.with_extent(last, (x.shape[last] - 1) / items + 1);
  };
  const plain_array q =
      on.empty(cut_by(8 / bits), symmetric ? dtype_of<std::int8_t> : dtype_of<std::uint8_t>);
  const plain_array scale = on.empty(cut_by(group_size.value_or(x.shape[last])), dtype_of<float>);
  const plain_array zero_point = on.empty(scale.shape, dtype_of<std::int32_t>);
  std::vector<std::uint8_t> bytes(static_cast<std::size_t>(scale.size));
  on.run(quantize_job{x, q, scale, symmetric ? any_array{} : bytes_like(scale, bytes), static_cast<int>(bits),
                      group_size.value_or(0), false});
  std::ranges::copy(bytes, items_of<std::int32_t>(zero_point).begin());
  return nb::make_tuple(q.object, scale.object, zero_point.object);
}

nb::object dequantize(plain_call& on, plain_array& q, plain_array& scale, optional_array& zero_point,
                      std::int64_t bits, std::optional<std::int64_t> group_size,
                      std::optional<std::int64_t> length, std::optional<dtype> wanted) {
  const bool symmetric = q.type == dtype_of<std::int8_t>;
  const dtype type = wanted.value_or(dtype_of<float>);
  if (!on.is_short_on_cpu() || !are_plain_options(bits, group_size) || scale.type != dtype_of<float> ||
      half_as_float(type) != dtype_of<float> || (!symmetric && q.type != dtype_of<std::uint8_t>) ||
      (zero_point ? zero_point.type != dtype_of<std::int32_t> : !symmetric))
    return {};
  const int last = q.shape.rank - 1;
  const std::int64_t most = q.shape[last] * (8 / bits);
  if (length && (*length > most || *length <= most - 8 / bits)) return {};
  std::vector<std::uint8_t> bytes;
  if (zero_point) {
    on.make_dense(zero_point);
    const auto points = items_of<const std::int32_t>(zero_point);
    const auto [least, greatest] = std::ranges::minmax(points);
    if (least < 0 || greatest >= (symmetric ? 1 : 1 << bits)) return {};
    if (!symmetric) bytes.assign(points.begin(), points.end());
  }
  on.make_dense(q);
  on.make_dense(scale);
  const plain_array out = on.empty(q.shape.with_extent(last, length.value_or(most)), type);
  on.run(quantize_job{out, q, scale, symmetric ? any_array{} : bytes_like(zero_point, bytes),
                      static_cast<int>(bits), group_size.value_or(0), true});
  return out.object;
}

}  // namespace

void define_algorithm_shortcuts(nb::module_& module) {
  define_shortcut<softmax>(module, "try_softmax");
  define_shortcut<sort>(module, "try_sort");
  define_shortcut<compact>(module, "try_compact");
  define_shortcut<flatnonzero>(module, "try_flatnonzero");
  define_shortcut<unique>(module, "try_unique");
  define_shortcut<histogram>(module, "try_histogram");
  define_shortcut<bincount>(module, "try_bincount");
  define_shortcut<quantiles>(module, "try_quantiles");
  define_shortcut<equalize>(module, "try_equalize");
  define_shortcut<cdf>(module, "try_cdf");
  define_shortcut<offsets>(module, "try_offsets");
  define_shortcut<pack>(module, "try_pack");
  define_shortcut<csr>(module, "try_csr");
  define_shortcut<quantize>(module, "try_quantize");
  define_shortcut<dequantize>(module, "try_dequantize");
}

}  // namespace upsweep::detail::python

// The bindings and the shortcuts of topk, sample and searchsorted.

#include <cstdint>
#include <optional>
#include <string_view>

#include "define.hpp"
#include "shortcut.hpp"
#include "upsweep/detail/abi/sample_job.hpp"
#include "upsweep/detail/abi/searchsorted_job.hpp"
#include "upsweep/detail/abi/topk_job.hpp"

namespace upsweep::detail::python {
namespace {

void top_items(call& on, const input_tensor& x, const output_tensor& values, const output_tensor& indices,
               std::int64_t k, int index, bool largest) {
  on.run(
      topk_job{on.take("x", x), on.take("values", values), on.take("indices", indices), k, index, largest});
}

nb::object try_topk(plain_call& on, plain_array& x, std::int64_t k, std::int64_t axis, bool largest) {
  const int index = on.index_of(x, axis);
  if (!has_kind(x, "biuf") || k < 1 || k > x.shape[index]) return {};
  on.make_dense(x);
  const plain_array values = on.empty(x.shape.with_extent(index, k), x.type);
  const plain_array indices = on.empty(values.shape, dtype_of<std::int64_t>);
  on.run(topk_job{x, values, indices, k, index, largest});
  return nb::make_tuple(values.object, indices.object);
}

void search_tables(call& on, const input_tensor& table, const input_tensor& values,
                   const output_tensor& places, bool is_right) {
  on.run(
      searchsorted_job{on.take("table", table), on.take("values", values), on.take("out", places), is_right});
}

nb::object try_searchsorted(plain_call& on, plain_array& table, plain_array& values, std::string_view side) {
  if (!has_kind(table, "biuf") || values.type != table.type || (side != "left" && side != "right")) return {};
  on.make_dense(table);
  on.make_dense(values);
  const plain_array places = on.empty(values.shape, dtype_of<std::int64_t>);
  on.run(searchsorted_job{table, values, places, side == "right"});
  return places.object;
}

/// `check` is Python's. With no status word in its policy, the GPU has nowhere to report to.
void run_draw(const call& on, sample_job job, std::optional<bool> check) {
  job.reports_faults = check.value_or(true);
  on.run(job, check.value_or(false) ? data_errors::thrown : data_errors::impossible);
}

/// Each option is an array, or else the number after it. `check` is -1 for None.
void draw_tokens(call& on, const input_tensor& logits, const input_tensor& uniforms,
                 const output_tensor& tokens, const optional_input& temperatures, double temperature,
                 const optional_input& top_ks, std::int64_t top_k, const optional_input& top_ps, double top_p,
                 const optional_input& min_ps, double min_p, int check) {
  run_draw(on,
           {on.take("logits", logits),
            on.take("uniforms", uniforms),
            on.take("out", tokens),
            {static_cast<float>(temperature), on.take("temperature", temperatures)},
            {top_k, on.take("top_k", top_ks)},
            {static_cast<float>(top_p), on.take("top_p", top_ps)},
            {static_cast<float>(min_p), on.take("min_p", min_ps)}},
           check < 0 ? std::nullopt : std::optional(check != 0));
}

/// An option of `sample`, as a shortcut gets it.
template <class T>
struct plain_option {
  /// Returns whether it is None, a number or an array of that shape. None leaves `option` as it is.
  bool read(plain_call& on, nb::handle given, const plain_shape& rows) {
    if (given.is_none()) return true;
    if (plain_number number; plain_call::read(given, number)) {
      option.for_all = number.integer ? static_cast<T>(*number.integer) : T{};
      if constexpr (std::is_floating_point_v<T>)
        option.for_all = number.integer ? option.for_all : static_cast<T>(number.real);
      return number.integer || std::is_floating_point_v<T>;
    }
    if (!on.read(given, array) || array.shape != rows || !has_kind(array, "iuf")) return false;
    on.make_dense(array);
    option.for_each = array.flat();
    return true;
  }

  row_option<T> option;
  plain_array array{};
};

nb::object try_sample(plain_call& on, plain_array& logits, plain_array& uniforms, nb::handle temperature,
                      nb::handle top_k, nb::handle top_p, nb::handle min_p, std::optional<bool> check) {
  const plain_shape rows = logits.shape.reduced(logits.shape.rank - 1, false);
  plain_option<float> temperatures{{1}};
  plain_option<std::int64_t> top_ks{{no_top_k}};
  plain_option<float> top_ps{{1}};
  plain_option<float> min_ps{{0}};
  if (uniforms.shape != rows || !has_kind(uniforms, "f") || !temperatures.read(on, temperature, rows) ||
      !top_ks.read(on, top_k, rows) || !top_ps.read(on, top_p, rows) || !min_ps.read(on, min_p, rows))
    return {};
  on.make_dense(logits);
  on.make_dense(uniforms);
  const plain_array tokens = on.empty(rows, dtype_of<std::int64_t>);
  run_draw(on, {logits, uniforms, tokens, temperatures.option, top_ks.option, top_ps.option, min_ps.option},
           check);
  return tokens.object;
}

}  // namespace

void define_ranking(nb::module_& module) {
  define_kernel(module, "topk", top_items);
  define_kernel(module, "searchsorted", search_tables);
  define_kernel(module, "sample", draw_tokens);
  define_shortcut<try_topk>(module, "try_topk");
  define_shortcut<try_searchsorted>(module, "try_searchsorted");
  define_shortcut<try_sample>(module, "try_sample");
}

}  // namespace upsweep::detail::python

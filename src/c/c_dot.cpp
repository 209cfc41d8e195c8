// The dot products of upsweep.h. Contiguous lines take the path of C++'s transform_reduce, which reads them
// once. Any others are a product and a reduction, which have the same bits.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "arrays/array_checks.hpp"
#include "arrays/overlap.hpp"
#include "c/c_call.hpp"
#include "runtime/ranks_tuning.hpp"
#include "runtime/site_scratch.hpp"
#include "upsweep/detail/abi/pointwise_job.hpp"
#include "upsweep/detail/cpu/cpu_backend.hpp"
#include "upsweep/detail/cuda/gpu_backend.hpp"

namespace upsweep::detail::c {
namespace {

/// A vector, or the rows of a matrix, each with one call of the back end. They have some items.
template <class T>
class contiguous_dots {
 public:
  contiguous_dots(const call& on, const any_array& x, const any_array& y, const any_array& out)
      : on_(on), x_(x), y_(y), out_(out), lines_(static_cast<std::size_t>(out.size)) {}

  void run() const {
    const auto length = static_cast<std::size_t>(x_.shape().back());
    if (on_.ranks != nullptr) return run_across_ranks(length);
    for (std::size_t line = 0; line < lines_; ++line) sum(line, {0, length}, start_of(out_, line));
  }

 private:
  static T* start_of(const any_array& array, std::size_t line) {
    return array.as<T>() + (line != 0 ? static_cast<std::int64_t>(line) * array.strides()[0] : 0);
  }

  void sum(std::size_t line, item_run run, T* total) const {
    const T* const first = start_of(x_, line) + run.first;
    const source<const T*, const T*, product_in<T>, const T*> products{
        first, first + run.count, {}, start_of(y_, line) + run.first};
    on_.where.is_gpu
        ? gpu_backend(on_.function, on_.where.policy).reduce_into<T>(products, total, plus{}, {})
        : cpu_backend(on_.function, on_.where.threads).reduce_into<T>(products, total, plus{}, {});
  }

  /// Writes a row of totals for each block.
  void sum_up(std::span<const item_run> blocks, std::byte* rows) const {
    std::vector<T> on_host(blocks.size() * lines_);
    const std::size_t bytes = on_host.size() * sizeof(T);
    std::optional<gpu_scratch> on_device;
    auto* const totals = static_cast<T*>(
        on_.where.is_gpu ? on_device.emplace(on_.function, on_.where.policy, bytes).data() : on_host.data());
    for (std::size_t line = 0; line < lines_; ++line) {
      for (std::size_t i = 0; i < blocks.size(); ++i) sum(line, blocks[i], totals + i * lines_ + line);
    }
    on_device ? on_device->read(rows) : void(std::memcpy(rows, totals, bytes));
  }

  void add_row(std::byte* earlier, const std::byte* later) const {
    const ieee_mode mode;
    for (std::size_t at = 0; at < lines_ * sizeof(T); at += sizeof(T))
      pack_value(earlier + at, plus{}(unpack<T>(earlier + at), unpack<T>(later + at)));
  }

  /// Its shard is that of a scan_job of the products, which other ranks may be running.
  void run_across_ranks(std::size_t length) const {
    if (on_.where.is_gpu) require_no_capture(on_.function, on_.where.policy, no_capture_across_ranks);
    const std::size_t row_bytes = lines_ * sizeof(T);
    packed_frontier end = on_.ranks->frontier_after_all(
        {.size = length,
         .value_bytes = row_bytes,
         .sum_up = [&](std::span<const item_run> blocks, std::byte* rows) { sum_up(blocks, rows); },
         .join = [&](std::byte* pair) { add_row(pair, pair + row_bytes); },
         .kind = shard_kind(dtype_of<T>, opcode_of<plus>, emit::total, dtype_of<T>),
         .row_shape = x_.shape().first(x_.shape().size() - 1),
         .may_throw = false});
    std::byte* const totals = end.totals.data();
    for (std::size_t at = row_bytes; at < end.totals.size(); at += row_bytes) add_row(totals, totals + at);
    if (on_.where.is_gpu) return copy_and_wait(on_.function, on_.where.policy, out_.data, totals, sizeof(T));
    for (std::size_t line = 0; line < lines_; ++line)
      *start_of(out_, line) = unpack<T>(totals + line * sizeof(T));
  }

  const call& on_;
  const any_array& x_;
  const any_array& y_;
  const any_array& out_;
  std::size_t lines_;
};

bool are_worth_a_call_each(const call& on, const any_array& x, const any_array& y, const any_array& out,
                           int along) {
  const auto is_plain = [&](const any_array& one) {
    return one.type == out.type && one.strides().back() == 1;
  };
  const bool is_last_axis = along == -1 || along == x.rank - 1;
  if (x.size == 0 || x.rank > 2 || !is_last_axis || !is_plain(x) || !is_plain(y)) return false;
  if (out.size == 1) return true;
  const bool sends_whole_rows =
      on.ranks == nullptr || out.bytes() <= ranks_tuning::most_row_bytes(on.ranks->ranks());
  return !on.where.is_gpu && sends_whole_rows && x.shape().back() >= cpu_tuning::least_dotted_items;
}

void reduce_products(const call& on, const any_array& x, const any_array& y, const any_array& out,
                     int along) {
  const strided_shape dense(x.shape());
  any_array products = x;
  products.type = out.type;
  products.item_bytes = out.item_bytes;
  products.item_strides = dense.strides().data();
  const site_scratch memory(on.where, products.bytes());
  products.data = memory.data();
  execute(on.where, pointwise_job{formula::product, {x, y, {}}, products});
  on.run(scan_job{{products, out, emit::total, along}, {opcode_of<plus>, out.type}});
}

void dot(const call& on, const argument& x, argument&& y, const argument& out, int along) {
  y.broadcast_to(x);
  plan_lines(on.where, {x, out, emit::total, along}, true);
  require_reachable(on.where, y);
  check_apart(on.function, out, y);
  if (!are_worth_a_call_each(on, x, y, out, along)) return reduce_products(on, x, y, out, along);
  out.type == dtype_of<float> ? contiguous_dots<float>(on, x, y, out).run()
                              : contiguous_dots<double>(on, x, y, out).run();
}

}  // namespace
}  // namespace upsweep::detail::c

upsweep_status upsweep_dot(const upsweep_policy* policy, upsweep_array x, upsweep_array y, upsweep_array out,
                           const upsweep_options* options) {
  using namespace upsweep::detail::c;
  return guarded(__func__, policy, [&](const call& on) {
    dot(on, {on.function, "x", x, real_numbers}, {on.function, "y", y, real_numbers},
        {on.function, "out", out, floats_or_doubles}, options_among(on.function, options, {"axis"}).axis);
  });
}

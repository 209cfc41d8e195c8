// A cdf on the tiles of the axis kernel: a sum and then a running maximum, both in shared memory.
//
// Lines that fit a tile take one pass. Longer ones must know their last value before any result is written,
// so a first pass only finds that. The second does the same work, and finds all the posts already on the
// boards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "gpu/axis/axis_operators.cuh"
#include "gpu/axis/axis_start.cuh"
#include "gpu/axis/axis_sweeps.cuh"
#include "upsweep/detail/cuda/segment_marks.cuh"

namespace upsweep::detail {

template <class T>
struct cdf_pass {
  unsigned* tickets;  // null if nothing is waited for
  posts<T> sums;
  posts<unsigned_like_t<T>> maxima;
  T* totals;  // the last value of each long line, from the first pass to the second
  gpu_status* status;
  bool normalizes;
  bool writes;
  bool hopper;
};

/// The greatest of sums that are not negative. Their bits ascend as they do, and integers compare faster.
template <class T>
struct sum_maximum {
  using item = unsigned_like_t<T>;
  using result = item;
  using part = item;
  using node = item;

  UPSWEEP_DEVICE static part lift(item bits, unsigned /*position*/) { return bits; }
  UPSWEEP_DEVICE static node widen(part total, std::int64_t /*first_step*/) { return total; }
  UPSWEEP_DEVICE node operator()(node a, node b) const { return maximum{}(a, b); }
  UPSWEEP_DEVICE static node identity() { return 0; }
};

/// The steps of one tile.
template <class T>
class cdf_tile {
  using sum = axis_arithmetic<plus, T>;
  using peak = sum_maximum<T>;
  static constexpr T greatest = std::numeric_limits<T>::max();

 public:
  UPSWEEP_DEVICE cdf_tile(const axis_tile& tile, unsigned ticket, const staged_runs& items,
                          const cdf_pass<T>& pass)
      : tile_(tile), shape_(tile.shape()), ticket_(ticket), items_(items), pass_(pass) {}

  /// Replaces each positive weight with the sum up to it.
  UPSWEEP_DEVICE void sum_weights() const {
    const sum op{};
    const T init = sum::identity();
    axis_sweeps<sum> sweeps(tile_, items_.origin(), op);
    const line_ends<sum> ends(tile_, op, init);
    sweeps.up_sweep();
    if (tile_.plan.looks_back())
      ends.look_back(pass_.sums, ticket_, true, [&](unsigned line) { return sweeps.total(line); });
    sweeps.down_sweep(ends);

    unsigned first_bad = ~0U;
    const auto write = [&](const step_cursor& at, T prefix) {
      T& weight = in_shared<T>(at.from);
      if (!(weight >= 0 && weight <= greatest)) first_bad = min(first_bad, at.from);
      weight = weight > 0 ? prefix : 0;
    };
    sweeps.scan_items(0, shape_.steps, items_.origin(), ends, [&](unsigned /*line*/) { return write; });
    if (first_bad != ~0U) fail(fault::bad_weight, first_bad);
  }

  /// The results are the running maximum of the sums, over the line's last. The first of two passes stops
  /// short.
  UPSWEEP_DEVICE void make_monotone(const staged_runs& results) const {
    const peak op{};
    const auto init = peak::identity();
    axis_sweeps<peak> sweeps(tile_, items_.origin(), op);
    const line_ends<peak> ends(tile_, op, init);
    sweeps.up_sweep();
    if (tile_.plan.looks_back()) {
      ends.look_back(pass_.maxima, ticket_, pass_.writes || tile_.ends_lines(),
                     [&](unsigned line) { return sweeps.total(line); });
    }
    keep_divisors(
        [&](unsigned line) { return sweeps.fold_items(line, sweeps.fold_chunks(line, ends.before(line))); });
    if (!pass_.writes) return;

    __syncthreads();
    sweeps.down_sweep(ends);
    sweeps.scan_items(0, shape_.steps, results.origin(), ends, [&](unsigned line) {
      return [total = divisor_of(line)](const step_cursor& at, auto prefix) {
        in_shared<T>(at.to) = bits_as<T>(prefix) / total;
      };
    });
  }

 private:
  [[nodiscard]] UPSWEEP_DEVICE T& divisor_of(unsigned line) const {
    return in_shared<T>(tile_.shared(tile_.plan.kept_totals) + line * unsigned{sizeof(T)});
  }

  /// The tile that ends a line works out its last value, and checks it.
  template <class Last>
  UPSWEEP_DEVICE void keep_divisors(Last last_value) const {
    const axis_plan& plan = tile_.plan;
    const std::size_t first = std::size_t{ticket_ - tile_.place() * plan.abreast} * plan.shapes[0].lines;
    for_each_in_block(0, shape_.lines, [&](unsigned line) {
      T total = 1;
      if (tile_.ends_lines()) {
        total = bits_as<T>(last_value(line));
        if (!pass_.writes) pass_.totals[first + line] = total;
        if (!(total > 0 && total <= greatest)) {
          fail(fault::bad_weight_sum, items_.origin() + shape_.offset(shape_.item_strides, line) +
                                          (shape_.steps - 1) * plan.input.shared_step);
        }
      } else if (pass_.writes && pass_.normalizes) {
        total = pass_.totals[first + line];
      }
      divisor_of(line) = pass_.normalizes ? total : 1;
    });
  }

  UPSWEEP_DEVICE void fail(fault kind, unsigned shared_address) const {
    const std::ptrdiff_t offset = items_.global_address(shared_address) - tile_.plan.input.origin;
    record_fault(pass_.status, kind, offset / std::ptrdiff_t{sizeof(T)});
  }

  const axis_tile& tile_;
  const tile_shape& shape_;
  unsigned ticket_;
  const staged_runs& items_;
  const cdf_pass<T>& pass_;
};

template <class T>
__global__ void __launch_bounds__(gpu_tuning::block_threads, gpu_tuning::resident_tiles)
    cdf_kernel(const __grid_constant__ axis_plan plan, const __grid_constant__ cdf_pass<T> pass) {
  if (pass.hopper) ptx::wait_for_previous_kernel();
  // With nothing to wait for, start at the end, where a first pass has left the weights in L2.
  const unsigned ticket = pass.tickets != nullptr ? draw_ticket(pass.tickets) : gridDim.x - 1 - blockIdx.x;
  const axis_tile tile(plan, ticket);
  const staged_runs items = stage_items(tile, ticket, pass.hopper);

  const cdf_tile<T> steps(tile, ticket, items, pass);
  steps.sum_weights();
  const tile_shape& shape = tile.shape();
  const staged_runs results(tile, plan.output, shape.result_runs, 0, shape.steps);
  steps.make_monotone(results);
  if (pass.writes) results.store<T>(shape.end_team);
}

}  // namespace upsweep::detail

// The sequential order. A block follows some sequences from end to end, a tile of steps at a time. One thread
// for each would keep too few loads in flight, so all the block's threads move the tile through shared
// memory, and the next tile is on its way while a few of them take the steps.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "/tmp/w/knob.h"
#include "algorithms/recurrence/sequence_ends.hpp"
#include "algorithms/sequential/sequential_plan.hpp"
#include "algorithms/sequential/sequential_tuning.hpp"
#include "gpu/converting_io.cuh"
#include "gpu/gpu_executor.cuh"

namespace upsweep::detail {
namespace {

constexpr unsigned loop_threads = 1U << gpu_tuning::loop_thread_bits;

/// A tile has at most as many sequences as there are threads, and as many steps.
struct loop_shape {
  unsigned line_bits;
  unsigned step_bits;
  bool is_along[3];  // for a, b and the output: whether neighbouring threads take neighbouring steps
};

template <class T>
struct loop_job {
  sequential_plan plan;
  sequences cuts;
  std::int64_t lines;
  loop_shape shape;
  any_load<T> a;
  any_load<T> b;
  converting_output<T> out;
  T start;  // the initial state, or else the total of no items
};

/// Where one of a tile's sequences has its next step in one array, and how many steps it has there.
struct alignas(16) loop_cursor {
  std::int64_t offset;
  int steps;
};

template <class T>
class loop_tile {
  static constexpr unsigned most_items = gpu_tuning::loop_thread_bytes / sizeof(T);

 public:
  using held = items<T, most_items>;

  static constexpr unsigned item_bits = gpu_tuning::loop_thread_bits + std::countr_zero(most_items);

  static std::size_t shared_bytes(const loop_shape& shape) {
    return (3 * sizeof(loop_cursor) + 2 * sizeof(T) * ((1U << shape.step_bits) | 1)) << shape.line_bits;
  }

  UPSWEEP_DEVICE explicit loop_tile(const loop_shape& shape)
      : lines(1U << shape.line_bits),
        steps(1U << shape.step_bits),
        shape_(shape),
        count_(1U << (shape.line_bits + shape.step_bits - gpu_tuning::loop_thread_bits)) {}

  [[nodiscard]] UPSWEEP_DEVICE loop_cursor* cursors(unsigned array) const {
    return reinterpret_cast<loop_cursor*>(ptx::dynamic_shared) + array * lines;
  }

  /// The results take the place of a.
  [[nodiscard]] UPSWEEP_DEVICE T* row(unsigned array, unsigned line) const {
    return reinterpret_cast<T*>(cursors(3)) + (array % 2 * lines + line) * (steps | 1);
  }

  /// Calls visit(k, offset, whether it exists) for this thread's items. Those before step `least` do not.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_offset(unsigned array, std::int64_t stride, int least, Visit visit) const {
    const auto [line, first] = item_of(array);
    const auto step = static_cast<int>(first);
    const loop_cursor* const cursor = cursors(array) + line;
    if (shape_.is_along[array]) {
      const unsigned gap = loop_threads >> shape_.step_bits;
      const int needed = step < least ? static_cast<int>(steps) : step;
      for_each_item([&, skipped = step * stride](unsigned k) {
        const loop_cursor own = cursor[k * gap];
        visit(k, skipped + own.offset, needed < own.steps);
      });
    } else {
      const auto gap = static_cast<int>(loop_threads >> shape_.line_bits);
      const loop_cursor own = *cursor;
      std::int64_t offset = own.offset + step * stride;
      for_each_item([&](unsigned k) {
        visit(k, offset, static_cast<int>(k) * gap < own.steps - step && (k != 0 || step >= least));
        offset += gap * stride;
      });
    }
  }

  /// Calls visit(the item in shared memory, offset) for those that exist, in a plain loop.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_rare_item(unsigned array, std::int64_t stride, int least, Visit visit) const {
#pragma unroll 1
    for (unsigned k = 0; k < count_; ++k) {
      const auto [line, step] = item_of(array, k);
      const loop_cursor own = cursors(array)[line];
      if (static_cast<int>(step) >= least && static_cast<int>(step) < own.steps) visit(row(array, line)[step], own.offset + step * stride);
    }
  }

  /// This thread's item k lies k gaps past its first, in shared memory.
  [[nodiscard]] UPSWEEP_DEVICE T* first_cell(unsigned array) const {
    const auto [line, step] = item_of(array);
    return row(array, line) + step;
  }
  [[nodiscard]] UPSWEEP_DEVICE unsigned cell_gap(unsigned array) const {
    return shape_.is_along[array] ? (loop_threads >> shape_.step_bits) * (steps | 1) : loop_threads >> shape_.line_bits;
  }

  /// Starts the loads. Halves stay as they are, since a conversion would wait for them. An array has an item at
  /// offset 0, which stands in for those that are missing.
  UPSWEEP_DEVICE void fetch(unsigned array, const any_load<T>& load, std::int64_t stride, int least, held& values) const {
    load.with_array([&]<class Element>(const Element* data) {
      for_each_offset(array, stride, least, [&](unsigned k, std::int64_t offset, bool exists) {
        if constexpr (half_number<Element>) {
          values[k] = bits_as<half_as_float_t<Element>>(std::uint32_t{reinterpret_cast<const std::uint16_t*>(data)[exists ? offset : 0]});
        } else {
          values[k] = data[exists ? offset : 0];
        }
      });
      return true;
    });
  }

  /// Rare types have not been fetched, and are read here.
  UPSWEEP_DEVICE void stage(unsigned array, const any_load<T>& load, const any_input& source, std::int64_t stride, int least,
                            const held& values) const {
    const bool is_common = load.with_array([&]<class Element>(const Element* /*data*/) {
      for_each_item([&, first = first_cell(array), gap = cell_gap(array)](unsigned k) {
        if constexpr (half_number<Element>) {
          first[k * gap] = bits_as<Element>(static_cast<std::uint16_t>(bits_as<std::uint32_t>(values[k])));
        } else {
          first[k * gap] = values[k];
        }
      });
      return true;
    });
    if (is_common) return;
    for_each_rare_item(array, stride, least, [&](T& cell, std::int64_t offset) {
      const bool is_bool = source.type == dtype_of<bool>;  // PyTorch lets any byte but 0 stand for true
      cell = is_bool ? convert<T>(static_cast<const std::uint8_t*>(source.data)[offset] != 0) : state_at<T>(source, offset);
    });
  }

  unsigned lines;
  unsigned steps;

 private:
  /// The line and the step of one of this thread's items.
  [[nodiscard]] UPSWEEP_DEVICE twin<unsigned> item_of(unsigned array, unsigned k = 0) const {
    const unsigned index = threadIdx.x + k * loop_threads;
    if (shape_.is_along[array]) return {index >> shape_.step_bits, index & (steps - 1)};
    return {index & (lines - 1), index >> shape_.line_bits};
  }

  template <class Visit>
  UPSWEEP_DEVICE void for_each_item(Visit visit) const {
#pragma unroll
    for (unsigned k = 0; k < most_items; ++k) {
      if (k != 0 && (k & (k - 1)) == 0 && k == count_) break;  // which is a power of two
      visit(k);
    }
  }

  const loop_shape& shape_;
  unsigned count_;
};

/// Takes `count` steps in shared memory, from `first` on. A batch is read ahead of its chain.
template <class T, class Step>
UPSWEEP_DEVICE void take_steps(T& state, T* a, const T* b, int first, int count, bool is_exclusive,
                               Step step) {
  constexpr int batch = std::is_same_v<Step, log_sum_step> ? 1 : 32 / sizeof(T);
  const auto take = [&](int i, const T& own_a, const T& own_b) {
    const T before = state;
    state = step(state, own_a, own_b);
    a[i] = !std::is_same_v<Step, affine_step> && is_exclusive ? before : state;
  };
  for (; first + batch <= count; first += batch) {
    T operands[2][batch];
#pragma unroll
    for (int k = 0; k < batch; ++k) operands[0][k] = a[first + k], operands[1][k] = b[first + k];
#pragma unroll
    for (int k = 0; k < batch; ++k) take(first + k, operands[0][k], operands[1][k]);
  }
#pragma unroll 1
  for (; first < count; ++first) take(first, a[first], b[first]);
}

template <class T>
UPSWEEP_DEVICE void store_results(const loop_job<T>& job, const loop_tile<T>& tile) {
  const std::int64_t stride = job.plan.lines.layout.steps.stride.out.first;
  const T* const first = tile.first_cell(2);
  const unsigned gap = tile.cell_gap(2);
  const bool is_common = job.out.with_array([&]<class Element>(Element* data) {
    tile.for_each_offset(2, stride, 0, [&](unsigned k, std::int64_t at, bool exists) {
      const auto result = as<Element>(first[k * gap]);
      if (exists) data[at] = result;
    });
    return true;
  });
  if (!is_common) tile.for_each_rare_item(2, stride, 0, [&](const T& cell, std::int64_t at) { job.out.put(at, cell); });
}

/// The products of an adjoint. That at the end of each sequence is mended later.
template <class Element>
struct product_pass {
  using T = half_as_float_t<Element>;

  UPSWEEP_DEVICE void operator()(const lane_run& run) const {
    transform_each(
        run,
        [&](std::int64_t i) { return product_of(as<T>(g[i]), as<T>(factors[max(min(i + next, count - 1), std::int64_t{0})])); },
        [&](std::int64_t i, const T& product) { products[i] = as<Element>(product); });
  }

  const Element* g;
  const Element* factors;
  Element* products;
  std::int64_t next;
  std::int64_t count;
};

template <class T>
void multiply_by_states(gpu_executor& on, const recurrence_plan& job) {
  const std::int64_t count = job.lines.output_count();
  element_types::visit(job.h.type, [&]<class Element>(std::type_identity<Element>) {
    if constexpr (std::is_same_v<half_as_float_t<Element>, T>) {
      on.for_each(count, product_pass<Element>{static_cast<const Element*>(job.h.data), static_cast<const Element*>(job.factors.data),
                                               static_cast<Element*>(job.products.data), job.lines.layout.steps.stride.out.first, count});
    }
  });
}

template <class T>
__global__ void __launch_bounds__(loop_threads, gpu_tuning::loop_resident_blocks)
    loop_kernel(const __grid_constant__ loop_job<T> job) {
  const sequential_plan& plan = job.plan;
  const places& stride = plan.lines.layout.steps.stride;
  const loop_tile<T> tile(job.shape);
  const unsigned line = threadIdx.x;
  const std::int64_t index = std::int64_t{blockIdx.x} * tile.lines + line;
  const bool walks = line < tile.lines && index < job.lines * job.cuts.count();

  sequence_walk walk{};
  T state = job.start;
  if (walks) {
    const places origin =
        index >> 32 == 0 && job.lines >> 32 == 0
            ? line_origin(plan.lines.layout, static_cast<unsigned>(index) % static_cast<unsigned>(job.lines))
            : line_origin(plan.lines.layout, index % job.lines);
    walk = walk_of(plan, job.cuts, origin, index < job.lines ? 0 : index / job.lines);
    if (plan.states.data != nullptr) state = state_at<T>(plan.states, walk.origin.out.second);
    if (plan.lines.leads_with_init) job.out.put(walk.origin.out.first - stride.out.first, state);
  }
  const auto cursor_at = [&](std::int64_t done, std::int64_t origin, std::int64_t step) {
    return loop_cursor{
        origin + done * step,
        static_cast<int>(max(min(walk.steps - done, std::int64_t{tile.steps}), std::int64_t{0}))};
  };

  // Each round stages one tile, fetches the next, and then takes and stores the first.
  typename loop_tile<T>::held a{};
  typename loop_tile<T>::held b{};
  for (std::int64_t done = -std::int64_t{tile.steps};; done += tile.steps) {
    if (done >= 0) {
      tile.stage(0, job.a, plan.a, stride.in.first, done == 0 && plan.is_adjoint ? 1 : 0, a);
      if (plan.is_recurrence) tile.stage(1, job.b, plan.b, stride.in.second, 0, b);
      __syncthreads();
    }
    const loop_cursor own = cursor_at(done, walk.origin.out.first, stride.out.first);
    if (line < tile.lines) {
      tile.cursors(0)[line] = cursor_at(done + tile.steps, walk.origin.in.first, stride.in.first);
      tile.cursors(1)[line] = cursor_at(done + tile.steps, walk.origin.in.second, stride.in.second);
      tile.cursors(2)[line] = own;
    }
    const bool has_next = __syncthreads_or(done + tile.steps < walk.steps) != 0;
    if (has_next) {
      tile.fetch(0, job.a, stride.in.first, done < 0 && plan.is_adjoint ? 1 : 0, a);
      if (plan.is_recurrence) tile.fetch(1, job.b, stride.in.second, 0, b);
    }
    if (done >= 0 && own.steps != 0) {
      T* const items = tile.row(0, line);
      for (int i = 0; plan.skips_nan && i < own.steps; ++i) {
        if (has_nan(items[i])) items[i] = stand_in_for_nan<T>(plan.op);
      }
      const bool starts = done == 0 && !plan.has_start();
      if (starts) *items = state = *tile.row(plan.is_recurrence ? 1 : 0, line);
      visit_step<T>(plan, [&](auto step) {
        take_steps(state, items, tile.row(1, line), starts ? 1 : 0, own.steps,
                   plan.lines.what == emit::exclusive, step);
      });
    }
    __syncthreads();
    if (done >= 0 && plan.lines.what != emit::total) store_results(job, tile);
    if (!has_next) break;
    __syncthreads();
  }
  if (walks && plan.lines.what == emit::total) job.out.put(walk.origin.out.first, state);
  if (walks && plan.last.data != nullptr) static_cast<T*>(plan.last.data)[walk.origin.out.second] = state;
}

template <class T>
loop_shape choose_loop_shape(const sequential_plan& job, const sequences& cuts, const gpu_device& device) {
  const line_layout& layout = job.lines.layout;
  const places& across = (layout.columns.extent != 1 ? layout.columns : layout.lines).stride;
  const std::int64_t width = layout.columns.extent != 1 ? layout.columns.extent : layout.lines.extent;
  const auto is_along = [&](std::int64_t step, std::int64_t line) {
    return width < 4 || (step != 0 && (line == 0 || std::abs(step) <= std::abs(line)));
  };
  const places& step = layout.steps.stride;
  loop_shape shape{0,
                   0,
                   {is_along(step.in.first, across.in.first), is_along(step.in.second, across.in.second),
                    is_along(step.out.first, across.out.first)}};

  // Blocks that start late would run alone, so a tile takes more sequences until all blocks fit at once. But
  // its runs of steps must fill a line of the cache.
  const auto bits_for = [](std::int64_t count) {
    return static_cast<unsigned>(
        std::bit_width(static_cast<std::uint64_t>(std::max<std::int64_t>(count, 1) - 1)));
  };
  constexpr unsigned most = gpu_tuning::loop_thread_bits;
  constexpr unsigned all = loop_tile<T>::item_bits;
  const unsigned run_bits =
      shape.is_along[0] || shape.is_along[2]
          ? bits_for(gpu_tuning::row_bytes / static_cast<std::int64_t>(size_of(job.a.type)))
          : 0;
  const std::int64_t resident =
      device.multiprocessors * knob("LOOP_RESIDENT", gpu_tuning::loop_resident_blocks);
  const std::int64_t count = layout.line_count() * cuts.count();
  const unsigned wanted =
      std::max(bits_for(divide_up(count, resident)), shape.is_along[0] ? 0 : std::min(5U, bits_for(count)));
  shape.step_bits = std::min({std::max(all - std::min(wanted, most), run_bits), most,
                              bits_for(divide_up(layout.steps.extent, cuts.count()))});
  shape.line_bits = std::min(all - shape.step_bits, most);
  return shape;
}

}  // namespace

void perform(const gpu_call& call, const sequential_plan& job) {
  gpu_executor on(call);
  const sequences cuts(job.lines);
  check_offsets(on, cuts);
  if (cuts.count() == 0) return;
  visit_inexact(job.accumulator, [&]<class T>(std::type_identity<T>) {
    const sequential_plan pass = job.is_adjoint ? sequential_plan{shifted(job)} : job;
    const loop_shape shape = choose_loop_shape<T>(job, cuts, current_gpu(call.function));
    const std::int64_t lines = job.lines.layout.line_count();
    const auto* const start = static_cast<const T*>(pass.initial != nullptr ? pass.initial : pass.of_empty);
    const auto tiles = static_cast<std::uint64_t>(divide_up(lines * cuts.count(), 1 << shape.line_bits));
    launch(call.function, call.policy, loop_kernel<T>, {blocks_for(call.function, tiles, 1), loop_threads},
           loop_tile<T>::shared_bytes(shape), false,
           loop_job<T>{pass,
                       cuts,
                       lines,
                       shape,
                       any_load<T>(job.a),
                       any_load<T>(job.b),
                       {job.h, job.accumulator},
                       start != nullptr ? *start : T{}});
    if (job.products.data == nullptr) return;
    multiply_by_states<T>(on, job);
    finish_products<T>(on, job);
  });
}

}  // namespace upsweep::detail

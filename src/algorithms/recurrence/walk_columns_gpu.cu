// A block walks a warp's width of columns. In each round a thread takes a few consecutive steps of its own,
// and the block's warps take consecutive runs of steps.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "algorithms/recurrence/walk.cuh"
#include "algorithms/recurrence/walks.hpp"
#include "gpu/stored_pairs.cuh"

namespace upsweep::detail {
namespace {

/// Two neighbouring columns of halves, which share a word.
template <class Half>
struct paired_cells {
  static constexpr unsigned columns = 2;
  using number = float;
  struct state {
    float left;
    float right;
  };
  using raw = std::uint32_t;

  template <unsigned N, class OffsetOf>
  UPSWEEP_DEVICE static items<raw, N> load(const any_input& array, OffsetOf offset_of) {
    items<raw, N> cells;
#pragma unroll
    for (unsigned k = 0; k < N; ++k)
      cells[k] = *reinterpret_cast<const raw*>(static_cast<const Half*>(array.data) + offset_of(k));
    return cells;
  }

  template <unsigned N>
  UPSWEEP_DEVICE static items<state, N> widen(const items<raw, N>& cells, dtype /*type*/) {
    items<state, N> states;
#pragma unroll
    for (unsigned k = 0; k < N; ++k)
      states[k] = {widen_pair<Half>(cells[k]).first, widen_pair<Half>(cells[k]).second};
    return states;
  }

  template <unsigned N, class OffsetOf>
  UPSWEEP_DEVICE static void store(const any_output& array, items<state, N>& states, int count,
                                   OffsetOf offset_of) {
    items<raw, N> cells;
#pragma unroll
    for (unsigned k = 0; k < N; ++k) {
      cells[k] = narrow_pair<Half>(states[k].left, states[k].right);
      if (static_cast<int>(k) < count)
        *reinterpret_cast<raw*>(static_cast<Half*>(array.data) + offset_of(k)) = cells[k];
    }
    states = widen(cells, array.type);
  }

  UPSWEEP_DEVICE static state initial(const walk_plan<float>& plan, std::int64_t offset) {
    return {plan.initial_at(offset), plan.initial_at(offset + plan.layout().columns.stride.out.second)};
  }
  UPSWEEP_DEVICE static state times(const state& x, const state& y) {
    return {product_of(x.left, y.left), product_of(x.right, y.right)};
  }
  UPSWEEP_DEVICE affine<state> operator()(const affine<state>& earlier, const affine<state>& later) const {
    const state kept = times(later.a, earlier.b);
    return {times(later.a, earlier.a), {sum_of(kept.left, later.b.left), sum_of(kept.right, later.b.right)}};
  }
};

/// A column's frontier in units of rounds, in shared memory. All its threads read it and the first writes it,
/// but never one level in the same round.
template <class T>
class round_frontier {
 public:
  struct level {
    affine<T> total;
    T state;  // after the block
  };

  /// Returns the state after the round.
  template <class Op>
  UPSWEEP_DEVICE static T push(unsigned round, affine<T> total, const T& initial, bool has_initial, Op& op) {
    level* const levels = reinterpret_cast<level*>(ptx::dynamic_shared) + lane_index();
    unsigned own = 0;
    for (; (round >> own & 1U) != 0; ++own) total = op(levels[own * warp_size].total, total);
    const auto above = static_cast<unsigned>(__ffs(static_cast<int>(round >> own << own)));
    T before = initial;
    if (above != 0) before = levels[(above - 1) * warp_size].state;
    const T after = select(above != 0 || has_initial, op(as_prefix(before), total).b, total.b);
    if (threadIdx.x < warp_size) levels[own * warp_size] = {total, after};
    return after;
  }
};

constexpr unsigned warps = gpu_tuning::column_warps;

template <class Cells>
constexpr unsigned run_steps = gpu_tuning::column_run_bytes / (2 * sizeof(typename Cells::raw));

template <class Cells, bool Adjoint>
__global__ void __launch_bounds__(warps* warp_size, sizeof(typename Cells::state) == 4 ? 3 : 2)
    walk_columns_kernel(const __grid_constant__ walk_plan<typename Cells::number> plan, unsigned groups) {
  using T = typename Cells::state;
  constexpr unsigned steps = run_steps<Cells>;
  using raw_run = items<typename Cells::raw, steps>;
  __shared__ items<affine<T>, 2 * warps * warp_size> run_totals;  // of two rounds, which saves a barrier
  const recurrence_plan& job = plan.job;
  const line_layout& layout = plan.layout();
  const unsigned warp = threadIdx.x / warp_size;
  const unsigned slab = blockIdx.x / groups;
  const auto slabs = static_cast<unsigned>(layout.lines.extent);
  const std::int64_t column = (std::int64_t{blockIdx.x % groups} * warp_size + lane_index()) * Cells::columns;
  const places origin = layout.outer_origin(slab / slabs) + layout.lines.stride * (slab % slabs) +
                        layout.columns.stride * min(column, layout.columns.extent - Cells::columns);
  const places& stride = layout.steps.stride;
  const auto initial = [&] { return Cells::initial(plan, origin.out.second); };

  // Past either end of its column, a run repeats the item there.
  const auto fetch = [&](const any_input& array, std::int64_t head, std::int64_t pitch,
                         int first) -> raw_run {
    if (first >= 0 && first + static_cast<int>(steps) <= plan.length)
      return Cells::template load<steps>(
          array, [&, at = head + first * pitch](unsigned k) { return at + k * pitch; });
    return Cells::template load<steps>(array, [&](unsigned k) {
      return head + max(min(first + static_cast<int>(k), plan.length - 1), 0) * pitch;
    });
  };
  raw_run a;
  raw_run b;
  const auto fetch_maps = [&](int first) {
    a = fetch(job.a, origin.in.first, stride.in.first, Adjoint ? first - 1 : first);
    b = fetch(job.b, origin.in.second, stride.in.second, first);
  };

  Cells op;
  const bool has_start = !Adjoint && plan.has_initial;
  const T start = Adjoint ? T{} : initial();
  T before = start;
  fetch_maps(static_cast<int>(warp * steps));
#pragma unroll 1
  for (unsigned round = 0; static_cast<int>(round * warps * steps) < plan.length; ++round) {
    const auto first = static_cast<int>((round * warps + warp) * steps);
    thread_tree<affine<T>, steps> run{{}, warp * steps};
    const items<T, steps> coefficients = Cells::widen(a, job.a.type);
    const items<T, steps> terms = Cells::widen(b, job.b.type);
#pragma unroll
    for (unsigned k = 0; k < steps; ++k) run.node[k] = {coefficients[k], terms[k]};
    raw_run factors;
    if (Adjoint && plan.has_products())
      factors = fetch(job.factors, origin.out.first, stride.out.first, first + 1);
    if (first + static_cast<int>(warps * steps) < plan.length)
      fetch_maps(first + static_cast<int>(warps * steps));

    affine<T>* const totals = &run_totals[round % 2 * warps * warp_size + lane_index()];
    totals[warp * warp_size] = run.up_sweep(op, whole{});
    __syncthreads();
    thread_tree<affine<T>, warps> runs{{}, 0};
#pragma unroll
    for (unsigned other = 0; other < warps; ++other) runs.node[other] = totals[other * warp_size];
    const T after = round_frontier<T>::push(round, runs.up_sweep(op, whole{}), start, has_start, op);

    const round_extent extent{{}, round != 0 || has_start};
    const auto between = runs.down_sweep({as_prefix(before), as_prefix(after)}, op, extent);
    edges<affine<T>> own{between[0], between[1]};
#pragma unroll
    for (unsigned other = 1; other < warps; ++other)
      own = select(other == warp, {between[other], between[other + 1]}, own);
    const auto prefixes = run.down_sweep(own, op, extent);
    before = after;

    items<T, steps> states;
#pragma unroll
    for (unsigned k = 0; k < steps; ++k) states[k] = prefixes[k + 1].b;
    const int count = column < layout.columns.extent ? plan.length - first : 0;
    const auto offset_of = [&, at = origin.out.first + first * stride.out.first](unsigned k) {
      return at + k * stride.out.first;
    };
    Cells::store(job.h, states, count, offset_of);
    if (!Adjoint || !plan.has_products()) continue;
    multiply_states<Cells>(states, Cells::widen(factors, job.h.type), count - 1, plan.has_initial, initial);
    Cells::store(job.products, states, count, offset_of);
  }
}

template <class Cells>
bool try_cells(const gpu& policy, const recurrence_plan& job) {
  const line_layout& layout = job.lines.layout;
  const std::int64_t groups = divide_up(layout.columns.extent, warp_size * Cells::columns);
  const std::int64_t blocks = groups * layout.lines.extent * layout.outer_count;
  const bool fills_blocks = layout.columns.extent >= Cells::columns * warp_size * 3 / 4 &&
                            layout.steps.extent >= warps * run_steps<Cells>;
  if (!fills_blocks || blocks >> 31 != 0 || blocks < current_gpu(job.lines.function).multiprocessors * 3 / 4)
    return false;
  const walk_plan<typename Cells::number> plan(job);
  const std::size_t levels =
      std::bit_width(static_cast<std::size_t>(layout.steps.extent) / (warps * run_steps<Cells>)+1);
  launch(job.lines.function, policy,
         job.is_adjoint ? walk_columns_kernel<Cells, true> : walk_columns_kernel<Cells, false>,
         {static_cast<unsigned>(blocks), warps * warp_size},
         levels * warp_size * sizeof(typename round_frontier<typename Cells::state>::level), false, plan,
         static_cast<unsigned>(groups));
  return true;
}

template <class T>
bool try_singles(const gpu& policy, const recurrence_plan& job) {
  using cells = single_cells<T>;
  return job.accumulator == dtype_of<T> && cells::takes(job.a.type) && cells::takes(job.b.type) &&
         cells::takes(job.h.type) && try_cells<cells>(policy, job);
}

template <class Half>
bool try_pairs(const gpu& policy, const recurrence_plan& job) {
  const dimension& columns = job.lines.layout.columns;
  return job.accumulator == dtype_of<float> && job.h.type == dtype_of<Half> &&
         columns.stride.out.first == 1 && are_alike_and_aligned(job, 2, columns) &&
         try_cells<paired_cells<Half>>(policy, job);
}

}  // namespace

bool try_walk_columns(const gpu& policy, const recurrence_plan& job) {
  return try_pairs<bfloat16>(policy, job) || try_pairs<float16>(policy, job) ||
         try_singles<float>(policy, job) || try_singles<double>(policy, job) ||
         try_singles<twin<float>>(policy, job);
}

}  // namespace upsweep::detail

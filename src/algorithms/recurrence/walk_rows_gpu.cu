// A block walks one row. In each round a thread takes a few consecutive steps.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "algorithms/recurrence/walk.cuh"
#include "algorithms/recurrence/walks.hpp"
#include "gpu/stored_pairs.cuh"

namespace upsweep::detail {
namespace {

// A Row moves items between memory and the threads, each of which has `steps` from its `first` on.
//
//   fetch<Shift>      starts to load them, from so many steps further along
//   take<Shift>       gives what was fetched as states
//   arrange           deals the results out as `put` takes them
//   factors           gives what was fetched with a shift of 1 in that deal
//   last_among        the place of the row's last step in that deal
//   put               writes the results, and leaves them as they were rounded

/// A row that is whole aligned vectors of one type, a vector to a thread.
template <class Element>
class vector_row {
  using T = half_as_float_t<Element>;
  static constexpr int width = gpu_tuning::vector_bytes / sizeof(Element);

 public:
  using state = T;
  static constexpr unsigned steps = width;
  static constexpr unsigned shared_bytes = 0;  // for each thread
  static constexpr unsigned most_warps = gpu_tuning::most_row_warps;
  static constexpr unsigned resident_blocks = 2;

  struct raw {
    uint4 bits;
    Element neighbour;  // the item that a shift brings in
  };

  UPSWEEP_DEVICE explicit vector_row(const walk_plan<T>& plan)
      : length_(plan.length), is_reversed_(plan.layout().steps.stride.out.first < 0) {}

  template <int Shift>
  [[nodiscard]] UPSWEEP_DEVICE raw fetch(const any_input& array, std::int64_t start, std::int64_t /*pitch*/,
                                         int first) const {
    const Element* const row = static_cast<const Element*>(array.data) + start;
    first = min(first, length_ - width);
    raw found{*reinterpret_cast<const uint4*>(row + vector_at(first)), {}};
    if constexpr (Shift != 0) {
      const int step = Shift < 0 ? max(first - 1, 0) : min(first + width, length_ - 1);
      found.neighbour = row[is_reversed_ ? -step : step];
    }
    return found;
  }

  template <int Shift>
  [[nodiscard]] UPSWEEP_DEVICE items<T, steps> take(const raw& fetched, dtype /*type*/) const {
    const items<T, steps> own = in_order(widen(fetched.bits));
    items<T, steps> states;
#pragma unroll
    for (int k = 0; k < width; ++k)
      states.values[k] =
          k + Shift < 0 || k + Shift == width ? as<T>(fetched.neighbour) : own.values[k + Shift];
    return states;
  }

  UPSWEEP_DEVICE static void arrange(items<T, steps>& /*states*/) {}
  [[nodiscard]] UPSWEEP_DEVICE items<T, steps> factors(const raw& fetched, dtype type) const {
    return take<1>(fetched, type);
  }
  [[nodiscard]] UPSWEEP_DEVICE int last_among(int first) const { return length_ - 1 - first; }

  UPSWEEP_DEVICE void put(const any_output& array, items<T, steps>& states, std::int64_t start,
                          std::int64_t /*pitch*/, int first) const {
    const uint4 bits = narrow(in_order(states));
    if (first < length_)
      ptx::store_streaming(
          reinterpret_cast<uint4*>(static_cast<Element*>(array.data) + start + vector_at(first)), bits);
    if constexpr (half_number<Element>) states = in_order(widen(bits));
  }

 private:
  [[nodiscard]] UPSWEEP_DEVICE int vector_at(int first) const {
    return is_reversed_ ? 1 - width - first : first;
  }

  [[nodiscard]] UPSWEEP_DEVICE items<T, steps> in_order(const items<T, steps>& given) const {
    items<T, steps> ordered;
#pragma unroll
    for (unsigned k = 0; k < steps; ++k) ordered[k] = select(is_reversed_, given[steps - 1 - k], given[k]);
    return ordered;
  }

  UPSWEEP_DEVICE static items<T, steps> widen(const uint4& bits) {
    items<T, steps> states;
    if constexpr (half_number<Element>) {
      const words<uint4> pairs(bits);
#pragma unroll
      for (unsigned k = 0; k < steps; ++k)
        states[k] = k % 2 == 0 ? widen_pair<Element>(pairs.word[k / 2]).first
                               : widen_pair<Element>(pairs.word[k / 2]).second;
    } else {
      memcpy(states.values, &bits, sizeof(bits));
    }
    return states;
  }

  UPSWEEP_DEVICE static uint4 narrow(const items<T, steps>& states) {
    words<uint4> pairs;
    if constexpr (half_number<Element>) {
#pragma unroll
      for (unsigned k = 0; k < steps; k += 2)
        pairs.word[k / 2] = narrow_pair<Element>(states[k], states[k + 1]);
    } else {
      memcpy(pairs.word, states.values, sizeof(uint4));
    }
    return pairs.value();
  }

  int length_;
  bool is_reversed_;
};

/// Any other row. Neighbouring lanes read and write neighbouring items, which change hands in shared memory.
template <class T>
class striped_row {
  using cells = single_cells<T>;

 public:
  using state = T;
  static constexpr unsigned steps = 32 / sizeof(T);
  static constexpr unsigned shared_bytes =
      (steps + 1) * sizeof(T);  // the odd pitch spreads a warp over the banks
  static constexpr unsigned most_warps = gpu_tuning::most_row_warps / 2;  // it needs more registers
  static constexpr unsigned resident_blocks = 3;
  using raw = items<typename cells::raw, steps>;

  UPSWEEP_DEVICE explicit striped_row(const walk_plan<T>& plan)
      : length_(plan.length),
        room_(reinterpret_cast<T*>(ptx::dynamic_shared) + threadIdx.x / warp_size * warp_size * (steps + 1)) {
  }

  template <int Shift>
  [[nodiscard]] UPSWEEP_DEVICE raw fetch(const any_input& array, std::int64_t start, std::int64_t pitch,
                                         int first) const {
    const int own = stripe_of(first) + Shift;
    if (own >= 0 && own + static_cast<int>((steps - 1) * warp_size) < length_)
      return cells::template load<steps>(array, [&, at = start + own * pitch](unsigned k) {
        return at + static_cast<int>(k * warp_size) * static_cast<int>(pitch);
      });
    return cells::template load<steps>(array, [&](unsigned k) {
      const int step = min(own + static_cast<int>(k * warp_size), length_ - 1);
      return start + std::int64_t{Shift < 0 && k == 0 ? max(step, 0) : step} * static_cast<int>(pitch);
    });
  }

  template <int Shift>
  [[nodiscard]] UPSWEEP_DEVICE items<T, steps> take(const raw& fetched, dtype type) const {
    items<T, steps> states = cells::widen(fetched, type);
    exchange(states, striped(), striped_pitch, blocked(), 1);
    return states;
  }

  UPSWEEP_DEVICE void arrange(items<T, steps>& states) const {
    exchange(states, blocked(), 1, striped(), striped_pitch);
  }
  [[nodiscard]] UPSWEEP_DEVICE static items<T, steps> factors(const raw& fetched, dtype type) {
    return cells::widen(fetched, type);
  }
  [[nodiscard]] UPSWEEP_DEVICE int last_among(int first) const {
    const int distance = length_ - 1 - stripe_of(first);
    return distance % static_cast<int>(warp_size) == 0 ? distance / static_cast<int>(warp_size) : -1;
  }

  UPSWEEP_DEVICE void put(const any_output& array, items<T, steps>& states, std::int64_t start,
                          std::int64_t pitch, int first) const {
    const int own = stripe_of(first);
    cells::store(array, states, (length_ - own + static_cast<int>(warp_size) - 1) >> warp_bits,
                 [&, at = start + own * pitch](unsigned k) {
                   return at + static_cast<int>(k * warp_size) * static_cast<int>(pitch);
                 });
  }

 private:
  static constexpr unsigned striped_pitch = warp_size + warp_size / steps;

  UPSWEEP_DEVICE static int stripe_of(int first) {
    return first - static_cast<int>(lane_index() * (steps - 1));
  }
  [[nodiscard]] UPSWEEP_DEVICE T* striped() const { return room_ + lane_index() + lane_index() / steps; }
  [[nodiscard]] UPSWEEP_DEVICE T* blocked() const { return room_ + lane_index() * (steps + 1); }

  UPSWEEP_DEVICE static void exchange(items<T, steps>& states, T* to, unsigned to_pitch, const T* from,
                                      unsigned from_pitch) {
    __syncwarp();
#pragma unroll
    for (unsigned k = 0; k < steps; ++k) to[k * to_pitch] = states[k];
    __syncwarp();
#pragma unroll
    for (unsigned k = 0; k < steps; ++k) states[k] = from[k * from_pitch];
  }

  int length_;
  T* room_;
};

/// A row's frontier in units of rounds. Each warp keeps a copy, a level to a lane.
template <class T>
class lane_frontier {
 public:
  /// The last lane keeps the initial state.
  UPSWEEP_DEVICE explicit lane_frontier(const T& initial) : state_(initial) {}

  /// Returns the state after the round.
  UPSWEEP_DEVICE T push(unsigned round, affine<T> total, bool has_initial) {
    compose op;
    unsigned level = 0;
    for (; (round >> level & 1U) != 0; ++level) total = op(shuffle(total_, level), total);
    const unsigned above = round >> level << level;
    const T before = shuffle(state_, (static_cast<unsigned>(__ffs(static_cast<int>(above))) - 1) % warp_size);
    const T after = select(above != 0 || has_initial, op(as_prefix(before), total).b, total.b);
    if (lane_index() == level) total_ = total, state_ = after;
    return after;
  }

 private:
  affine<T> total_{};
  T state_;
};

template <class Row, bool Adjoint>
__global__ void __launch_bounds__(Row::most_warps* warp_size, Row::resident_blocks)
    walk_rows_kernel(const __grid_constant__ walk_plan<typename Row::state> plan, unsigned warp_levels) {
  using T = typename Row::state;
  constexpr unsigned steps = Row::steps;
  constexpr unsigned step_bits = thread_tree<affine<T>, steps>::levels;
  constexpr int shift = Adjoint ? -1 : 0;
  __shared__ items<affine<T>, 2 * Row::most_warps> warp_totals;  // of two rounds, which saves a barrier
  const recurrence_plan& job = plan.job;
  const unsigned warps = 1U << warp_levels;
  const unsigned warp = warp_index();
  const auto round_steps = static_cast<int>(blockDim.x * steps);
  const places origin = line_origin(plan.layout(), blockIdx.x);
  const places& stride = plan.layout().steps.stride;
  const auto initial = [&] { return plan.initial_at(origin.out.second); };

  const Row row(plan);
  typename Row::raw a;
  typename Row::raw b;
  const auto fetch_maps = [&](int first) {
    a = row.template fetch<shift>(job.a, origin.in.first, stride.in.first, first);
    b = row.template fetch<0>(job.b, origin.in.second, stride.in.second, first);
  };

  compose op;
  fetch_maps(static_cast<int>(threadIdx.x * steps));
  const bool has_start = !Adjoint && plan.has_initial;
  T before = Adjoint ? T{} : initial();
  lane_frontier<T> frontier(before);
#pragma unroll 1
  for (int done = 0, round = 0; done < plan.length; done += round_steps, ++round) {
    const int first = done + static_cast<int>(threadIdx.x * steps);
    thread_tree<affine<T>, steps> run{{}, threadIdx.x * steps};
    const items<T, steps> coefficients = row.template take<shift>(a, job.a.type);
    const items<T, steps> terms = row.template take<0>(b, job.b.type);
#pragma unroll
    for (unsigned k = 0; k < steps; ++k) run.node[k] = {coefficients[k], terms[k]};
    typename Row::raw factors;
    if (Adjoint && plan.has_products())
      factors = row.template fetch<1>(job.factors, origin.out.first, stride.out.first, first);
    if (done + round_steps < plan.length) fetch_maps(first + round_steps);

    warp_tree<affine<T>> lanes(run.position, step_bits);
    affine<T> total = lanes.up_sweep(run.up_sweep(op, whole{}), op, whole{});
    if (warps != 1) {
      affine<T>* const totals = &warp_totals[static_cast<unsigned>(round) % 2 * Row::most_warps];
      if (lane_index() == 0) totals[warp] = total;
      __syncthreads();
      total = totals[lane_index() & (warps - 1)];
    }
    warp_tree<affine<T>> across((lane_index() & (warps - 1)) * warp_size * steps, step_bits + warp_bits,
                                warp_levels);
    const T after =
        frontier.push(static_cast<unsigned>(round), across.up_sweep(total, op, whole{}), has_start);

    const round_extent extent{{}, round != 0 || has_start};
    const T before_warps = across.down_sweep(as_prefix(before), op, extent).b;
    const T own = lanes.down_sweep(as_prefix(shuffle(before_warps, warp)), op, extent).b;
    const T after_warp = select(warp + 1 == warps, after, shuffle(before_warps, warp + 1));
    const T after_own = select(lane_index() + 1 == warp_size, after_warp, shuffle_down(own, 1));
    const auto prefixes = run.down_sweep({as_prefix(own), as_prefix(after_own)}, op, extent);
    before = after;

    items<T, steps> states;
#pragma unroll
    for (unsigned k = 0; k < steps; ++k) states[k] = prefixes[k + 1].b;
    row.arrange(states);
    row.put(job.h, states, origin.out.first, stride.out.first, first);
    if (!Adjoint || !plan.has_products()) continue;
    multiply_states<single_cells<T>>(states, row.factors(factors, job.h.type), row.last_among(first),
                                     plan.has_initial, initial);
    row.put(job.products, states, origin.out.first, stride.out.first, first);
  }
}

template <class Row>
bool try_row(const gpu& policy, const recurrence_plan& job) {
  const line_layout& layout = job.lines.layout;
  const std::int64_t lines = layout.line_count();
  const std::int64_t multiprocessors = current_gpu(job.lines.function).multiprocessors;
  const std::int64_t warp_rounds = divide_up(layout.steps.extent, warp_size * Row::steps);
  if (2 * layout.steps.extent < warp_size * Row::steps || lines >> 31 != 0 ||
      (lines < multiprocessors && warp_rounds > gpu_tuning::most_lone_rounds * Row::most_warps))
    return false;
  // A warp takes several rounds, unless the GPU would then have too few.
  const std::int64_t busy = multiprocessors * gpu_tuning::busy_row_warps;
  const std::int64_t wanted = std::max<std::int64_t>(
      2 * divide_up(busy, lines) - 1,
      std::min<std::int64_t>(warp_rounds / gpu_tuning::usual_row_rounds, gpu_tuning::usual_row_warps));
  const auto warps =
      std::bit_floor(static_cast<unsigned>(std::min<std::int64_t>({wanted, warp_rounds, Row::most_warps})));
  const walk_plan<typename Row::state> plan(job);
  launch(
      job.lines.function, policy, job.is_adjoint ? walk_rows_kernel<Row, true> : walk_rows_kernel<Row, false>,
      {static_cast<unsigned>(lines), warps * warp_size}, std::size_t{warps} * warp_size * Row::shared_bytes,
      false, plan, static_cast<unsigned>(std::countr_zero(warps)));
  return true;
}

template <class Element>
bool try_vectors(const gpu& policy, const recurrence_plan& job) {
  return job.accumulator == dtype_of<half_as_float_t<Element>> && job.h.type == dtype_of<Element> &&
         are_alike_and_aligned(job, vector_row<Element>::steps, job.lines.layout.steps) &&
         try_row<vector_row<Element>>(policy, job);
}

template <class T>
bool try_stripes(const gpu& policy, const recurrence_plan& job) {
  using cells = single_cells<T>;
  return job.accumulator == dtype_of<T> && cells::takes(job.a.type) && cells::takes(job.b.type) &&
         cells::takes(job.h.type) && try_row<striped_row<T>>(policy, job);
}

}  // namespace

bool try_walk_rows(const gpu& policy, const recurrence_plan& job) {
  const places& stride = job.lines.layout.steps.stride;
  if (std::max({std::abs(stride.in.first), std::abs(stride.in.second), std::abs(stride.out.first)}) > 2)
    return false;
  return try_vectors<bfloat16>(policy, job) || try_vectors<float16>(policy, job) ||
         try_vectors<float>(policy, job) || try_stripes<float>(policy, job) ||
         try_stripes<double>(policy, job) || try_stripes<twin<float>>(policy, job);
}

}  // namespace upsweep::detail

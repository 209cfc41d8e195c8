// The linear recurrence: a load that pairs a with b, and a store that takes the b of each prefix.

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "algorithms/recurrence/flip.hpp"
#include "algorithms/recurrence/recurrence_plan.hpp"
#include "algorithms/recurrence/sequence_ends.hpp"
#include "algorithms/recurrence/walks.hpp"
#include "gpu/converting_io.cuh"
#include "gpu/gpu_executor.cuh"
#include "upsweep/detail/cuda/launch_lines.cuh"

namespace upsweep::detail {

struct make_affine {
  template <class T>
  UPSWEEP_DEVICE affine<T> operator()(const T& a, const T& b) const {
    return {a, b};
  }
};

template <class T>
struct affine_load : zip_load<affine<T>, make_affine, any_load<T>, any_load<T>> {
  UPSWEEP_DEVICE static bool with_array(auto /*f*/) { return false; }

  template <unsigned N>
  UPSWEEP_DEVICE items<affine<T>, N> gather(const items<offset_pair, N>& offsets) const {
    items<affine<T>, N> maps;
    if (const T *a = this->a.plain(), *b = this->b.plain(); a != nullptr && b != nullptr) {
#pragma unroll
      for (unsigned k = 0; k < N; ++k) maps[k] = {a[offsets[k].first], b[offsets[k].second]};
      return maps;
    }
    items<offset_pair, N> seconds;
#pragma unroll
    for (unsigned k = 0; k < N; ++k) seconds[k] = {offsets[k].second};
    const items<T, N> a = this->a.gather(offsets);
    const items<T, N> b = this->b.gather(seconds);
#pragma unroll
    for (unsigned k = 0; k < N; ++k) maps[k] = {a[k], b[k]};
    return maps;
  }
};

/// The lines kernel may prefetch only by the first array's offsets.
template <class T>
struct strided_affine_load : affine_load<T> {
  UPSWEEP_DEVICE void prefetch(std::size_t index, unsigned count) const {
    this->a.prefetch(index, count);
    if (are_alike) this->b.prefetch(index, count);
  }

  template <unsigned N>
  UPSWEEP_DEVICE items<affine<T>, N> gather(items<offset_pair, N> offsets) const {
#pragma unroll
    for (unsigned k = 0; k < N; ++k)
      offsets[k].first = max(min(offsets[k].first, bounds_of_a.highest), bounds_of_a.lowest);
    return affine_load<T>::gather(offsets);
  }

  bool are_alike;
  item_bounds bounds_of_a{};
};

/// The other two arrays of an adjoint, which have the type and the offsets of its states.
struct adjoint_products {
  const void* factors;
  void* out;
  std::int64_t next;  // the stride of a step
  std::int64_t size;  // 0 for none
};

template <class T>
struct state_store {
  static constexpr unsigned widest_bytes = sizeof(T);

  UPSWEEP_HOST_DEVICE static bool wants_prefixes() { return true; }
  UPSWEEP_DEVICE static bool with_array(auto /*f*/) { return false; }
  UPSWEEP_DEVICE static void finish(std::int64_t /*index*/, const affine<T>& /*total*/) {}

  [[nodiscard]] UPSWEEP_DEVICE maybe<affine<T>> start(offset_pair line, const maybe<affine<T>>& init) const {
    if (!has_states) return init;
    items<offset_pair, 1> offset;
    offset[0] = {line.second};
    return {starting_from(states.gather(offset)[0]), true};
  }

  UPSWEEP_DEVICE void put(offset_pair offset, const affine<T>& prefix) const {
    if (products.size == 0) return h.put(offset, prefix.b);
    const std::int64_t later = max(min(offset.first + products.next, products.size - 1), std::int64_t{0});
    h.with_array([&]<class Element>(Element* array) {
      const T factor = as<T>(static_cast<const Element*>(products.factors)[later]);
      const Element g = array[offset.first] = as<Element>(prefix.b);
      static_cast<Element*>(products.out)[offset.first] = as<Element>(product_of(as<T>(g), factor));
      return true;
    });
  }

  template <class Share, class Extent>
  UPSWEEP_DEVICE void write(std::int64_t origin, Share share,
                            const lane_prefixes<affine<T>, Share::size>& prefixes,
                            const Extent& extent) const {
    h.write(origin, share, where_real<T>(share, extent, [&](unsigned i) { return prefixes.after[i].b; }),
            extent);
  }

  converting_output<T> h;
  any_load<T> states;
  bool has_states;
  adjoint_products products{};
};

namespace {

bool are_alike(const line_layout& layout) {
  const auto is_alike = [](const dimension& one) { return one.stride.in.first == one.stride.in.second; };
  return is_alike(layout.steps) && is_alike(layout.columns) && is_alike(layout.lines);
}

bool suits_flat_kernel(const recurrence_plan& job) {
  return !job.is_adjoint && is_long_rows(job.lines) && are_alike(job.lines.layout);
}

template <class T>
void launch_recurrence(const gpu& policy, const recurrence_plan& job, const line_job& lines) {
  const line_layout& layout = lines.layout;
  const strided_affine_load<T> load{
      {{any_load<T>(job.a), any_load<T>(job.b), {}}}, are_alike(layout), job.bounds_of_a};
  const state_store<T> store{{job.h, job.accumulator},
                             any_load<T>(job.states),
                             job.states.data != nullptr,
                             {job.factors.data, job.products.data, layout.steps.stride.out.first,
                              job.products.data != nullptr ? lines.output_count() : 0}};
  const affine<T> start = init_of<T>(job).value_or(starting_from(T{}));
  const affine<T>* const init = job.initial != nullptr || store.has_states ? &start : nullptr;

  // The widest type takes the kernel for lines, whatever its shape.
  if constexpr (sizeof(T) <= 8) {
    if (suits_flat_kernel(job)) {
      const places& stride = layout.lines.stride;
      launch_scan(lines.function, policy, static_cast<std::size_t>(layout.steps.extent), load, compose{},
                  store, init, {},
                  {layout.lines.extent, stride.in.first, stride.out.first, stride.out.second});
      return;
    }
  }
  launch_lines<affine<T>>(lines, policy, load, compose{}, store, {init});
}

template <class T>
void launch_engine(const gpu_call& call, const recurrence_plan& job) {
  if (!job.is_reversed || !job.lines.is_segmented()) return launch_recurrence<T>(call.policy, job, job.lines);
  gpu_executor on(call);
  launch_recurrence<T>(
      call.policy.status(nullptr), job,
      flip_offsets(on, job.lines, on.allocate<std::uint64_t>(job.lines.segments.count + 1).data()));
}

bool try_walk(const gpu& policy, const recurrence_plan& job) {
  if (job.lines.is_segmented() || job.lines.layout.steps.extent >> 30 != 0) return false;
  // The flat kernel is the faster on long rows, unless it must convert them.
  const bool converts = job.a.type != job.accumulator || job.b.type != job.accumulator;
  if (suits_flat_kernel(job) && !converts) return false;
  return try_walk_rows(policy, job) || try_walk_columns(policy, job);
}

/// A contiguous line, from an item on.
template <class T>
strided_affine_load<T> load_from(const recurrence_plan& job, std::size_t first) {
  const auto from = [&](any_input array) {
    return any_load<T>({static_cast<const std::byte*>(array.data) + first * size_of(array.type), array.type});
  };
  return {{{from(job.a), from(job.b), {}}}, true};
}

}  // namespace

void sum_up(const gpu_call& call, const recurrence_plan& job, std::span<const item_run> blocks,
            std::byte* totals) {
  visit_inexact(job.accumulator, [&]<class T>(std::type_identity<T>) {
    const gpu_scratch on_device(call.function, call.policy, blocks.size() * sizeof(affine<T>));
    for (auto* place = static_cast<affine<T>*>(on_device.data()); const item_run block : blocks) {
      launch_scan(call.function, call.policy, block.count, load_from<T>(job, block.first), compose{},
                  total_store<iterator_output<affine<T>*, affine<T>>>{{place++}, {}}, nullptr);
    }
    on_device.read(totals);
  });
}

void resume(const gpu_call& call, const recurrence_plan& job, const packed_frontier& before) {
  visit_inexact(job.accumulator, [&]<class T>(std::type_identity<T>) {
    const auto levels = before.by_level<affine<T>>();
    const gpu_scratch earlier(call.function, call.policy, levels.size());
    earlier.write(levels.data());
    launch_scan(call.function, call.policy, static_cast<std::size_t>(job.lines.layout.steps.extent),
                load_from<T>(job, 0), compose{},
                state_store<T>{{job.h, job.accumulator}, any_load<T>(job.states), false},
                address_of(init_of<T>(job)), {before.count, earlier.data()});
  });
}

void perform(const gpu_call& call, const recurrence_plan& job) {
  const bool is_done = job.lines.is_idle() || try_walk(call.policy, job);
  visit_inexact(job.accumulator, [&]<class T>(std::type_identity<T>) {
    if (!is_done) launch_engine<T>(call, job.is_adjoint ? shifted(job) : job);
    gpu_executor on(call);
    if (!is_done && job.products.data != nullptr) finish_products<T>(on, job);
    if (job.last.data != nullptr) copy_last_states<T>(on, job);
  });
}

}  // namespace upsweep::detail

// The linear recurrence: a load and a store for the engine for lines, and a SIMD path for a long real line.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <type_traits>

#include "algorithms/recurrence/affine_tree.hpp"
#include "algorithms/recurrence/cpu_products.hpp"
#include "algorithms/recurrence/flip.hpp"
#include "algorithms/recurrence/recurrence_plan.hpp"
#include "algorithms/recurrence/sequence_ends.hpp"
#include "simd/bounded_array.hpp"
#include "simd/columns/scan_columns.hpp"
#include "simd/cpu_executor.hpp"
#include "simd/lone_line.hpp"
#include "upsweep/detail/cpu/line_worker.hpp"
#include "upsweep/detail/cpu/prefetch.hpp"

namespace upsweep::detail {
namespace {

struct recurrence_arrays {
  recurrence_arrays(const recurrence_plan& job, const run_follower* follower)
      : a(job.a, job.accumulator, job.bounds_of_a),
        b(job.b, job.accumulator, {}),
        h(job.h, job.accumulator),
        products(follower) {
    const line_layout& layout = job.lines.layout;
    const auto bytes =
        static_cast<std::size_t>(layout.line_count() * layout.steps.extent) * size_of(job.accumulator);
    is_far = 2 * bytes >= cpu_tuning::far_bytes;
    streams = bytes >= cpu_tuning::streaming_bytes && job.h.data != job.a.data && job.h.data != job.b.data &&
              products == nullptr;
  }

  void announce(std::int64_t origin, std::int64_t stride, std::size_t count) const {
    if (products != nullptr) products->follow(origin, stride, static_cast<std::int64_t>(count));
  }

  bounded_array a;
  bounded_array b;
  converting_array h;
  const run_follower* products;
  bool is_far;
  bool streams;
};

/// One thread's block of one long line.
template <class T>
class affine_block {
 public:
  static constexpr int bits = cpu_tuning::tile_bits<affine<T>>(cpu_tuning::recurrence_tile_bytes);

  affine_block(const recurrence_arrays& arrays, const places& origin, const places& stride,
               std::size_t others = 0)
      : arrays_(arrays), origin_(origin), stride_(stride), others_(others) {}

  affine<T> up_sweep(std::size_t first, int level) {
    at_ = origin_ + stride_ * static_cast<std::int64_t>(first);
    count_ = std::size_t{1} << level;
    return tree_.sweep_up({leaves(arrays_.a, at_.in.first, stride_.in.first, a_.data()),
                           leaves(arrays_.b, at_.in.second, stride_.in.second, b_.data())},
                          {a_.data(), b_.data()}, count_, arrays_.is_far, others_);
  }

  /// Writes the block's states, and advances the frontier over it.
  void down_sweep(frontier<affine<T>>& state, const affine<T>& total) {
    compose op;
    T* const in_array = arrays_.h.dense_at<T>(at_.out.first, stride_.out.first);
    T* const h = in_array != nullptr ? in_array : b_.data();
    const affine<T>* const before = state.prefix(op);
    tree_.sweep_down({a_.data(), b_.data()}, count_, before != nullptr ? &before->b : nullptr, h,
                     in_array != nullptr && arrays_.streams && count_ == std::size_t{1} << bits);
    state.push(total, std::countr_zero(count_), op);
    h[count_ - 1] = state.prefix(op)->b;
    if (in_array == nullptr) arrays_.h.write(at_.out.first, stride_.out.first, count_, h);
    arrays_.announce(at_.out.first, stride_.out.first, count_);
  }

 private:
  using nodes = std::array<T, affine_tree<T>::nodes_for(std::size_t{1} << bits)>;

  const T* leaves(const bounded_array& array, std::int64_t origin, std::int64_t stride, T* buffer) const {
    if (stride != 0) return array.leaves_within(origin, stride, count_, buffer);
    array.read(origin, 0, 1, buffer);
    std::fill_n(buffer, count_, T{*buffer});
    return buffer;
  }

  alignas(64) nodes a_;
  alignas(64) nodes b_;
  affine_tree<T> tree_ = find_affine_tree<T>();
  const recurrence_arrays& arrays_;
  places origin_;
  places stride_;
  std::size_t others_;  // as in tree_prefetch_distance
  places at_;
  std::size_t count_ = 0;
};

template <class T>
class recurrence_io final : public line_io<affine<T>> {
  using node = affine<T>;
  static constexpr std::size_t batch = 256;

 public:
  explicit recurrence_io(const recurrence_plan& job, const run_follower* products = nullptr)
      : function_(job.lines.function), arrays_(job, products), step_(job.lines.layout.steps.stride) {}

  void read(const strided_run& run, node* to) const override {
    std::array<T, batch> a_buffer;
    std::array<T, batch> b_buffer;
    for_each_batch(run, batch, [&](offset_pair at, std::int64_t done, std::size_t count) {
      const T* const a = arrays_.a.leaves_within(at.first, run.stride.first, count, a_buffer.data());
      const T* const b = arrays_.b.leaves(at.second, run.stride.second, count, b_buffer.data());
      if (a != a_buffer.data()) prefetch_later_step(a, count, step_.in.first);
      if (b != b_buffer.data()) prefetch_later_step(b, count, step_.in.second);
      for_each_spaced(to + done * run.spacing, run.spacing, count,
                      [&](node& map, std::size_t i) { map = {a[i], b[i]}; });
    });
  }

  void write(const strided_run& run, const node* from) const override {
    std::array<T, batch> buffer;
    for_each_batch(run, batch, [&](offset_pair at, std::int64_t done, std::size_t count) {
      T* const in_array = arrays_.h.dense_at<T>(at.first, run.stride.first);
      T* const h = in_array != nullptr ? in_array : buffer.data();
      if (in_array != nullptr) prefetch_later_step(h, count, step_.out.first);
      for_each_spaced(from + done * run.spacing, run.spacing, count,
                      [&](const node& map, std::size_t i) { h[i] = map.b; });
      if (in_array == nullptr) arrays_.h.write(at.first, run.stride.first, count, h);
      arrays_.announce(at.first, run.stride.first, count);
    });
  }

  bool scan_line(const places& origin, const dimension& steps, const node* init, int limit) const override {
    if constexpr (arithmetic<T>) {
      frontier<node> state(init != nullptr ? std::optional(*init) : std::nullopt);
      advance(origin, steps, state, limit);
    }
    return arithmetic<T>;
  }

  /// Scans a real line on from `state`.
  void advance(const places& origin, const dimension& steps, frontier<node>& state, int limit) const {
    using block = affine_block<T>;
    const auto count = static_cast<std::size_t>(steps.extent);
    const std::uint64_t start = state.count();
    const auto run_alone = [&](std::size_t end) {
      block rest(arrays_, origin, steps.stride);
      for (std::size_t done = 0; (done = state.count() - start) != end;)
        rest.down_sweep(state,
                        rest.up_sweep(done, std::min(block_level(state.count(), end - done), block::bits)));
    };
    const tiling layout(start, count, block::bits);
    if (const int threads = layout.threads(limit, 2 * cpu_tuning::simd_tiles_per_thread); threads > 1) {
      compose op;
      share_tiles(
          function_, threads, layout, state, op, [&] { run_alone(layout.head); },
          [&](tile_taker<node, compose>& tiles) {
            block tile(arrays_, origin, steps.stride, layout.taken_by_others(threads));
            node total{};
            tiles.take_all([&](std::size_t first) { return total = tile.up_sweep(first, block::bits); },
                           [&](frontier<node>& own) { tile.down_sweep(own, total); });
          });
    }
    run_alone(count);
  }

  /// Reduces a real line, whose length is a power of two, into an empty `state`.
  void reduce(const places& origin, const dimension& steps, frontier<node>& state, int limit) const {
    using block = affine_block<T>;
    const auto count = static_cast<std::size_t>(steps.extent);
    const tiling layout(0, count, std::min(block_level(0, count), block::bits));
    compose op;
    reduce_tiles(
        function_, layout.threads(limit, 2 * cpu_tuning::simd_tiles_per_thread), layout, state, op,
        [&](std::size_t first) { return block(arrays_, origin, steps.stride).up_sweep(first, layout.bits); });
  }

 private:
  /// In a panel, what follows a row in memory may be another thread's.
  static void prefetch_later_step(const T* run, std::size_t count, std::int64_t stride) {
    const std::int64_t pitch = stride * std::int64_t{sizeof(T)};
    const bool is_long = std::abs(pitch) >= cpu_tuning::prefetch_bytes / 2;
    prefetch_ahead(run, count * sizeof(T),
                   is_long     ? 2 * pitch
                   : pitch < 0 ? -cpu_tuning::prefetch_bytes
                               : cpu_tuning::prefetch_bytes);
  }

  /// The dense case is apart, so that it vectorises.
  template <class Node, class Visit>
  static void for_each_spaced(Node* nodes, std::ptrdiff_t spacing, std::size_t count, Visit visit) {
    if (spacing == 1) {
      for (std::size_t i = 0; i < count; ++i) visit(nodes[i], i);
    } else {
      for (std::size_t i = 0; i < count; ++i, nodes += spacing) visit(*nodes, i);
    }
  }

  const char* function_;
  recurrence_arrays arrays_;
  places step_;
};

template <class T>
class initial_states final : public line_inits<affine<T>> {
 public:
  explicit initial_states(const recurrence_plan& job) : states_(job.states, job.accumulator) {}

  void read(const strided_run& run, affine<T>* to) const override {
    for (std::int64_t i = 0; std::cmp_less(i, run.count); ++i) {
      T state;
      states_.read(run.origin.second + i * run.stride.second, 1, 1, &state);
      to[i * run.spacing] = starting_from(state);
    }
  }

 private:
  converting_array states_;
};

template <class T>
void scan_lines(const recurrence_plan& job, const line_job& lines, int threads,
                const run_follower* products) {
  basic_line_operator<affine<T>, compose> op({});
  if (arithmetic<T>) op.longest_sweep = cpu_tuning::longest_builtin_sweep;
  const initial_states<T> states(job);
  std::optional<affine<T>> init = init_of<T>(job);
  const bool is_one_state = job.states.data != nullptr && lines.layout.line_count() == 1;
  if (is_one_state) states.read({{}, {}, 1}, &init.emplace());
  run_lines<affine<T>>({lines,
                        recurrence_io<T>(job, products),
                        op,
                        {address_of(init)},
                        nullptr,
                        job.states.data != nullptr && !is_one_state ? &states : nullptr},
                       threads);
}

template <class T>
void scan(const cpu_call& call, const recurrence_plan& job, const run_follower* products) {
  if (try_scan_columns({job.lines, find_recurrence_columns(job.accumulator), job.accumulator, job.a, job.b,
                        job.h, job.initial, job.states, job.bounds_of_a, products},
                       call.threads))
    return;
  if (!job.is_reversed || !job.lines.is_segmented())
    return scan_lines<T>(job, job.lines, call.threads, products);
  cpu_executor on(call);
  scan_lines<T>(job,
                flip_offsets(on, job.lines, on.allocate<std::uint64_t>(job.lines.segments.count + 1).data()),
                call.threads, products);
}

/// Advances `state` over some items of the job's one line.
template <class T>
void advance(const cpu_call& call, const recurrence_plan& job, item_run items, emit what,
             frontier<affine<T>>& state) {
  const ieee_mode mode;
  const places unit{{1, 1}, {1, 0}};
  const line_job line{call.function,
                      arrange(unit * static_cast<std::int64_t>(items.first),
                              {static_cast<std::int64_t>(items.count), unit}, {}),
                      what};
  const recurrence_io<T> io(job);
  if constexpr (!arithmetic<T>) {
    advance_as_panel<affine<T>>({line, io, basic_line_operator<affine<T>, compose>({}), {}}, call.threads,
                                state);
  } else if (what == emit::total) {
    io.reduce(line.layout.origin, line.layout.steps, state, call.threads);
  } else {
    io.advance(line.layout.origin, line.layout.steps, state, call.threads);
  }
}

}  // namespace

void sum_up(const cpu_call& call, const recurrence_plan& job, std::span<const item_run> blocks,
            std::byte* totals) {
  visit_inexact(job.accumulator, [&]<class T>(std::type_identity<T>) {
    for (const item_run block : blocks) {
      frontier<affine<T>> state;
      advance(call, job, block, emit::total, state);
      totals = pack_value(totals, state.total(block_level(0, block.count)));
    }
  });
}

void resume(const cpu_call& call, const recurrence_plan& job, const packed_frontier& before) {
  visit_inexact(job.accumulator, [&]<class T>(std::type_identity<T>) {
    frontier<affine<T>> state(init_of<T>(job));
    before.restore<affine<T>>(state);
    advance(call, job, {0, static_cast<std::size_t>(job.lines.layout.steps.extent)}, emit::inclusive, state);
  });
}

void perform(const cpu_call& call, const recurrence_plan& job) {
  visit_inexact(job.accumulator, [&]<class T>(std::type_identity<T>) {
    std::optional<cpu_products<T>> products;
    if (job.products.data != nullptr) products.emplace(job);
    if (!job.lines.is_idle()) scan<T>(call, job.is_adjoint ? shifted(job) : job, address_of(products));
    if (!products && job.last.data == nullptr) return;
    cpu_executor on(call);
    products ? finish_products<T>(on, job) : copy_last_states<T>(on, job);
  });
}

}  // namespace upsweep::detail

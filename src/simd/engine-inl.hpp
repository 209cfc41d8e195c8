// The SIMD scan and reduce: cuts a job into aligned blocks, and shares the whole tiles among threads.
#if defined(UPSWEEP_ENGINE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_ENGINE_INL
#undef UPSWEEP_ENGINE_INL
#else
#define UPSWEEP_ENGINE_INL
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>

#include "simd/crown.hpp"
#include "simd/io-inl.hpp"
#include "simd/tile-inl.hpp"
#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/core/frontier.hpp"
#include "upsweep/detail/cpu/shared_tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

template <class Op, class T>
class simd_engine {
 public:
  HWY_INLINE simd_engine(const cpu_call& call, const frontier_job& job)
      : call_(call),
        job_(job),
        state_(*static_cast<frontier<T>*>(job.frontier)),
        start_(state_.count()),
        source_(job),
        target_(job) {}

  void reduce() {
    if (may_share()) reduce_together();
    reduce_alone(job_.count);
    state_.prefix(op_);
  }

  void scan() {
    if (may_share()) scan_together();
    scan_alone(job_.count);
    if (target_.is_inclusive() && job_.count != 0) target_.write_last(job_.count, prefix_of(state_, op_));
  }

 private:
  using top = crown<Op, T>;

  [[nodiscard]] bool may_share() const {
    return call_.threads != 1 && job_.count * sizeof(T) > cpu_tuning::tile_bytes;
  }

  [[nodiscard]] tiling cut_into_tiles() const {
    return {
        start_, job_.count,
        cpu_tuning::tile_bits<T>(source_.is_far() ? cpu_tuning::tile_bytes : cpu_tuning::near_tile_bytes)};
  }

  /// As far as the last whole tile, if that is worth a second thread.
  HWY_NOINLINE void reduce_together() {
    const tiling layout = cut_into_tiles();
    const int threads = layout.threads(call_.threads, 2 * cpu_tuning::simd_tiles_per_thread);
    if (threads == 1) return;
    reduce_alone(layout.head);
    reduce_tiles(call_.function, threads, layout, state_, op_, [&](std::size_t first) HWY_ATTR {
      return simd_tile<Op, T>(source_, target_).reduce({first, layout.size()});
    });
  }

  HWY_NOINLINE void scan_together() {
    const tiling layout = cut_into_tiles();
    const int threads = layout.threads(call_.threads, cpu_tuning::simd_tiles_per_thread);
    if (threads == 1) return;
    share_tiles(
        call_.function, threads, layout, state_, op_, [&]() HWY_ATTR { scan_alone(layout.head); },
        [&](tile_taker<T, Op>& tiles) HWY_ATTR { scan_tiles(threads, tiles); });
  }

  /// The items that `state_` has taken.
  [[nodiscard]] std::size_t done() const { return state_.count() - start_; }

  /// Goes on to item `end`. The whole SIMD steps go to whole(their end), and the items on either side of
  /// them to ragged(run).
  template <class Whole, class Ragged>
  HWY_INLINE void cut_into_steps(std::size_t end, Whole whole, Ragged ragged) {
    const tiling steps(state_.count(), end - done(), std::countr_zero(step<Op, T>::size));
    if (steps.head != 0) ragged(item_run{done(), steps.head});
    if (steps.tiles != 0) whole(done() + (steps.tiles << steps.bits));
    if (done() != end) ragged(item_run{done(), end - done()});
  }

  /// The next aligned block, up to at most item `end`.
  [[nodiscard]] item_run next_block(std::size_t end, std::size_t bytes) const {
    if (done() == end) return {};
    return {done(), std::size_t{1} << block_level(state_.count(), std::min(end - done(), bytes / sizeof(T)))};
  }

  HWY_NOINLINE void reduce_alone(std::size_t end) {
    cut_into_steps(
        end, [&](std::size_t last) HWY_ATTR { reduce_blocks(last); },
        [&](item_run run) HWY_ATTR { reduce_ragged(run); });
  }

  HWY_NOINLINE void scan_alone(std::size_t end) {
    cut_into_steps(
        end, [&](std::size_t last) HWY_ATTR { scan_blocks(last); },
        [&](item_run run) HWY_ATTR { scan_ragged(run); });
  }

  HWY_NOINLINE void reduce_ragged(item_run run) {
    std::array<T, top::limit> buffer;
    top::push(state_, source_.read(run.first, run.count, buffer.data()), run.count);
  }

  HWY_NOINLINE void scan_ragged(item_run run) {
    std::array<T, top::limit> prefixes;
    top::push_and_scan(state_, source_.read(run.first, run.count, prefixes.data()), run.count,
                       prefixes.data());
    target_.write(run.first, run.count, prefixes.data());
  }

  HWY_INLINE void reduce_blocks(std::size_t end) {
    simd_tile<Op, T> tile(source_, target_);
    while (done() != end) {
      const item_run block = next_block(end, cpu_tuning::tile_bytes);
      state_.push(tile.reduce(block), std::countr_zero(block.count), op_);
    }
  }

  HWY_INLINE void scan_blocks(std::size_t end) {
    simd_tile<Op, T> tile(source_, target_);
    while (true) {
      const item_run next = next_block(end, cpu_tuning::lone_tile_bytes);
      tile.exchange(next);
      if (next.count == 0) break;
      state_.push(tile.descend(prefix_of(state_, op_)), std::countr_zero(next.count), op_);
    }
    if (target_.streams()) hwy::FlushStream();
  }

  /// An inclusive tile writes over the last item of the tile before it, which by then has published
  /// its total and so has read that item.
  HWY_NOINLINE void scan_tiles(int threads, tile_taker<T, Op>& tiles) {
    simd_tile<Op, T> tile(source_, target_, tiles.layout.taken_by_others(threads));
    tiles.take_all(
        [&](std::size_t first) HWY_ATTR {
          tile.exchange({first, tiles.layout.size()});
          return tile.total();
        },
        [&](frontier<T>& own) HWY_ATTR { tile.descend(prefix_of(own, op_)); });
    tile.exchange({});
    if (target_.streams()) hwy::FlushStream();
  }

  const cpu_call& call_;
  const frontier_job& job_;
  frontier<T>& state_;
  std::uint64_t start_;
  leaf_source<T> source_;
  prefix_target<T> target_;
  Op op_;
};

template <class Op, class T>
void run_engine(const cpu_call& call, const frontier_job& job) {
  simd_engine<Op, T> engine(call, job);
  job.what == emit::total ? engine.reduce() : engine.scan();
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

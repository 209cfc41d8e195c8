// The SIMD scan and reduce: cuts a job into aligned blocks, and shares the whole tiles among threads.
#if defined(UPSWEEP_ENGINE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_ENGINE_INL
#undef UPSWEEP_ENGINE_INL
#else
#define UPSWEEP_ENGINE_INL
#endif

#include <algorithm>
#include <bit>
#include <cstddef>

#include "cpu/io-inl.hpp"
#include "cpu/tile-inl.hpp"
#include "upsweep/compiled/cpu.hpp"
#include "upsweep/core/frontier.hpp"
#include "upsweep/cpu/board.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

template <class Op, class T>
class simd_engine {
 public:
  simd_engine(const cpu_job& job, emit what)
      : job_(job),
        state_(*static_cast<frontier<T>*>(job.frontier)),
        start_(state_.count()),
        layout_(start_, job.count, cpu_tuning::tile_bits<T>()),
        threads_(layout_.threads(job.threads, cpu_tuning::simd_tiles_per_thread)),
        source_(job.load),
        target_(job, what) {}

  void reduce() {
    if (threads_ > 1) {
      reduce_alone(layout_.head);
      reduce_tiles(job_.function, threads_, layout_, state_, op_, [&](std::size_t first) HWY_ATTR {
        simd_tile<Op, T> tile;
        return tile.total(source_, {first, layout_.size()});
      });
    }
    reduce_alone(job_.count);
    state_.prefix(op_);
  }

  void scan() {
    if (threads_ > 1) {
      cpu_board<T, Op> board(job_.function, start_, layout_, op_);
      scan_alone(layout_.head);
      board.run(threads_, state_, [&](frontier<T>& own) HWY_ATTR { scan_tiles(board, own); });
      board.catch_up(state_, layout_.tiles);
    }
    scan_alone(job_.count);
    if (target_.is_inclusive() && job_.count != 0) target_.write(job_.count, 1, state_.prefix(op_));
  }

 private:
  /// The next aligned block, from item `first` up to at most item `end`.
  [[nodiscard]] item_run block_at(std::size_t first, std::size_t end, std::size_t bytes) const {
    if (first == end) return {};
    return {first, std::size_t{1} << block_level(start_ + first, std::min(end - first, bytes / sizeof(T)))};
  }

  T prefix(frontier<T>& state) {
    const T* before = state.prefix(op_);
    return before != nullptr ? *before : identity_of<Op, T>;
  }

  HWY_NOINLINE void reduce_alone(std::size_t end) {
    simd_tile<Op, T> tile;
    while (state_.count() - start_ != end) {
      const item_run block = block_at(state_.count() - start_, end, cpu_tuning::tile_bytes);
      state_.push(tile.total(source_, block), std::countr_zero(block.count), op_);
    }
  }

  HWY_NOINLINE void scan_alone(std::size_t end) {
    simd_tile<Op, T> tile;
    item_run done;
    while (true) {
      const item_run next = block_at(state_.count() - start_, end, cpu_tuning::lone_tile_bytes);
      tile.exchange(target_, done, source_, next);
      if (next.count == 0) break;
      tile.climb(next.count);
      state_.push(tile.descend(prefix(state_)), std::countr_zero(next.count), op_);
      done = next;
    }
    if (target_.streams()) hwy::FlushStream();
  }

  /// An inclusive tile writes over the last item of the tile before it, which by then has published
  /// its total and so has read that item.
  HWY_NOINLINE void scan_tiles(cpu_board<T, Op>& board, frontier<T>& own) {
    simd_tile<Op, T> tile;
    item_run done;
    while (true) {
      const std::size_t index = board.claim();
      const item_run next = index < layout_.tiles ? item_run{layout_.first_of(index), layout_.size()} : item_run{};
      tile.exchange(target_, done, source_, next);
      if (next.count == 0) break;
      tile.climb(next.count);
      board.publish(index, tile.total());
      board.catch_up(own, index);
      tile.descend(prefix(own));
      done = next;
    }
    if (target_.streams()) hwy::FlushStream();
  }

  const cpu_job& job_;
  frontier<T>& state_;
  std::uint64_t start_;
  tiling layout_;
  int threads_;
  leaf_source<T> source_;
  prefix_target<T> target_;
  Op op_;
};

template <class Op, class T>
void run_engine(const cpu_job& job, emit what) {
  simd_engine<Op, T> engine(job, what);
  what == emit::total ? engine.reduce() : engine.scan();
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

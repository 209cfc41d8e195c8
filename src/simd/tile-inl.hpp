// Moves aligned blocks between memory and a tree.
#if defined(UPSWEEP_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_TILE_INL
#undef UPSWEEP_TILE_INL
#else
#define UPSWEEP_TILE_INL
#endif

#include <algorithm>
#include <cstddef>
#include <type_traits>

#include "simd/io-inl.hpp"
#include "simd/tree-inl.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

/// A run of items, counted from the job's first.
struct item_run {
  std::size_t first = 0;
  std::size_t count = 0;
};

/// One thread's workspace. A block is at least a SIMD step, and at most a tile.
template <class Op, class T>
class simd_tile {
  using tree = canonical_tree<Op, T>;

 public:
  /// Other threads are likely to take `others` items between two blocks of this one.
  simd_tile(const leaf_source<T>& source, const prefix_target<T>& target, std::size_t others = 0)
      : source_(source), target_(target), others_(others) {}

  /// The total of a block, keeping nothing.
  HWY_NOINLINE T reduce(item_run block) {
    if (const T* leaves = source_.array(); leaves != nullptr && source_.is_far()) {
      for (std::size_t at = 0; at < block.count; at += step_size) {
        prefetch_ahead(leaves + block.first + at, step_size * sizeof(T), tree_prefetch_distance(sizeof(T)));
        tree_.template up<false>(leaves + block.first + at, at, step_size);
      }
    } else {
      for (std::size_t at = 0; at < block.count; at += slice_) {
        const std::size_t count = std::min(slice_, block.count - at);
        source_.prefetch(block.first + at, count);
        tree_.template up<false>(source_.read(block.first + at, count, tree_.buffer()), at, count);
      }
    }
    tree_.template climb<false>(block.count);
    return tree_.total();
  }

  /// Writes the prefixes of the block in hand, after descend(), while it takes up `next`. Doing both
  /// at once keeps reads and writes in flight together. Either block may be empty.
  HWY_INLINE void exchange(item_run next) {
    if (held_.count == 0) {
      for (std::size_t at = 0; at < next.count; at += slice_) read_slice(next, at);
    } else {
      write_and_read(next);
    }
    held_ = next;
    if (next.count != 0) tree_.template climb<true>(next.count);
  }

  /// Of a whole tile.
  [[nodiscard]] T total() const { return tree_.total(); }

  /// Returns the block's total.
  T descend(T before) { return tree_.descend(before); }

 private:
  static constexpr std::size_t step_size = tree::step_size;

  HWY_NOINLINE void write_and_read(item_run next) {
    if (!target_.is_array()) {
      for (std::size_t at = 0; at < std::max(held_.count, next.count); at += slice_) {
        if (at < held_.count) write_by_buffer(at, std::min(slice_, held_.count - at));
        if (at < next.count) read_slice(next, at);
      }
      return;
    }
    // The first step may have a prefix to drop, and a stream needs a vector to start from.
    const std::size_t started =
        target_.streams() || (held_.first == 0 && target_.is_inclusive()) ? step_size : 0;
    if (started != 0) write_by_buffer(0, started);
    T* const rest = target_.place(held_.first + started);
    if (target_.streams()) {
      write_to(streaming_sink<T>(rest, hn::Load(tag<T>(), tree_.buffer() + step_size - lanes<T>)), started,
               next)
          .flush();
    } else {
      write_to(plain_sink<T>{rest}, started, next);
    }
  }

  /// The sink is passed by value, and so stays in registers: vector stores may alias any memory.
  template <class Sink>
  HWY_INLINE Sink write_to(Sink sink, std::size_t written, item_run next) {
    for (std::size_t at = 0; at < std::max(held_.count, next.count); at += slice_) {
      const std::size_t end = std::min(at + slice_, held_.count);
      if (std::is_same_v<Sink, plain_sink<T>> && source_.is_far()) {
        prefetch_ahead(target_.place(held_.first + written), (end - written) * sizeof(T),
                       tree_prefetch_distance(sizeof(T), held_.count - written, others_));
      }
      tree_.down(written, end - written, sink);
      written = end;
      if (at < next.count) read_slice(next, at);
    }
    return sink;
  }

  HWY_NOINLINE void write_by_buffer(std::size_t at, std::size_t count) {
    plain_sink<T> sink{tree_.buffer() + at};
    tree_.down(at, count, sink);
    target_.write(held_.first + at, count, tree_.buffer() + at);
  }

  HWY_NOINLINE void read_slice(item_run block, std::size_t at) {
    const std::size_t count = std::min(slice_, block.count - at);
    source_.prefetch(block.first + at, count, block.count - at, others_);
    tree_.template up<true>(source_.read(block.first + at, count, tree_.buffer() + at), at, count);
  }

  tree tree_;
  const leaf_source<T>& source_;
  const prefix_target<T>& target_;
  std::size_t others_;
  std::size_t slice_ =
      (source_.is_far() ? cpu_tuning::far_slice_bytes : cpu_tuning::near_slice_bytes) / sizeof(T);
  item_run held_;
};

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// The canonical tree over one aligned block, in tiers of SIMD steps with a scalar crown.
#if defined(UPSWEEP_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_TILE_INL
#undef UPSWEEP_TILE_INL
#else
#define UPSWEEP_TILE_INL
#endif

#include <algorithm>
#include <array>
#include <cstddef>

#include "cpu/crown.hpp"
#include "cpu/io-inl.hpp"
#include "cpu/step-inl.hpp"
#include "upsweep/cpu/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

/// A run of items, counted from the job's first.
struct item_run {
  std::size_t first = 0;
  std::size_t count = 0;
};

/// Holds one block between its sweeps, so the input is read and transformed once. The bottom tier
/// does nearly all the work. Its down-sweep frees the memory, slice by slice, that the next block's
/// up-sweep fills, and running the two together keeps reads and writes in flight at the same time.
template <class Op, class T>
class simd_tile {
  using steps = step<Op, T>;
  using top = crown<Op, T, sizeof(T) == 4 ? 5 : 3>;  // below the widest step

 public:
  static constexpr std::size_t capacity = cpu_tuning::tile_bytes / sizeof(T);

  /// The total of a block, keeping nothing.
  HWY_NOINLINE T total(const leaf_source<T>& source, item_run block) {
    if (block.count < steps::size) return top::total(source.read(block.first, block.count, leaves()), block.count);
    for (std::size_t at = 0; at < block.count; at += slice) {
      const std::size_t count = std::min(slice, block.count - at);
      source.prefetch(block.first + at + ahead, count);
      up<false>(source.read(block.first + at, count, leaves()), nullptr, totals() + at / steps::radix, count);
    }
    climb<false>(block.count);
    return total();
  }

  /// Writes the prefixes of `done`, after descend(), while it reads `next`. Either may be empty.
  HWY_NOINLINE void exchange(const prefix_target<T>& target, item_run done, const leaf_source<T>& source, item_run next) {
    if (done.count < steps::size || !target.is_array()) {
      interleave(done.count, source, next, [&](std::size_t at, std::size_t count) HWY_ATTR {
        if (count >= steps::size) down_in_place(at, count);
        target.write(done.first + at, count, leaves() + at);
      });
      return;
    }
    // The first step goes by way of the buffer, as it may have a prefix to drop and starts the stream.
    down_in_place(0, steps::size);
    target.write(done.first, steps::size, leaves());
    T* const rest = target.place(done.first + steps::size);
    const auto sweep_into = [&](auto& sink) HWY_ATTR {
      interleave(done.count, source, next, [&](std::size_t at, std::size_t count) HWY_ATTR {
        const std::size_t skip = at == 0 ? steps::size : 0;
        down(totals() + (at + skip) / steps::radix, leaves() + at + skip, count - skip, sink);
      });
    };
    if (target.streams()) {
      streaming_sink<T> sink(rest, hn::Load(tag<T>(), leaves() + steps::size - lanes<T>));
      sweep_into(sink);
      sink.flush();
    } else {
      plain_sink<T> sink{rest};
      sweep_into(sink);
    }
  }

  /// Takes the up-sweep of the block just read as far as the crown.
  template <bool Keep = true>
  void climb(std::size_t count) {
    T* tier = leaves();
    if (count >= steps::size) {
      tier = totals();
      for (count /= steps::radix; count >= steps::size; tier += count, count /= steps::radix) up<Keep>(tier, tier, tier + count, count);
    }
    crown_ = tier;
    crown_count_ = count;
  }

  /// After climb().
  [[nodiscard]] T total() const { return top::total(crown_, crown_count_); }

  /// Sweeps down as far as the bottom tier, and returns the total.
  T descend(T before) {
    const T sum = top::scan(before, crown_, crown_count_);
    if (crown_ == leaves()) return sum;
    std::size_t count = crown_count_;
    for (T* tier = crown_; tier != totals(); tier -= count) {
      count *= steps::radix;
      plain_sink<T> sink{tier - count};
      down(tier, tier - count, count, sink);
    }
    return sum;
  }

 private:
  static constexpr std::size_t slice = std::max(steps::size, cpu_tuning::slice_bytes / sizeof(T));
  static constexpr std::size_t ahead = cpu_tuning::prefetch_bytes / sizeof(T);

  T* leaves() { return nodes_.data(); }
  T* totals() { return nodes_.data() + capacity; }

  template <bool Keep>
  HWY_INLINE static void up(const T* from, T* lefts, T* totals, std::size_t count) {
    for (std::size_t i = 0; i < count; i += steps::size, totals += lanes<T>) {
      hn::Store(steps::template up<Keep>(from + i, Keep ? lefts + i : nullptr), tag<T>(), totals);
    }
  }

  template <class Sink>
  HWY_INLINE static void down(const T* prefixes, const T* lefts, std::size_t count, Sink& sink) {
    for (std::size_t i = 0; i < count; i += steps::size, prefixes += lanes<T>) steps::down(hn::Load(tag<T>(), prefixes), lefts + i, sink);
  }

  HWY_NOINLINE void down_in_place(std::size_t at, std::size_t count) {
    plain_sink<T> sink{leaves() + at};
    down(totals() + at / steps::radix, leaves() + at, count, sink);
  }

  template <class Write>
  HWY_INLINE void interleave(std::size_t done, const leaf_source<T>& source, item_run next, Write write) {
    for (std::size_t at = 0; at < std::max(done, next.count); at += slice) {
      if (at < done) write(at, std::min(slice, done - at));
      if (at < next.count) read_slice(source, next, at);
    }
  }

  HWY_NOINLINE void read_slice(const leaf_source<T>& source, item_run block, std::size_t at) {
    const std::size_t count = std::min(slice, block.count - at);
    source.prefetch(block.first + at + ahead, count);
    const T* from = source.read(block.first + at, count, leaves() + at);
    if (count >= steps::size) {
      up<true>(from, leaves() + at, totals() + at / steps::radix, count);
    } else if (from != leaves()) {
      std::copy_n(from, count, leaves());
    }
  }

  alignas(64) std::array<T, capacity + capacity / (steps::radix - 1)> nodes_;  // the tiers, one after another
  T* crown_;
  std::size_t crown_count_;
};

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

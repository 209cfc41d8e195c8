// Lets the user's compiler vectorise the user's operator.
//
// The library transposes a tile of chunks, so that the items at one place in every chunk lie side by side. A
// loop over the chunks then sweeps each on its own, with contiguous loads and no dependence between its
// turns.
#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>

#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/cpu/iterators.hpp"
#include "upsweep/detail/cpu/sweep.hpp"

namespace upsweep::detail {

/// Numbers and small structs, which may be moved as words.
template <class T, class Reader>
concept transposable =
    std::is_trivially_copyable_v<T> && std::semiregular<T> && (alignof(T) == 4 || alignof(T) == 8) &&
    sizeof(T) <= 16 && std::same_as<std::remove_cvref_t<decltype(std::declval<Reader&>().next())>, T>;

template <class T, class Op>
class transposed_tile {
  /// The members of a struct are transposed apart, as vectors want them.
  using word = std::conditional_t<arithmetic<T>, T, std::conditional_t<alignof(T) == 4, float, double>>;
  static constexpr std::ptrdiff_t words = sizeof(T) / sizeof(word);  // NOLINT(bugprone-sizeof-expression)
  static constexpr int chunk_bits = 4;
  static constexpr int count_bits = 5;
  static constexpr std::ptrdiff_t chunk_words = words << chunk_bits;
  static constexpr std::ptrdiff_t chunks = 1 << count_bits;

 public:
  static constexpr int bits = chunk_bits + count_bits;
  static constexpr std::size_t size = std::size_t{1} << bits;

  /// `count` is that of the whole call's items.
  transposed_tile(Op& op, std::size_t count)
      : op_(op), is_far_(count * sizeof(T) >= cpu_tuning::far_bytes / 8) {}

  /// Reads the tile that starts at an item.
  template <class Load>
  void read(const Load& load, std::size_t first) {
    auto in = load.read(first, size);
    const void* items = in.template array<T>();
    if (items == nullptr) {
      for (cursor<1> to{results_}; to.at != std::end(results_);) to.put(in.next());
      items = results_;
    }
    transpose_(items, chunks, chunk_words, columns_, later(items));
  }

  T total() { return vectorised<false, false>(nullptr); }

  /// Writes the prefixes, and advances the frontier over the tile. It must have a prefix to start from.
  template <bool Exclusive, class O>
  void scan(frontier<T>& state, O out) {
    state.push(vectorised<true, Exclusive>(state.prefix(op_)), bits, op_);
    if constexpr (std::same_as<O, T*>) {
      transpose_(results_, chunk_words, chunks, out, later(out));
      if constexpr (!Exclusive) out[size - 1] = *state.prefix(op_);
    } else {
      transpose_(results_, chunk_words, chunks, columns_, nullptr);
      if constexpr (!Exclusive) cursor<1>{std::end(columns_) - words}.put(*state.prefix(op_));
      for (cursor<1> from{columns_}; from.at != std::end(columns_); ++out) detail::assign(out, from.next());
    }
  }

 private:
  template <std::ptrdiff_t Stride>
  struct cursor {
    UPSWEEP_INLINE T next() {
      T item;
      for_each_word([&](std::size_t offset) {
        __builtin_memcpy(reinterpret_cast<char*>(&item) + offset, at, sizeof(word));
      });
      return item;
    }
    UPSWEEP_INLINE void put(const T& item) {
      for_each_word([&](std::size_t offset) {
        __builtin_memcpy(at, reinterpret_cast<const char*>(&item) + offset, sizeof(word));
      });
    }

    template <class Move>
    UPSWEEP_INLINE void for_each_word(Move move) {
      [&]<std::size_t... K>(std::index_sequence<K...>) {
        ((move(K * sizeof(word)), at += Stride), ...);
      }(std::make_index_sequence<words>());
    }

    word* at;
  };

  [[nodiscard]] const void* later(const void* items) const {
    return is_far_ ? static_cast<const char*>(items) + cpu_tuning::tree_prefetch_bytes : nullptr;
  }

  /// Returns the total. An inclusive scan's last prefix is left to the caller.
  template <bool Scans, bool Exclusive>
  UPSWEEP_INLINE T sweep([[maybe_unused]] const T* start) {
    // A word of each chunk's total is beside that of the next chunk's, and so is one of the prefix before it.
    constexpr std::ptrdiff_t pitch = chunks + 1;
    word of_chunks[words * pitch];
    struct across_chunks {
      UPSWEEP_INLINE T next() { return cursor<pitch>{at++}.next(); }
      UPSWEEP_INLINE void put(const T& prefix) { cursor<pitch>{at++}.put(prefix); }

      word* at;
    } totals{of_chunks}, befores{of_chunks};

    for (std::ptrdiff_t chunk = 0; chunk < chunks; ++chunk) {
      cursor<chunks> in{columns_ + chunk};
      cursor<pitch>{of_chunks + chunk}.put(block_total<chunk_bits, T>(in, op_));
    }
    if constexpr (Scans) {
      T before = *start;
      const T total = block_scan<count_bits, true>(before, totals, befores, op_);
      befores.put(before);
      for (std::ptrdiff_t chunk = 0; chunk < chunks; ++chunk) {
        cursor<chunks> in{columns_ + chunk};
        cursor<chunks> out{results_ + chunk};
        T prefix = cursor<pitch>{of_chunks + chunk}.next();
        block_scan<chunk_bits, Exclusive>(prefix, in, out, op_);
        if constexpr (!Exclusive) out.put(cursor<pitch>{of_chunks + chunk + 1}.next());
      }
      return total;
    } else {
      return block_total<count_bits, T>(totals, op_);
    }
  }

#if defined(__x86_64__) && !defined(__NVCC__) && !defined(__AVX2__)
  /// AVX2 alone has no fused multiply-add, so the operator keeps its bits.
  template <bool Scans, bool Exclusive>
  [[gnu::target("avx2"), gnu::flatten]] T sweep_with_avx2(const T* start) {
    return sweep<Scans, Exclusive>(start);
  }
#endif

  template <bool Scans, bool Exclusive>
  [[gnu::flatten]] T sweep_as_compiled(const T* start) {
    return sweep<Scans, Exclusive>(start);
  }

  template <bool Scans, bool Exclusive>
  T vectorised(const T* start) {
#if defined(__x86_64__) && !defined(__NVCC__) && !defined(__AVX2__)
    if (__builtin_cpu_supports("avx2")) return sweep_with_avx2<Scans, Exclusive>(start);
#endif
    return sweep_as_compiled<Scans, Exclusive>(start);
  }

  alignas(64) word columns_[chunk_words * chunks];
  alignas(64) word results_[chunk_words * chunks];
  Op& op_;
  bool is_far_;
  transposer_of_tiles transpose_ = find_tile_transposer(sizeof(word));
};

}  // namespace upsweep::detail

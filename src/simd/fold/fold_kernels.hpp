// The CPU's kernels for reductions of lines. They read items where they lie and in their own type, so a
// vector holds 32 bytes where the engine for lines would hold four of their 64-bit sums.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "upsweep/detail/core/builtins.hpp"

namespace upsweep::detail {

inline constexpr std::ptrdiff_t fold_vector_bytes = 32;

/// The steps of a line that a kernel for columns takes in registers.
inline constexpr std::ptrdiff_t fold_block_steps = 8;

enum class fold_kind : std::uint8_t {
  real_sum,
  real_sum_of_numbers,  // only its kernels differ, which take a NaN for 0
  real_product,
  // The others are exact.
  integer_sum,
  extremum,
  indexed_extremum,  // its second result is a position
  range,             // the least item, and second the greatest
  byte_bits          // and, or or xor
};

/// Gives the numbers of one size signed keys, of which the greatest wins. So one kernel finds the least and
/// the greatest of integers and floats alike. See sort_keys in gpu/axis/axis_operators.cuh.
struct fold_keys {
  template <class Key>
  [[nodiscard]] UPSWEEP_INLINE Key key(Key item) const {
    return static_cast<Key>(static_cast<std::uint64_t>(unfold(item) ^ static_cast<Key>(flip)) - nans);
  }

  template <class Key>
  [[nodiscard]] UPSWEEP_INLINE Key item(Key key) const {
    return unfold(static_cast<Key>((static_cast<std::uint64_t>(key) + nans) ^ flip));
  }

  template <class Key>
  [[nodiscard]] UPSWEEP_INLINE Key unfold(Key bits) const {
    return static_cast<Key>(bits ^ (bits < 0 ? static_cast<Key>(magnitude) : Key{0}));
  }

  [[nodiscard]] fold_keys reversed() const {
    fold_keys other = *this;
    other.flip = ~flip;
    return other;
  }

  std::uint64_t flip = 0;
  std::uint64_t magnitude = 0;  // the bits to reverse in a negative float
  std::uint64_t nans = 0;       // of each sign
  std::int64_t top = 0;         // no item outranks this key, and NaNs tie at it
  std::uint8_t most = 0xFF;     // of a byte; PyTorch lets any but 0 stand for true
  bool cancels = false;         // for byte_bits: xor, and not or
};

/// Some steps of some slabs, each with so many columns side by side. The pitches are in bytes.
struct fold_box {
  const std::byte* data;
  std::ptrdiff_t slabs;
  std::ptrdiff_t steps;
  std::ptrdiff_t columns;
  std::ptrdiff_t slab_pitch;
  std::ptrdiff_t step_pitch;
  const std::byte* end;  // of the array; a vector reads on past its columns, but not past this
};

struct fold_prefetch {
  std::ptrdiff_t distance;
  bool is_in_order;  // the steps lie end to end, and memory serves them faster so than a column at a time
};

struct fold_pass {
  fold_box box;
  fold_keys keys;
  fold_prefetch ahead;

  // Dense arrays of (slabs, columns), with room for a vector more. A total of an extremum is its key.
  void* totals;
  void* seconds;

  /// The prefix before each real line; or with a stride of 0, a vector of the one before all.
  const void* starts;
  std::ptrdiff_t start_stride;

  /// Two aligned vectors for each vector of columns, and each bit of the number of blocks.
  void* frontier;
};

struct fold_kernel {
  void (*run)(const fold_pass& pass);
  dtype total;
  dtype second;
  std::int64_t most_steps;  // with more, a total or a position would overflow
};

struct fold_kernels {
  fold_kernel columns;
  fold_kernel rows;  // for one column of contiguous items
  std::ptrdiff_t lanes;

  /// Replaces keys with their items.
  void (*decode)(fold_keys keys, void* totals, std::ptrdiff_t count);
};

/// For the best instruction set. Null if that has no vectors.
const fold_kernels* find_fold_kernels(fold_kind kind, dtype item);

}  // namespace upsweep::detail

// Holding any trivially copyable type in registers, and moving it between lanes.
#pragma once

#include "upsweep/detail/core/standard.hpp"

namespace upsweep::detail {

inline constexpr unsigned warp_bits = 5;
inline constexpr unsigned warp_size = 1U << warp_bits;
inline constexpr unsigned all_lanes = ~0U;

UPSWEEP_DEVICE unsigned lane_index() { return threadIdx.x % warp_size; }

/// A bit for each lane below this one.
UPSWEEP_DEVICE unsigned lanes_before() { return (1U << lane_index()) - 1; }

UPSWEEP_DEVICE unsigned lanes_where(bool condition) { return __ballot_sync(all_lanes, condition ? 1 : 0); }

/// A block barrier too.
UPSWEEP_DEVICE bool any_in_block(bool condition) { return __syncthreads_or(condition ? 1 : 0) != 0; }

/// Tells the compiler that a value is the same across the warp. Without that it keeps a second,
/// slower copy of every shuffle behind a branch on the value.
UPSWEEP_DEVICE unsigned uniform(unsigned value) { return __shfl_sync(all_lanes, value, 0); }

UPSWEEP_DEVICE unsigned warp_index() { return uniform(threadIdx.x / warp_size); }

/// `condition ? a : b` on lvalues chooses between addresses, which sends both to local memory.
template <class T>
UPSWEEP_DEVICE T select(bool condition, const T& a, T b) {
  if (condition) b = a;
  return b;
}

/// N values that start unconstructed, so that T needs no default constructor.
template <class T, unsigned N>
union items {
  UPSWEEP_HOST_DEVICE items() {}
  UPSWEEP_HOST_DEVICE T& operator[](unsigned i) { return values[i]; }
  UPSWEEP_HOST_DEVICE const T& operator[](unsigned i) const { return values[i]; }

  T values[N];
};

/// A placeholder for a lane that has no item. It may be shuffled, but never reaches an operator.
template <class T>
UPSWEEP_HOST_DEVICE T junk() {
  items<T, 1> value;
  memset(static_cast<void*>(&value), 0, sizeof(T));
  return value[0];
}

/// std::optional, for kernels.
template <class T>
struct maybe {
  T value = junk<T>();
  bool present = false;
};

/// Larger types live in local memory anyway, and unrolling loops over them only slows the compiler.
template <class T>
inline constexpr bool fits_registers = sizeof(T) <= 32;

template <class T>
inline constexpr unsigned unrolled = fits_registers<T> ? 32 : 1;

/// The bytes of a T as 32-bit words.
template <class T>
struct words {
  static constexpr unsigned count = (sizeof(T) + 3) / 4;

  words() = default;
  UPSWEEP_DEVICE explicit words(const T& value) {
    word[count - 1] = 0;
    memcpy(word, &value, sizeof(T));
  }

  [[nodiscard]] UPSWEEP_DEVICE T value() const {
    items<T, 1> result;
    memcpy(static_cast<void*>(&result), word, sizeof(T));
    return result[0];
  }

  unsigned word[count];
};

template <class T, class Shuffle>
UPSWEEP_DEVICE T shuffle_words(const T& value, Shuffle shuffle_one) {
  words<T> split(value);
#pragma unroll unrolled < T>
  for (unsigned& word : split.word) word = shuffle_one(word);
  return split.value();
}

template <class T>
UPSWEEP_DEVICE T shuffle(const T& value, unsigned lane) {
  return shuffle_words(value,
                       [=](unsigned word) { return __shfl_sync(all_lanes, word, static_cast<int>(lane)); });
}

template <class T>
UPSWEEP_DEVICE T shuffle_xor(const T& value, unsigned mask) {
  return shuffle_words(
      value, [=](unsigned word) { return __shfl_xor_sync(all_lanes, word, static_cast<int>(mask)); });
}

template <class T>
UPSWEEP_DEVICE T shuffle_down(const T& value, unsigned distance) {
  return shuffle_words(value, [=](unsigned word) { return __shfl_down_sync(all_lanes, word, distance); });
}

}  // namespace upsweep::detail

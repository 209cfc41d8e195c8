// Types and operators that show up what a sum would hide.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ostream>
#include <random>
#include <vector>

#include "upsweep/detail/core/config.hpp"

namespace test {

/// h -> a * h + b. Composition does not commute. It has no default constructor.
template <class T>
struct affine {
  UPSWEEP_HOST_DEVICE affine(T slope, T offset) : a(slope), b(offset) {}
  bool operator==(const affine&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const affine& f) {
    return out << +f.a << " * h + " << +f.b;
  }

  T a;
  T b;
};

struct compose {
  template <class T>
  UPSWEEP_HOST_DEVICE affine<T> operator()(const affine<T>& earlier, const affine<T>& later) const {
    return {static_cast<T>(later.a * earlier.a), static_cast<T>(later.a * earlier.b + later.b)};
  }
};

/// Odd slopes, so that no prefix forgets its start.
template <class T = std::uint32_t>
std::vector<affine<T>> random_maps(std::size_t count) {
  std::mt19937_64 random(7);
  std::vector<affine<T>> maps;
  maps.reserve(count);
  while (maps.size() < count) maps.emplace_back(static_cast<T>(random() | 1U), static_cast<T>(random()));
  return maps;
}

/// Far from associative: the result is a fingerprint of the whole tree.
struct fingerprint {
  UPSWEEP_HOST_DEVICE std::uint32_t operator()(std::uint32_t earlier, std::uint32_t later) const {
    const std::uint32_t mixed = earlier * 0x9E3779B1U + later;
    return (mixed ^ mixed >> 15) * 0x85EBCA6BU;
  }
};

struct same_decade {
  UPSWEEP_HOST_DEVICE bool operator()(int earlier, int later) const { return earlier / 10 == later / 10; }
};

/// The items [first, last) of the input.
struct interval {
  bool operator==(const interval&) const = default;

  std::int32_t first;
  std::int32_t last;
};

inline std::vector<interval> unit_intervals(std::size_t count) {
  std::vector<interval> intervals(count);
  for (std::int32_t i = 0; interval& unit : intervals) unit = {i, i + 1}, ++i;
  return intervals;
}

/// Sets flags[0] when it is called, and flags[1] if its operands are not real neighbours in order.
struct join_neighbours {
  UPSWEEP_HOST_DEVICE interval operator()(interval earlier, interval later) const {
    raise(0);
    if (earlier.last != later.first || earlier.first >= earlier.last || later.first >= later.last) raise(1);
    return {earlier.first, later.last};
  }

  UPSWEEP_HOST_DEVICE void raise(int flag) const {
#ifdef __CUDA_ARCH__
    flags[flag] = 1;
#else
    __atomic_store_n(&flags[flag], 1, __ATOMIC_RELAXED);
#endif
  }

  int* flags;
};

/// Any number of bytes, with an operator that is associative and does not commute.
template <std::size_t Size>
struct bytes {
  bool operator==(const bytes&) const = default;

  std::uint8_t byte[Size];  // NOLINT(modernize-avoid-c-arrays): std::array is not for kernels
};

struct add_and_keep_last {
  template <std::size_t Size>
  UPSWEEP_HOST_DEVICE bytes<Size> operator()(const bytes<Size>& earlier, bytes<Size> later) const {
    for (std::size_t i = 1; i < Size; ++i)
      later.byte[i] = static_cast<std::uint8_t>(earlier.byte[i] + later.byte[i]);
    return later;
  }
};

}  // namespace test

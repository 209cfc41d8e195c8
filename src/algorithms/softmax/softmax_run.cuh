// A run of softmax in one thread's registers.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "algorithms/softmax/softmax_nodes.hpp"
#include "algorithms/softmax/softmax_tile.cuh"
#include "gpu/fold_tree.cuh"
#include "gpu/stored_pairs.cuh"

namespace upsweep::detail {

/// Where a run lies in shared memory. Runs often start a multiple of 128 bytes apart, so lanes that read them
/// in order would all ask one bank. Register i therefore holds item i ^ swizzle. That only swaps the operands
/// of some of the tree's sums, which changes no bit.
template <class Element>
struct run_place {
  Element* first;
  unsigned stride;
  unsigned count;
  unsigned swizzle;
  bool is_vectors;       // it is whole, aligned vectors
  bool is_full = false;  // no lane of the warp has a part of a run
};

/// Up to N items, and -inf for those that the line lacks.
template <class Element, unsigned N = softmax_run>
class held_run {
 public:
  using T = softmax_value_t<Element>;

  UPSWEEP_DEVICE void read(const run_place<Element>& place) {
    if (N % vector == 0 && place.is_vectors) {
      for_each_vector(place, [&](unsigned first, const uint4* at, bool is_real) {
        uint4 bits = masked_vector();
        if (is_real) bits = *at;
        const auto stored = bits_as<vector_pairs>(bits);
#pragma unroll
        for (unsigned i = 0; i < vector; i += 2) {
          const twin<T> pair = widen_pair<Element>(stored.at[i / 2]);
          values_[first + i] = pair.first;
          values_[first + i + 1] = pair.second;
        }
      });
    } else {
      for_each_item(place, [&](unsigned i, const Element* at, bool is_real) {
        values_[i] = -float_format<T>::infinity;
        if (is_real) values_[i] = convert<T>(*at);
      });
    }
  }

  /// The same from global memory, with `pitch` bytes between the items. All the loads are in flight at once.
  UPSWEEP_DEVICE void load(const Element* first, unsigned pitch, unsigned count) {
    using word = std::conditional_t<half_number<Element>, std::uint16_t, Element>;
    const auto* const bytes = reinterpret_cast<const std::byte*>(first);
    const word masked = bits_as<twin<word>>(bits_as<vector_pairs>(masked_vector()).at[0]).first;
    word stored[N];
#pragma unroll
    for (unsigned i = 0; i < N; ++i)
      stored[i] = i < count ? *reinterpret_cast<const word*>(bytes + std::uint64_t{i} * pitch) : masked;
#pragma unroll
    for (unsigned i = 0; i < N; ++i) values_[i] = convert<T>(bits_as<Element>(stored[i]));
  }

  UPSWEEP_DEVICE void write(const run_place<Element>& place) const {
    if (N % vector == 0 && place.is_vectors) {
      for_each_vector(place, [&](unsigned first, uint4* at, bool is_real) {
        vector_pairs stored;
#pragma unroll
        for (unsigned i = 0; i < vector; i += 2)
          stored.at[i / 2] = narrow_pair<Element>(values_[first + i], values_[first + i + 1]);
        if (is_real) *at = bits_as<uint4>(stored);
      });
    } else {
      for_each_item(place, [&](unsigned i, Element* at, bool is_real) {
        const Element stored = bits_as<twin<Element>>(narrow_pair<Element>(values_[i], T{0})).first;
        if (is_real) *at = stored;
      });
    }
  }

  [[nodiscard]] UPSWEEP_DEVICE softmax_node<T> summarize() const {
    using order = std::make_signed_t<unsigned_like_t<T>>;
    constexpr T underflow = elementary_constants<T>::underflow;
    const T peak = this->peak();
    const T minus_peak = rounded::sub(T{0}, peak);  // even the gap between two zeros is then +0
    int ties = N;
    // As signed integers, gaps ascend from the least negative to -inf, and then come +0 and NaN. So the clamp
    // that exp needs anyway also gives a peak the term 0, and the sign counts it.
    const T others = sum([&](unsigned i) {
      const auto gap = bits_as<order>(values_[i] + minus_peak);
      ties += static_cast<int>(gap >> (8 * sizeof(T) - 1));
      return exp_in_range(bits_as<T>(min(gap, bits_as<order>(underflow))));
    });
    return {peak, others + static_cast<T>(ties - 1)};
  }

  /// The same, and replaces each item by its power.
  UPSWEEP_DEVICE softmax_node<T> summarize_to_powers() {
    const T peak = this->peak();
    T ties = 0;
    const T others = sum([&](unsigned i) {
      const T is_peak = values_[i] == peak ? 1 : 0;
      values_[i] = exp_of_gap(values_[i] - peak);
      ties += is_peak;
      return values_[i] - is_peak;
    });
    return {peak, others + (ties - 1)};
  }

  /// The same without the sum. Returns the peak.
  UPSWEEP_DEVICE T items_to_powers() {
    const T peak = this->peak();
#pragma unroll
    for (T& value : values_) value = exp_of_gap(value - peak);
    return peak;
  }

  UPSWEEP_DEVICE void powers_to_probabilities(T scale) {
#pragma unroll
    for (T& value : values_) value *= scale;
  }

  UPSWEEP_DEVICE void items_to_logarithms(const softmax_line<T>& line) {
    const T log_scale = line.log_scale();
#pragma unroll
    for (T& value : values_) value = (value - line.shift()) - log_scale;
  }

 private:
  static constexpr unsigned vector = vector_items<Element>;

  struct vector_pairs {
    stored_pair<Element> at[vector / 2];
  };

  [[nodiscard]] UPSWEEP_DEVICE T peak() const {
    return fold_tree<N>([&](unsigned i) { return values_[i]; },
                        [](T a, T b) { return greater_or_nan(a, b); });
  }

  template <class Term>
  UPSWEEP_DEVICE static T sum(Term term) {
    return fold_tree<N>(term, [](T a, T b) { return a + b; });
  }

  UPSWEEP_DEVICE static uint4 masked_vector() {
    if constexpr (std::is_same_v<Element, double>) return {0, 0xFFF00000, 0, 0xFFF00000};
    constexpr unsigned word = std::is_same_v<Element, float>     ? 0xFF800000
                              : std::is_same_v<Element, float16> ? 0xFC00FC00
                                                                 : 0xFF80FF80;
    return {word, word, word, word};
  }

  /// Instructions set the pace only for halves, so only they get a second copy of a loop, without its bounds.
  template <class Loop>
  UPSWEEP_DEVICE static void with_bounds(const run_place<Element>& place, Loop loop) {
    if constexpr (half_number<Element> && N == softmax_run) {
      if (place.is_full) return loop(true);
    }
    loop(false);
  }

  /// Calls visit(register, address, whether the line has that item).
  template <class Visit>
  UPSWEEP_DEVICE static void for_each_item(const run_place<Element>& place, Visit visit) {
    constexpr unsigned low_bits = 3;  // an address is one sum of two products that other items share
    const unsigned swizzle = place.swizzle % (N & -N);
    const unsigned stride = place.stride * sizeof(Element);
    const unsigned first = ptx::shared_address(place.first);
    const unsigned end = first + place.count * stride;
    with_bounds(place, [&](bool is_full) {
#pragma unroll
      for (unsigned i = 0; i < N; ++i) {
        const unsigned address = ptx::opaque(first + ((i ^ swizzle) & ~low_bits) * stride) +
                                 ptx::opaque(((i % 4) ^ (swizzle & low_bits)) * stride);
        visit(i, ptx::shared_pointer<Element>(address), is_full || address < end);
      }
    });
  }

  /// The same for vectors, of which eight fill the banks.
  template <class Visit>
  UPSWEEP_DEVICE static void for_each_vector(const run_place<Element>& place, Visit visit) {
    constexpr unsigned vectors = N / vector;
    if constexpr (N % vector == 0) {
      constexpr unsigned choices = vectors & -vectors;
      const unsigned swizzle = threadIdx.x / (choices < 8 ? 8 / choices : 1) % choices;
      with_bounds(place, [&](bool is_full) {
#pragma unroll
        for (unsigned k = 0; k < vectors; ++k)
          visit(k * vector, reinterpret_cast<uint4*>(place.first) + (k ^ swizzle),
                is_full || (k ^ swizzle) * vector < place.count);
      });
    }
  }

  T values_[N];
};

}  // namespace upsweep::detail

// Moves quads between registers and arrays of any strides and any of the three types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "algorithms/selective/selective_math.hpp"
#include "algorithms/selective/selective_plan.hpp"
#include "gpu/store_whole.cuh"
#include "upsweep/detail/cuda/ptx.cuh"

namespace upsweep::detail {

template <class F>
UPSWEEP_DEVICE quad make_quad(F of_step) {
  return {{of_step(0), of_step(1), of_step(2), of_step(3)}};
}

/// A NaN is the greatest of all.
UPSWEEP_DEVICE float greatest_magnitude(const quad& values) {
  const auto of_pair = [&](int j) { return greater_or_nan(fabsf(values[j]), fabsf(values[j + 1])); };
  return greater_or_nan(of_pair(0), of_pair(2));
}

// NOLINTNEXTLINE(performance-enum-size): a kernel compares an int in fewer instructions
enum class quad_format : int { none, floats, bfloats, halves, mixed };

/// How the items of an array lie along time.
struct quad_access {
  quad_access() = default;
  explicit quad_access(const float_array& array)
      : format(!array                             ? quad_format::none
               : array.type == dtype_of<float>    ? quad_format::floats
               : array.type == dtype_of<bfloat16> ? quad_format::bfloats
                                                  : quad_format::halves),
        item_bytes(array ? static_cast<int>(size_of(array.type)) : 0),
        step_bytes(array.step * item_bytes) {}

  UPSWEEP_DEVICE explicit operator bool() const { return item_bytes != 0; }

  quad_format format;
  int item_bytes;
  std::int64_t step_bytes;
};

/// What all the arrays of items have in common. A kernel asks once for all of them, which takes a third of
/// the instructions of asking for each.
struct common_access {
  void add(const float_array& array) {
    if (!array) return;
    const quad_access own(array);
    format = format == quad_format::none || format == own.format ? own.format : quad_format::mixed;
    has_vectors = has_vectors && format != quad_format::mixed && array.step == 1 &&
                  (array.batch | array.unit | array.channel) % quad::steps == 0 &&
                  reinterpret_cast<std::uintptr_t>(array.data) % (quad::steps * size_of(array.type)) == 0;
  }

  quad_format format = quad_format::none;
  bool has_vectors = true;  // the quads from step 0 on are aligned vectors
};

/// A thread's quads in one array, and the last that it fetched. Nothing is done to that one before it is
/// needed, as that would wait for it. Time is counted in quads.
class quad_stream {
 public:
  UPSWEEP_DEVICE quad_stream(const quad_access& access, void* data, std::int64_t offset)
      : access_(access), origin_(static_cast<std::byte*>(data) + offset * access.item_bytes) {}

  UPSWEEP_DEVICE explicit operator bool() const { return static_cast<bool>(access_); }

  template <class Vector>
  UPSWEEP_DEVICE void fetch_vector(unsigned time) {
    words_ = {};
    if (!access_) return;
    const Vector found = *vector_at<Vector>(time);
    if constexpr (sizeof(Vector) == sizeof(quad)) {
      words_ = found;
    } else {
      words_.x = found.x, words_.y = found.y;
    }
  }

  /// Items from `count` on are zeros. Halves go where a shift and a sum will make a vector's pairs of them.
  UPSWEEP_DEVICE void fetch_items(unsigned time, int count) {
    words_ = {};
    if (access_.item_bytes == 2) gather<std::uint16_t>(time, count, words_.z, words_.y);
    if (access_.item_bytes == 4) gather<unsigned>(time, count, words_.y, words_.z);
  }

  /// `format` is the array's own, or `mixed` if the caller does not know it.
  UPSWEEP_DEVICE void widen(quad_format format) {
    if (format == quad_format::mixed) format = access_.format;
    const unsigned pairs[] = {words_.x + (words_.z << 16), words_.y + (words_.w << 16)};
    items = make_quad([&](int j) {
      const auto half = static_cast<std::uint16_t>(pairs[j / 2] >> j % 2 * 16);
      return format == quad_format::floats    ? bits_as<quad>(words_)[j]
             : format == quad_format::bfloats ? bfloat16_format::widen(half)
                                              : binary16_format::widen(half);
    });
  }

  UPSWEEP_DEVICE void store_vector(unsigned time, const quad& values) const {
    with_words(values, [&](const auto& words) {
      store_whole(vector_at<std::remove_cvref_t<decltype(words)>>(time), words);
    });
  }

  UPSWEEP_DEVICE void store_items(unsigned time, int count, const quad& values) const {
    with_words(values, [&](const auto& words) { scatter(time, count, words); });
  }

  quad items;  // once widened

 private:
  template <class Vector>
  [[nodiscard]] UPSWEEP_DEVICE Vector* vector_at(unsigned time) const {
    return reinterpret_cast<Vector*>(origin_) + time;
  }

  template <class Item, class Visit>
  UPSWEEP_DEVICE void for_each_item(unsigned time, int count, Visit visit) const {
    std::byte* place = origin_ + time * quad::steps * access_.step_bytes;
#pragma unroll
    for (int j = 0; j < quad::steps; ++j, place += access_.step_bytes) {
      if (j < count) visit(j, *reinterpret_cast<Item*>(place));
    }
  }

  template <class Item>
  UPSWEEP_DEVICE void gather(unsigned time, int count, unsigned& second, unsigned& third) {
    unsigned* const words[] = {&words_.x, &second, &third, &words_.w};
    for_each_item<Item>(time, count, [&](int j, const Item& item) { *words[j] = item; });
  }

  /// Calls f with the values as a vector in the array's format.
  UPSWEEP_DEVICE void with_words(const quad& values, auto f) const {
    const auto pairs = [&]<class Format>(Format /*format*/) {
      const auto pair = [&](int j) {
        return Format::narrow(values[j]) | static_cast<unsigned>(Format::narrow(values[j + 1])) << 16;
      };
      return uint2{pair(0), pair(2)};
    };
    if (access_.item_bytes == 2)
      f(access_.format == quad_format::bfloats ? pairs(bfloat16_format{}) : pairs(binary16_format{}));
    if (access_.item_bytes == 4) f(bits_as<uint4>(values));
  }

  template <class Vector>
  UPSWEEP_DEVICE void scatter(unsigned time, int count, const Vector& words) const {
    using item = std::conditional_t<sizeof(Vector) == sizeof(quad), unsigned, std::uint16_t>;
    const auto given = bits_as<detail::items<item, quad::steps>>(words);
    for_each_item<item>(time, count, [&](int j, item& place) { place = given[j]; });
  }

  const quad_access& access_;
  std::byte* origin_;
  uint4 words_;
};

UPSWEEP_DEVICE bool is_whole_run(const float* first, const float_array& array, int count) {
  return array.state == 1 && count >= run_states &&
         reinterpret_cast<std::uintptr_t>(first) % sizeof(quad) == 0;
}

/// A run of states of one channel, which are always floats. Those from `count` on are zeros.
UPSWEEP_DEVICE quad load_states(const float_array& array, std::int64_t offset, int count) {
  const float* const first = static_cast<const float*>(array.data) + offset;
  if (is_whole_run(first, array, count)) return bits_as<quad>(*reinterpret_cast<const float4*>(first));
  return make_quad([&](int s) { return s < count ? first[s * array.state] : 0; });
}

UPSWEEP_DEVICE void store_states(const float_array& array, std::int64_t offset, int count,
                                 const quad& values) {
  float* const first = static_cast<float*>(array.data) + offset;
  const quad states = make_quad([&](int s) { return settled(values[s]); });
  if (is_whole_run(first, array, count))
    return void(*reinterpret_cast<float4*>(first) = bits_as<float4>(states));
#pragma unroll
  for (int s = 0; s < run_states; ++s) {
    if (s < count) first[s * array.state] = states[s];
  }
}

/// A place in shared memory, counted on in quads. The compiler cannot see where it came from, so it keeps
/// it in a register rather than work it out again in a loop. It is an offset, because an opaque address
/// sends the optimiser of nvcc 13.0 into an endless loop.
class shared_quads {
 public:
  shared_quads() = default;
  UPSWEEP_DEVICE explicit shared_quads(int place)
      : offset_(ptx::opaque(static_cast<unsigned>(place) * unsigned{sizeof(quad)})) {}

  UPSWEEP_DEVICE quad& operator[](int index) const {
    return reinterpret_cast<quad*>(ptx::dynamic_shared + offset_)[index];
  }
  UPSWEEP_DEVICE shared_quads operator+(int count) const {
    shared_quads moved = *this;
    moved.offset_ += static_cast<unsigned>(count) * unsigned{sizeof(quad)};
    return moved;
  }

  [[nodiscard]] UPSWEEP_DEVICE unsigned address() const {
    return ptx::shared_address(ptx::dynamic_shared) + offset_;
  }

 private:
  unsigned offset_;
};

/// If `is_wanted`, starts to copy a quad to an address in shared memory, or zeros unless it `exists`.
UPSWEEP_DEVICE void copy_quad(unsigned to, const quad* from, bool is_wanted, bool exists) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile(
      "{ .reg .pred wanted; setp.ne.s32 wanted, %3, 0; @wanted cp.async.cg.shared.global [%0], [%1], 16, %2; "
      "}" ::"r"(to),
      "l"(from), "r"(exists ? 16 : 0), "r"(is_wanted ? 1 : 0)
      : "memory");
#else
  if (is_wanted)
    *reinterpret_cast<quad*>(ptx::dynamic_shared + (to - ptx::shared_address(ptx::dynamic_shared))) =
        exists ? *from : quad{};
#endif
}

}  // namespace upsweep::detail

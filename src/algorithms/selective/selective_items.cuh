// Moves quads between registers and arrays of any strides and any of the three types.
//
// A selective scan has few warps, so every branch and every wait for memory shows in its time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "algorithms/selective/selective_math.hpp"
#include "algorithms/selective/selective_plan.hpp"
#include "upsweep/detail/cuda/ptx.cuh"

namespace upsweep::detail {

template <class F>
UPSWEEP_DEVICE quad make_quad(F of_step) {
  return {{of_step(0), of_step(1), of_step(2), of_step(3)}};
}

/// How the quads of an array lie along time.
struct quad_access {
  quad_access() = default;
  quad_access(const float_array& array, int tile_quads)
      : item_bytes(array ? static_cast<int>(size_of(array.type)) : 0),
        is_bfloat16(array.type == dtype_of<bfloat16> ? 1 : 0),
        is_strided(array.step != 1 ? 1 : 0),
        step_bytes(array.step * item_bytes),
        tile_bytes(step_bytes * tile_quads * quad::steps) {}

  /// Whether one vector holds a quad that has `count` steps or more.
  [[nodiscard]] UPSWEEP_DEVICE bool is_vector(const std::byte* first, int count, unsigned bytes) const {
    return count >= quad::steps &&
           ((static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(first)) & (bytes - 1)) | is_strided) == 0;
  }

  int item_bytes;  // 0 if there is no array
  int is_bfloat16;
  unsigned is_strided;
  std::int64_t step_bytes;
  std::int64_t tile_bytes;
};

/// Four items on their way from memory. Nothing is done to them before they are needed, as that would wait.
class fetched_quad {
 public:
  /// Those from `count` on are zeros.
  UPSWEEP_DEVICE void fetch(const quad_access& access, const std::byte* first, int count) {
    words_ = {};
    if (access.item_bytes == 2) {
      if (access.is_vector(first, count, 8)) {
        const uint2 pairs = *reinterpret_cast<const uint2*>(first);
        words_.x = pairs.x, words_.y = pairs.y;
      } else {  // They go where a shift and a sum will make the vector's two pairs of them.
        gather<std::uint16_t>(access, first, count, words_.z, words_.y);
      }
    } else if (access.item_bytes == 4) {
      access.is_vector(first, count, 16) ? void(words_ = *reinterpret_cast<const uint4*>(first))
                                         : gather<unsigned>(access, first, count, words_.y, words_.z);
    }
  }

  [[nodiscard]] UPSWEEP_DEVICE quad widen(const quad_access& access) const {
    if (access.item_bytes == 4) return bits_as<quad>(words_);
    const unsigned pairs[] = {words_.x + (words_.z << 16), words_.y + (words_.w << 16)};
    return make_quad([&](int j) {
      const auto half = static_cast<std::uint16_t>(pairs[j / 2] >> j % 2 * 16);
      return access.is_bfloat16 != 0 ? bfloat16_format::widen(half) : binary16_format::widen(half);
    });
  }

 private:
  template <class Item>
  UPSWEEP_DEVICE void gather(const quad_access& access, const std::byte* first, int count, unsigned& second,
                             unsigned& third) {
    if (count > 0) words_.x = *reinterpret_cast<const Item*>(first);
    if (count > 1) second = *reinterpret_cast<const Item*>(first + access.step_bytes);
    if (count > 2) third = *reinterpret_cast<const Item*>(first + 2 * access.step_bytes);
    if (count > 3) words_.w = *reinterpret_cast<const Item*>(first + 3 * access.step_bytes);
  }

  uint4 words_;
};

// A store is one straight line, with a predicate for the vector and one for each of four single items. Loads
// cannot be, since one that is skipped still waits for an earlier load into the same register.
#define UPSWEEP_QUAD_PREDICATES                                                                         \
  "{ .reg .pred v, p0, p1, p2, p3; setp.lt.s32 v, %4, 0; setp.gt.s32 p0, %4, 0; setp.gt.s32 p1, %4, 1;" \
  "setp.gt.s32 p2, %4, 2; setp.gt.s32 p3, %4, 3;"
#define UPSWEEP_QUAD_PLACES(bytes)                                             \
  "r"(access.is_vector(first, count, bytes) ? -1 : max(count, 0)), "l"(first), \
      "l"(first + access.step_bytes), "l"(first + 2 * access.step_bytes), "l"(first + 3 * access.step_bytes)

UPSWEEP_DEVICE void store_quad(const quad_access& access, std::byte* first, int count, const quad& values) {
  if (access.item_bytes == 4) {
    asm volatile(
        UPSWEEP_QUAD_PREDICATES
        "@v st.global.v4.f32 [%5], {%0, %1, %2, %3}; @p0 st.global.f32 [%5], %0; @p1 st.global.f32 [%6], %1;"
        "@p2 st.global.f32 [%7], %2; @p3 st.global.f32 [%8], %3; }" ::"f"(values[0]),
        "f"(values[1]), "f"(values[2]), "f"(values[3]), UPSWEEP_QUAD_PLACES(16));
  } else if (access.item_bytes == 2) {
    const auto pair = [&](auto format, int j) {
      return decltype(format)::narrow(values[j]) |
             static_cast<unsigned>(decltype(format)::narrow(values[j + 1])) << 16;
    };
    const unsigned low = access.is_bfloat16 != 0 ? pair(bfloat16_format{}, 0) : pair(binary16_format{}, 0);
    const unsigned high = access.is_bfloat16 != 0 ? pair(bfloat16_format{}, 2) : pair(binary16_format{}, 2);
    asm volatile(UPSWEEP_QUAD_PREDICATES
                 "@v st.global.v2.b32 [%5], {%0, %1}; @p0 st.global.u16 [%5], %0; @p1 st.global.u16 [%6], %2;"
                 "@p2 st.global.u16 [%7], %1; @p3 st.global.u16 [%8], %3; }" ::"r"(low),
                 "r"(high), "r"(low >> 16), "r"(high >> 16), UPSWEEP_QUAD_PLACES(8));
  }
}

#undef UPSWEEP_QUAD_PREDICATES
#undef UPSWEEP_QUAD_PLACES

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

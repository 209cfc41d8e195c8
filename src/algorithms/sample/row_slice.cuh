// A row of logits, as the blocks of a cluster share it. Without clusters, one block has it all.
#pragma once

#include <cstddef>
#include <cstdint>

#include "algorithms/sample/sample_plan.hpp"
#include "algorithms/topk/block_select.cuh"
#include "upsweep/detail/cuda/gpu_tuning.cuh"
#include "upsweep/detail/cuda/ptx.cuh"

namespace upsweep::detail {

using logit_range = closed_range<float>;

UPSWEEP_DEVICE logit_range no_logits() { return {infinite_logit, -infinite_logit}; }

UPSWEEP_DEVICE logit_range including(const logit_range& range, float logit) {
  return {fminf(range.low, logit), fmaxf(range.high, logit)};
}

/// A block has a *slice* of the row, and each of its warps a *run* of that, in order.
struct row_split {
  unsigned blocks;
  unsigned run_quads;
  unsigned histogram_copies;  // a power of two from 4 up
  unsigned list_length;       // for each thread
};

/// An address in shared memory that stays in a register. In a cluster, the compiler would derive it again
/// from the block's rank at each use.
UPSWEEP_DEVICE unsigned held_address(const void* shared) { return ptx::opaque(ptx::shared_address(shared)); }

/// The greatest cluster that CUDA promises.
inline constexpr unsigned most_row_blocks = 8;

/// The blocks of a row.
class row_team {
 public:
  UPSWEEP_DEVICE explicit row_team(unsigned count) : size(count), rank(blockIdx.x & (count - 1)) {}

  /// After it, each may read what the others have written to their shared memory.
  UPSWEEP_DEVICE void sync() const {
    if (size == 1) return __syncthreads();
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    __cluster_barrier_arrive();
    __cluster_barrier_wait();
#endif
  }

  /// After a block's last read, and before its end. It orders no memory, and so costs less.
  UPSWEEP_DEVICE void leave() const {
    if (size == 1) return;
    ptx::arrive_in_cluster();
    ptx::wait_for_cluster();
  }

  /// Another block's copy of a shared variable.
  template <class T>
  UPSWEEP_DEVICE T read(const T& own, [[maybe_unused]] unsigned block) const {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    if (size > 1) return *static_cast<const T*>(__cluster_map_shared_rank(&own, block));
#endif
    return own;
  }

  /// The sum of all blocks' copies. No read waits for another.
  UPSWEEP_DEVICE std::uint64_t sum(const std::uint64_t& own) const {
    if (size == 1) return own;
    std::uint64_t total = 0;
#pragma unroll
    for (unsigned block = 0; block < most_row_blocks; ++block) {
      const std::uint64_t theirs = read(own, block & (size - 1));
      total += block < size ? theirs : 0;
    }
    return total;
  }

  /// Lane b gets that of block b, and the lanes beyond get `nothing`.
  template <class T>
  UPSWEEP_DEVICE T read_each(const T& own, const T& nothing) const {
    return lane_index() < size ? read(own, lane_index()) : nothing;
  }

  unsigned size;  // a power of two
  unsigned rank;
};

/// A row is read in *quads*: four logits at an aligned address. A vocabulary of an odd size leaves the rows
/// unaligned, so the first quad and the last may be partial. Those are kept in shared memory, padded with
/// -inf.
class row_slice {
 public:
  struct memory {
    float4 quads[3];  // the first, the last, and one of -inf
  };

  /// A barrier must follow.
  UPSWEEP_DEVICE row_slice(const sample_plan& plan, const row_split& split, std::int64_t row, unsigned rank,
                           memory& edges)
      : type_(plan.logits.type),
        edges_(edges),
        run_quads_(split.run_quads),
        first_run_(rank * warps_in_block()) {
    const unsigned item_bytes = type_ == dtype_of<float> ? 4 : 2;
    const auto start = reinterpret_cast<std::uintptr_t>(plan.logits.data) + row * plan.length * item_bytes;
    lead_ = (type_ == dtype_of<float> ? start / 4 : start / 2) % 4;
    quads_ = static_cast<const std::byte*>(plan.logits.data) + (row * plan.length - lead_) * item_bytes;
    const unsigned end = lead_ + static_cast<unsigned>(plan.length);
    last_quad_ = (end - 1) / 4;
    if (threadIdx.x < 12) {
      const unsigned i = (threadIdx.x < 4 ? 0 : 4 * last_quad_) + threadIdx.x % 4;
      reinterpret_cast<float*>(&edges)[threadIdx.x] =
          threadIdx.x < 8 && i >= lead_ && i < end ? item(i) : -infinite_logit;
    }
  }

  [[nodiscard]] UPSWEEP_DEVICE unsigned run_quads() const { return run_quads_; }
  [[nodiscard]] UPSWEEP_DEVICE unsigned first_quad_of(unsigned run) const {
    return (first_run_ + run) * run_quads_;
  }
  [[nodiscard]] UPSWEEP_DEVICE unsigned index_of(unsigned quad, unsigned place) const {
    return 4 * quad + place - lead_;
  }

  /// So many quads, `step` apart. Those from `end` on, or beyond the row, are of -inf.
  template <unsigned Count>
  UPSWEEP_DEVICE void load(unsigned first, unsigned step, unsigned end, float4 (&quads)[Count]) const {
    // No load is skipped, which would take more instructions. One that is out of range reads an inner quad.
    if (last_quad_ > 1) {
      const auto inner = [&](unsigned i) { return min(first + i * step - 1, last_quad_ - 2); };
      if (type_ == dtype_of<float>) {
#pragma unroll
        for (unsigned i = 0; i < Count; ++i)
          quads[i] = __ldg(reinterpret_cast<const float4*>(quads_) + 1 + inner(i));
      } else {
        uint2 halves[Count];
#pragma unroll
        for (unsigned i = 0; i < Count; ++i)
          halves[i] = __ldg(reinterpret_cast<const uint2*>(quads_) + 1 + inner(i));
        type_ == dtype_of<bfloat16> ? widen<bfloat16>(halves, quads) : widen<float16>(halves, quads);
      }
    }
    const unsigned inner_end = min(end, last_quad_);
    if (first != 0 && first + (Count - 1) * step < inner_end) return;
#pragma unroll
    for (unsigned i = 0; i < Count; ++i) {
      const unsigned quad = first + i * step;
      if (quad == 0 || quad >= inner_end)
        quads[i] = edges_.quads[quad >= end || quad > last_quad_ ? 2 : min(quad, 1U)];
    }
  }

  /// Calls visit(quad) for this thread's part of its warp's run. Passes go either way in turn, so each starts
  /// with what the last has left in the cache.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_quad(Visit visit) {
    constexpr unsigned tile = gpu_tuning::sample_loads * warp_size;
    const unsigned begin = first_quad_of(threadIdx.x / warp_size);
    const unsigned tiles = (run_quads_ + tile - 1) / tile;
#pragma unroll 1
    for (unsigned i = 0; i < tiles; ++i) {
      float4 quads[gpu_tuning::sample_loads];
      load(begin + (goes_back_ ? tiles - 1 - i : i) * tile + lane_index(), warp_size, begin + run_quads_,
           quads);
#pragma unroll
      for (const float4& quad : quads) visit(quad);
    }
    goes_back_ = !goes_back_;
  }

  /// Calls visit(logit) for at least those of that part that reach `least`. The four of a quad go together,
  /// so a visit with no branch overlaps the other three.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_from(float least, Visit visit) {
    for_each_quad([&](const float4& quad) {
      if (fmaxf(fmaxf(quad.x, quad.y), fmaxf(quad.z, quad.w)) >= least) for_each_of(quad, visit);
    });
  }

  template <class Visit>
  UPSWEEP_DEVICE static void for_each_of(const float4& quad, Visit visit) {
    visit(quad.x);
    visit(quad.y);
    visit(quad.z);
    visit(quad.w);
  }

 private:
  [[nodiscard]] UPSWEEP_DEVICE float item(unsigned i) const {
    if (type_ == dtype_of<float>) return reinterpret_cast<const float*>(quads_)[i];
    const std::uint16_t bits = reinterpret_cast<const std::uint16_t*>(quads_)[i];
    return type_ == dtype_of<bfloat16> ? float{bits_as<bfloat16>(bits)} : float{bits_as<float16>(bits)};
  }

  template <class Half, unsigned Count>
  UPSWEEP_DEVICE static void widen(const uint2 (&halves)[Count], float4 (&quads)[Count]) {
    const auto half = [](unsigned bits) -> float { return bits_as<Half>(static_cast<std::uint16_t>(bits)); };
#pragma unroll
    for (unsigned i = 0; i < Count; ++i)
      quads[i] = {half(halves[i].x), half(halves[i].x >> 16), half(halves[i].y), half(halves[i].y >> 16)};
  }

  dtype type_;
  const memory& edges_;
  unsigned run_quads_;
  unsigned first_run_;
  unsigned lead_;  // places of the first quad that lie before the row
  unsigned last_quad_;
  const std::byte* quads_;
  bool goes_back_ = false;
};

}  // namespace upsweep::detail

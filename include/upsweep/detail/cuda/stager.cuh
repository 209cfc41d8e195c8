// A tile's way from global memory into shared memory, and from there into registers.
#pragma once

#include "upsweep/detail/collective/warp_tiles.cuh"
#include "upsweep/detail/core/layout.hpp"
#include "upsweep/detail/cuda/gpu_tuning.cuh"
#include "upsweep/detail/cuda/ptx.cuh"

namespace upsweep::detail {

/// Whether N items can move as one load or store.
template <class T, unsigned N>
inline constexpr bool one_vector =
    std::has_single_bit(N * sizeof(T)) && N * sizeof(T) <= gpu_tuning::vector_bytes;

template <std::size_t Bytes>
using vector_of = std::conditional_t<
    Bytes <= 2, std::conditional_t<Bytes == 1, std::uint8_t, std::uint16_t>,
    std::conditional_t<Bytes == 4, unsigned, std::conditional_t<Bytes == 8, uint2, uint4>>>;

/// Hands out a block's shared memory and fills it. Position p of the tile is item `origin + p`.
class stager {
 public:
  /// What each array may need beyond its items, to keep its alignment.
  static constexpr unsigned slack_bytes = 2 * gpu_tuning::vector_bytes;

  /// `bulk` is null where plain loads must do.
  UPSWEEP_DEVICE stager(std::byte* shared, ptx::arrival* bulk, std::int64_t origin, unsigned size,
                        const window& real)
      : shared_(shared), bulk_(bulk), origin_(origin), size_(size), begin_(real.begin), end_(real.end) {}

  [[nodiscard]] UPSWEEP_DEVICE std::int64_t origin() const { return origin_; }

  /// Copies the tile's part of an array. The copy is as misaligned as the source, so that all but
  /// its ragged ends move as vectors.
  template <class T>
  UPSWEEP_DEVICE const T* copy(const T* array) {
    constexpr unsigned vector = gpu_tuning::vector_bytes;
    const auto* from = reinterpret_cast<const std::byte*>(array + (origin_ + begin_));
    const auto offset = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(from));
    T* tile = reserve<T>((offset - begin_ * sizeof(T)) % vector);
    auto* to = reinterpret_cast<std::byte*>(tile + begin_);

    const unsigned bytes = (end_ - begin_) * sizeof(T);
    const unsigned head = min(-offset % vector, bytes);
    const unsigned body = (bytes - head) / vector * vector;
    if (bulk_ == nullptr) {
      const auto* vectors = reinterpret_cast<const uint4*>(from + head);
      spread(reinterpret_cast<uint4*>(to + head), 0, body / vector, [=](unsigned i) { return vectors[i]; });
    } else if (threadIdx.x == 0 && body != 0) {
      bulk_->copy(to + head, from + head, body);
    }
    if (const unsigned i = threadIdx.x < head ? threadIdx.x : threadIdx.x + body; i < bytes) to[i] = from[i];
    return tile;
  }

  template <class T>
  UPSWEEP_DEVICE T* reserve(unsigned misalignment = 0) {
    T* tile = reinterpret_cast<T*>(shared_ + misalignment);
    shared_ += size_ * sizeof(T) + slack_bytes;
    return tile;
  }

  /// Fills a reserved tile with item(index).
  template <class T, class F>
  UPSWEEP_DEVICE const T* generate(T* tile, F item) const {
    spread(tile, begin_, end_, [&](unsigned position) { return static_cast<T>(item(origin_ + position)); });
    return tile;
  }

  /// The same with gather(items<offset_pair, N>), whose last batch repeats the last index.
  template <class T, class F>
  UPSWEEP_DEVICE void generate_batches(T* tile, F gather) const {
    constexpr unsigned batch = 8;
    constexpr unsigned stride = gpu_tuning::block_threads;
#pragma unroll 1
    for (unsigned first = begin_ + threadIdx.x; first < end_; first += batch * stride) {
      items<offset_pair, batch> indices;
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) indices[k] = {origin_ + min(first + k * stride, end_ - 1)};
      const items<T, batch> held = gather(indices);
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) {
        if (first + k * stride < end_) tile[first + k * stride] = held[k];
      }
    }
  }

  UPSWEEP_DEVICE void finish() {
    if (bulk_ != nullptr && threadIdx.x == 0) bulk_->commit();
    __syncthreads();
    if (bulk_ != nullptr) bulk_->wait();
  }

 private:
  /// to[i] = get(i) across the block, with a batch of loads in flight before the first store.
  template <class T, class F>
  UPSWEEP_DEVICE static void spread(T* to, unsigned begin, unsigned end, F get) {
    constexpr unsigned batch = sizeof(T) <= 16 ? 8 : 2;
    constexpr unsigned stride = gpu_tuning::block_threads;
#pragma unroll 1
    for (unsigned first = begin + threadIdx.x; first < end; first += batch * stride) {
      items<T, batch> held;
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) {
        if (first + k * stride < end) held[k] = get(first + k * stride);
      }
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) {
        if (first + k * stride < end) to[first + k * stride] = held[k];
      }
    }
  }

  std::byte* shared_;
  ptx::arrival* bulk_;
  std::int64_t origin_;
  unsigned size_;
  unsigned begin_;
  unsigned end_;
};

/// A tile in shared memory. Positions outside the extent hold junk, which is harmless to copy.
template <class T>
struct staged_tile {
  template <unsigned N, unsigned WarpTiles, class Extent>
  UPSWEEP_DEVICE items<T, N * WarpTiles> read(lane_share<N, WarpTiles> share,
                                              const Extent& /*extent*/) const {
    items<T, N * WarpTiles> values;
    if constexpr (N > 1 && one_vector<T, N> && std::is_same_v<Extent, whole>) {
      using vector = vector_of<N * sizeof(T)>;
      if (reinterpret_cast<std::uintptr_t>(data) % sizeof(vector) == 0) {
#pragma unroll
        for (unsigned i = 0; i < share.size; i += N) {
          const vector bits = *reinterpret_cast<const vector*>(data + share[i]);
          memcpy(static_cast<void*>(&values[i]), &bits, sizeof(bits));
        }
        return values;
      }
    }
#pragma unroll
    for (unsigned i = 0; i < share.size; ++i) values[i] = data[share[i]];
    return values;
  }

  const T* data;
};

}  // namespace upsweep::detail

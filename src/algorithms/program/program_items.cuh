// How the kernel of a program reads and writes an item of an array: in the widest pieces that it can.
#pragma once

#include "algorithms/program/program_grid.hpp"
#include "upsweep/detail/collective/registers.cuh"
#include "upsweep/detail/cuda/ptx.cuh"

namespace upsweep::detail {

template <class T, unsigned Numbers>
struct program_item {
  using number = T;

  T numbers[Numbers];
};

/// The bytes of a T, as a few of CUDA's types of up to `Most` bytes.
template <class T, unsigned Most = 16>
struct pieces_of {
  static constexpr unsigned bytes = piece_bytes(sizeof(T), Most);
  static constexpr unsigned count = sizeof(T) / bytes;
  using piece = std::conditional_t<
      bytes == 16, uint4,
      std::conditional_t<bytes == 8, uint2,
                         std::conditional_t<bytes == 4, unsigned,
                                            std::conditional_t<bytes == 2, unsigned short, unsigned char>>>>;

  /// A T of the pieces that read(i) gives.
  template <class Read>
  UPSWEEP_DEVICE static T gather(Read read) {
    piece parts[count];
#pragma unroll
    for (unsigned i = 0; i < count; ++i) parts[i] = read(i);
    T value;
    memcpy(&value, parts, sizeof(T));
    return value;
  }

  /// Calls write(i, piece) for each.
  template <class Write>
  UPSWEEP_DEVICE static void scatter(const T& value, Write write) {
    piece parts[count];
    memcpy(parts, &value, sizeof(T));
#pragma unroll
    for (unsigned i = 0; i < count; ++i) write(i, parts[i]);
  }
};

template <class Item, bool IsAligned>
using pieces_of_item = pieces_of<Item, IsAligned ? 16 : sizeof(typename Item::number)>;

template <bool IsAligned, class Item>
UPSWEEP_DEVICE void read_item(Item& item, const void* array, std::int64_t index) {
  using pieces = pieces_of_item<Item, IsAligned>;
  const auto* const first = static_cast<const typename pieces::piece*>(array) + index * pieces::count;
  item = pieces::gather([&](unsigned i) { return __ldg(first + i); });
}

/// By a whole warp, in which some lanes may have no real item. An item of several pieces goes
/// through the warp's `buffer`, so that each store fills whole sectors.
template <bool IsAligned, class Item>
UPSWEEP_DEVICE void write_item(const Item& item, void* array, std::int64_t index, bool is_real,
                               std::byte* buffer) {
  using pieces = pieces_of_item<Item, IsAligned>;
  using piece = typename pieces::piece;
  auto* const target = static_cast<piece*>(array);
  if constexpr (pieces::count == 1) {
    if (is_real)
      pieces::scatter(item, [&](unsigned, piece part) { ptx::store_streaming(target + index, part); });
  } else {
    auto* const staged = reinterpret_cast<piece*>(buffer);
    __syncwarp();
    pieces::scatter(item, [&](unsigned i, piece part) { staged[lane_index() * pieces::count + i] = part; });
    __syncwarp();
#pragma unroll
    for (unsigned i = 0; i < pieces::count; ++i) {
      const unsigned place = i * warp_size + lane_index();
      const std::int64_t owners = shuffle(is_real ? index : -1, place / pieces::count);
      if (owners >= 0)
        ptx::store_streaming(target + owners * pieces::count + place % pieces::count, staged[place]);
    }
  }
}

}  // namespace upsweep::detail

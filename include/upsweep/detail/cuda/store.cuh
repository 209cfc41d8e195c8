// Tile-level stores: what becomes of the prefixes.
//
// A store has
//   widest_bytes                            per item, of what it writes
//   wants_prefixes()                        false for a reduction, which skips the down-sweep
//   write(origin, share, prefixes, extent)  by a whole warp; position p of the tile is item origin + p
//   finish(index, total)                    by one thread, in a reduction
// Stores write through an *output*, which has put(index, value) and write(origin, share, values, extent).
#pragma once

#include "upsweep/detail/core/builtins.hpp"
#include "upsweep/detail/cuda/load.cuh"

namespace upsweep::detail {

template <class Output, class Share, class Values, class Extent>
UPSWEEP_DEVICE void put_each(const Output& output, std::int64_t origin, Share share, const Values& values,
                             const Extent& extent) {
#pragma unroll
  for (unsigned i = 0; i < Share::size; ++i) {
    if (extent.contains(share[i])) output.put(origin + share[0] + (share[i] - share[0]), values[i]);
  }
}

/// Writes a random-access iterator. A pointer is written in aligned vectors, whatever its own alignment.
template <class Iterator, class T>
struct iterator_output {
  using element = std::conditional_t<std::is_pointer_v<Iterator>, std::remove_pointer_t<Iterator>, T>;
  static constexpr unsigned widest_bytes = sizeof(element);

  UPSWEEP_DEVICE void put(std::int64_t index, const T& value) const {
    if constexpr (number_conversion<T, element>) {
      first[index] = convert<element>(value);
    } else {
      first[index] = value;
    }
  }

  template <unsigned N, unsigned WarpTiles, class Extent>
  UPSWEEP_DEVICE void write(std::int64_t origin, lane_share<N, WarpTiles> share,
                            const items<T, N * WarpTiles>& values, const Extent& extent) const {
    constexpr bool converts = std::is_same_v<T, element> || number_conversion<T, element>;
    if constexpr (std::is_pointer_v<Iterator> && converts && std::is_same_v<Extent, whole> &&
                  one_vector<element, N>) {
      if (alignof(element) == sizeof(element) ||
          reinterpret_cast<std::uintptr_t>(first) % sizeof(element) == 0) {
        items<element, N * WarpTiles> converted;
#pragma unroll
        for (unsigned i = 0; i < share.size; ++i) converted[i] = as<element>(values[i]);
        write_vectors<N, WarpTiles>(first + (origin + share.position), converted);
        return;
      }
    }
    put_each(*this, origin, share, values, extent);
  }

  Iterator first;

 private:
  /// Slides the warp's items toward lane 0 until they meet an aligned address. Those that fall off
  /// the front, and those left in the very last vector, are written singly.
  template <unsigned N, unsigned WarpTiles>
  UPSWEEP_DEVICE static void write_vectors(element* to, items<element, N * WarpTiles> values) {
    constexpr unsigned stride = N * warp_size;
    const auto shift = static_cast<unsigned>(-reinterpret_cast<std::uintptr_t>(to) / sizeof(element) % N);
    if (__any_sync(all_lanes, shift != 0)) {
#pragma unroll 1
      for (unsigned step = 0; step < uniform(shift); ++step, ++to) {
        if (lane_index() == 0) *to = values[0];
#pragma unroll
        for (unsigned k = 0; k < WarpTiles; ++k) {
          const element wrapped = values[(k + 1) % WarpTiles * N];
          const element next = shuffle(select(lane_index() == 0, wrapped, values[k * N]), lane_index() + 1);
#pragma unroll
          for (unsigned i = 0; i + 1 < N; ++i) values[k * N + i] = values[k * N + i + 1];
          values[k * N + N - 1] = next;
        }
      }
#pragma unroll
      for (unsigned i = 0; i + 1 < N; ++i) {
        if (lane_index() == warp_size - 1 && shift + i < N)
          to[(WarpTiles - 1) * stride + i] = values[(WarpTiles - 1) * N + i];
      }
    }
#pragma unroll
    for (unsigned k = 0; k < WarpTiles; ++k) {
      vector_of<N * sizeof(element)> bits;
      memcpy(&bits, &values[k * N], sizeof(bits));
      if (k + 1 < WarpTiles || shift == 0 || lane_index() != warp_size - 1)
        ptx::store_streaming(reinterpret_cast<decltype(bits)*>(to + k * stride), bits);
    }
  }
};

/// A store may also have start(offset, init), which gives the line there an init of its own.
template <class Store, class T>
UPSWEEP_DEVICE maybe<T> start_of(const Store& store, [[maybe_unused]] offset_pair line,
                                 const maybe<T>& init) {
  if constexpr (requires { store.start(line, init); }) {
    return store.start(line, init);
  } else {
    return init;
  }
}

/// The store of scans and reductions. `Emit` is `emit`, to choose at run time, or an integral_constant.
template <class Output, class Emit = emit>
struct scan_store {
  static constexpr unsigned widest_bytes = [] {
    if constexpr (std::is_same_v<Emit, std::integral_constant<emit, emit::total>>) {
      return 0U;
    } else {
      return Output::widest_bytes;
    }
  }();

  [[nodiscard]] UPSWEEP_HOST_DEVICE bool wants_prefixes() const { return mode() != emit::total; }

  template <class Share, class T, class Extent>
  UPSWEEP_DEVICE void write(std::int64_t origin, Share share, const lane_prefixes<T, Share::size>& prefixes,
                            const Extent& extent) const {
    if constexpr (widest_bytes != 0)
      output.write(origin, share, select(mode() == emit::exclusive, prefixes.before, prefixes.after), extent);
  }

  template <class T>
  UPSWEEP_DEVICE void finish(std::int64_t index, const T& total) const {
    output.put(index, total);
  }

  Output output;
  Emit what;

 private:
  [[nodiscard]] UPSWEEP_HOST_DEVICE emit mode() const {
    if constexpr (std::is_same_v<Emit, emit>) {
      return what;
    } else {
      return Emit::value;
    }
  }
};

/// The operator under which the prefix before an item is its predecessor, and the one after it is itself.
struct take_later {
  template <class T>
  UPSWEEP_DEVICE T operator()(const T& /*earlier*/, const T& later) const {
    return later;
  }
};

/// Makes adjacent_difference of a take_later scan, whose look-back also makes it safe in place.
template <class Output, class Result, class Subtract>
struct difference_store {
  static constexpr unsigned widest_bytes = Output::widest_bytes;

  [[nodiscard]] UPSWEEP_HOST_DEVICE static bool wants_prefixes() { return true; }

  template <class Share, class T, class Extent>
  UPSWEEP_DEVICE void write(std::int64_t origin, Share share, const lane_prefixes<T, Share::size>& prefixes,
                            const Extent& extent) {
    const auto difference = [&](unsigned i) {
      return origin + share[i] == 0 ? static_cast<Result>(prefixes.after[i])
                                    : static_cast<Result>(subtract(prefixes.after[i], prefixes.before[i]));
    };
    output.write(origin, share, where_real<Result>(share, extent, difference), extent);
  }

  template <class T>
  UPSWEEP_DEVICE static void finish(std::int64_t /*index*/, const T& /*total*/) {}

  Output output;
  Subtract subtract;
};

}  // namespace upsweep::detail

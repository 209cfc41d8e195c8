// Tile-level loads: how items reach the engine.
//
// A load has
//   value_type                    what it yields
//   staged_bytes, widest_bytes    per item: the shared memory it needs, and its widest source
//   prefetch(first, count)        a hint, from one thread
//   stage(stager&)                by the whole block; returns a tile, whose read(share, extent)
//                                 gives a lane's items once the stager has finished
// Each item is read twice, on the way up and on the way down. Shared memory holds it in between, so
// that many bytes stay in flight while a tile looks back.
#pragma once

#include "upsweep/detail/cuda/stager.cuh"

namespace upsweep::detail {

/// item(i) for each of a lane's items that is real, and junk for the others.
template <class T, class Share, class Extent, class F>
UPSWEEP_DEVICE items<T, Share::size> where_real(Share share, const Extent& extent, F item) {
  items<T, Share::size> values;
#pragma unroll
  for (unsigned i = 0; i < Share::size; ++i) {
    // Not as<T>, which would hide from nvcc a constructor that is for the host alone.
    if constexpr (number_conversion<std::remove_cvref_t<decltype(item(i))>, T>) {
      values[i] = extent.contains(share[i]) ? convert<T>(item(i)) : junk<T>();
    } else {
      values[i] = extent.contains(share[i]) ? static_cast<T>(item(i)) : junk<T>();
    }
  }
  return values;
}

/// Reads a random-access iterator. A pointer is copied in bulk.
template <class Iterator>
struct iterator_load {
  using value_type = std::iter_value_t<Iterator>;
  static constexpr bool stages = std::is_trivially_copyable_v<value_type> && fits_registers<value_type> &&
                                 alignof(value_type) <= gpu_tuning::vector_bytes;
  static constexpr unsigned widest_bytes = sizeof(value_type);
  static constexpr unsigned staged_bytes = stages ? sizeof(value_type) : 0;

  /// Items too large to stage are read from global memory both times, by a transform_load or a zip_load.
  struct direct_tile {
    template <class Share>
    struct lazy_items {
      UPSWEEP_DEVICE decltype(auto) operator[](unsigned i) const {
        return tile.first[tile.origin + share[i]];
      }

      const direct_tile& tile;
      Share share;
    };

    template <class Share, class Extent>
    UPSWEEP_DEVICE auto read(Share share, const Extent& /*extent*/) const {
      return lazy_items<Share>{*this, share};
    }

    Iterator first;
    std::int64_t origin;
  };

  UPSWEEP_DEVICE void prefetch(std::size_t index, unsigned count) const {
    if constexpr (std::is_pointer_v<Iterator>) ptx::prefetch(first + index, count * sizeof(value_type));
  }

  UPSWEEP_DEVICE auto stage(stager& to) const {
    if constexpr (!stages) {
      return direct_tile{first, to.origin()};
    } else if constexpr (std::is_pointer_v<Iterator>) {
      return staged_tile<value_type>{to.copy<value_type>(first)};
    } else {
      return staged_tile<value_type>{
          to.generate(to.reserve<value_type>(), [&](std::int64_t index) { return first[index]; })};
    }
  }

  Iterator first;
};

struct pass_through {
  template <class T>
  UPSWEEP_DEVICE const T& operator()(const T& value) const {
    return value;  // NOLINT(bugprone-return-const-ref-from-parameter): as std::identity does
  }
};

/// Yields T(f(item)). The raw items are staged, so a transform keeps the bulk copy.
template <class T, class F, class Load>
struct transform_load {
  using value_type = T;
  static constexpr unsigned widest_bytes = Load::widest_bytes;
  static constexpr unsigned staged_bytes = Load::staged_bytes;

  template <class Tile>
  struct transformed_tile {
    template <class Share, class Extent>
    UPSWEEP_DEVICE auto read(Share share, const Extent& extent) {
      auto raw = inner.read(share, extent);
      return where_real<T>(share, extent, [&](unsigned i) { return f(raw[i]); });
    }

    Tile inner;
    F f;
  };

  UPSWEEP_DEVICE void prefetch(std::size_t index, unsigned count) const { inner.prefetch(index, count); }
  UPSWEEP_DEVICE auto stage(stager& to) const {
    return transformed_tile<decltype(inner.stage(to))>{inner.stage(to), f};
  }

  Load inner;
  F f;
};

/// Yields T(f(a, b)) from two loads.
template <class T, class F, class LoadA, class LoadB>
struct zip_load {
  using value_type = T;
  static constexpr unsigned widest_bytes = greatest_of(LoadA::widest_bytes, LoadB::widest_bytes);
  static constexpr unsigned staged_bytes = LoadA::staged_bytes + LoadB::staged_bytes;

  template <class TileA, class TileB>
  struct zipped_tile {
    template <class Share, class Extent>
    UPSWEEP_DEVICE auto read(Share share, const Extent& extent) {
      auto raw_a = a.read(share, extent);
      auto raw_b = b.read(share, extent);
      return where_real<T>(share, extent, [&](unsigned i) { return f(raw_a[i], raw_b[i]); });
    }

    TileA a;
    TileB b;
    F f;
  };

  UPSWEEP_DEVICE void prefetch(std::size_t index, unsigned count) const {
    a.prefetch(index, count);
    b.prefetch(index, count);
  }

  UPSWEEP_DEVICE auto stage(stager& to) const {
    return zipped_tile<decltype(a.stage(to)), decltype(b.stage(to))>{a.stage(to), b.stage(to), f};
  }

  LoadA a;
  LoadB b;
  F f;
};

}  // namespace upsweep::detail

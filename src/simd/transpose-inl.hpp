// Turns short rows into columns and back, so that vectors can run across them.
//
// A vector is loaded in *pieces* of 128 bits, each from another row. What is left to do then lies within the
// pieces, where shuffles are cheap, and a row need not be as long as a vector. With two pieces of two items:
//
//   a0 a1 | c0 c1      a0 b0 | c0 d0
//   b0 b1 | d0 d1  ->  a1 b1 | c1 d1
#if defined(UPSWEEP_TRANSPOSE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_TRANSPOSE_INL
#undef UPSWEEP_TRANSPOSE_INL
#else
#define UPSWEEP_TRANSPOSE_INL
#endif

#include <algorithm>
#include <cstddef>
#include <utility>

#include "hwy/highway.h"
#include "upsweep/detail/cpu/prefetch.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The rows lie end to end, and the columns `pitch` apart. Both functions run on to a whole vector of rows
/// and a whole piece of the last, so both buffers need room for that. What spills into the next row or column
/// is overwritten in time.
template <class T>
class transposer {
  using full_tag = hn::CappedTag<T, 64 / sizeof(T)>;
  static constexpr full_tag full{};
  static constexpr auto height = static_cast<std::ptrdiff_t>(hn::MaxLanes(full_tag()));
  static constexpr std::ptrdiff_t piece = std::min<std::ptrdiff_t>(height, 16 / sizeof(T));

 public:
  HWY_FLATTEN static void to_columns(const T* rows, std::ptrdiff_t count, std::ptrdiff_t length, T* columns,
                                     std::ptrdiff_t pitch) {
    for (std::ptrdiff_t row = (count - 1) / height * height; row >= 0; row -= height) {
      for (std::ptrdiff_t item = 0; item < length; item += piece) {
        hn::Vec<full_tag> vectors[piece];
#pragma GCC unroll 4
        for (std::ptrdiff_t k = 0; k < piece; ++k)
          vectors[k] = load_pieces(full, rows + (row + k) * length + item, piece * length);
        transpose_pieces(vectors);
#pragma GCC unroll 4
        for (std::ptrdiff_t k = 0; k < piece; ++k) {
          if (item + k < length) hn::StoreU(vectors[k], full, columns + (item + k) * pitch + row);
        }
      }
    }
  }

  HWY_FLATTEN static void to_rows(const T* columns, std::ptrdiff_t pitch, T* rows, std::ptrdiff_t count,
                                  std::ptrdiff_t length) {
    for (std::ptrdiff_t row = 0; row < count; row += height) {
      for (std::ptrdiff_t item = (length - 1) / piece * piece; item >= 0; item -= piece) {
        hn::Vec<full_tag> vectors[piece];
#pragma GCC unroll 4
        for (std::ptrdiff_t k = 0; k < piece; ++k)
          vectors[k] = hn::LoadU(full, columns + std::min(item + k, length - 1) * pitch + row);
        transpose_pieces(vectors);
        store_pieces(full, vectors, rows + row * length + item, length);
      }
    }
  }

  /// See transposer_of_tiles.
  HWY_FLATTEN static void tile(const T* from, std::ptrdiff_t rows, std::ptrdiff_t columns, T* to,
                               const T* later) {
    constexpr std::ptrdiff_t line = 64 / sizeof(T);  // of the cache
    for (std::ptrdiff_t first = 0; first < rows; first += line) {
      for (std::ptrdiff_t column = 0; column < columns; column += piece) {
        if (later != nullptr) prefetch_ahead(std::exchange(later, later + piece * line), piece * 64, 0);
        hn::Vec<full_tag> vectors[line / height][piece];
#pragma GCC unroll 4
        for (std::ptrdiff_t part = 0; part < line / height; ++part) {
#pragma GCC unroll 4
          for (std::ptrdiff_t k = 0; k < piece; ++k)
            vectors[part][k] =
                load_pieces(full, from + (first + part * height + k) * columns + column, piece * columns);
          transpose_pieces(vectors[part]);
        }
#pragma GCC unroll 16
        for (std::ptrdiff_t i = 0; i < piece * line; i += height)  // a line at a time
          hn::StoreU(vectors[i % line / height][i / line], full,
                     to + (column + i / line) * rows + first + i % line);
      }
    }
  }

 private:
  template <class D>
  static constexpr std::ptrdiff_t pieces_in = static_cast<std::ptrdiff_t>(hn::MaxLanes(D())) / piece;

  template <class D>
  HWY_INLINE static hn::Vec<D> load_pieces(D d, const T* from, [[maybe_unused]] std::ptrdiff_t gap) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (pieces_in<D> > 1) {
      const hn::Half<D> half;
      return hn::Combine(d, load_pieces(half, from + pieces_in<D> / 2 * gap, gap),
                         load_pieces(half, from, gap));
    }
#endif
    return hn::LoadU(d, from);
  }

  /// In the order of the rows.
  template <class D>
  HWY_INLINE static void store_pieces(D d, const hn::Vec<D> (&vectors)[piece], T* to, std::ptrdiff_t length) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (pieces_in<D> > 1) {
      const hn::Half<D> half;
      hn::Vec<hn::Half<D>> halves[piece];
#pragma GCC unroll 4
      for (std::ptrdiff_t k = 0; k < piece; ++k) halves[k] = hn::LowerHalf(half, vectors[k]);
      store_pieces(half, halves, to, length);
#pragma GCC unroll 4
      for (std::ptrdiff_t k = 0; k < piece; ++k) halves[k] = hn::UpperHalf(half, vectors[k]);
      return store_pieces(half, halves, to + pieces_in<D> / 2 * piece * length, length);
    }
#endif
#pragma GCC unroll 4
    for (std::ptrdiff_t k = 0; k < piece; ++k) hn::StoreU(vectors[k], d, to + k * length);
  }

  HWY_INLINE static void transpose_pieces([[maybe_unused]] hn::Vec<full_tag> (&vectors)[piece]) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 2
    for (std::ptrdiff_t done = 1; done < piece; done *= 2) {
      hn::Vec<full_tag> zipped[piece];
#pragma GCC unroll 2
      for (std::ptrdiff_t k = 0; k < piece / 2; ++k) {
        zipped[2 * k] = hn::InterleaveLower(full, vectors[k], vectors[k + piece / 2]);
        zipped[2 * k + 1] = hn::InterleaveUpper(full, vectors[k], vectors[k + piece / 2]);
      }
#pragma GCC unroll 4
      for (std::ptrdiff_t k = 0; k < piece; ++k) vectors[k] = zipped[k];
    }
#endif
  }
};

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

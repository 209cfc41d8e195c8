// The vector loops of a top-k, on a tile of a line.
#pragma once

#include <cstddef>
#include <cstdint>

#include "algorithms/topk/candidates.hpp"

namespace upsweep::detail {

/// A tile's ranks are padded with the greatest Word to a multiple of this.
inline constexpr std::size_t rank_group = 64;

/// The greatest k that has a `bound`.
inline constexpr std::size_t most_bounded = 32;

template <class Word>
struct topk_simd {
  /// The stride is in items.
  void (*rank)(rank_order<Word> order, const std::byte* items, std::ptrdiff_t stride, std::size_t count,
               Word* ranks);

  /// A rank that at least k of them do not exceed, and seldom many more.
  Word (*bound)(const Word* ranks, std::size_t count, std::size_t k);

  /// Appends the candidates whose ranks do not exceed the limit, and returns their end.
  candidate<Word>* (*filter)(const Word* ranks, std::size_t count, Word limit, Word first_index,
                             candidate<Word>* to);
};

/// The topk_simd for words of a size, for the best instruction set.
const void* find_topk_simd(std::size_t word_bytes);

}  // namespace upsweep::detail

#include "algorithms/topk/topk_simd.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "simd/targets.hpp"  // before any of Highway's headers
#include "upsweep/detail/cpu/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "algorithms/topk/topk_simd.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class Bits, class Word>
HWY_INLINE Word load_bits(const std::byte* items, std::ptrdiff_t index) {
  Bits bits;
  std::memcpy(&bits, items + index * std::ptrdiff_t{sizeof(Bits)}, sizeof(Bits));
  return static_cast<Word>(bits);
}

/// The compiler vectorises these loops, where it knows that the stride is 1.
template <class Bits, class Word>
HWY_INLINE void rank_run(rank_order<Word> order, const std::byte* HWY_RESTRICT items, std::ptrdiff_t stride,
                         std::ptrdiff_t count, Word* HWY_RESTRICT ranks) {
  order.shift = 8 * (sizeof(Word) - sizeof(Bits));  // as it was, but now a constant
  if (order.is_float()) {
    for (std::ptrdiff_t i = 0; i < count; ++i)
      ranks[i] = order.rank_of_float(load_bits<Bits, Word>(items, i * stride));
  } else {
    for (std::ptrdiff_t i = 0; i < count; ++i)
      ranks[i] = order.rank_of_integer(load_bits<Bits, Word>(items, i * stride));
  }
}

template <class Bits, class Word>
HWY_INLINE void rank_sized(rank_order<Word> order, const std::byte* items, std::ptrdiff_t stride,
                           std::ptrdiff_t count, Word* ranks) {
  if constexpr (sizeof(Bits) <= sizeof(Word)) {
    // Narrow items meet a wide Word only in a line of billions.
    if (stride != 1 || (sizeof(Word) == 8 && sizeof(Bits) < 8))
      return rank_run<Bits>(order, items, stride, count, ranks);
    prefetch_ahead(items, static_cast<std::size_t>(count) * sizeof(Bits));
    rank_run<Bits>(order, items, 1, count, ranks);
  }
}

template <class Word>
void rank_tile(rank_order<Word> order, const std::byte* items, std::ptrdiff_t stride, std::size_t count,
               Word* ranks) {
  const std::size_t bytes = sizeof(Word) - order.shift / 8;
  const auto size = static_cast<std::ptrdiff_t>(count);
  if (bytes == 1) rank_sized<std::uint8_t>(order, items, stride, size, ranks);
  if (bytes == 2) rank_sized<std::uint16_t>(order, items, stride, size, ranks);
  if (bytes == 4) rank_sized<std::uint32_t>(order, items, stride, size, ranks);
  if (bytes == 8) rank_sized<std::uint64_t>(order, items, stride, size, ranks);
  std::fill_n(ranks + count, -count % rank_group, ~Word{0});
}

/// Deals the ranks into `Hands` in turn, and gives the k-th least of their minima.
template <std::size_t Hands, class Word>
HWY_INLINE Word kth_of_minima(const Word* ranks, std::size_t count, std::size_t k) {
  const hn::CappedTag<Word, Hands> d;
  Word minima[Hands];
  for (std::size_t hand = 0; hand < Hands; hand += hn::Lanes(d)) {
    auto least = hn::LoadU(d, ranks + hand);
    for (std::size_t i = Hands; i < count; i += Hands) least = hn::Min(least, hn::LoadU(d, ranks + i + hand));
    hn::StoreU(least, d, minima + hand);
  }
  // It is the greatest of those that have fewer than k below them.
  auto found = hn::Zero(d);
  for (std::size_t hand = 0; hand < Hands; hand += hn::Lanes(d)) {
    const auto own = hn::LoadU(d, minima + hand);
    auto below = hn::Zero(d);
    for (const Word other : minima)
      below = hn::Sub(below, hn::VecFromMask(d, hn::Lt(hn::Set(d, other), own)));
    found = hn::Max(found, hn::IfThenElseZero(hn::Lt(below, hn::Set(d, static_cast<Word>(k))), own));
  }
  return hn::GetLane(hn::MaxOfLanes(d, found));
}

template <class Word>
Word bound_tile(const Word* ranks, std::size_t count, std::size_t k) {
  static_assert(2 * most_bounded == rank_group);
  return k <= 8 ? kth_of_minima<16>(ranks, count, k) : kth_of_minima<rank_group>(ranks, count, k);
}

template <class Word>
candidate<Word>* filter_tile(const Word* ranks, std::size_t count, Word limit, Word first_index,
                             candidate<Word>* to) {
  const hn::CappedTag<Word, 8> d;  // so that a mask is a byte
  const auto limits = hn::Set(d, limit);
  for (std::size_t first = 0; first < count; first += rank_group) {
    auto least = hn::LoadU(d, ranks + first);
    for (std::size_t i = hn::Lanes(d); i < rank_group; i += hn::Lanes(d))
      least = hn::Min(least, hn::LoadU(d, ranks + first + i));
    if (hn::AllTrue(d, hn::Gt(least, limits))) continue;

    std::uint64_t fails = count - first < rank_group ? ~std::uint64_t{0} << (count - first) : 0;
    for (std::size_t i = 0; i < rank_group; i += hn::Lanes(d)) {
      std::uint8_t bits[8];
      hn::StoreMaskBits(d, hn::Gt(hn::LoadU(d, ranks + first + i), limits), bits);
      fails |= std::uint64_t{bits[0]} << i;
    }
    for (std::uint64_t rest = ~fails; rest != 0; rest &= rest - 1) {
      const std::size_t i = first + static_cast<std::size_t>(std::countr_zero(rest));
      *to++ = make_candidate(ranks[i], static_cast<Word>(first_index + i));
    }
  }
  return to;
}

template <class Word>
constexpr topk_simd<Word> topk_loops{rank_tile<Word>, bound_tile<Word>, filter_tile<Word>};

const void* topk_loops_of(std::size_t word_bytes) {
  return word_bytes == 4 ? static_cast<const void*>(&topk_loops<std::uint32_t>) : &topk_loops<std::uint64_t>;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(topk_loops_of);

const void* find_topk_simd(std::size_t word_bytes) { return HWY_DYNAMIC_DISPATCH(topk_loops_of)(word_bytes); }

}  // namespace upsweep::detail
#endif

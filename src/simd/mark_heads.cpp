#include "simd/mark_heads.hpp"

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "simd/targets.hpp"  // before any of Highway's headers
#include "upsweep/detail/cpu/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/mark_heads.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

HWY_INLINE std::uint64_t pack(const std::array<std::uint8_t, 64>& bytes) {
#if HWY_TARGET == HWY_SCALAR
  return pack_bits(bytes);
#else
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::CappedTag<std::uint8_t, 32> d;
  std::uint64_t word = 0;
  for (std::size_t i = 0; i < bytes.size(); i += hn::Lanes(d)) {
    std::array<std::uint8_t, 8> bits{};
    hn::StoreMaskBits(d, hn::Ne(hn::LoadU(d, &bytes[i]), hn::Zero(d)), bits.data());
    word |= std::bit_cast<std::uint64_t>(bits) << i;
  }
  return word;
#endif
}

template <class IsHead>
HWY_FLATTEN void mark_array(any_input marks, const cpu_marking marking, IsHead is_head) {
  const std::size_t bytes = size_of(marks.type);
  const auto* next =
      static_cast<const std::byte*>(marks.data) + static_cast<std::size_t>(marking.first) * bytes;
  for (std::int64_t done = 0; done < marking.count; done += 64, next += 64 * bytes) {
    prefetch_ahead(next, 64 * bytes);
    marking.words[done / 64] = pack(heads_from(marking, done, is_head));
  }
}

std::int64_t mark(const segmentation& segments, const cpu_marking& marking) {
  if (segments.mark != nullptr) {
    segments.mark(segments.context, &marking);
  } else {
    visit_marks(segments, [&](auto is_head) { mark_array(segments.marks, marking, is_head); });
  }
  std::int64_t heads = 0;
  for (std::int64_t i = 0; i * 64 < marking.count; ++i) heads += std::popcount(marking.words[i]);
  return heads;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(mark);

std::int64_t mark_and_count(const segmentation& segments, const cpu_marking& marking) {
  return HWY_DYNAMIC_DISPATCH(mark)(segments, marking);
}

}  // namespace upsweep::detail
#endif

#include "algorithms/sample/sample_simd.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "simd/targets.hpp"  // before any of Highway's headers
#include "upsweep/detail/cpu/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "algorithms/sample/sample_simd.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "hwy/highway.h"
#include "simd/exp-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

twin<float> extremes_of_logits(std::span<const float> logits) {
  const hn::CappedTag<float, 16> d;
  const auto infinity = hn::Set(d, infinite_logit);
  auto least = infinity;
  auto greatest = hn::Neg(infinity);
  const auto load = [&](std::size_t at) HWY_ATTR {
    const auto given = hn::LoadU(d, &logits[at]);
    return hn::IfThenElse(hn::Lt(given, infinity), given, infinity);
  };
  std::size_t i = 0;
  for (; i + 2 * hn::Lanes(d) <= logits.size(); i += 2 * hn::Lanes(d)) {
    prefetch_ahead(&logits[i], 2 * hn::Lanes(d) * sizeof(float));
    const auto first = load(i);
    const auto second = load(i + hn::Lanes(d));
    least = hn::Min(least, hn::Min(first, second));
    greatest = hn::Max(greatest, hn::Max(first, second));
  }
  twin<float> found{hn::GetLane(hn::MinOfLanes(d, least)), hn::GetLane(hn::MaxOfLanes(d, greatest))};
  // On Highway 1.0's emulated vectors, that maximum starts from the lowest finite number.
  if (hn::AllTrue(d, hn::Eq(greatest, hn::Neg(infinity)))) found.second = -infinite_logit;
  for (const float given : logits.subspan(i)) {
    const float logit = given < infinite_logit ? given : infinite_logit;
    found = {std::min(found.first, logit), std::max(found.second, logit)};
  }
  return found;
}

/// As the weigher does, but with the exps of several vectors side by side. Its lift is an exact product here.
std::uint64_t weigh_logits(weigher weight, std::span<const float> logits,
                           std::uint64_t* HWY_RESTRICT weights) {
  using tag = hn::CappedTag<float, 16>;
  constexpr std::size_t lanes = hn::MaxLanes(tag());
  constexpr std::size_t vectors = 4;
  constexpr std::size_t tile = 256;
  const tag d;
  const auto unit = hn::Set(d, bits_as<float>(bits_as<std::uint32_t>(1.0F) + weight.lift));
  std::uint64_t total = 0;
  std::size_t first = 0;
  while (logits.size() - first >= vectors * lanes) {
    const std::size_t count = std::min(tile, (logits.size() - first) / (vectors * lanes) * (vectors * lanes));
    float reals[tile];
    for (std::size_t i = 0; i < count; i += vectors * lanes) {
      hn::Vec<tag> gaps[vectors];
#pragma GCC unroll 4
      for (std::size_t j = 0; j < vectors; ++j) {
        const auto below_peak =
            hn::Sub(hn::LoadU(d, &logits[first + i + j * lanes]), hn::Set(d, weight.peak));
        gaps[j] =
            hn::Max(hn::Mul(below_peak, hn::Set(d, weight.inverse_temperature)), hn::Set(d, weightless_gap));
      }
      exp_of_gaps(d, gaps);
#pragma GCC unroll 4
      for (std::size_t j = 0; j < vectors; ++j) hn::StoreU(hn::Mul(gaps[j], unit), d, reals + i + j * lanes);
    }
    for (std::size_t i = 0; i < count; ++i) total += weights[first + i] = weigher::to_integer(reals[i]);
    first += count;
  }
  for (; first < logits.size(); ++first) total += weights[first] = weight(logits[first]);
  return total;
}

std::size_t members_of_bin(std::span<const std::uint16_t> bins, std::uint16_t bin, std::uint32_t* indices) {
  const hn::CappedTag<std::uint16_t, 16> d;
  std::size_t count = 0;
  std::size_t first = 0;
  for (; first + 64 <= bins.size(); first += 64) {
    std::uint64_t word = 0;
    for (std::size_t i = 0; i < 64; i += hn::Lanes(d)) {
      std::uint8_t bits[8]{};
      hn::StoreMaskBits(d, hn::Eq(hn::LoadU(d, &bins[first + i]), hn::Set(d, bin)), bits);
      word |= (bits[0] | std::uint64_t{bits[1]} << 8) << i;
    }
    for (; word != 0; word &= word - 1)
      indices[count++] =
          static_cast<std::uint32_t>(first) + static_cast<std::uint32_t>(std::countr_zero(word));
  }
  for (; first < bins.size(); ++first) {
    if (bins[first] == bin) indices[count++] = static_cast<std::uint32_t>(first);
  }
  return count;
}

// The compiler vectorises the rest.

void bin_logits(weigher weight, float scale, std::span<const float> logits,
                std::uint16_t* HWY_RESTRICT bins) {
  for (std::size_t i = 0; i < logits.size(); ++i)
    bins[i] = static_cast<std::uint16_t>(static_cast<std::int32_t>(weight.gap(logits[i]) * scale));
}

std::size_t count_logits(std::span<const float> logits, float value) {
  std::uint32_t count = 0;
  for (const float logit : logits) count += logit == value ? 1 : 0;
  return count;
}

std::uint64_t sum_kept_weights(std::span<const float> logits, float least_logit, const std::uint64_t* weights,
                               std::uint64_t least_weight) {
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < logits.size(); ++i) {
    const std::uint64_t weight = choose(logits[i] >= least_logit, weights[i], std::uint64_t{0});
    total += choose(static_cast<std::int64_t>(weight - least_weight) >= 0, weight, std::uint64_t{0});
  }
  return total;
}

const sample_simd* sample_loops() {
  static constexpr sample_simd loops{extremes_of_logits, weigh_logits, bin_logits,
                                     members_of_bin,     count_logits, sum_kept_weights};
  return &loops;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(sample_loops);

const sample_simd& find_sample_simd() { return *HWY_DYNAMIC_DISPATCH(sample_loops)(); }

}  // namespace upsweep::detail
#endif

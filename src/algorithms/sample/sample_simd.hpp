// The vector loops of a draw.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "algorithms/sample/sample_plan.hpp"

namespace upsweep::detail {

struct sample_simd {
  /// The least logit and the greatest, in which a NaN counts as +inf.
  twin<float> (*extremes)(std::span<const float> logits);

  /// Returns the total of the weights.
  std::uint64_t (*weigh)(weigher weight, std::span<const float> logits, std::uint64_t* weights);

  /// A logit's bin is its gap times `scale`, rounded down.
  void (*bin)(weigher weight, float scale, std::span<const float> logits, std::uint16_t* bins);

  /// Writes the indices that have that bin, and returns their number.
  std::size_t (*members)(std::span<const std::uint16_t> bins, std::uint16_t bin, std::uint32_t* indices);

  std::size_t (*count)(std::span<const float> logits, float value);

  /// Of the weights that reach `least_weight`, and whose logits reach `least_logit`.
  std::uint64_t (*kept_sum)(std::span<const float> logits, float least_logit, const std::uint64_t* weights,
                            std::uint64_t least_weight);
};

/// For the best instruction set.
const sample_simd& find_sample_simd();

}  // namespace upsweep::detail

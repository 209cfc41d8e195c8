// The guesses of a binner for a batch of values, in the widest vectors.
#pragma once

#include <cstdint>

#include "algorithms/histogram/binners.hpp"

namespace upsweep::detail {

inline constexpr std::int64_t guess_batch = 256;

inline constexpr unsigned most_guessed_bins = 1U << 23;

/// Returns `unsure` if any guess is. A repeat of the `known` value gets its bin, with no doubt.
template <class Element>
using batch_guesser = unsigned (*)(const edge_binner<Element>& binner, const Element* values, Element known,
                                   unsigned known_bin, unsigned* guesses);

/// The address of the batch_guesser for a type of real numbers other than bool, for the best instruction set.
const void* find_batch_guesser(dtype element);

}  // namespace upsweep::detail

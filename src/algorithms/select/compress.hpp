// Packs the items whose bits are set, with the best instruction set.
#pragma once

#include <cstddef>
#include <cstdint>

namespace upsweep::detail {

/// compress_items may write so far past the end of what it keeps.
inline constexpr std::size_t compress_slack_bytes = 64;

/// No bit is set past `count`.
void compress_items(const std::byte* items, std::size_t item_bytes, const std::uint64_t* words,
                    std::int64_t count, std::byte* to);
void compress_indices(std::int64_t first, const std::uint64_t* words, std::int64_t count, std::int64_t* to);

}  // namespace upsweep::detail

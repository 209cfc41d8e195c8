// Cuts a long row into a piece for each thread, as the first levels of a quicksort would, but on all threads.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <span>

#include "algorithms/select/compress.hpp"
#include "algorithms/sort/sort_simd.hpp"
#include "hwy/contrib/sort/vqsort.h"
#include "runtime/host_scratch.hpp"
#include "runtime/tasks.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

namespace upsweep::detail {

template <class Key>
class shared_partition {
 public:
  shared_partition(const char* function, const task_plan& plan, const sort_simd<Key>& simd,
                   std::size_t length)
      : plan_(plan),
        simd_(simd),
        lows_(function, length / chunk + 1),
        exchanges_(function, length / chunk + 2),
        pieces_(function, static_cast<std::size_t>(plan.threads)) {}

  /// No code in a piece is above any in the next.
  std::span<const std::span<Key>> cut(std::span<Key> row) const {
    const auto count = static_cast<std::size_t>(plan_.threads);
    cut(row, {pieces_.data(), count});
    return {pieces_.data(), count};
  }

 private:
  static constexpr std::size_t chunk = cpu_tuning::partition_chunk_bytes / sizeof(Key);

  struct exchange {
    std::span<Key> highs;
    Key* lows;
  };

  void cut(std::span<Key> codes, std::span<std::span<Key>> pieces) const {
    if (pieces.size() == 1 || codes.size() < 2 * chunk) {
      std::ranges::fill(pieces, std::span<Key>());
      pieces[0] = codes;
      return;
    }
    const std::size_t half = pieces.size() / 2;
    const std::size_t below = partition(codes, pivot_of(codes, half, pieces.size()));
    cut(codes.first(below), pieces.first(half));
    cut(codes.subspan(below), pieces.subspan(half));
  }

  /// About `share` in `whole` of the codes are below it.
  static Key pivot_of(std::span<const Key> codes, std::size_t share, std::size_t whole) {
    std::array<Key, cpu_tuning::pivot_samples> samples;
    const std::size_t spacing = codes.size() / samples.size();
    // Even spacing could keep step with a period of the data.
    for (std::size_t i = 0; i < samples.size(); ++i)
      samples[i] = codes[i * spacing + i * i * 40503 % spacing];
    const auto wanted = samples.begin() + static_cast<std::ptrdiff_t>(samples.size() * share / whole);
    hwy::Sorter()(samples.data(), samples.size(), hwy::SortAscending());
    const auto [first, last] = std::ranges::equal_range(samples, *wanted);
    return last != samples.end() && last - wanted < wanted - first ? *last : *wanted;
  }

  /// Each chunk is partitioned in the cache. Then the runs that are on the wrong side change places.
  std::size_t partition(std::span<Key> codes, Key pivot) const {
    const std::size_t chunks = (codes.size() + chunk - 1) / chunk;
    std::size_t* const lows = lows_.data();
    plan_.for_each(static_cast<std::int64_t>(chunks), [&](std::int64_t index) {
      const std::span rest = codes.subspan(static_cast<std::size_t>(index) * chunk);
      lows[index] = partition_chunk(rest.first(std::min(chunk, rest.size())), pivot);
    });
    const std::size_t below = std::reduce(lows, lows + chunks);

    std::int64_t count = 0;
    std::size_t low = below;  // the next place at which a low code may be
    for (std::size_t index = 0; index < chunks; ++index) {
      const std::size_t end = std::min((index + 1) * chunk, below);
      for (std::size_t high = index * chunk + lows[index]; high < end;) {
        while (low % chunk >= lows[low / chunk]) low = (low / chunk + 1) * chunk;
        const std::size_t size = std::min(end - high, lows[low / chunk] - low % chunk);
        exchanges_.data()[count++] = {codes.subspan(high, size), &codes[low]};
        high += size;
        low += size;
      }
    }
    plan_.for_each(count, [&](std::int64_t index) {
      const exchange& own = exchanges_.data()[index];
      std::swap_ranges(own.highs.begin(), own.highs.end(), own.lows);
    });
    return below;
  }

  std::size_t partition_chunk(std::span<Key> codes, Key pivot) const {
    std::array<std::uint64_t, chunk / 64> storage;
    std::array<std::byte, chunk * sizeof(Key) + compress_slack_bytes> packed;
    const std::span words = std::span(storage).first((codes.size() + 63) / 64);
    const auto pack = [&](std::size_t place) {
      compress_items(std::as_bytes(codes).data(), sizeof(Key), words.data(),
                     static_cast<std::int64_t>(codes.size()), packed.data() + place * sizeof(Key));
    };
    const std::size_t below = simd_.mark_below(codes.data(), codes.size(), pivot, words.data());
    pack(0);
    for (std::uint64_t& word : words) word = ~word;
    words.back() &= ~std::uint64_t{0} >> (-codes.size() & 63);
    pack(below);
    std::memcpy(codes.data(), packed.data(), codes.size_bytes());
    return below;
  }

  const task_plan& plan_;
  const sort_simd<Key>& simd_;
  host_scratch<std::size_t> lows_;  // how many each chunk has
  host_scratch<exchange> exchanges_;
  host_scratch<std::span<Key>> pieces_;
};

}  // namespace upsweep::detail

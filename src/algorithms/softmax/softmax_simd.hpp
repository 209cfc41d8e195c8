// The arithmetic of softmax on the CPU, over a tile that stays in the cache.
#pragma once

#include <cstddef>

#include "algorithms/softmax/softmax_nodes.hpp"

namespace upsweep::detail {

/// The most lanes of any target. Loops over nodes and columns run on to a multiple of it.
inline constexpr std::ptrdiff_t softmax_lanes = 16;

/// The vectors whose exps overlap.
inline constexpr std::ptrdiff_t softmax_bundle = 4;

/// Rows of nodes, with their members apart: a row for each run or span, and in it a node for each line.
/// `pitch` is 1 for a lone line, and otherwise a multiple of softmax_lanes.
template <class T>
struct node_rows {
  /// The Ts that each member needs. A merge pads an odd count of rows, and reads whole vectors.
  static std::ptrdiff_t room(std::ptrdiff_t rows, std::ptrdiff_t pitch) {
    return (rows + 1) * pitch + 2 * softmax_lanes;
  }

  [[nodiscard]] node_rows from(std::ptrdiff_t row) const {
    return {peaks + row * pitch, rests + row * pitch, pitch};
  }

  T* peaks;
  T* rests;
  std::ptrdiff_t pitch;
};

/// Fetches stretches of memory a few lines of the cache at a time, while the core computes.
class gradual_prefetch {
 public:
  gradual_prefetch() = default;
  gradual_prefetch(const void* first, std::ptrdiff_t stretches, std::ptrdiff_t bytes, std::ptrdiff_t pitch)
      : stretch_(static_cast<const std::byte*>(first)), stretches_(stretches), bytes_(bytes), pitch_(pitch) {}

  UPSWEEP_INLINE void advance(std::ptrdiff_t cache_lines) {
    if (stretches_ == 0) return;
    for (std::ptrdiff_t i = 0; i < cache_lines; ++i, done_ += 64) __builtin_prefetch(stretch_ + done_, 0, 2);
    if (done_ >= bytes_) stretch_ += pitch_, done_ = 0, --stretches_;
  }

 private:
  const std::byte* stretch_ = nullptr;
  std::ptrdiff_t stretches_ = 0;
  std::ptrdiff_t bytes_ = 0;
  std::ptrdiff_t pitch_ = 0;
  std::ptrdiff_t done_ = 0;
};

/// Some steps of some lines. As *rows*, the lines follow each other in `in` and `out`, which may be the
/// caller's arrays. As *columns*, they lie side by side in `held`, at the pitch of the nodes.
template <class T>
struct cached_tile {
  [[nodiscard]] std::ptrdiff_t runs() const { return (steps + softmax_run - 1) / softmax_run; }

  UPSWEEP_INLINE void prefetch(std::ptrdiff_t cache_lines) {
    next_input.advance(cache_lines);
    output.advance(cache_lines);
  }

  std::ptrdiff_t lines;
  std::ptrdiff_t steps;
  const T* in;
  T* out;
  T* held;  // the items and then their powers; rows are padded to whole runs, and columns to bundles
  T* sums;  // for rows: a partial sum for each bundle of items, and then a peak and the ties for each run
  T* run_peaks;  // as the nodes have them before they are merged
  node_rows<T> nodes;
  gradual_prefetch next_input;
  gradual_prefetch output;
};

/// What a pass needs of a tile's items.
struct summary {
  bool nodes;
  bool powers;
};

template <class T>
struct softmax_simd {
  struct for_layout {
    void (*summarize)(const cached_tile<T>& tile, summary wanted);
    void (*normalize)(const cached_tile<T>& tile, node_rows<T> totals, softmax_form form);
  };

  for_layout rows;
  for_layout columns;

  /// Leaves the totals in the first row.
  void (*merge_rows)(node_rows<T> nodes, std::ptrdiff_t count);

  /// Replaces the peaks of the first row.
  void (*take_log_sums)(node_rows<T> totals);
};

/// The softmax_simd of float or double, for the best instruction set.
const void* find_softmax_simd(dtype value);

}  // namespace upsweep::detail

// The arithmetic of softmax on the CPU, over a tile that stays in the cache.
#pragma once

#include <algorithm>
#include <cstddef>

#include "algorithms/softmax/softmax_nodes.hpp"

namespace upsweep::detail {

/// The most lanes of any target. Loops over nodes and columns run on to a multiple of it.
template <class T>
inline constexpr std::ptrdiff_t softmax_lanes = 64 / sizeof(T);

constexpr std::ptrdiff_t round_up_to(std::ptrdiff_t count, std::ptrdiff_t size) {
  return (count + size - 1) / size * size;
}

/// Nodes, with their members apart.
template <class T>
struct node_array {
  node_array operator+(std::ptrdiff_t count) const { return {peaks + count, rests + count}; }

  T* peaks;
  T* rests;
};

/// Fetches stretches of memory a few lines of the cache at a time, while the core computes.
class gradual_prefetch {
 public:
  gradual_prefetch() = default;

  /// It ends by the time that so many `items` have been worked on.
  gradual_prefetch(const void* first, std::ptrdiff_t stretches, std::ptrdiff_t bytes, std::ptrdiff_t pitch,
                   std::ptrdiff_t items)
      : stretch_(static_cast<const std::byte*>(first)),
        stretches_(stretches),
        bytes_(stretches == 1 ? bytes : bytes + 63),  // a stretch may start anywhere in a line
        pitch_(pitch),
        pace_((stretches * bytes_ + items - 1) / items) {}

  UPSWEEP_INLINE void advance(std::ptrdiff_t items) {
    for (std::ptrdiff_t due = items * pace_; due > 0 && stretches_ != 0;) {
      const std::ptrdiff_t end = std::min(done_ + due, bytes_);
      due -= end - done_;
      for (; done_ < end; done_ += 128) {
        __builtin_prefetch(stretch_ + done_, 0, 2);
        __builtin_prefetch(stretch_ + done_ + 64, 0, 2);
      }
      if (done_ >= bytes_) stretch_ += pitch_, done_ = 0, --stretches_;
    }
  }

 private:
  const std::byte* stretch_ = nullptr;
  std::ptrdiff_t stretches_ = 0;
  std::ptrdiff_t bytes_ = 0;
  std::ptrdiff_t pitch_ = 0;
  std::ptrdiff_t pace_ = 0;  // bytes for each item
  std::ptrdiff_t done_ = 0;
};

/// Some steps of some lines. As *rows*, the lines follow each other in `held`, each padded to whole runs, and
/// so do their nodes. As *columns*, they lie side by side, and both the steps and the runs are `pitch` apart.
template <class T>
struct cached_tile {
  [[nodiscard]] std::ptrdiff_t runs() const { return (steps + softmax_run - 1) / softmax_run; }

  UPSWEEP_INLINE void prefetch(std::ptrdiff_t items) {
    next_input.advance(items);
    output.advance(items);
  }

  std::ptrdiff_t lines;
  std::ptrdiff_t steps;
  std::ptrdiff_t pitch;
  T* held;                // the items, and then their powers
  node_array<T> of_runs;  // the rests then give way to the runs' scales
  node_array<T> merged;   // for the upper levels of the lines' trees
  T* shifts;              // as in softmax_line, for each line
  T* factors;             // its reciprocal, or its log_scale
  gradual_prefetch next_input;
  gradual_prefetch output;
};

/// What a pass needs of a tile's items.
struct summary {
  bool nodes;
  bool powers;
};

/// A box of an array. Held as columns, its slabs lie side by side.
struct item_box {
  std::ptrdiff_t slabs;
  std::ptrdiff_t steps;
  std::ptrdiff_t columns;
  std::ptrdiff_t slab_stride;
  std::ptrdiff_t step_stride;
};

/// The kernels that read or write an array, for one type of its elements. Rows lie end to end, and a box of
/// columns is at least softmax_lanes wide.
template <class T>
struct softmax_io {
  void (*read)(const void* in, std::ptrdiff_t count, T* to);
  void (*write)(const T* from, std::ptrdiff_t count, void* out);

  /// Also finds the runs' peaks.
  void (*hold_rows)(const void* in, const cached_tile<T>& tile);
  void (*hold_columns)(const void* in, const item_box& box, const cached_tile<T>& tile);

  // These write the results, once the lines and the runs have their factors.
  void (*write_rows)(const cached_tile<T>& tile, softmax_form form, void* out);
  void (*write_columns)(const cached_tile<T>& tile, softmax_form form, const item_box& box, void* out);
};

template <class T>
struct softmax_simd {
  struct for_layout {
    /// Returns a node for each line, if nodes are wanted.
    node_array<T> (*summarize)(const cached_tile<T>& tile, summary wanted);
    void (*scale_runs)(const cached_tile<T>& tile);
  };

  for_layout rows;
  for_layout columns;

  /// Merges `count` rows of nodes, `pitch` apart, into the one that it returns. `to` has room for half of
  /// them, and may be `from`.
  node_array<T> (*merge_rows)(node_array<T> from, node_array<T> to, std::ptrdiff_t count,
                              std::ptrdiff_t lines, std::ptrdiff_t pitch);

  /// Gives the tile's lines their shifts and factors. For logsumexp, the factors are the results.
  void (*finish_lines)(const cached_tile<T>& tile, node_array<T> totals, softmax_form form);

  // Those of simd/transpose-inl.hpp.
  void (*to_columns)(const T* rows, std::ptrdiff_t count, std::ptrdiff_t length, T* columns,
                     std::ptrdiff_t pitch);
  void (*to_rows)(const T* columns, std::ptrdiff_t pitch, T* rows, std::ptrdiff_t count,
                  std::ptrdiff_t length);

  const softmax_io<T>& (*io)(dtype element);
};

/// The softmax_simd of float or double, for the best instruction set.
const void* find_softmax_simd(dtype value);

}  // namespace upsweep::detail

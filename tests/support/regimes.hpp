// Shapes for each way in which the kernels for lines of one length cut an array.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "support/lines.hpp"

namespace test {

#ifdef UPSWEEP_TEST_GPU
inline constexpr bool on_gpu = true;
#else
inline constexpr bool on_gpu = false;
#endif

inline constexpr std::int64_t guard_items = 40;

struct regime {
  placement input;
  int axis;
};

/// A dense (outer, length, inner) array.
inline regime dense(std::int64_t outer, std::int64_t length, std::int64_t inner) {
  return {placement({outer, length, inner}), 1};
}

inline regime strided(extents shape, extents strides, int axis) {
  placement input(std::move(shape));
  input.strides = std::move(strides);
  input.size = 1;
  for (std::size_t i = 0; i < input.shape.size(); ++i) input.size += (input.shape[i] - 1) * input.strides[i];
  return {input, axis};
}

/// Nearly all have odd pitches, and end in a smaller tile.
inline std::vector<regime> small_regimes() {
  return {dense(5003, 1, 1),  // whole slabs with no chunk
          dense(3001, 3, 1),
          dense(101, 15, 7),
          dense(601, 23, 1),  // with chunks and a rest
          dense(37, 64, 5),
          dense(23, 777, 1),
          dense(1, 2, 9001),  // strips of whole lines, with long runs and with short ones
          dense(2, 45, 301),
          dense(1, 128, 160),
          dense(2, 20011, 1),  // parts of lines, in one run
          dense(1, 16384, 2),
          dense(2, 1500, 11),
          dense(1, 400, 131),  // parts of lines, in strips
          dense(1, 512, 96),
          dense(3, 197, 67),  // for the fold kernel: strips that cross slabs, and several launches
          dense(1, 2999, 65),
          dense(2, 11003, 3),  // several steps as one row
          strided({301, 70}, {200, 2}, 0),
          strided({150, 99}, {200, 2}, 1),  // gaps within runs, and between them
          strided({7, 30, 70}, {5000, 141, 1}, 0),
          strided({6, 7, 9, 40}, {20000, 2001, 150, 1}, 1),
          strided({40, 900}, {1, 1}, 1),     // windows that overlap
          strided({131, 201}, {1, 131}, 1),  // transposed
          strided({37, 5, 83}, {1, 37, 185}, 1)};
}

/// Tiles of the full size, and enough of them in a line for three tiers of groups. Each tile of the last two
/// gathers its frontier in several rounds.
inline std::vector<regime> large_regimes() {
  return {dense(1, 1500001, 3), dense(1, 70001, 67), dense(1, 16384, 300)};
}

/// An array that starts `shift` items into its buffer.
inline placement shifted(placement array, std::int64_t shift) {
  array.origin += shift;
  array.size += shift;
  return array;
}

inline std::string describe(const regime& where) {
  return testing::PrintToString(std::vector{where.input.shape, where.input.strides}) + ", axis " +
         std::to_string(where.axis);
}

}  // namespace test

// The variables that the manual's fragments take for granted: those of docs/NAME.md are in NAME_page.
// Fragments are compiled but never called, so nothing here has a definition.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "upsweep/upsweep.hpp"

namespace up = upsweep;

extern const up::gpu_stream stream;

namespace applications_page {
extern std::vector<float> values;
extern std::vector<std::uint32_t> keys;
extern std::span<float> d_values, d_out;
extern std::span<const std::uint8_t> d_mask;
extern std::span<std::uint32_t> d_keys, d_indices;
extern std::uint64_t* d_count;
extern float *a, *b, *h, *h0;
extern std::int64_t B, T, C;
}  // namespace applications_page

namespace cpp_page {
extern float *d_in, *d_out, *d_total;
extern std::size_t n;
}  // namespace cpp_page

namespace distributed_page {
extern std::vector<float> shard, out;
}  // namespace distributed_page

namespace migrating_page {
extern float *d_in, *d_out;
extern std::size_t n;
}  // namespace migrating_page

namespace rows_page {
extern float *d_logits, *scales;
extern std::uint8_t* codes;
extern up::view<const float> weights;
extern std::int64_t batch, vocabulary, rows;
}  // namespace rows_page

namespace selective_page {
extern std::vector<float> x, y;
}  // namespace selective_page

namespace shapes_page {
extern float *data, *x, *y, *d_x, *d_max;
extern std::int64_t rows, columns;
extern std::span<float> d_in, d_out;
extern std::span<const int> d_offsets;
extern std::vector<std::vector<float>> chunks;
}  // namespace shapes_page

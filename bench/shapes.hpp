// The shapes and segments that both back ends are timed on.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "report.hpp"
#include "upsweep/upsweep.hpp"

namespace bench {

inline constexpr std::int64_t batch_items = std::int64_t{1} << 26;

/// The time of each call, as a multiple of that of one copy of the input.
using against_copy = std::function<std::vector<double>(const std::vector<std::function<void()>>&)>;

/// `in` has batch_items floats, and `out` twice as many.
template <class Policy>
void axis_table(const std::string& where, Policy policy, const float* in, float* out,
                const against_copy& time) {
  namespace up = upsweep;
  const table results(where + " sums of 2^26 floats as (rows, columns), in copies of the input",
                      {"axis 1", "axis 0", "reversed 1", "reversed 0", "n + 1, 1", "reduce 1", "reduce 0"});
  for (const std::int64_t columns :
       {1, 2, 3, 16, 100, 1000, 4096, 4097, 8192, 8193, 10000, 1 << 17, 1 << 22, 1 << 25}) {
    const std::int64_t rows = batch_items / columns;
    const up::view x(in, {rows, columns});
    const up::view y(out, {rows, columns});
    const auto scan = [&](up::axis along) {
      return [&, along] { up::inclusive_scan_along(policy, x, y, along); };
    };
    results.row(
        std::to_string(columns) + " columns",
        time({scan(1), scan(0), scan(up::axis(1).reversed()), scan(up::axis(0).reversed()),
              [&] { up::complete_scan_along(policy, x, up::view(out, {rows, columns + 1}), 1, 0.0F); },
              [&] { up::reduce_along(policy, x, up::view(out, {rows}), 1); },
              [&] { up::reduce_along(policy, x, up::view(out, {columns}), 0); }}));
  }

  const table others(where + " sums of other layouts, in copies of the input", {"scan"});
  const auto row = [&](const char* label, const up::view<const float>& x, const up::view<float>& y,
                       int along) {
    others.row(label, time({[&] { up::inclusive_scan_along(policy, x, y, along); }}));
  };
  for (const auto& shape :
       {std::array{64, 1024, 1024}, {1 << 12, 1 << 12, 4}, {1 << 22, 4, 4}, {1 << 13, 129, 63}}) {
    const std::string label = std::to_string(shape[0]) + " x " + std::to_string(shape[1]) + " x " +
                              std::to_string(shape[2]) + ", axis 1";
    row(label.c_str(), up::view(in, shape), up::view(out, shape), 1);
  }
  row("transposed input, axis 1", up::view(in, {8192, 8192}, {1, 8192}), up::view(out, {8192, 8192}), 1);
  row("broadcast row, axis 0", up::view(in, {8192, 8192}, {0, 1}), up::view(out, {8192, 8192}), 0);
}

/// The same segments, marked in each of the three ways.
struct segment_set {
  std::string label;
  std::vector<std::int64_t> offsets{0};
  std::vector<std::uint8_t> flags = std::vector<std::uint8_t>(batch_items);
  std::vector<std::int32_t> keys = std::vector<std::int32_t>(batch_items);
};

template <class Visit>
void for_each_segment_set(Visit visit) {
  std::mt19937_64 random(1);
  const auto uniform = [&] { return static_cast<double>((random() >> 11) + 1) * 0x1p-53; };
  const auto run = [&](const char* label, const std::function<std::int64_t()>& length) {
    segment_set set{label};
    while (set.offsets.back() != batch_items) {
      const std::int64_t head = set.offsets.back();
      set.offsets.push_back(std::min(head + length(), batch_items));
      set.flags.data()[head] = 1;
      std::fill(set.keys.begin() + head, set.keys.begin() + set.offsets.back(),
                static_cast<std::int32_t>(set.offsets.size()));
    }
    visit(set);
  };
  run("16", [] { return 16; });
  run("1024", [] { return 1024; });
  run("2^22", [] { return 1 << 22; });
  run("power law",
      [&] { return static_cast<std::int64_t>(std::min(1 / uniform(), 0x1p26)); });  // P(length >= k) = 1/k
  run("half empty, else 1 to 127",
      [&] { return random() % 2 == 0 ? 0 : static_cast<std::int64_t>(1 + random() % 127); });
}

/// All the bytes that a scan by flags or keys must move, in copies of the input.
template <class Mark>
inline constexpr double bytes_with = (2.0 * sizeof(float) + sizeof(Mark)) / (2 * sizeof(float));

/// `scratch` has 3 * batch_items floats, and `halves` twice batch_items values.
template <class Policy>
void operator_table(const std::string& where, Policy policy, const float* in, float* scratch,
                    upsweep::float16* halves, const against_copy& time) {
  namespace up = upsweep;
  constexpr std::size_t n = batch_items;
  const table results(where + " operators on 2^26 floats, in copies of the input", {"time", "floor"});
  const auto row = [&](const char* label, double floor, const std::function<void()>& call) {
    results.row(label, {time({call})[0], floor});
  };
  const std::span x(in, n);
  const std::span y(scratch, n);
  const std::span indices(reinterpret_cast<std::int64_t*>(scratch + n), n);
  const std::span complex_x(reinterpret_cast<const std::complex<float>*>(in), n / 2);
  const std::span complex_y(reinterpret_cast<std::complex<float>*>(scratch), n / 2);
  const std::span bytes_x(reinterpret_cast<const std::uint8_t*>(in), 4 * n);
  const std::span bytes_y(reinterpret_cast<std::uint8_t*>(scratch), 4 * n);
  const up::view one(scratch, {});
  const up::view other(scratch + 1, {});

  row("running maximum", 1, [&] { up::inclusive_scan(policy, x, y, up::maximum{}); });
  row("log-sum-exp scan", 1, [&] { up::inclusive_scan(policy, x, y, up::log_add_exp{}); });
  row("sum of 2^27 float16", 1, [&] {
    up::inclusive_scan(policy, std::span(halves, 2 * n),
                       std::span(reinterpret_cast<up::float16*>(scratch), 2 * n));
  });
  row("the same, rows of 4096", 1, [&] {
    up::inclusive_scan_along(policy, up::view(halves, {2 * n / 4096, 4096}),
                             up::view(reinterpret_cast<up::float16*>(scratch), {2 * n / 4096, 4096}), 1);
  });
  row("sum of 2^28 uint8", 1, [&] { up::inclusive_scan(policy, bytes_x, bytes_y); });
  row("sum of 2^25 complex", 1, [&] { up::inclusive_scan(policy, complex_x, complex_y); });
  row("running maximum, indices", 2, [&] { up::running_maximum(policy, x, y, indices); });
  row("maximum and its index", 0.5,
      [&] { up::indexed_maximum(policy, x, one, up::view(indices.data(), {})); });
  row("minimum and maximum", 0.5, [&] { up::min_and_max(policy, x, one, other); });
  row("sum and sum of squares", 0.5, [&] { up::sum_and_squares(policy, x, one, other); });
  row("scanner, 7 chunks", 1, [&] {
    up::scanner<float, up::plus, Policy> stream(policy);
    for (std::size_t i = 0; i < 7; ++i) stream.feed(x.subspan(i * (n / 7), n / 7), y.subspan(i * (n / 7)));
  });
}

}  // namespace bench

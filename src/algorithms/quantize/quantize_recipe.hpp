// Quantisation: one pass finds the range of each group, and a second encodes it.
#pragma once

#include <cstdint>

#include "algorithms/quantize/quantize_plan.hpp"
#include "algorithms/quantize/quantizer.hpp"
#include "recipes/pieces.hpp"

namespace upsweep::detail {

inline code_range codes_of(const quantize_plan& job) {
  return code_range::of(job.layout.bits, job.zero_points.name == nullptr);
}

/// Writes a group's scale and zero point.
UPSWEEP_STEP inline void record(const quantize_plan& job, std::int64_t group, quantizer fitted) {
  job.scales.as<float>()[group] = fitted.scale;
  if (job.zero_points.data != nullptr)
    job.zero_points.as<std::uint8_t>()[group] = static_cast<std::uint8_t>(fitted.zero_point);
}

template <class Executor>
void fit_groups(Executor& on, const quantize_plan& job) {
  const code_layout layout = job.layout;
  const auto memory = on.template allocate<float>(job.scales.size);
  float* const least = memory.data();
  auto* const greatest = job.scales.as<float>();
  const auto find_ranges = [&](std::int64_t first, std::int64_t count, std::int64_t size) {
    map_reduce_lines(on, map_reduce::range, job.values, first * layout.group_size, reduced_dimension(size, 1),
                     {reduced_dimension(layout.rows, layout.length, layout.row_groups),
                      reduced_dimension(count, layout.group_size, 1)},
                     least + first, greatest + first);
  };
  const std::int64_t whole = layout.length / layout.group_size;
  find_ranges(0, whole, layout.length == 0 ? 0 : layout.group_size);
  if (whole != layout.row_groups) find_ranges(whole, 1, layout.length % layout.group_size);

  const code_range codes = codes_of(job);
  on.for_each(job.scales.size, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    for_each_in(run, [&](std::int64_t i) {
      const twin<float> range = layout.length != 0 ? twin<float>{least[i], greatest[i]} : twin<float>{};
      if (!quantizer::can_fit(range.first, range.second)) return run.fail(fault::not_finite, i);
      record(job, i, quantizer::fit(range.first, range.second, codes));
    });
  });
}

/// Calls visit(quantizer, the row's values, its codes, a run of its units) for the run's part of each group.
template <class Run, class Visit>
UPSWEEP_STEP UPSWEEP_INLINE void for_each_group(const Run& run, const quantize_plan& job, Visit visit) {
  const code_layout layout = job.layout;
  const std::int64_t row_units = layout.units(layout.length);
  with_typed<float, float16, bfloat16>(job.values, [&](auto* values) {
    for_each_piece(run, row_units, layout.units(layout.group_size),
                   [&](std::int64_t row, std::int64_t piece, const Run& part) {
                     const std::int64_t group = row * layout.row_groups + piece;
                     const auto* zero_points = job.zero_points.as<std::uint8_t>();
                     visit(quantizer{job.scales.as<float>()[group],
                                     zero_points != nullptr ? static_cast<float>(zero_points[group]) : 0},
                           values + row * layout.length, job.codes.as<std::uint8_t>() + row * row_units,
                           part);
                   });
  });
}

/// The last byte of a row of an odd length has one code. Returns whether the run had it, and now has not.
template <class Run>
UPSWEEP_STEP UPSWEEP_INLINE bool drop_half_byte(Run& part, std::int64_t length) {
  if (2 * part.last <= length) return false;
  return (--part.last - part.first) % Run::step == 0;
}

template <class Executor, class Run = typename Executor::run>
void encode_groups(Executor& on, const quantize_plan& job) {
  const code_range range = codes_of(job);
  on.for_each(job.codes.size, [=] UPSWEEP_STEP(const Run& run) {
    for_each_group(run, job, [&](quantizer group, const auto* values, std::uint8_t* codes, Run part) {
      const auto value = [=](std::int64_t i) { return convert<float>(values[i]); };
      const auto code = [=, own = range](float x) { return group.encode(x, own); };
      if (job.layout.bits == 8)
        return transform_each(
            part, value, [=](std::int64_t i, float x) { codes[i] = static_cast<std::uint8_t>(code(x)); });
      if (drop_half_byte(part, job.layout.length))
        codes[part.last] = static_cast<std::uint8_t>(code(value(2 * part.last)) & 15);
      transform_each(
          part, [=](std::int64_t i) { return twin<float>{value(2 * i), value(2 * i + 1)}; },
          [=](std::int64_t i, twin<float> x) {
            codes[i] = static_cast<std::uint8_t>((code(x.first) & 15) | (code(x.second) & 15) << 4);
          });
    });
  });
}

template <class Executor, class Run = typename Executor::run>
void decode_groups(Executor& on, const quantize_plan& job) {
  const int sign = job.zero_points.name == nullptr ? 1 << (job.layout.bits - 1) : 0;
  on.for_each(job.codes.size, [=] UPSWEEP_STEP(const Run& run) {
    for_each_group(
        run, job, [&]<class Element>(quantizer group, Element* values, const std::uint8_t* codes, Run part) {
          const auto value = [=, own = sign](int bits) { return group.decode<Element>((bits ^ own) - own); };
          const auto byte = [=](std::int64_t i) -> int { return codes[i]; };
          if (job.layout.bits == 8)
            return transform_each(part, byte, [=](std::int64_t i, int bits) { values[i] = value(bits); });
          if (drop_half_byte(part, job.layout.length)) values[2 * part.last] = value(codes[part.last] & 15);
          transform_each(part, byte, [=](std::int64_t i, int both) {
            values[2 * i] = value(both & 15);
            values[2 * i + 1] = value(both >> 4);
          });
        });
  });
}

template <class Executor>
void follow(Executor& on, const quantize_plan& job) {
  if (job.is_inverse) return decode_groups(on, job);
  fit_groups(on, job);
  encode_groups(on, job);
}

}  // namespace upsweep::detail

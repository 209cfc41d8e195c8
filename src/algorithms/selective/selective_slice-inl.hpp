// What the CPU's kernels for selective scans share. Vectors run across channels, so every array becomes a
// *sheet*: floats with a row for each step or state, and a column for each channel of a slice.
#if defined(UPSWEEP_SELECTIVE_SLICE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_SELECTIVE_SLICE_INL
#undef UPSWEEP_SELECTIVE_SLICE_INL
#else
#define UPSWEEP_SELECTIVE_SLICE_INL
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <type_traits>
#include <utility>

#include "algorithms/selective/selective_simd.hpp"
#include "hwy/highway.h"
#include "simd/convert.hpp"
#include "simd/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_BMI2_FMA)) || \
    (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON)

template <class V>
HWY_INLINE V fused(V a, V b, V c) {
  return hn::MulAdd(a, b, c);
}

#else

/// On these targets, Highway's MulAdd would round twice.
template <class V>
HWY_NOINLINE V fused(V a, V b, V c) {
  const hn::DFromV<V> d;
  float lanes[3][hn::MaxLanes(hn::DFromV<V>())];
  hn::StoreU(a, d, lanes[0]), hn::StoreU(b, d, lanes[1]), hn::StoreU(c, d, lanes[2]);
  for (std::size_t i = 0; i < std::size(lanes[0]); ++i)
    lanes[0][i] = rounded::fma(lanes[0][i], lanes[1][i], lanes[2][i]);
  return hn::LoadU(d, lanes[0]);
}

#endif

template <int Count, class Visit>
HWY_INLINE void unrolled(Visit visit) {
#pragma GCC unroll 16
  for (int i = 0; i < Count; ++i) visit(i);
}

/// What a kernel is compiled for.
enum class slice_kind : std::uint8_t { channels, with_constants, heads };

template <class F>
HWY_INLINE void visit_slice_kind(const selective_plan& job, F f) {
  using enum slice_kind;
  if (job.is_per_head) return f(std::integral_constant<slice_kind, heads>());
  if (job.in.b.has_steps && job.in.c.has_steps) return f(std::integral_constant<slice_kind, channels>());
  f(std::integral_constant<slice_kind, with_constants>());
}

/// The sheets of a task, for up to `most_steps` at a time. They are zeros past the real channels, states and
/// steps.
class slice_sheets {
 public:
  slice_sheets(const selective_task& task, const selective_sequence& sequence, int most_steps)
      : job(task.job),
        pitch(static_cast<int>(divide_up(task.channels, width) * width)),
        state_rows(padded_states(job.states)),
        task_(task),
        sequence_(sequence),
        step_rows_(static_cast<int>(divide_up(most_steps, quad::steps)) * quad::steps),
        free_(task.memory) {
    spare_ = take(std::max(step_rows_, state_rows) + 1);
    for (float** sheet : {&x, &steps, &drives, &raw_steps, &z, &skips, &biases_}) *sheet = take_steps();
    h = take(state_rows);
    repeat(job.in.d, skips);
    if (job.is_per_head) return;
    repeat(job.in.bias, biases_);
    rates = take(state_rows);
    read_states(job.in.a, 0, rates);
    transform(rates, state_rows, [&](int i) HWY_ATTR { return rate_of(rates[i]); });
    steepest_ = greatest_magnitude(rates, state_rows);
    if (!job.in.b.has_steps) read_states(job.in.b, 0, constants[0] = take(state_rows));
    if (!job.in.c.has_steps) read_states(job.in.c, 0, constants[1] = take(state_rows));
  }

  float* take(int count, int columns = 0) {
    return std::exchange(free_, free_ + count * std::max(columns, pitch));
  }
  float* take_steps() { return take(step_rows_); }

  /// Moves on to some steps of the sequence, and fills in their steps, and unless told not to x and the
  /// drives.
  HWY_FLATTEN HWY_NOINLINE void stage(std::int64_t first, int count, bool with_drives = true) {
    first_ = first;
    count_ = count;
    quads = static_cast<int>(divide_up(count, quad::steps));
    const std::int64_t time = job.first_part(sequence_, quad::steps) + first / quad::steps;
    rows = task_.rows.row(sequence_.row, task_.first_channel, time);
    head = task_.rows.head(sequence_.row, task_.first_channel, time);
    if (job.is_per_head) {
      spread(&head_quad::steps, steps);
    } else {
      read(job.in.dt, raw_steps);
      fill(raw_steps, [&](int i) HWY_ATTR { return raw_steps[i] + biases_[i]; });
      job.has_softplus ? fill(steps, [&](int i) HWY_ATTR { return softplus(raw_steps[i]); })
                       : fill(steps, [&](int i) HWY_ATTR { return raw_steps[i]; });
      clear_padding(steps, count, quads * quad::steps);
      needs_care_ = !is_within_reach(greatest_magnitude(steps, count), steepest_);
    }
    if (!with_drives) return;
    read(job.in.x, x);
    fill(drives, [&](int i) HWY_ATTR { return steps[i] * x[i]; });
  }

  /// sheet[i] = of_item(i), for the staged steps. It may read only item i of other sheets.
  template <class F>
  HWY_INLINE void fill(float* sheet, F of_item) const {
    transform(sheet, quads * quad::steps, of_item);
  }

  HWY_FLATTEN HWY_NOINLINE void apply_gate(float* sheet) const {
    if (!job.in.z) return;
    read(job.in.z, z);
    fill(sheet, [&](int i) HWY_ATTR { return sheet[i] * gate_of(z[i]); });
  }

  void spread(quad head_quad::* which, float* sheet) const {
    for (int t = 0; t < quads * quad::steps; ++t)
      std::fill_n(sheet + t * pitch, pitch, (head[t / quad::steps].*which)[t % quad::steps]);
  }

  void read(const float_array& array, float* sheet) const {
    move_sheet<false>(array, origin_of(array), count_, array.step, sheet);
    clear_padding(sheet, count_, quads * quad::steps);
  }
  void write(const float_array& array, float* sheet) const {
    if (array) move_sheet<true>(array, origin_of(array), count_, array.step, sheet);
  }

  void read_states(const float_array& array, std::int64_t index, float* sheet) const {
    if (array)
      move_sheet<false>(array, array.place(index, task_.first_channel), job.states, array.state, sheet);
    clear_padding(sheet, array ? job.states : 0, state_rows);
  }

  /// It also settles the sheet.
  void write_states(const float_array& array, std::int64_t index, float* sheet) const {
    if (!array) return;
    transform(sheet, job.states, [&](int i) HWY_ATTR { return settled(sheet[i]); });
    move_sheet<true>(array, array.place(index, task_.first_channel), job.states, array.state, sheet);
  }

  /// The decays of a run of states of a vector of channels, as (steps, states, lanes).
  template <class D>
  HWY_INLINE void find_decays(D d, int column, int state, float* to) const {
    constexpr int lanes = hn::MaxLanes(D());
    constexpr const auto& terms = decay_series::terms;
    constexpr int together =
        2 * run_states;  // the series is one long chain, so several take each step of it in turn
    const float* const own = rates + state * pitch + column;
    const float* step = steps + column;
    for (int t = 0; t < quads * quad::steps; t += 2, step += 2 * pitch, to += together * lanes) {
      const auto operands = [&](int i) HWY_ATTR {
        return std::pair(step + i / run_states * pitch, own + i % run_states * pitch);
      };
      if (HWY_UNLIKELY(needs_care_)) {
        for (int i = 0; i < together; ++i)
          careful_decays<lanes>(operands(i).first, operands(i).second, to + i * lanes);
        continue;
      }
      hn::Vec<D> fractions[together];
      hn::Vec<D> series[together];
      const hn::RebindToSigned<D> words;
      unrolled<together>([&](int i) HWY_ATTR {
        const auto first = hn::Load(d, operands(i).first);
        const auto second = hn::Load(d, operands(i).second);
        const auto sum = fused(first, second, hn::Set(d, decay_series::rounder));
        hn::Store(hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(words, sum))), d, to + i * lanes);
        fractions[i] = fused(first, second, hn::Sub(hn::Set(d, decay_series::rounder), sum));
        series[i] = hn::Set(d, terms[std::size(terms) - 1]);
      });
      unrolled<std::size(terms) - 1>([&](int term) HWY_ATTR {
        const auto next = hn::Set(d, terms[std::size(terms) - 2 - static_cast<std::size_t>(term)]);
        unrolled<together>([&](int i) HWY_ATTR { series[i] = fused(series[i], fractions[i], next); });
      });
      unrolled<together>([&](int i) HWY_ATTR {
        const auto power = hn::BitCast(words, hn::Load(d, to + i * lanes));
        hn::Store(hn::BitCast(d, hn::Add(hn::BitCast(words, series[i]), power)), d, to + i * lanes);
      });
    }
  }

  static constexpr int width = std::max<int>(hn::MaxLanes(hn::CappedTag<float, 16>()), gradient_columns);

  const selective_plan& job;
  int pitch;
  int state_rows;
  int quads = 0;
  const quad* rows = nullptr;  // of B and C
  const head_quad* head = nullptr;

  float* x;
  float* steps;
  float* drives;
  float* raw_steps;  // before the softplus
  float* z;
  float* skips;
  float* h;
  float* rates = nullptr;
  float* constants[2]{};

 private:
  template <class F>
  HWY_INLINE void transform(float* sheet, int count, F of_item) const {
    for (int first = 0, end = count * pitch; first < end; first += width) {
      float results[width];
      for (int i = 0; i < width; ++i) results[i] = of_item(first + i);
      std::copy_n(results, width, sheet + first);
    }
  }

  template <int Lanes>
  HWY_NOINLINE static void careful_decays(const float* own_steps, const float* own_rates,
                                          float* HWY_RESTRICT to) {
    for (int i = 0; i < Lanes; ++i) to[i] = decay_of(own_steps[i], own_rates[i]);
  }

  /// A NaN is greater than any number.
  [[nodiscard]] float greatest_magnitude(const float* sheet, int count) const {
    std::int32_t greatest = 0;
    for (int i = 0; i < count * pitch; ++i)
      greatest = std::max(greatest, bits_as<std::int32_t>(magnitude_of(sheet[i])));
    return bits_as<float>(greatest);
  }

  void repeat(const float_array& parameter, float* sheet) const {
    if (parameter) move_sheet<false>(parameter, parameter.place(0, task_.first_channel), 1, 0, sheet);
    clear_padding(sheet, parameter ? 1 : 0, 1);
    for (int t = 1; t < step_rows_; ++t) std::copy_n(sheet, pitch, sheet + t * pitch);
  }

  void clear_padding(float* sheet, int real, int all) const {
    for (int row = 0; row < real && task_.channels != pitch; ++row)
      std::fill(sheet + row * pitch + task_.channels, sheet + (row + 1) * pitch, 0.0F);
    std::fill(sheet + real * pitch, sheet + std::max(all, real) * pitch, 0.0F);
  }

  [[nodiscard]] std::int64_t origin_of(const float_array& array) const {
    return array.place(sequence_.row, task_.first_channel) + (sequence_.begin + first_) * array.step;
  }

  /// To a sheet, or from it. Each run prefetches the one that the next call will probably take.
  template <bool Writes>
  HWY_NOINLINE void move_sheet(const float_array& array, std::int64_t origin, int count, std::int64_t stride,
                               float* sheet) const {
    const converting_array items(std::conditional_t<Writes, any_output, any_input>{array.data, array.type},
                                 dtype_of<float>);
    const auto bytes = static_cast<std::int64_t>(size_of(array.type));
    const auto move_runs = [&](int runs, std::int64_t gap, int length, std::int64_t spacing, float* first,
                               int own_gap) HWY_ATTR {
      if (gap == length * spacing && own_gap == length) length *= std::exchange(runs, 1);
      for (int i = 0; i < runs; ++i) {
        const std::int64_t at = origin + i * gap;
        const auto size = static_cast<std::size_t>(length);
        if (spacing == 1 && runs != 1)
          prefetch_ahead(static_cast<std::byte*>(array.data) + at * bytes, size * size_of(array.type),
                         count * stride * bytes);
        Writes ? items.write(at, spacing, size, first + i * own_gap)
               : items.read(at, spacing, size, first + i * own_gap);
      }
    };
    if (count == 1 || (std::abs(array.channel) <= std::abs(stride) && task_.channels >= gradient_columns))
      return move_runs(count, stride, task_.channels, array.channel, sheet, pitch);
    if (Writes) transposer<float>::to_rows(sheet, pitch, spare_, task_.channels, count);
    move_runs(task_.channels, array.channel, count, stride, spare_, count);
    if (!Writes) transposer<float>::to_columns(spare_, task_.channels, count, sheet, pitch);
  }

  const selective_task& task_;
  selective_sequence sequence_;
  int step_rows_;
  float* free_;
  float* spare_;
  float* biases_;
  float steepest_ = 0;
  bool needs_care_ = false;
  std::int64_t first_ = 0;
  int count_ = 0;
};

/// What a run of states of a vector of channels needs at each step.
template <slice_kind Kind, class D>
class run_operands {
 public:
  HWY_INLINE run_operands(const slice_sheets& sheets, int column, int state, float* decays)
      : pitch_(sheets.pitch), row_(2 * row_size(sheets.job.states)), decays_(decays), head_(sheets.head) {
    for (int which = 0; which < 2; ++which) {
      rows_[which] = sheets.rows + which * row_ / 2 + place_in_row(state);
      constants_[which] =
          sheets.constants[which] != nullptr ? sheets.constants[which] + state * pitch_ + column : nullptr;
    }
    if constexpr (Kind != slice_kind::heads) sheets.find_decays(D(), column, state, decays);
  }

  /// Of state s at step j of a quad.
  [[nodiscard]] HWY_INLINE hn::Vec<D> decay(int time, int j, int s) const {
    if constexpr (Kind == slice_kind::heads) return hn::Set(D(), head_[time].decays[j]);
    return hn::Load(
        D(), decays_ + ((time * quad::steps + j) * run_states + s) * static_cast<int>(hn::MaxLanes(D())));
  }

  /// The same of B (0) or C (1).
  [[nodiscard]] HWY_INLINE hn::Vec<D> row(int which, int time, int j, int s) const {
    if (Kind == slice_kind::with_constants && constants_[which] != nullptr)
      return hn::Load(D(), constants_[which] + s * pitch_);
    return hn::Set(D(), rows_[which][time * row_ + s][crossed(j)]);
  }

 private:
  std::ptrdiff_t pitch_;
  std::ptrdiff_t row_;
  const float* decays_;
  const head_quad* head_;
  const quad* rows_[2];
  const float* constants_[2];
};

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

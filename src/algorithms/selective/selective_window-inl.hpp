// The two sweeps over a window on the CPU, of the backward pass that selective_backward.hpp describes.
#if defined(UPSWEEP_SELECTIVE_WINDOW_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_SELECTIVE_WINDOW_INL
#undef UPSWEEP_SELECTIVE_WINDOW_INL
#else
#define UPSWEEP_SELECTIVE_WINDOW_INL
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "algorithms/selective/selective_slice-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

class window_pass {
  // A lane is one of the columns that sums over channels are defined by.
  using tag = hn::CappedTag<float, gradient_columns>;
  using vector = hn::Vec<tag>;
  static constexpr tag d{};
  static constexpr int lanes = hn::MaxLanes(tag());

 public:
  window_pass(const selective_task& task, const selective_operands& gradients, const window_scratch& scratch,
              std::int64_t number)
      : task_(task),
        job_(task.job),
        of_(gradients),
        scratch_(scratch),
        index_(scratch.first_window + number / scratch.slices.count),
        first_share_(number * (window_steps(job_.is_per_head) / quad::steps)),
        window_(window_at(job_, index_)),
        sheets_(task, window_.sequence, std::max(window_.steps, 1)) {}

  HWY_FLATTEN void run() {
    slice_sheets& s = sheets_;
    s.stage(window_.first, window_.steps);
    for (float** sheet : {&of_y_, &probes_, &sums_[0], &sums_[1], &rated_[0], &rated_[1]})
      *sheet = s.take_steps();
    for (float** sheet : {&q_, &of_a_, &of_constants_[0], &of_constants_[1]}) *sheet = s.take(s.state_rows);
    for (float*& sheet : across_) sheet = s.take(s.quads * quad::steps, 8 * gradient_columns);
    decays_ = s.take(s.quads * quad::steps, run_states * gradient_columns);
    s.read(job_.y, of_y_);
    s.fill(probes_, [&](int i) HWY_ATTR { return of_y_[i]; });
    s.apply_gate(probes_);
    for (float* sheet : {sums_[0], sums_[1], rated_[0], rated_[1]})
      s.fill(sheet, [](int /*i*/) HWY_ATTR { return 0.0F; });
    s.read_states(window_.exists ? scratch_.anchors[0] : float_array{}, index_, s.h);
    s.read_states(window_.exists ? scratch_.anchors[1] : float_array{}, index_, q_);

    visit_slice_kind(job_, [&](auto kind) HWY_ATTR { sweep_runs<kind()>(); });
    if (window_.exists && window_.first == 0) s.write_states(of_.initial, window_.sequence.index, q_);
    if (!job_.is_per_head) s.write_states(scratch_.anchors[0], index_, of_a_);
    for (int which = 0; which < 2; ++which)
      s.write_states(scratch_.constant_sums[which], index_, of_constants_[which]);
    finish_items();
  }

 private:
  template <slice_kind Kind>
  HWY_FLATTEN HWY_NOINLINE void sweep_runs() {
    constexpr int run = gradient_run_states(Kind == slice_kind::heads);
    const int size = sheets_.quads * quad::steps * run * gradient_columns;
    for (int state = 0; state < job_.states; state += run) {
      for (float* sheet : across_) std::fill_n(sheet, size, 0.0F);
      for (int column = 0; column < task_.channels; column += lanes)
        sweep_both_ways<Kind, run>(column, state);
      for (int which = 0; which < 2; ++which) {
        if (sheets_.constants[which] == nullptr) share_row<run>(which, state);
      }
    }
  }

  template <slice_kind Kind, int Run>
  HWY_INLINE void sweep_both_ways(int column, int state) {
    const run_operands<Kind, tag> operands(sheets_, column, state, decays_);
    const std::ptrdiff_t pitch = sheets_.pitch;
    const std::ptrdiff_t first = state * pitch + column;
    vector h[Run];
    vector of_a[Run];
    vector elapsed = hn::Zero(d);  // the sum of the window's steps so far
    unrolled<Run>([&](int s)
                      HWY_ATTR { h[s] = hn::Load(d, sheets_.h + first + s * pitch), of_a[s] = hn::Zero(d); });
    sweep<Kind, false>(operands, column, first, h, of_a, elapsed);

    vector chain = hn::Zero(d);
    unrolled<Run>([&](int s) HWY_ATTR {
      const vector q = hn::Load(d, q_ + first + s * pitch);
      const vector term = hn::Mul(q, std::exchange(h[s], q));
      if constexpr (Kind == slice_kind::heads) {
        chain = hn::Add(chain, term);
      } else {
        chain = fused(hn::Load(d, sheets_.rates + first + s * pitch), term, chain);
        of_a[s] = fused(elapsed, term, of_a[s]);
      }
    });
    add_to(of_exponent_ + column, chain);

    sweep<Kind, true>(operands, column, first, h, of_a, elapsed);
    unrolled<Run>([&](int s) HWY_ATTR {
      hn::Store(h[s], d, q_ + first + s * pitch);
      hn::Store(of_a[s], d, of_a_ + first + s * pitch);
    });
  }

  HWY_INLINE static void add_to(float* sum, vector term) {
    hn::Store(hn::Add(hn::Load(d, sum), term), d, sum);
  }

  /// A sweep *pushes* one of the drive and the probe into its states, and *pulls* with the other.
  template <slice_kind Kind, bool IsReversed, int Run>
  HWY_INLINE void sweep(const run_operands<Kind, tag>& operands, int column, std::ptrdiff_t first,
                        vector (&h)[Run], vector (&of_a)[Run], vector& elapsed) const {
    constexpr bool is_per_head = Kind == slice_kind::heads;
    constexpr int out_row = IsReversed ? 0 : 1;
    const std::ptrdiff_t pitch = sheets_.pitch;
    const int count = sheets_.quads * quad::steps;
    const float* const pushes = (IsReversed ? probes_ : sheets_.drives) + column;
    const float* const pulls = (IsReversed ? sheets_.drives : probes_) + column;
    const float* const steps = sheets_.steps + column;
    const float* const rates = is_per_head ? nullptr : sheets_.rates + first;
    float* const sums = sums_[IsReversed] + column;
    float* const rated_sums = rated_[IsReversed] + column;

    // The sums for B or C run through the channels; for a constant one, through the steps.
    const bool is_constant = Kind == slice_kind::with_constants && sheets_.constants[out_row] != nullptr;
    float* const across =
        is_constant ? of_constants_[out_row] + first : across_[out_row] + column % gradient_columns;
    const std::ptrdiff_t across_step = is_constant ? 0 : Run * gradient_columns;
    const std::ptrdiff_t across_state = is_constant ? pitch : gradient_columns;
    if (is_constant) unrolled<Run>([&](int s) HWY_ATTR { hn::Store(hn::Zero(d), d, across + s * pitch); });

    for (int done = 0; done < count; ++done) {
      const auto t = static_cast<unsigned>(IsReversed ? count - 1 - done : done);
      const auto time = static_cast<int>(t / quad::steps);
      const auto j = static_cast<int>(t % quad::steps);
      const vector push = hn::Load(d, pushes + t * pitch);
      const vector pull = hn::Load(d, pulls + t * pitch);
      const vector step = hn::Load(d, steps + t * pitch);
      if (!IsReversed) elapsed = hn::Add(elapsed, step);
      const vector weight = hn::Mul(IsReversed ? hn::Neg(elapsed) : elapsed, pull);
      if (IsReversed) elapsed = hn::Sub(elapsed, step);
      vector sum = hn::Zero(d);
      vector rated = hn::Zero(d);
      unrolled<Run>([&](int s) HWY_ATTR {
        const vector decay = operands.decay(time, j, s);
        const vector out = operands.row(out_row, time, j, s);
        const vector before = IsReversed ? h[s] : hn::Mul(decay, h[s]);
        const vector after = fused(push, operands.row(1 - out_row, time, j, s), before);
        h[s] = IsReversed ? hn::Mul(decay, after) : after;
        sum = fused(out, is_per_head ? before : after, sum);
        float* const share = across + t * across_step + s * across_state;
        hn::Store(fused(pull, after, hn::Load(d, share)), d, share);
        if constexpr (!is_per_head) {
          const vector term = hn::Mul(out, before);
          rated = fused(hn::Load(d, rates + s * pitch), term, rated);
          of_a[s] = fused(weight, term, of_a[s]);
        }
      });
      add_to(sums + t * pitch, sum);
      if (!is_per_head) add_to(rated_sums + t * pitch, rated);
    }
  }

  /// This slice's share of the gradient of B or C.
  template <int Run>
  HWY_INLINE void share_row(int which, int state) const {
    constexpr int each = quad::steps * Run;
    for (int time = 0; time < sheets_.quads; ++time) {
      alignas(64) float columns[gradient_columns][each];
      transposer<float>::to_columns(across_[which] + time * each * gradient_columns, each, gradient_columns,
                                    columns[0], each);
      for (int column = 1; column < gradient_columns; ++column) {
        for (int i = 0; i < each; ++i) columns[0][i] += columns[column][i];
      }
      quad* const shares = scratch_.row_shares[which] + (first_share_ + time) * job_.states + state;
      for (int s = 0; s < std::min(Run, job_.states - state); ++s)
        shares[s] = {{columns[0][s], columns[0][Run + s], columns[0][2 * Run + s], columns[0][3 * Run + s]}};
    }
  }

  HWY_FLATTEN HWY_NOINLINE void finish_items() {
    const slice_sheets& s = sheets_;
    float* const changes = rated_[0];
    const float* const terms[] = {job_.is_per_head ? sums_[0] : rated_[0],
                                  job_.is_per_head ? sums_[1] : rated_[1]};
    s.fill(changes,
           [&](int i) HWY_ATTR { return rounded::fma(-s.drives[i], terms[1][i], probes_[i] * terms[0][i]); });
    float* const spare = rated_[1];
    if (job_.is_per_head) {  // whose sums lack the step's own push
      for (int t = 0; t < s.quads * quad::steps; ++t)
        std::fill_n(
            spare + t * s.pitch, s.pitch,
            s.rows[t / quad::steps * 2 * row_size(job_.states) + place_of_dot][crossed(t % quad::steps)]);
      s.fill(sums_[0], [&](int i) HWY_ATTR { return rounded::fma(s.drives[i], spare[i], sums_[0][i]); });
      s.fill(sums_[1], [&](int i) HWY_ATTR { return rounded::fma(probes_[i], spare[i], sums_[1][i]); });
    }
    if (of_.z) {
      s.fill(spare, [&](int i) HWY_ATTR {
        return of_y_[i] * slope_of_gate(s.z[i]) * readout_of(sums_[0][i], s.skips[i], s.x[i]);
      });
      s.write(of_.z, spare);
    }
    s.fill(spare, [&](int i) HWY_ATTR {
      return settled(rounded::fma(s.steps[i], sums_[1][i], probes_[i] * s.skips[i]));
    });
    s.write(of_.x, spare);

    if (job_.is_per_head) {
      s.spread(&head_quad::slopes, spare);
    } else {
      job_.has_softplus ? s.fill(spare, [&](int i) HWY_ATTR { return sigmoid(s.raw_steps[i]); })
                        : s.fill(spare, [](int /*i*/) HWY_ATTR { return 1.0F; });
    }
    keep(changes, spare);
    job_.is_per_head ? share_steps(spare) : s.write(of_.dt, spare);
  }

  /// The sums that run through the steps, each first within a quad. The slopes of the softplus become the
  /// gradient of dt.
  HWY_INLINE void keep(const float* changes, float* slopes) {
    const slice_sheets& s = sheets_;
    const float rate = job_.is_per_head ? rate_of(job_.in.a.of_channel(task_.first_channel)) : 1;
    const vector scale = hn::Set(d, elementary_constants<float>::ln2 * rate);
    for (int column = 0; column < task_.channels; column += lanes) {
      const auto at = [&](const float* sheet, int t)
                          HWY_ATTR { return hn::Load(d, sheet + t * s.pitch + column); };
      vector of_exponent = at(of_exponent_, 0);
      vector totals[] = {hn::Zero(d), hn::Zero(d), hn::Zero(d)};  // for D, the bias, and a head's A
      for (int first = 0; first < window_.steps; first += quad::steps) {
        vector own = hn::Zero(d);
        for (int t = first; t < first + quad::steps; ++t) own = fused(at(probes_, t), at(s.x, t), own);
        totals[0] = hn::Add(totals[0], own);
      }
      for (int first = (s.quads - 1) * quad::steps; first >= 0; first -= quad::steps) {
        vector own[] = {hn::Zero(d), hn::Zero(d),
                        hn::Zero(d)};  // the change of the exponent's, and the last two
        for (int t = std::min(first + quad::steps, window_.steps) - 1; t >= first; --t) {
          own[0] = hn::Add(own[0], at(changes, t));
          const vector here = hn::Add(of_exponent, own[0]);
          const vector raw = hn::Mul(fused(here, scale, hn::Mul(at(s.x, t), at(sums_[1], t))), at(slopes, t));
          const vector of_dt = hn::Add(raw, fused(raw, hn::Zero(d), hn::Zero(d)));  // settled
          hn::Store(of_dt, d, slopes + t * s.pitch + column);
          own[1] = hn::Add(own[1], of_dt);
          own[2] = fused(at(s.steps, t), here, own[2]);
        }
        of_exponent = hn::Add(of_exponent, own[0]);
        for (int k = 1; k < 3; ++k) totals[k] = hn::Add(totals[k], own[k]);
      }
      for (int k = 0; float* const sums : {scratch_.skip_sums, scratch_.bias_sums, scratch_.head_sums}) {
        float found[lanes];
        hn::StoreU(totals[k++], d, found);
        for (int i = 0; i < std::min(lanes, task_.channels - column); ++i)
          sums[scratch_.sum_place(index_, task_.first_channel + column) + i] = settled(found[i]);
      }
    }
  }

  /// This slice's share of the gradient of a head's dt.
  void share_steps(const float* of_dt) const {
    for (int time = 0; time < sheets_.quads; ++time) {
      quad total{};
      for (int channel = 0; channel < task_.channels; ++channel) {
        for (int j = 0; j < quad::steps; ++j)
          total[j] += of_dt[(time * quad::steps + j) * sheets_.pitch + channel];
      }
      scratch_.step_shares[first_share_ + time] = total;
    }
  }

  const selective_task& task_;
  const selective_plan& job_;
  const selective_operands& of_;
  const window_scratch& scratch_;
  std::int64_t index_;
  std::int64_t first_share_;
  gradient_window window_;
  slice_sheets sheets_;

  // Those of two are for the two sweeps, or for B and C.
  float* of_y_{};
  float* probes_{};
  float* sums_[2]{};   // over the states
  float* rated_[2]{};  // the same, weighted by their rates
  float* q_{};
  float* of_a_{};
  float* of_constants_[2]{};
  float* across_[2]{};  // (steps, states of a run, columns)
  float* decays_{};
  alignas(64) float of_exponent_[selective_simd::most_channels]{};
};

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

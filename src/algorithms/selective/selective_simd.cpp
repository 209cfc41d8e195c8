// The selective scan on the CPU, and the two walks that find the anchors of its backward pass. A run of
// states of a vector of channels stays in registers for a tile of steps.

#include "algorithms/selective/selective_simd.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "simd/targets.hpp"  // before any of Highway's headers

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "algorithms/selective/selective_simd.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "algorithms/selective/selective_window-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

class slice_walk {
  using tag = hn::CappedTag<float, 16>;
  using vector = hn::Vec<tag>;
  static constexpr tag d{};
  static constexpr int lanes = hn::MaxLanes(tag());
  static constexpr int tile_steps = selective_simd::tile_steps;

 public:
  slice_walk(const selective_task& task, const selective_sequence& sequence)
      : job_(task.job),
        sequence_(sequence),
        channels_(task.channels),
        sheets_(task, sequence, static_cast<int>(std::clamp<std::int64_t>(sequence.length, 1, tile_steps))),
        sums_(sheets_.take_steps()),
        decays_(sheets_.take(tile_steps, run_states * lanes)),
        first_runs_(sheets_.take(tile_steps)) {}

  HWY_FLATTEN void find_outputs() {
    slice_sheets& s = sheets_;
    const std::int64_t slot = job_.slot(sequence_.index);
    if (slot >= 0) s.read_states(job_.in.initial, slot, s.h);
    for (std::int64_t first = 0; first < sequence_.length; first += tile_steps) {
      stage(first, true);
      s.fill(sums_, [](int /*i*/) HWY_ATTR { return 0.0F; });
      if (slot >= 0) {
        walk<walk_goal::outputs>();
        s.fill(sums_, [&](int i) HWY_ATTR { return readout_of(sums_[i], s.skips[i], s.x[i]); });
        s.apply_gate(sums_);
      }
      s.write(job_.y, sums_);
    }
    if (slot >= 0) s.write_states(job_.last, slot, s.h);
  }

  /// Neither walk needs the window at its far end.
  HWY_FLATTEN void find_anchors(bool is_reversed, const float_array& anchors) {
    slice_sheets& s = sheets_;
    const int steps = window_steps(job_.is_per_head);
    const std::int64_t origin = sequence_.row * job_.parts(steps) + job_.first_part(sequence_, steps);
    const std::int64_t last = std::max<std::int64_t>(sequence_.length - 1, 0) / steps;
    s.read_states(is_reversed ? job_.last : job_.in.initial, sequence_.index, s.h);
    for (std::int64_t done = 0;; ++done) {
      const std::int64_t window = is_reversed ? last - done : done;
      s.write_states(anchors, origin + window, s.h);
      if (done == last) return;
      for (int tile = 0; tile < steps; tile += tile_steps) {
        const std::int64_t first = window * steps + (is_reversed ? steps - tile_steps - tile : tile);
        if (first >= sequence_.length) continue;
        stage(first, !is_reversed);
        if (is_reversed) s.read(job_.y, s.drives), s.apply_gate(s.drives);
        is_reversed ? walk<walk_goal::adjoints>() : walk<walk_goal::states>();
      }
    }
  }

 private:
  void stage(std::int64_t first, bool with_drives) {
    count_ = static_cast<int>(std::min<std::int64_t>(sequence_.length - first, tile_steps));
    sheets_.stage(first, count_, with_drives);
  }

  template <walk_goal Goal>
  void walk() {
    visit_slice_kind(job_, [&](auto kind) HWY_ATTR { walk_runs<kind(), Goal>(); });
  }

  template <slice_kind Kind, walk_goal Goal>
  HWY_FLATTEN HWY_NOINLINE void walk_runs() const {
    for (int column = 0; column < channels_; column += lanes) {
      for (int state = 0; state < job_.states; state += run_states) walk_run<Kind, Goal>(column, state);
    }
  }

  template <slice_kind Kind, walk_goal Goal>
  HWY_INLINE void walk_run(int column, int state) const {
    constexpr bool is_reversed = Goal == walk_goal::adjoints;
    const run_operands<Kind, tag> operands(sheets_, column, state, decays_);
    const std::ptrdiff_t pitch = sheets_.pitch;
    const int count = count_;
    const bool is_second = state / run_states % 2 != 0;
    const bool ends_pair = is_second || state + run_states >= job_.states;
    const float* const drives = sheets_.drives + column;
    float* const states = sheets_.h + state * pitch + column;
    float* const sums = sums_ + column;
    float* const first_runs = first_runs_;

    vector h[run_states];
    unrolled<run_states>([&](int s) HWY_ATTR { h[s] = hn::Load(d, states + s * pitch); });
    for (int done = 0; done < count; ++done) {
      const auto t = static_cast<unsigned>(is_reversed ? count - 1 - done : done);
      const auto time = static_cast<int>(t / quad::steps);
      const auto j = static_cast<int>(t % quad::steps);
      const vector drive = hn::Load(d, drives + t * pitch);
      vector chain = hn::Zero(d);
      unrolled<run_states>([&](int s) HWY_ATTR {
        const vector decay = operands.decay(time, j, s);
        h[s] = is_reversed ? hn::Mul(decay, fused(drive, operands.row(1, time, j, s), h[s]))
                           : fused(decay, h[s], hn::Mul(drive, operands.row(0, time, j, s)));
        if (Goal == walk_goal::outputs) chain = fused(operands.row(1, time, j, s), h[s], chain);
      });
      if (Goal != walk_goal::outputs) continue;
      if (is_second) chain = hn::Add(hn::Load(d, first_runs + t * lanes), chain);
      ends_pair ? hn::Store(hn::Add(hn::Load(d, sums + t * pitch), chain), d, sums + t * pitch)
                : hn::Store(chain, d, first_runs + t * lanes);
    }
    unrolled<run_states>([&](int s) HWY_ATTR { hn::Store(h[s], d, states + s * pitch); });
  }

  const selective_plan& job_;
  selective_sequence sequence_;
  int channels_;
  slice_sheets sheets_;
  float* sums_;
  float* decays_;
  float* first_runs_;  // the chain of the first run of a pair
  int count_ = 0;
};

HWY_FLATTEN void prepare_quads(const selective_plan& job, const selective_rows& rows, std::int64_t first,
                               std::int64_t last) {
  for (; first < last; ++first) rows.prepare(job, first, 0, 1);
}

void walk_slice(const selective_task& task, const selective_sequence& sequence, walk_goal goal,
                const float_array& anchors) {
  slice_walk walk(task, sequence);
  goal == walk_goal::outputs ? walk.find_outputs() : walk.find_anchors(goal == walk_goal::adjoints, anchors);
}

void sweep_window(const selective_task& task, const selective_operands& gradients,
                  const window_scratch& scratch, std::int64_t number) {
  window_pass(task, gradients, scratch, number).run();
}

const selective_simd& selective_kernels() {
  static constexpr selective_simd kernels{prepare_quads, walk_slice, sweep_window};
  return kernels;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(selective_kernels);

const selective_simd& find_selective_simd() { return HWY_DYNAMIC_DISPATCH(selective_kernels)(); }

}  // namespace upsweep::detail
#endif

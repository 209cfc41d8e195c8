// Sampling on the GPU: one launch, with a cluster or a block for each row, and no scratch memory.
//
// A row is read three times: for its greatest logit, for a histogram that shows roughly where the filters
// cut, and to list the logits near there and add up those above. The exact cut and the draw then need little
// more.
#pragma once

#include <cstdint>

#include "algorithms/sample/find_token.cuh"
#include "upsweep/detail/cuda/ptx.cuh"

namespace upsweep::detail {

/// Finds the extremes of logits, but leaves out most that lie too far below the peak to have a weight. A mask
/// of -1e9 would otherwise stretch the first histogram, and crowd the real logits into a few bins.
struct weighty_extremes {
  /// Of this thread's logits. A NaN counts as +inf.
  UPSWEEP_DEVICE logit_range of(row_slice& slice) const {
    logit_range seen = no_logits();
    slice.for_each_quad([&](const float4& quad) {
      float peak = seen.high;
      slice.for_each_of(quad, [&](float logit) { peak = fmaxf(peak, fminf(logit, infinite_logit)); });
      const float floor = floor_below(peak);
      seen = {low_of(seen, floor), peak};
      slice.for_each_of(quad, [&](float logit) {
        if (logit >= floor) seen.low = fminf(seen.low, logit);
      });
    });
    return seen;
  }

  UPSWEEP_DEVICE logit_range operator()(const logit_range& a, const logit_range& b) const {
    const float peak = fmaxf(a.high, b.high);
    return {fminf(low_of(a, floor_below(peak)), low_of(b, floor_below(peak))), peak};
  }

  /// No logit below this has a weight.
  [[nodiscard]] UPSWEEP_DEVICE float floor_below(float peak) const { return __fsub_ru(peak, reach); }

  UPSWEEP_DEVICE static float low_of(const logit_range& range, float floor) {
    return range.high >= floor ? range.low : infinite_logit;
  }

  float reach;
};

/// From the row's peak down, as far as any of its logits has a weight.
UPSWEEP_DEVICE logit_range window_of_row(const row_team& team, const logit_range& own,
                                         weighty_extremes merge) {
  __shared__ logit_range posted;
  const logit_range of_run = totals_of_warps(own, merge, no_logits());
  if (warp_index() == 0) {
    const logit_range of_slice = warp<>{}.reduce(of_run, merge);
    if (threadIdx.x == 0) posted = of_slice;
  }
  team.sync();
  return by_first_warp([&]() -> logit_range {
    const auto [low, peak] = warp<>{}.reduce(team.read_each(posted, no_logits()), merge);
    return {fmaxf(low, merge.floor_below(peak)), peak};
  });
}

/// What top-k and then top-p leave. `window` has all the logits with a weight.
UPSWEEP_DEVICE logit_cut apply_filters(cut_finder& finder, const row_rules& rules, const weigher& weight,
                                       logit_range window, float own_peak, bool has_top_k, unsigned threads) {
  logit_cut cut{window.low, 0};
  const auto k = static_cast<std::uint64_t>(rules.kept_by_top_k());
  if (has_top_k) {
    // The k-th of the threads' peaks is not far below the k-th of all, and saves the second pass.
    const bool is_narrow = k <= threads / 2;
    if (is_narrow) window.low = k == 1 ? window.high : finder.bound_of_top_k(window, own_peak, k);
    cut = finder.find(window, is_narrow, by_count{},
                      [&](std::uint64_t count) { return k < count ? k : count; });
  }
  if (rules.top_p == 1 || k == 1) return cut;
  // The ties that top-k dropped come last in the window, so it is enough to leave them out of the total.
  return finder.find({cut.least, window.high}, has_top_k, by_weight{weight}, [&](std::uint64_t total) {
    return share_of_total(rules.top_p, total - cut.dropped * weight(cut.least)).ceiling;
  });
}

/// Dynamic shared memory has the histogram and then the threads' lists.
static __global__ void __launch_bounds__(1024)
    sample_kernel(const sample_plan plan, const row_split split, gpu_status* status) {
  __shared__ cut_finder::memory rounds;
  __shared__ row_slice::memory edges;
  __shared__ row_rules rules;
  auto* const cells = reinterpret_cast<unsigned*>(ptx::dynamic_shared);
  auto* const lists = reinterpret_cast<float*>(cells + mass_histogram::words(split.histogram_copies));
  const row_team team(split.blocks);
  const std::int64_t row = blockIdx.x / split.blocks;
  if (threadIdx.x == blockDim.x - 1) rules = plan.rules_of(row);
  row_slice slice(plan, split, row, team.rank, edges);
  const mass_histogram histogram(cells, split.histogram_copies);
  __syncthreads();

  const weighty_extremes extremes{-weightless_gap / rules.inverse_temperature()};
  const logit_range own = extremes.of(slice);
  const logit_range window = window_of_row(team, own, extremes);
  if (const fault found = rules.fault_of_row(window.high); found != no_fault) {
    if (team.rank == 0 && threadIdx.x == 0) {
      plan.tokens.store(row, -1);
      if (status != nullptr) atomicMax(reinterpret_cast<unsigned long long*>(status), fault_word(found, row));
    }
    return team.leave();
  }

  const weigher weight = plan.weigher_of(rules, window.high);
  const kept_weigher kept_weight(weight, rules.min_p == 0 ? 0 : plan.least_weight(rules));
  logits_near_cut logits(slice, lists, split.list_length, kept_weight);
  cut_finder finder(team, logits, histogram, rounds);
  const logit_cut cut = apply_filters(finder, rules, weight, window, own.high,
                                      rules.kept_by_top_k() < plan.length, team.size * blockDim.x);
  const std::int64_t token = token_finder(kept_weight, cut).find(team, logits, rules.uniform);
  if (token >= 0 && lane_index() == 0) plan.tokens.store(row, token);
}

}  // namespace upsweep::detail

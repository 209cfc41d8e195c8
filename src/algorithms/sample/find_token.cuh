// The draw itself: the first kept logit whose running weight exceeds the uniform times the total.
#pragma once

#include <cstdint>

#include "algorithms/sample/find_cut.cuh"

namespace upsweep::detail {

/// Of some logits: the weight of those that a cut would keep if it dropped no tie, and the number of its
/// ties.
struct kept_tally {
  friend UPSWEEP_DEVICE kept_tally operator+(const kept_tally& a, const kept_tally& b) {
    return {a.weight + b.weight, a.ties + b.ties};
  }

  std::uint64_t weight;
  unsigned ties;
};

/// It descends from the row to a slice, a run, a thread's share of that run, a quad and a logit.
class token_finder {
 public:
  UPSWEEP_DEVICE token_finder(const kept_weigher& weight, const logit_cut& cut)
      : weight_(weight), cut_(cut) {}

  /// Returns the token in one warp of one block, and otherwise -1.
  UPSWEEP_DEVICE std::int64_t find(const row_team& team, logits_near_cut& logits, double uniform) {
    logits.try_to_list({cut_.least, cut_.least});
    kept_tally own{logits.weight_above(), 0};
    logits.for_each_listed([&](float logit, unsigned times) { own = own + tally_of(logit, times); });
    const unsigned run = find_run(team, own, uniform);
    return run == elsewhere ? -1 : find_in_run(logits.slice(), run);
  }

 private:
  static constexpr unsigned elsewhere = ~0U;

  struct descent {
    std::uint64_t target;
    unsigned kept_ties;
    kept_tally before;  // the part that has the token
    unsigned part;
  };

  [[nodiscard]] UPSWEEP_DEVICE kept_tally tally_of(float logit, unsigned times = 1) const {
    return {weight_(logit, logit >= cut_.least) * times, logit == cut_.least ? times : 0};
  }

  /// The running weight, given the tally from the start of the row.
  [[nodiscard]] UPSWEEP_DEVICE std::uint64_t weight_through(const kept_tally& tally) const {
    return tally.weight - tally_of(cut_.least, tally.ties - min(tally.ties, at_.kept_ties)).weight;
  }

  /// By a warp whose lanes have the tallies of consecutive parts. Enters the one that has the token.
  UPSWEEP_DEVICE unsigned enter(const kept_tally& part) {
    kept_tally before{};
    warp<>{}.exclusive_scan(part, before, at_.before);
    at_.part = first_lane_of(lanes_where(weight_through(before + part) > at_.target));
    at_.before = shuffle(before, at_.part);
    return at_.part;
  }

  UPSWEEP_DEVICE unsigned find_run(const row_team& team, const kept_tally& own, double uniform) {
    __shared__ kept_tally posted;
    const kept_tally of_run = totals_of_warps(own, plus{}, {});
    if (warp_index() == 0) {
      const kept_tally of_slice = warp<>{}.reduce(of_run);
      if (threadIdx.x == 0) posted = of_slice;
    }
    team.sync();
    at_ = by_first_warp([&] {
      const kept_tally of_slice = team.read_each(posted, {});
      const kept_tally total = warp<>{}.reduce(of_slice);
      at_.kept_ties = total.ties - cut_.dropped;
      at_.target = share_of_total(uniform, weight_through(total)).floor;
      at_.part = enter(of_slice) == team.rank ? enter(of_run) : elsewhere;
      return at_;
    });
    team.leave();
    return at_.part;
  }

  /// Of `each` quads from `first` on, as far as `end`.
  UPSWEEP_DEVICE kept_tally tally_share(const row_slice& slice, unsigned first, unsigned each,
                                        unsigned end) const {
    kept_tally own{};
#pragma unroll 1
    for (unsigned quad = first; quad < min(first + each, end); quad += 2) {
      float4 quads[2];
      slice.load(quad, 1, min(first + each, end), quads);
#pragma unroll
      for (const float4& logits : quads)
        slice.for_each_of(logits, [&](float logit) { own = own + tally_of(logit); });
    }
    return own;
  }

  UPSWEEP_DEVICE std::int64_t find_in_run(const row_slice& slice, unsigned run) {
    const unsigned end = slice.first_quad_of(run + 1);
    const unsigned each = (slice.run_quads() + blockDim.x - 1) / blockDim.x;
    const unsigned own_first = slice.first_quad_of(run) + threadIdx.x * each;
    const kept_tally own = tally_share(slice, own_first, each, end);
    const kept_tally of_warp = totals_of_warps(own, plus{}, {});
    at_ = by_first_warp([&] {
      enter(of_warp);
      return at_;
    });
    if (at_.part != warp_index()) return -1;

    // The warp walks the share that has the token, a logit to a lane.
    for (unsigned quad = shuffle(own_first, enter(own)) + lane_index() / 4;; quad += warp_size / 4) {
      float4 loaded[1];
      slice.load(quad, 0, end, loaded);
      const auto [x, y, z, w] = loaded[0];
      const unsigned place = lane_index() % 4;
      kept_tally through{};
      warp<>{}.inclusive_scan(tally_of(place == 0   ? x
                                       : place == 1 ? y
                                       : place == 2 ? z
                                                    : w),
                              through, plus{}, at_.before);
      const unsigned beyond = lanes_where(weight_through(through) > at_.target);
      if (beyond != 0) return shuffle(slice.index_of(quad, place), first_lane_of(beyond));
      at_.before = shuffle(through, warp_size - 1);
    }
  }

  kept_weigher weight_;
  logit_cut cut_;
  descent at_{};
};

}  // namespace upsweep::detail

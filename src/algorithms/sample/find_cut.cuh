// The radix select behind top-k and top-p: how far down from the greatest logit a given mass reaches.
//
// A logit's *mass* is 1 for top-k, and its weight for top-p. Each round adds up the masses in 256 even bins
// of a window of logits, and the bin in which their running sum reaches the target is the next window. Masses
// are integers, so the atomics may land in any order.
#pragma once

#include <cstddef>
#include <cstdint>

#include "algorithms/sample/near_cut.cuh"

namespace upsweep::detail {

/// The logits from `least` up are kept, but for the last `dropped` of those that equal it.
struct logit_cut {
  float least;
  unsigned dropped;
};

/// Bins of a window, counted down from its top. The digits of a float's own bits would put most logits into a
/// few.
///
/// The width is a power of two and every operation rounds down, so bin_of(x) >= b exactly when x <=
/// top_of(b).
class logit_bins {
 public:
  UPSWEEP_DEVICE explicit logit_bins(const logit_range& window) : top_(window.high) {
    constexpr unsigned exponent_field = infinity_bits<float>;
    const float scaled = __fsub_rd(window.high, window.low) * (0x1p24F / select_bins);
    rounder_ = fmaxf(bits_as<float>(bits_as<unsigned>(scaled) & exponent_field), 0x1p-126F);
  }

  [[nodiscard]] UPSWEEP_DEVICE unsigned bin_of(float logit) const {
    return bits_as<unsigned>(__fadd_rd(__fsub_rd(top_, logit), rounder_)) % select_bins;
  }

  [[nodiscard]] UPSWEEP_DEVICE logit_range range_of(unsigned bin) const {
    return {nextafterf(top_of(bin + 1), infinite_logit), top_of(bin)};
  }

 private:
  [[nodiscard]] UPSWEEP_DEVICE float top_of(unsigned bin) const {
    return __fsub_rd(top_, rounder_ * 0x1p-23F * static_cast<float>(bin));
  }

  float top_;
  float rounder_;  // its last place is the width, so a sum with it has the bin in its low bits
};

/// Sums of 64 bits in shared memory, whose atomic additions have 32. Each lane adds to one of several copies.
class mass_histogram {
 public:
  [[nodiscard]] UPSWEEP_HOST_DEVICE static unsigned words(unsigned copies) {
    return 2 * select_bins * copies;
  }

  /// A barrier must follow.
  UPSWEEP_DEVICE mass_histogram(unsigned* memory, unsigned copies)
      : low_(memory),
        high_(memory + select_bins * copies),
        copies_(copies),
        own_low_(held_address(low_ + (threadIdx.x & (copies - 1)))),
        own_high_(held_address(high_ + (threadIdx.x & (copies - 1)))) {
    for (unsigned i = threadIdx.x; i < words(copies) / 4; i += blockDim.x)
      reinterpret_cast<uint4*>(memory)[i] = {};
  }

  UPSWEEP_DEVICE void add(unsigned bin, std::uint64_t mass) const {
    const std::uint64_t sum = atomicAdd(cell(own_low_, bin), static_cast<unsigned>(mass)) + mass;
    atomicAdd(cell(own_high_, bin), static_cast<unsigned>(sum >> 32));
  }

  /// A row has fewer than 2^32 logits, so a count never carries.
  UPSWEEP_DEVICE void add(unsigned bin, unsigned count) const { atomicAdd(cell(own_low_, bin), count); }

  /// Returns a bin's mass, and clears it. Neighbouring bins start at different copies, and so in different
  /// banks.
  UPSWEEP_DEVICE std::uint64_t take(unsigned bin) const {
    std::uint64_t lows = 0;
    unsigned highs = 0;
    for (unsigned i = 0; i < copies_; i += 4) {
      const unsigned first = bin * copies_ + ((i + bin * copies_ / 8) & (copies_ - 4));
      auto& low = *reinterpret_cast<uint4*>(low_ + first);
      auto& high = *reinterpret_cast<uint4*>(high_ + first);
      lows += std::uint64_t{low.x} + low.y + low.z + low.w;
      highs += high.x + high.y + high.z + high.w;
      low = high = {};
    }
    return lows + (std::uint64_t{highs} << 32);
  }

 private:
  UPSWEEP_DEVICE unsigned* cell(unsigned address, unsigned bin) const {
    return ptx::shared_pointer<unsigned>(address + bin * ptx::opaque(copies_ * sizeof(unsigned)));
  }

  unsigned* low_;
  unsigned* high_;
  unsigned copies_;   // a power of two from 4 up
  unsigned own_low_;  // the addresses of this lane's copy
  unsigned own_high_;
};

struct by_count {
  static constexpr bool is_weight = false;

  UPSWEEP_DEVICE unsigned operator()(float /*logit*/, bool counts = true) const { return counts ? 1 : 0; }
  [[nodiscard]] UPSWEEP_DEVICE static std::uint64_t least_from(float /*logit*/) { return 1; }
};

struct by_weight : weigher {
  static constexpr bool is_weight = true;

  /// A logit that counts has a gap in range.
  UPSWEEP_DEVICE std::uint64_t operator()(float logit, bool counts = true) const {
    return to_integer(choose(counts, real_weight(raw_gap(logit)), 0.0F));
  }

  /// No logit from this one up has a smaller mass, other than 0. The margin is for exp, whose last bit need
  /// not ascend.
  [[nodiscard]] UPSWEEP_DEVICE std::uint64_t least_from(float logit) const {
    const std::uint64_t weight = (*this)(logit);
    return weight < 2 ? 1 : weight - (weight >> 20) - 1;
  }
};

class cut_finder {
 public:
  /// What a block shows the others of a round.
  struct summary {
    std::uint64_t masses[select_bins];
    logit_range members;  // the extremes of the logits in the window
  };

  struct memory {
    // Rounds take the two in turn. A block that writes one again has passed the sync of the round between,
    // which no block reaches before it has read that one.
    summary posted[2];
    std::uint64_t merged[select_bins];
  };

  UPSWEEP_DEVICE cut_finder(const row_team& team, logits_near_cut& logits, const mass_histogram& histogram,
                            memory& shared)
      : team_(team), logits_(logits), histogram_(histogram), shared_(shared) {}

  /// A logit of the window that at least k reach, or else its lowest. Each thread gives one of its own, so
  /// this reads nothing.
  UPSWEEP_DEVICE float bound_of_top_k(const logit_range& window, float own, std::uint64_t k) {
    const logit_bins bins(window);
    histogram_.add(bins.bin_of(own), by_count{}(own, own >= window.low));
    merge(no_logits());
    return by_first_warp([&] {
      bool has_k = false;
      const auto bin =
          find_bin(shared_.merged, [&](std::uint64_t count) { return (has_k = count >= k) ? k : count; });
      return has_k ? fmaxf(bins.range_of(bin.index).low, window.low) : window.low;
    });
  }

  /// Keeps the shortest run from the top of the window whose mass reaches target(mass of the whole window).
  /// No logit lies above the window. `is_narrow` says that few are likely to lie in it.
  template <class Mass, class Target>
  UPSWEEP_DEVICE logit_cut find(const logit_range& window, bool is_narrow, Mass mass_of, Target target) {
    for (progress state{window, 0, 0};;) {
      // Top-p comes after top-k, and needs all that that keeps.
      if (is_narrow || state.needed != 0)
        logits_.try_to_list({state.window.low, Mass::is_weight ? state.window.high : window.high});
      const summary& posted = merge(measure(state.window, mass_of));
      state = by_first_warp([&] { return narrow(state, posted, mass_of, target); });
      if (state.needed == 0) return {state.window.low, state.dropped};
    }
  }

 private:
  struct progress {
    logit_range window;
    std::uint64_t needed;  // of its mass; 0 before the first round and after the last
    unsigned dropped;
  };

  /// Adds this thread's masses to the histogram. Returns a range that holds its logits in the window.
  template <class Mass>
  UPSWEEP_DEVICE logit_range measure(const logit_range& window, Mass mass_of) {
    const logit_bins bins(window);
    const auto is_inside = [&](float logit) { return logit >= window.low && logit <= window.high; };
    logit_range members = no_logits();
    if (!logits_.is_listed()) {
      // Top-p's first round is its dearest, and its later ones find any ties as they list them.
      logits_.slice().for_each_from(window.low, [&](float logit) {
        histogram_.add(bins.bin_of(logit), mass_of(logit, is_inside(logit)));
        if (!Mass::is_weight && is_inside(logit)) members = including(members, logit);
      });
      return Mass::is_weight ? window : members;
    }
    logits_.for_each_listed([&](float logit, unsigned times) {
      if (!is_inside(logit)) return;
      members = including(members, logit);
      histogram_.add(bins.bin_of(logit), mass_of(logit) * times);
    });
    return members;
  }

  /// Leaves the whole row's masses in `merged`, and the histogram clear.
  UPSWEEP_DEVICE const summary& merge(logit_range members) {
    members = totals_of_warps(members, enclose{}, no_logits());
    summary& own = shared_.posted[side_ ^= 1];
    for (unsigned bin = threadIdx.x; bin < select_bins; bin += blockDim.x)
      own.masses[bin] = histogram_.take(bin);
    if (warp_index() + 1 == warps_in_block()) {
      members = warp<>{}.reduce(members, enclose{});
      if (lane_index() == 0) own.members = members;
    }
    team_.sync();
    for (unsigned bin = threadIdx.x; bin < select_bins; bin += blockDim.x)
      shared_.merged[bin] = team_.sum(own.masses[bin]);
    __syncthreads();
    return own;
  }

  /// By one warp. The window also shrinks to its logits, which ends the search at once if they all tie.
  template <class Mass, class Target>
  UPSWEEP_DEVICE progress narrow(const progress& state, const summary& posted, Mass mass_of,
                                 Target target) const {
    const logit_range shown = team_.read_each(posted.members, no_logits());
    const auto bin = find_bin(shared_.merged, [&](std::uint64_t total) {
      return state.needed != 0 ? state.needed : target(total);
    });
    const logit_range members = warp<>{}.reduce(shown, enclose{});
    const logit_range edges = logit_bins(state.window).range_of(bin.index);
    const logit_range window{fmaxf(edges.low, members.low), fminf(edges.high, members.high)};

    const std::uint64_t spare = bin.mass - bin.needed;
    if (spare < mass_of.least_from(window.low)) return {window, 0, 0};
    if (window.low == window.high) return {window, 0, static_cast<unsigned>(spare / mass_of(window.low))};
    return {window, bin.needed, 0};
  }

  const row_team& team_;
  logits_near_cut& logits_;
  const mass_histogram& histogram_;
  memory& shared_;
  unsigned side_ = 0;
};

}  // namespace upsweep::detail

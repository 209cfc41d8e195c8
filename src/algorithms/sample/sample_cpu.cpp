// Sampling on the CPU. A thread takes a row at a time, whose weights stay in its cache.

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>

#include "algorithms/sample/sample_simd.hpp"
#include "runtime/host_scratch.hpp"
#include "runtime/tasks.hpp"
#include "simd/convert.hpp"
#include "upsweep/detail/abi/topk_job.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

namespace upsweep::detail {
namespace {

/// The first of the masses at which their running sum reaches `needed`, from which it takes those before.
std::size_t first_to_reach(const std::uint64_t* masses, std::uint64_t& needed) {
  std::size_t i = 0;
  for (; masses[i] < needed; ++i) needed -= masses[i];
  return i;
}

/// Those above `least`, and those that equal it up to an index, if they have the weight that min_p asks for.
struct kept_logits {
  float least;
  std::size_t last_tie;
  std::uint64_t least_weight;
};

class row_sampler {
 public:
  row_sampler(const char* function, const sample_plan& plan)
      : function_(function),
        plan_(plan),
        length_(static_cast<std::size_t>(plan.length)),
        widened_(function, plan.logits.type == dtype_of<float> ? 0 : length_),
        best_(function, length_),
        best_indices_(function, length_),
        weights_(function, length_),
        bins_(function, length_),
        members_(function, length_),
        block_totals_(function, length_ / cpu_tuning::sample_block + 1) {}

  /// Stores the row's token.
  fault sample(std::int64_t row) {
    const row_rules rules = plan_.rules_of(row);
    std::span<const float> logits = load(row);
    const auto [least, peak] = simd_.extremes(logits);
    const fault found = rules.fault_of_row(peak);
    if (found != no_fault) {
      plan_.tokens.store(row, -1);
      return found;
    }

    const bool has_top_k = rules.kept_by_top_k() < plan_.length;
    const weigher weight = plan_.weigher_of(rules, peak);
    if (has_top_k) {
      const auto k = static_cast<std::size_t>(rules.kept_by_top_k());
      logits = k * cpu_tuning::sample_dense_top_k > length_ ? keep_many(logits, weight, least, k)
                                                            : keep_few(logits, rules.kept_by_top_k());
    }
    const std::uint64_t total = simd_.weigh(weight, logits, weights_.data());
    kept_logits kept{least, logits.size() - 1, plan_.least_weight(rules)};
    if (rules.top_p < 1) {
      kept.last_tie = find_last_kept(logits, weight, least, share_of_total(rules.top_p, total).ceiling);
      kept.least = logits[kept.last_tie];
    }
    const std::size_t drawn = draw(logits, kept, rules.uniform);
    plan_.tokens.store(row, has_top_k ? best_indices_.data()[drawn] : static_cast<std::int64_t>(drawn));
    return no_fault;
  }

 private:
  std::span<const float> load(std::int64_t row) {
    const void* const given = static_cast<const std::byte*>(plan_.logits.data) +
                              static_cast<std::size_t>(row) * length_ * size_of(plan_.logits.type);
    if (plan_.logits.type == dtype_of<float>) return {static_cast<const float*>(given), length_};
    find_converter(plan_.logits.type, dtype_of<float>)(given, 1, widened_.data(), 1, length_);
    return {widened_.data(), length_};
  }

  /// The k best logits in the order of their indices, which stand for the row from here on.
  std::span<const float> keep_few(std::span<const float> logits, std::int64_t k) {
    const auto vector = []<class T>(const T* items, std::int64_t size) {
      return any_array{"scratch", const_cast<T*>(items), size, sizeof(T), dtype_of<T>};
    };
    const call_site here{function_, 1};
    const any_array indices = vector(best_indices_.data(), k);
    execute(here,
            topk_job{vector(logits.data(), plan_.length), vector(best_.data(), k), indices, k, 0, true});
    execute(here, sort_job{indices, indices, {}, {}, false, 0, 32});
    for (std::int64_t i = 0; i < k; ++i) best_.data()[i] = logits[best_indices_.data()[i]];
    return {best_.data(), static_cast<std::size_t>(k)};
  }

  /// The same. The last of them is where top-p would cut if each logit had the weight 1.
  std::span<const float> keep_many(std::span<const float> logits, const weigher& weight, float least,
                                   std::size_t k) {
    std::fill_n(weights_.data(), logits.size(), 1);
    const std::size_t last = find_last_kept(logits, weight, least, k);
    const float cut = logits[last];
    std::size_t count = 0;
    const auto keep = [&](std::size_t i, bool is_kept) {
      best_.data()[count] = logits[i];
      best_indices_.data()[count] = static_cast<std::uint32_t>(i);
      count += is_kept ? 1 : 0;
    };
    for (std::size_t i = 0; i <= last; ++i) keep(i, logits[i] >= cut);
    for (std::size_t i = last + 1; i < logits.size(); ++i) keep(i, logits[i] > cut);
    return {best_.data(), k};
  }

  /// The index of the logit at which the weight from the top reaches `needed`. The first round has bins that
  /// are even in the gap, since the digits of a float would put most logits into a few.
  std::size_t find_last_kept(std::span<const float> logits, const weigher& weight, float least,
                             std::uint64_t needed) {
    std::uint32_t* const members = members_.data();
    if (least == weight.peak) return (needed - 1) / weights_.data()[0];
    if (logits.size() <= cpu_tuning::sample_bins || weight.gap(least) > -0x1p-100F) {
      std::iota(members, members + logits.size(), 0U);
      return select_by_weight(logits, {members, logits.size()}, needed);
    }
    const std::uint16_t* const bins = bins_.data();
    const std::uint64_t* const weights = weights_.data();
    simd_.bin(weight, (cpu_tuning::sample_bins - 1) / weight.gap(least), logits, bins_.data());
    // Neighbours often share a bin, and in one histogram each would wait for the sum before it.
    constexpr std::size_t copies = 4;
    std::uint64_t masses[copies]
                        [cpu_tuning::sample_bins + 8]{};  // so that a bin's copies are not 4 KiB apart
    std::size_t i = 0;
    for (; i + copies <= logits.size(); i += copies) {
#pragma GCC unroll 4
      for (std::size_t copy = 0; copy < copies; ++copy) masses[copy][bins[i + copy]] += weights[i + copy];
    }
    for (; i < logits.size(); ++i) masses[0][bins[i]] += weights[i];
    for (std::size_t copy = 1; copy < copies; ++copy)
      std::ranges::transform(masses[0], masses[copy], masses[0], std::plus{});
    const auto bin = static_cast<std::uint16_t>(first_to_reach(masses[0], needed));

    // A bin that shows so early may be one value many times over, which need not be listed.
    const std::uint16_t* const early = std::find(bins, bins + cpu_tuning::sample_bins / 4, bin);
    if (const auto at = static_cast<std::size_t>(early - bins);
        *early == bin && simd_.count(logits, logits[at]) * weights[at] == masses[0][bin])
      return nth_equal(logits, logits[at], (needed - 1) / weights[at]);
    return select_by_weight(logits, {members, simd_.members({bins, logits.size()}, bin, members)}, needed);
  }

  /// The index of the logit of that value that has so many `earlier` ones.
  [[nodiscard]] std::size_t nth_equal(std::span<const float> logits, float value, std::size_t earlier) const {
    constexpr std::size_t block = cpu_tuning::sample_block;
    std::size_t i = 0;
    for (; i + block < logits.size(); i += block) {
      const std::size_t count = simd_.count(logits.subspan(i, block), value);
      if (count > earlier) break;
      earlier -= count;
    }
    while (logits[i] != value || earlier-- != 0) ++i;
    return i;
  }

  /// The later rounds, a radix select among the members of a bin, which are in order.
  [[nodiscard]] std::size_t select_by_weight(std::span<const float> logits, std::span<std::uint32_t> members,
                                             std::uint64_t needed) const {
    const auto rank = [order = order_.order](float logit) {
      return order.rank(bits_as<std::uint32_t>(logit));
    };
    const std::uint64_t* const weights = weights_.data();
    for (;;) {
      std::uint32_t low = rank(logits[members.front()]);
      std::uint32_t high = low;
      for (const std::uint32_t i : members) {
        low = std::min(low, rank(logits[i]));
        high = std::max(high, rank(logits[i]));
      }
      if (low == high) return members[(needed - 1) / weights[members.front()]];

      const radix_window window(low, high);
      std::array<std::uint64_t, select_bins> masses{};
      for (const std::uint32_t i : members) masses[window.bin_of(rank(logits[i]))] += weights[i];
      const std::size_t bin = first_to_reach(masses.data(), needed);
      std::size_t count = 0;
      for (const std::uint32_t i : members) {
        members[count] = i;
        count += window.bin_of(rank(logits[i])) == bin ? 1 : 0;
      }
      members = members.first(count);
    }
  }

  std::size_t draw(std::span<const float> logits, const kept_logits& kept, double uniform) {
    const std::uint64_t* const weights = weights_.data();
    const float above_least = std::nextafter(kept.least, infinite_logit);
    const auto kept_sum = [&](std::size_t begin, std::size_t end) {
      const std::size_t split = std::clamp(kept.last_tie + 1, begin, end);
      return simd_.kept_sum(logits.subspan(begin, split - begin), kept.least, weights + begin,
                            kept.least_weight) +
             simd_.kept_sum(logits.subspan(split, end - split), above_least, weights + split,
                            kept.least_weight);
    };
    constexpr std::size_t block = cpu_tuning::sample_block;
    std::uint64_t total = 0;
    for (std::size_t first = 0; first < logits.size(); first += block)
      total += block_totals_.data()[first / block] = kept_sum(first, std::min(first + block, logits.size()));

    std::uint64_t needed = share_of_total(uniform, total).floor + 1;
    for (std::size_t i = block * first_to_reach(block_totals_.data(), needed);; ++i) {
      const bool is_ranked = logits[i] >= (i <= kept.last_tie ? kept.least : above_least);
      const std::uint64_t weight =
          choose(is_ranked && weights[i] >= kept.least_weight, weights[i], std::uint64_t{0});
      if (weight >= needed) return i;
      needed -= weight;
    }
  }

  const char* function_;
  const sample_plan& plan_;
  const sample_simd& simd_ = find_sample_simd();
  rank_order<std::uint32_t> order_{dtype_of<float>, true};
  std::size_t length_;
  host_scratch<float> widened_;
  host_scratch<float> best_;
  host_scratch<std::uint32_t> best_indices_;
  host_scratch<std::uint64_t> weights_;
  host_scratch<std::uint16_t> bins_;
  host_scratch<std::uint32_t> members_;
  host_scratch<std::uint64_t> block_totals_;
};

}  // namespace

void perform(const cpu_call& call, const sample_plan& plan) {
  const ieee_mode mode;
  const task_plan tasks(plan.rows * plan.length, sizeof(std::uint64_t), call.threads);
  const std::int64_t each = divide_up(tasks.task_items, plan.length);
  std::atomic<std::uint64_t> first_fault = 0;
  tasks.share(divide_up(plan.rows, each), [&](const auto& next) {
    row_sampler sampler(call.function, plan);
    for (std::int64_t task = next(); task >= 0; task = next()) {
      for (std::int64_t row = task * each; row < std::min((task + 1) * each, plan.rows); ++row) {
        const fault found = sampler.sample(row);
        const std::uint64_t word = found == no_fault ? 0 : fault_word(found, row);
        for (std::uint64_t seen = first_fault;
             seen < word && !first_fault.compare_exchange_weak(seen, word);) {
        }
      }
    }
  });
  if (first_fault != 0 && plan.reports_faults) report(call.function, first_fault);
}

}  // namespace upsweep::detail

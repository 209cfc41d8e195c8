// Queues the kernel for stream compaction.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <type_traits>

#include "upsweep/detail/cuda/launch_scan.cuh"
#include "upsweep/detail/cuda/select_kernel.cuh"

namespace upsweep::detail {

template <selection What, class Selector, class O>
void launch_select_pass(const gpu_call& call, const Selector& from, const select_store<O>& store) {
  constexpr auto kernel = select_kernel<What, Selector, O>;
  const gpu_device device = current_gpu(call.function);
  scan_plan<typename select_notes<What == selection::runs>::note> plan{};
  plan.end = static_cast<std::uint64_t>(store.plan.count);
  plan.hopper = device.hopper && built_for_hopper<kernel>(call.function, device);
  const std::uint64_t positions = std::max<std::uint64_t>(plan.end, 1);
  plan.tile_bits = choose_tile_bits<warp_votes>(device, positions, 1,
                                                gpu_tuning::counted_select_bytes(Selector::staged_bytes), 0);
  plan.prefetch_tiles =
      static_cast<unsigned>((gpu_tuning::prefetch_bytes / Selector::staged_bytes) >> plan.tile_bits);
  const tile_state_memory tile_states(call.function, call.policy, device, plan, 0, positions, {});
  launch(call.function, call.policy, kernel, tile_states.blocks,
         (Selector::staged_bytes << plan.tile_bits) + 4 * stager::slack_bytes, plan.hopper, plan, from,
         store);
}

/// A partition first counts, to learn where its second part starts. That needs only the mask, if there is
/// one.
template <selection What, bool IsMasked, class I, class O, class Rule>
void launch_select(const gpu_call& call, const select_counts& plan, I in, O out, const Rule& rule) {
  using item = std::iter_value_t<I>;
  require_gpu_value<item>();
  static_assert(std::is_trivially_copyable_v<item> && alignof(item) <= gpu_tuning::vector_bytes,
                "upsweep: an item that the GPU selects is trivially copyable, and aligned to at most 16");
  const selector<I, Rule, IsMasked> from{in, rule};
  if constexpr (What == selection::partition) {
    const gpu_scratch boundary(call.function, call.policy, sizeof(std::uint64_t));
    auto* const kept = static_cast<std::uint64_t*>(boundary.data());
    const select_counts counting{What, plan.count, 0, kept};
    if constexpr (IsMasked) {
      launch_select_pass<selection::indices>(
          call, selector<decltype(rule.items), Rule, false>{rule.items, rule},
          select_store<std::int64_t*>{nullptr, counting, nullptr, nullptr});
    } else {
      launch_select_pass<What>(call, from, select_store<O>{out, counting, nullptr, nullptr});
    }
    launch_select_pass<What>(call, from, select_store<O>{out, plan, kept, nullptr});
  } else {
    // A partition's kernel serves too, which saves compiling one.
    constexpr selection kernel = What == selection::kept ? selection::partition : What;
    launch_select_pass<kernel>(call, from, select_store<O>{out, plan, nullptr, call.policy.status()});
  }
}

}  // namespace upsweep::detail

// The host side of the GPU engine: picks a tile size, finds scratch memory, and launches.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "upsweep/detail/abi/gpu_runtime.hpp"
#include "upsweep/detail/abi/scan_job.hpp"
#include "upsweep/detail/cuda/launch.cuh"
#include "upsweep/detail/cuda/scan_kernel.cuh"
#include "upsweep/detail/cuda/store.cuh"
#include "upsweep/error.hpp"

namespace upsweep::detail {

template <class T>
constexpr void require_gpu_value() {
  static_assert(sizeof(T) <= 1024, "upsweep: a value on the GPU may have at most 1024 bytes");
}

inline constexpr std::size_t ticket_bytes = 128;  // a line of its own, apart from the polling

/// The size of tile, as a power of two, for rows of `positions` items that each take `item_bytes` of it.
template <class Sweeps>
unsigned choose_tile_bits(const gpu_device& device, std::uint64_t positions, std::uint64_t rows,
                          unsigned item_bytes, unsigned other_bytes) {
  const auto bits_of = [](std::uint64_t items) {
    return std::clamp(static_cast<unsigned>(std::bit_width(items / 2)), Sweeps::least_bits,
                      Sweeps::most_bits);
  };
  const unsigned room = std::min({gpu_tuning::tile_bytes, device.shared_bytes / gpu_tuning::resident_tiles,
                                  block_shared_bytes - std::min(other_bytes, block_shared_bytes)});
  const unsigned largest = bits_of(room / item_bytes);
  if (positions <= std::uint64_t{1} << largest)
    return bits_of(2 * positions - 1);  // one tile needs no states
  return std::min(largest, bits_of(rows * positions / (2 * device.multiprocessors)));
}

/// Cuts a plan into tiles, once it has its end and its tile size, and gives it tile states.
class tile_state_memory {
 public:
  template <class T>
  tile_state_memory(const char* function, const gpu& policy, const gpu_device& device, scan_plan<T>& plan,
                    std::uint64_t start, std::uint64_t positions, const gpu_rows& rows)
      : blocks(cut(function, plan, start, positions, rows)),
        scratch_(function, policy, device,
                 plan.tile_states.tiles > 1
                     ? ticket_bytes +
                           blocks / plan.tile_states.tiles *
                               gpu_tile_states<T>::size(plan.tile_states.tiles, plan.tile_states.tiers) *
                               sizeof(mailbox<T>)
                     : 0) {
    plan.tickets = static_cast<unsigned*>(scratch_.data());
    if (plan.tickets != nullptr)
      plan.tile_states.slots =
          reinterpret_cast<mailbox<T>*>(static_cast<std::byte*>(scratch_.data()) + ticket_bytes);
  }

  unsigned blocks;

 private:
  template <class T>
  static unsigned cut(const char* function, scan_plan<T>& plan, std::uint64_t start, std::uint64_t positions,
                      const gpu_rows& rows) {
    const std::uint64_t first_tile = start >> plan.tile_bits;
    const std::uint64_t last_tile = (start + positions - 1) >> plan.tile_bits;
    const unsigned blocks =
        blocks_for(function, last_tile - first_tile + 1, static_cast<std::uint64_t>(rows.count));
    plan.first_begin = static_cast<unsigned>(start - (first_tile << plan.tile_bits));
    plan.last_end = static_cast<unsigned>(plan.end - (last_tile << plan.tile_bits));
    const auto tiles = static_cast<unsigned>(last_tile - first_tile + 1);
    const auto tiers = static_cast<unsigned>(std::bit_width(last_tile) + warp_bits - 1) / warp_bits;
    plan.tile_states = {nullptr, first_tile, tiles, tiers,
                        plan.earlier ? plan.earlier + plan.tile_bits : nullptr};
    plan.rows = rows;
    plan.row_tiles = divisor(tiles);
    return blocks;
  }

  cleared_scratch scratch_;
};

/// Queues the scan of `count` items on the policy's stream, as the continuation of `resume`.
/// A reduction needs an item or an init.
template <class Load, class Op, class Store, class T = typename Load::value_type>
void launch_scan(const char* function, const gpu& policy, std::size_t count, Load load, Op op, Store store,
                 const std::type_identity_t<T>* init, const resume_point& resume = {},
                 const gpu_rows& rows = {}) {
  require_gpu_value<T>();
  constexpr unsigned widest =
      std::max({Load::widest_bytes, Store::widest_bytes, unsigned{sizeof(T) + 7} / 8});
  constexpr unsigned lane_items = std::bit_floor(std::max(1U, gpu_tuning::vector_bytes / widest));
  constexpr unsigned item_bytes = std::max(Load::staged_bytes, Load::widest_bytes);
  constexpr auto kernel = scan_kernel<lane_items, T, Load, Op, Store>;

  const gpu_device device = current_gpu(function);
  scan_plan<T> plan{};
  plan.end = resume.start + count;
  plan.earlier = static_cast<const T*>(resume.earlier);
  plan.later = static_cast<T*>(resume.later);
  plan.init = {init != nullptr ? *init : padding<T>(op), init != nullptr};
  plan.hopper = device.hopper && built_for_hopper<kernel>(function, device);
  plan.needs_end_frontier = !store.wants_prefixes() || plan.later != nullptr;

  const std::uint64_t positions = count + (plan.needs_end_frontier ? 1 : 0);
  if (positions == 0) return;
  const auto tree_bytes =
      static_cast<unsigned>((gpu_tuning::block_warps + std::bit_width(plan.end)) * sizeof(T));
  plan.tile_bits = choose_tile_bits<tile_sweeps<T, lane_items>>(
      device, positions, static_cast<std::uint64_t>(rows.count), item_bytes, tree_bytes);
  plan.prefetch_tiles = static_cast<unsigned>((gpu_tuning::prefetch_bytes / item_bytes) >> plan.tile_bits);
  plan.staged_bytes =
      (Load::staged_bytes << plan.tile_bits) + std::max<unsigned>(4 * stager::slack_bytes, alignof(T));

  const tile_state_memory tile_states(function, policy, device, plan, resume.start, positions, rows);
  launch(function, policy, kernel, tile_states.blocks, plan.staged_bytes + tree_bytes, plan.hopper, plan,
         load, op, store);
}

}  // namespace upsweep::detail

// The canonical tree over a tile of a program, in place in shared memory.
//
// A *team* of 2^k threads takes a tile, which is part of one line, and each thread a *chunk* of it. A chunk
// has a spare slot in front, which also keeps the threads in different banks:
//
//     | spare a b c d | spare e f g h | ...
//
// The up-sweep leaves at each step the total of the largest block that ends there, and the down-sweep the
// prefix. Steps past the end of a line hold junk, which reaches no real prefix and harms no program.
#pragma once

#include "algorithms/program/program_items.cuh"
#include "algorithms/program/program_tuning.hpp"

namespace upsweep::detail {

/// States by slot. Each piece has a plane of its own, so that states of any size avoid bank conflicts.
template <class T, unsigned Slots>
struct shared_states {
  using value_type = T;
  using pieces = pieces_of<T>;

  UPSWEEP_DEVICE static T get(unsigned slot) {
    return pieces::gather([&](unsigned i) { return at(i, slot); });
  }

  UPSWEEP_DEVICE static void set(unsigned slot, const T& value) {
    pieces::scatter(value, [&](unsigned i, typename pieces::piece part) { at(i, slot) = part; });
  }

  UPSWEEP_DEVICE static auto& at(unsigned plane, unsigned slot) {
    return reinterpret_cast<typename pieces::piece*>(ptx::dynamic_shared)[plane * Slots + slot];
  }
};

/// As `mailbox`, but all the loads of a wait are in flight together, however large the state.
template <class T>
struct state_mailbox {
  static constexpr unsigned count = words<T>::count;
  static constexpr unsigned together = count % 2 == 0 ? 2 : 1;
  static constexpr std::uint64_t ready = std::uint64_t{1} << 32;

  UPSWEEP_DEVICE void post(const T& value) {
    pieces_of<T, 4>::scatter(value,
                             [&](unsigned i, unsigned word) { ptx::or_relaxed(&flagged[i], ready | word); });
  }

  [[nodiscard]] UPSWEEP_DEVICE T wait() const {
    for (;; __nanosleep(gpu_tuning::program_poll_nanoseconds)) {
      std::uint64_t all = ready;
      items<std::uint64_t, together> seen;
      const T value = pieces_of<T, 4>::gather([&](unsigned i) {
        if (i % together == 0) seen = ptx::load_relaxed<together>(&flagged[i]);
        all &= seen[i % together];
        return static_cast<unsigned>(seen[i % together]);
      });
      if (all != 0) return value;
    }
  }

  std::uint64_t flagged[count];
};

/// Where the steps of a block's tiles lie.
template <unsigned ChunkSteps>
struct team_slots {
  static constexpr unsigned chunk_slots = ChunkSteps + 1;

  /// An odd distance between teams spreads neighbouring columns over the banks.
  UPSWEEP_DEVICE team_slots(unsigned team, unsigned team_bits)
      : first(team * (chunk_slots << team_bits | 1)) {}

  [[nodiscard]] UPSWEEP_DEVICE unsigned spare(unsigned chunk) const { return first + chunk * chunk_slots; }
  [[nodiscard]] UPSWEEP_DEVICE unsigned last(unsigned chunk) const { return spare(chunk) + ChunkSteps; }
  [[nodiscard]] UPSWEEP_DEVICE unsigned of(unsigned step) const {
    return first + step + step / ChunkSteps + 1;
  }

  /// The prefix before the tile is in its first spare slot.
  [[nodiscard]] UPSWEEP_DEVICE unsigned before(unsigned step) const {
    return step == 0 ? first : of(step - 1);
  }

  unsigned first;
};

template <class States, unsigned Threads, unsigned ChunkSteps, class Op>
class team_tree {
  using T = typename States::value_type;
  using slots = team_slots<ChunkSteps>;

 public:
  UPSWEEP_DEVICE team_tree(unsigned team_bits, Op op)
      : slots_(threadIdx.x >> team_bits, team_bits),
        rank_(threadIdx.x & ((1U << team_bits) - 1)),
        levels_(team_bits),
        op_(op) {}

  /// By the whole block. Above the chunks, its first threads take the nodes of all its teams, so that an
  /// operator of many instructions runs in few warps.
  UPSWEEP_DEVICE void up_sweep() const {
    States::set(slots_.last(rank_), sweep_chunk_up<ChunkSteps>(slots_.spare(rank_) + 1));
#pragma unroll 1
    for (unsigned level = 0; level < levels_; ++level) {
      wait_for_first(Threads >> level);
      const node own = node_at(level);
      if (own.exists) join(own.team.last(own.middle - 1), own.team.last(own.middle - 1 + (1U << level)));
    }
    __syncthreads();
  }

  /// Finds the prefixes at both ends of the tile. The tile states form a tree as in tile_states.cuh, whose
  /// radix is the team's size, up to a warp. A tile posts only the largest group that it completes, since
  /// nobody else reads the smaller ones. `own` is its mailbox, and that of the tile before is `stride` back.
  /// By the whole block, and a barrier must follow.
  template <class Start>
  UPSWEEP_DEVICE void look_back(const team_tile& tile, state_mailbox<T>* own, std::int64_t stride,
                                unsigned tiers, bool wants_prefixes, Start start) const {
    if (rank_ >= warp_size) return;
    const unsigned radix_bits = min(levels_, warp_bits);
    const unsigned last_digit = (1U << radix_bits) - 1;
    const auto digit = [&](unsigned tier) { return tile.index >> (tier * radix_bits) & last_digit; };
    const unsigned last_slot = slots_.last((1U << levels_) - 1);
    T total = States::get(last_slot);

    // Sweeps up, in the spare slots, so many earlier siblings in a tier and then `total`.
    const auto gather = [&](unsigned tier, unsigned siblings) {
      const unsigned shift = tier * radix_bits;
      const unsigned back = ((digit(tier) - rank_ - 1) << shift) + (tile.index & ((1U << shift) - 1)) + 1;
      T leaf = total;
      if (rank_ < siblings) leaf = own[-stride * back].wait();
      sweep_spares_up(leaf, radix_bits);
    };

    // The teams of a warp go tier by tier, and post before they wait. So none waits for another of them.
    bool climbs = tile.steps != 0;
    unsigned own_tier = 0;
#pragma unroll 1
    for (unsigned tier = 0; tier < tiers; ++tier) {
      if (climbs && digit(tier) != last_digit) {
        if (rank_ == 0 && !tile.ends_line) own->post(total);
        climbs = false;
        own_tier = tier;
      }
      if (lanes_where(climbs) == 0) break;
      gather(tier, climbs ? last_digit : 0);
      if (climbs) total = States::get(slots_.spare(last_digit));
    }

    // From the top tier down, thread 0 folds the blocks before the tile, and thread 1 those up to its end.
    maybe<T> prefix = start();
#pragma unroll 1
    for (unsigned tier = tiers; tier-- != 0;) {
      const unsigned siblings = wants_prefixes ? digit(tier) : 0;
      const unsigned up_to_end =
          wants_prefixes && tier >= own_tier ? siblings + (tier == own_tier ? 1 : 0) : 0;
      if (lanes_where((siblings | up_to_end) != 0) == 0) continue;
      gather(tier, siblings);
      fold(prefix, rank_ == 0 ? siblings : rank_ == 1 ? up_to_end : 0);
    }
    __syncwarp();
    if (rank_ == 0) States::set(slots_.spare(0), prefix.value);
    if (rank_ == (tiers == 0 ? 0 : 1))
      States::set(last_slot, tiers == 0 ? extend(prefix, total) : prefix.value);
  }

  /// By the whole block. A barrier must follow. has_prefix(team) says whether anything comes before its tile.
  template <class HasPrefix>
  UPSWEEP_DEVICE void down_sweep(HasPrefix has_prefix) const {
#pragma unroll 1
    for (unsigned level = levels_; level-- != 0;) {
      const node own = node_at(level);
      const unsigned first = own.middle - (1U << level);
      if (own.exists && (first != 0 || has_prefix(own.team_index)))
        join(own.team.before(first * ChunkSteps), own.team.last(own.middle - 1));
      wait_for_first(Threads >> level);
    }
    const T before = States::get(slots_.before(rank_ * ChunkSteps));
    sweep_chunk_down<ChunkSteps>(slots_.spare(rank_) + 1,
                                 {before, rank_ != 0 || has_prefix(threadIdx.x >> levels_)});
  }

 private:
  /// A node whose children have 2^level chunks each.
  struct node {
    bool exists;
    unsigned team_index;
    slots team;
    unsigned middle;  // the first chunk of the right child
  };

  /// The one that falls to this thread.
  [[nodiscard]] UPSWEEP_DEVICE node node_at(unsigned level) const {
    const unsigned middle = (2 * threadIdx.x + 1) << level;
    return {
        middle < Threads, middle >> levels_, {middle >> levels_, levels_}, middle & ((1U << levels_) - 1)};
  }

  /// A barrier for the block's first threads.
  UPSWEEP_DEVICE static void wait_for_first(unsigned threads) {
    threads <= warp_size ? __syncwarp() : __syncthreads();
  }

  /// Joins the states of two slots in the later one.
  UPSWEEP_DEVICE void join(unsigned earlier, unsigned later) const {
    States::set(later, op_(States::get(earlier), States::get(later)));
  }

  [[nodiscard]] UPSWEEP_DEVICE T extend(const maybe<T>& prefix, const T& block) const {
    return select(prefix.present, op_(prefix.value, block), block);
  }

  /// Extends a prefix over so many leaves of the tree in the spare slots.
  UPSWEEP_DEVICE void fold(maybe<T>& prefix, unsigned leaves) const {
#pragma unroll 1
    for (unsigned done = 0; done != leaves;) {
      done += 1U << (31 - __clz(static_cast<int>(leaves - done)));
      prefix = {extend(prefix, States::get(slots_.spare(done - 1))), true};
    }
  }

  template <unsigned Steps>
  [[nodiscard]] UPSWEEP_DEVICE T sweep_chunk_up(unsigned slot) const {
    if constexpr (Steps == 1) {
      return States::get(slot);
    } else {
      const T left = sweep_chunk_up<Steps / 2>(slot);
      if constexpr (Steps > 2) States::set(slot + Steps / 2 - 1, left);
      return op_(left, sweep_chunk_up<Steps / 2>(slot + Steps / 2));
    }
  }

  template <unsigned Steps>
  UPSWEEP_DEVICE void sweep_chunk_down(unsigned slot, const maybe<T>& before) const {
    if constexpr (Steps > 1) {
      const T middle = extend(before, States::get(slot + Steps / 2 - 1));
      States::set(slot + Steps / 2 - 1, middle);
      sweep_chunk_down<Steps / 2>(slot, before);
      sweep_chunk_down<Steps / 2>(slot + Steps / 2, {middle, true});
    }
  }

  /// By a whole warp. Each of a team's first 2^levels threads brings a leaf for its spare slot.
  UPSWEEP_DEVICE void sweep_spares_up(T total, unsigned levels) const {
    __syncwarp();
    States::set(slots_.spare(rank_), total);
#pragma unroll 1
    for (unsigned width = 1; width >> levels == 0; width *= 2) {
      __syncwarp();
      if (((rank_ + 1) & (2 * width - 1)) != 0) continue;
      total = op_(States::get(slots_.spare(rank_ - width)), total);
      States::set(slots_.spare(rank_), total);
    }
    __syncwarp();
  }

  slots slots_;
  unsigned rank_;
  unsigned levels_;
  Op op_;
};

}  // namespace upsweep::detail

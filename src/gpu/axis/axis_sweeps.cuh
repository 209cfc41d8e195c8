// The sweeps of all the lines of a staged tile, by one block.
//
// The tree has *tiers*. Tier 0 is the items, and each tier above has the totals of the whole chunks of the
// one below. What is left at the end of a tier, fewer steps than a chunk, is its *rest*. A line of 300 steps:
//
//   tier 2     1 total                          a rest of 1
//   tier 1    18 totals     1 chunk  and a rest of 2
//   tier 0   300 items     18 chunks and a rest of 12
//
// The blocks of the rests, from the top down, are the frontier at the line's end: 256, 32, 8 and 4.
#pragma once

#include <cstdint>

#include "gpu/axis/chunk_tree.cuh"
#include "gpu/axis/staged_runs.cuh"

namespace upsweep::detail {

template <class Op>
class axis_sweeps {
  using item = typename Op::item;
  using part = typename Op::part;
  using node = typename Op::node;

 public:
  UPSWEEP_DEVICE axis_sweeps(const axis_plan& plan, const axis_tile& tile, const staged_runs& input,
                             const Op& op)
      : plan_(plan),
        tile_(tile),
        op_(op),
        lines_(tile.lines()),
        inner_(tile.lines(plan.inner_rank)),
        item_offsets_(tile, plan.input.stride),
        origin_(input.origin()),
        step_(input.step()) {}

  /// Fills the tiers. A block barrier follows each.
  UPSWEEP_DEVICE void up_sweep() {
    if (top_.count < chunk_size) return;
    total_chunks(top_, lane_twist(inner_, sizeof(item)), item_cursors(), item_reader());
#pragma unroll 1
    for (top_ = above(top_); top_.count >= chunk_size; top_ = above(top_))
      total_chunks(top_, lane_twist(inner_, sizeof(part)), total_cursors(top_), total_reader());
  }

  /// The total of a line whose steps are a power of two, and at least a chunk.
  [[nodiscard]] UPSWEEP_DEVICE node total(unsigned line) const {
    return fold_rest(op_.identity(), top_, total_cursors(top_)(line), total_reader());
  }

  /// The prefix at a line's end, given that before the tile. The line must not complete a larger block.
  [[nodiscard]] UPSWEEP_DEVICE node fold(unsigned line, node prefix) const {
#pragma unroll 1
    for (tier level = top_; level.height != 0; level = below(level))
      prefix = fold_rest(prefix, level, total_cursors(level)(line), total_reader());
    return fold_rest(prefix, {0, tile_.steps()}, item_cursors()(line), item_reader());
  }

  /// Writes the prefixes to `output` in shared memory. `ends` has the prefixes before and after each line.
  template <class Ends>
  UPSWEEP_DEVICE void down_sweep(const staged_runs& output, const Ends& ends) const {
    using result = typename Op::result;
#pragma unroll 1
    for (tier level = top_; level.height != 0; level = below(level)) {
      scan_tier(level, lane_twist(inner_, sizeof(node)), false, ends, total_cursors(level), total_reader(),
                [](const step_cursor& at, const node& prefix) { in_shared<node>(at.to) = prefix; });
    }
    const line_offsets result_offsets(tile_, plan_.output.stride);
    const auto cursors = [&](unsigned line) {
      return step_cursor{0, origin_ + item_offsets_(line), output.origin() + result_offsets(line), step_,
                         output.step()};
    };
    scan_tier({0, tile_.steps()}, lane_twist(inner_, sizeof(result)), plan_.what == emit::exclusive, ends,
              cursors, item_reader(),
              [&](const step_cursor& at, const node& prefix) { in_shared<result>(at.to) = op_.lower(prefix); });
  }

 private:
  /// Above the items, a tier is a dense (outer, count, inner) array, and the tiers lie end to end.
  struct tier {
    [[nodiscard]] UPSWEEP_DEVICE unsigned chunks() const { return count / chunk_size; }

    unsigned height;
    unsigned count;      // of each line
    unsigned first = 0;  // the number of its first node
  };

  [[nodiscard]] UPSWEEP_DEVICE tier above(const tier& level) const {
    return {level.height + 1, level.chunks(), level.height == 0 ? 0 : level.first + level.count * lines_};
  }
  [[nodiscard]] UPSWEEP_DEVICE tier below(const tier& level) const {
    const unsigned count = tile_.steps() >> chunk_bits * (level.height - 1);
    return {level.height - 1, count, level.first - count * lines_};
  }

  [[nodiscard]] UPSWEEP_DEVICE unsigned first_node(const tier& level, unsigned line) const {
    return level.first + line + line / inner_ * (level.count - 1) * inner_;
  }
  [[nodiscard]] UPSWEEP_DEVICE node& prefix_of(unsigned number) const {
    return in_shared<node>(plan_.chunk_prefixes + number * sizeof(node));
  }

  // A tier is reached through two functions: from a line to its first cursor, and from a cursor to a part.
  [[nodiscard]] UPSWEEP_DEVICE auto item_cursors() const {
    return [this](unsigned line) { return step_cursor{0, origin_ + item_offsets_(line), 0, step_, 0}; };
  }
  [[nodiscard]] UPSWEEP_DEVICE auto item_reader() const {
    return [this](const step_cursor& at) { return op_.lift(in_shared<item>(at.from), at.position); };
  }
  [[nodiscard]] UPSWEEP_DEVICE auto total_cursors(const tier& level) const {
    return [this, level](unsigned line) {
      constexpr unsigned part_bytes = sizeof(part);
      constexpr unsigned node_bytes = sizeof(node);
      const unsigned number = first_node(level, line);
      return step_cursor{0, plan_.chunk_totals + number * part_bytes, plan_.chunk_prefixes + number * node_bytes,
                         inner_ * part_bytes, inner_ * node_bytes};
    };
  }
  [[nodiscard]] UPSWEEP_DEVICE static auto total_reader() {
    return [](const step_cursor& at) { return in_shared<part>(at.from); };
  }

  /// Calls visit(line, chunk, number of the chunk's node) for a tier's chunks, in the order of their memory.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_chunk(const tier& level, Visit visit) const {
    const tile_divisor chunks(level.chunks());
    const unsigned first = above(level).first;
    for_each_in_block(lines_ * chunks, [&](unsigned i) {
      const unsigned row = i / inner_;
      visit(i % inner_ + row / chunks * inner_, row % chunks, first + i);
    });
  }

  template <class Cursors, class Read>
  UPSWEEP_DEVICE void total_chunks(const tier& level, unsigned twist, Cursors cursors, Read read) const {
    for_each_chunk(level, [&](unsigned line, unsigned chunk, unsigned number) {
      in_shared<part>(plan_.chunk_totals + number * sizeof(part)) =
          chunk_tree<Op, chunk_size>{}.up_sweep(op_, cursors(line).after(chunk * chunk_size + twist), twist, read);
    });
    __syncthreads();
  }

  template <class Read>
  [[nodiscard]] UPSWEEP_DEVICE node fold_rest(node prefix, const tier& level, const step_cursor& line,
                                              Read read) const {
    for_each_block<Op>(line.after(level.chunks() * chunk_size), level.count,
                       [&](auto tree, const step_cursor& at) {
                         prefix = op_(prefix, op_.widen(tree.up_sweep(op_, at, 0, read), tile_.first_step()));
                       });
    return prefix;
  }

  /// Turns a tier into prefixes, given those of the tier above. Chunks are swept up again, which is cheaper
  /// than the room to keep their trees.
  template <class Ends, class Cursors, class Read, class Write>
  UPSWEEP_DEVICE void scan_tier(const tier& level, unsigned twist, bool is_exclusive, const Ends& ends,
                                Cursors cursors, Read read, Write write) const {
    const bool is_top = level.chunks() == 0;
    if (!is_top) {
      for_each_chunk(level, [&](unsigned line, unsigned chunk, unsigned number) {
        const step_cursor at = cursors(line).after(chunk * chunk_size + twist);
        const node before = chunk == 0 ? ends.before(line) : node{prefix_of(number - inner_)};
        const node after = prefix_of(number);
        chunk_tree<Op, chunk_size> tree;
        tree.up_sweep(op_, at, twist, read);
        tree.down_sweep(op_, at, twist, before, after, is_exclusive, write);
      });
    }
    for_each_in_block(level.count % chunk_size != 0 ? lines_ : 0, [&](unsigned line) {
      node before = is_top ? ends.before(line)
                           : node{prefix_of(first_node(above(level), line) + (level.chunks() - 1) * inner_)};
      const step_cursor rest = cursors(line).after(level.chunks() * chunk_size);
      for_each_block<Op>(rest, level.count, [&](auto tree, const step_cursor& at) {
        const node after = op_(before, op_.widen(tree.up_sweep(op_, at, 0, read), 0));
        tree.down_sweep(op_, at, 0, before, after, is_exclusive, write);
        before = after;
      });
      // A full tile's total merges with the blocks before it, so its last prefix is not `before op total`.
      if (level.height != 0 && is_top && ends.has_after()) write(rest.after(level.count - 1), ends.after(line));
    });
    __syncthreads();
  }

  const axis_plan& plan_;
  const axis_tile& tile_;
  const Op& op_;
  unsigned lines_;
  tile_divisor inner_;  // how many lines are interleaved
  line_offsets item_offsets_;
  unsigned origin_;
  unsigned step_;
  tier top_{0, tile_.steps()};
};

}  // namespace upsweep::detail
